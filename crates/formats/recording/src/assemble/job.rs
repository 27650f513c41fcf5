//! One job's tracks, and what the monitor saw of them.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use perfloom_input::stream::source_name;
use perfloom_model::vocabulary::{counter, fact, gpu, process};
use perfloom_model::*;
use perfloom_recording_codec::stop;

use super::process_names::{ProcessNamer, command_line};
use crate::fields::Writer;
use crate::file::File;
use crate::gpus::{GPU_COUNTERS, Gpu};
use crate::monitor::{Curve, Exit, IO_COUNTERS, JOB_COUNTERS, MonitorLog, ProcessLog};
use crate::openmp::{SourcePlaces, hang_below_openers};
use crate::samples::SampleLog;
use crate::{defects, unplaced};

/// Facts that may look like numbers and are none.
const TEXT_FACTS: [&str; 5] = ["command", "cpu_affinity", "slurm_job_id", "launch_id", "perfloom_version"];

/// Time without samples counts as a defect from this many seconds on, and from this part of what has samples.
const NOTABLE_UNPLACED_SECONDS: f64 = 0.1;
const NOTABLE_UNPLACED_SHARE: f64 = 0.05;

/// The spans that one source gave a thread.
pub struct SpanBatch {
    pub rows: Range<usize>,
    pub lacks_parents: bool,
}

pub struct Job<'a> {
    pub builder: &'a mut Builder,
    /// The labels of the whole run, by category and name.
    pub labels: &'a mut HashMap<(String, String), LabelId>,
    pub track: TrackId,
    /// The monotonic time that becomes logged time 0.
    pub origin: Nanos,
    processes: HashMap<u64, TrackId>,
    threads: HashMap<(u64, u64), TrackId>,
    /// They go before the kernel's names, which most versions of Python do not set and the kernel cuts short.
    python_thread_names: HashMap<(u64, u64), String>,
    /// The series of the job's counters, by process and name.
    pub counters: HashMap<(TrackId, String), SeriesId>,
    /// Each process's track for ranges that are bound to no thread.
    pub range_tracks: HashMap<TrackId, TrackId>,
    /// The batches of each thread.
    pub batches: BTreeMap<TrackId, Vec<SpanBatch>>,
}

fn titled(name: &str, what: &str, id: u64) -> String {
    if name.is_empty() { format!("{what} {id}") } else { format!("{name} ({id})") }
}

impl<'a> Job<'a> {
    pub fn new(
        builder: &'a mut Builder,
        labels: &'a mut HashMap<(String, String), LabelId>,
        track: TrackId,
        origin: Nanos,
    ) -> Self {
        let (processes, threads, counters, range_tracks, batches) = Default::default();
        let python_thread_names = HashMap::default();
        Self {
            builder,
            labels,
            track,
            origin,
            processes,
            threads,
            python_thread_names,
            counters,
            range_tracks,
            batches,
        }
    }

    pub fn process(&mut self, pid: u64, name: &str) -> TrackId {
        *self.processes.entry(pid).or_insert_with(|| {
            let process =
                self.builder.track(self.track, TrackKind::PROCESS, &titled(name, "process", pid), "");
            self.builder.fact(process, "pid", Value::Unsigned(pid));
            process
        })
    }

    pub fn thread(&mut self, pid: u64, tid: u64, name: &str) -> TrackId {
        let process = self.process(pid, "");
        *self.threads.entry((pid, tid)).or_insert_with(|| {
            let name = self.python_thread_names.get(&(pid, tid)).map_or(name, String::as_str);
            let thread = self.builder.track(process, TrackKind::THREAD, &titled(name, "thread", tid), "");
            self.builder.fact(thread, vocabulary::thread::TID, Value::Unsigned(tid));
            thread
        })
    }

    /// The first file is the monitor's, if there is one. `add_calls` adds their MPI calls. `add_samples` gets each file's samples, with the
    /// pid of its writer.
    pub fn fill(
        mut self,
        mut files: Vec<(Writer, File)>,
        openmp_places: &SourcePlaces,
        add_calls: impl FnOnce(&mut Self, &[(Writer, File)]),
        mut add_samples: impl FnMut(&mut Self, u64, SampleLog),
    ) {
        let is_running = files.iter().any(|(_, file)| file.is_growing);
        files
            .iter_mut()
            .for_each(|(_, file)| self.python_thread_names.extend(file.samples.python_thread_names.drain()));
        let (_, first) = &mut files[0];
        let monitor = std::mem::take(&mut first.monitor);
        let is_monitored = !monitor.is_empty();
        first.gpus.0.values().for_each(|gpu| self.add_gpu(gpu));
        self.add_monitor(&monitor);
        if first.stop.is_none() && is_running {
            self.builder.fact(self.track, fact::STILL_RUNNING, Value::Int(1));
            // The job runs on without its recorder.
            first.losses.add(
                defects::UNFINISHED_RECORDING,
                (is_monitored && !first.is_growing).into(),
                String::new,
            );
        } else if first.stop.is_none() {
            self.builder.fact(self.track, fact::CUT_SHORT, Value::Int(1));
            first.losses.add(defects::UNFINISHED_RECORDING, is_monitored.into(), String::new);
        }
        add_calls(&mut self, &files);
        let tallies =
            Vec::from_iter(files.iter_mut().map(|(_, file)| std::mem::take(&mut file.openmp.tallies)));
        let all_tallies = Vec::from_iter(tallies.iter().flatten());
        let mut openmp_ends = Vec::new();
        for (writer, mut file) in files {
            hang_below_openers(&mut file.samples, &all_tallies);
            let end = file.end(&monitor, writer.pid);
            openmp_ends.push((writer.pid, end));
            let unfinished = self.add_stamps(writer.pid, std::mem::take(&mut file.stamps), end);
            self.check_samples(&monitor, writer.pid, &mut file);
            add_samples(&mut self, writer.pid, std::mem::take(&mut file.samples));
            match file.stop.map(|stop| stop.reason) {
                Some(stop::ASKED) => {}
                None if file.is_growing => {}
                Some(stop::NO_SPACE) => file.losses.note(defects::NO_SPACE),
                _ => file.losses.add(defects::UNFINISHED_SPAN, unfinished, String::new),
            }
            self.builder.report(&source_name(&file.path), &file.losses);
        }
        // The samples have named the threads by now.
        for ((pid, end), tallies) in openmp_ends.into_iter().zip(&tallies) {
            self.add_openmp(pid, tallies, openmp_places, end);
        }
        self.nest_mixed_threads();
    }

    /// Adds the CPU time that the monitor saw and the samples of `file` lack, with the causes that are known.
    fn check_samples(&mut self, monitor: &MonitorLog, root: u64, file: &mut File) {
        let log = &mut file.samples;
        let unplaced = unplaced::find(monitor, log, root, file.stop.is_some());
        if unplaced.is_empty() {
            return;
        }
        let seconds: f64 = unplaced.iter().map(|unplaced| unplaced.seconds).sum();
        if seconds >= NOTABLE_UNPLACED_SECONDS.max(NOTABLE_UNPLACED_SHARE * log.cpu_seconds()) {
            file.losses.add(defects::UNPLACED_TIME, (seconds * 1e3).round() as u64, String::new);
        }
        if !log.gaps.is_empty() {
            self.builder.fact(self.track, fact::UNPLACED_CAUSE, Value::Text(&log.gaps.join(". ")));
        }
        unplaced::add(&unplaced, log);
    }

    fn add_curve(&mut self, track: TrackId, counter: (&str, &str, Shape), curve: &Curve) {
        self.builder.curve(
            track,
            counter,
            curve.0.iter().map(|&(time, value)| (Logged(time - self.origin), value)),
        );
    }

    fn add_monitor(&mut self, monitor: &MonitorLog) {
        for (key, text) in &monitor.facts {
            let number = text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::Float)).ok();
            let value = number.filter(|_| !TEXT_FACTS.contains(&key.as_str())).unwrap_or(Value::Text(text));
            self.builder.fact(self.track, key, value);
        }
        let percent = |name| (name, "percent", Shape::RATE);
        self.add_curve(self.track, percent(counter::CPU), &monitor.cpu.curve);
        let known =
            JOB_COUNTERS.len() - if monitor.facts.contains_key("io_unreadable") { IO_COUNTERS } else { 0 };
        for (counter, curve) in JOB_COUNTERS.into_iter().zip(&monitor.job).take(known) {
            self.add_curve(self.track, counter, curve);
        }
        let logs = || monitor.superseded.iter().map(|(pid, log)| (pid, log)).chain(&monitor.processes);
        let command = monitor.facts.get("command").map_or("", String::as_str);
        let namer = ProcessNamer::new(logs().map(|(_, log)| log), command);
        for (position, (&pid, log)) in logs().enumerate() {
            self.add_process(pid, &namer.name(log), log);
            if position < monitor.superseded.len() {
                self.processes.remove(&pid);
                log.threads.keys().for_each(|&tid| _ = self.threads.remove(&(pid, tid)));
            }
        }
    }

    fn add_gpu(&mut self, log: &Gpu) {
        let track =
            self.builder.track(self.track, TrackKind::GPU, &format!("GPU {} ({})", log.index, log.name), "");
        let facts = [
            (gpu::INDEX, Some(Value::Unsigned(log.index))),
            (gpu::NAME, Some(Value::Text(&log.name))),
            (gpu::UUID, Some(Value::Text(&log.uuid))),
            (gpu::CAPACITY, (log.capacity > 0).then_some(Value::Unsigned(log.capacity))),
            (gpu::GRANTED, log.is_granted.then_some(Value::Int(1))),
            (gpu::HELD, log.was_held.then_some(Value::Int(1))),
        ];
        for (key, value) in facts {
            value.into_iter().for_each(|value| self.builder.fact(track, key, value));
        }
        for (counter, curve) in GPU_COUNTERS.into_iter().zip(&log.curves) {
            self.add_curve(track, counter, curve);
        }
    }

    fn add_process(&mut self, pid: u64, name: &str, log: &ProcessLog) {
        let process = self.process(pid, name);
        let logged = |time: Nanos| Value::Int(time - self.origin);
        let command = command_line(&log.arguments);
        // A worker that has only what it inherited has a peak of 0.
        let has_peak = log.peak_rss > 0 || log.started.is_some();
        let facts = [
            (process::PARENT, log.parent.map(Value::Unsigned)),
            (process::COMMAND_LINE, (!command.is_empty()).then_some(Value::Text(&command))),
            (process::STARTED, log.started.map(logged)),
            (process::ENDED, log.ended.filter(|_| log.exit.is_some()).map(logged)),
            (process::PEAK_RSS, has_peak.then_some(Value::Unsigned(log.peak_rss))),
            match log.exit {
                Some(Exit::Code(code)) => (process::EXIT_CODE, Some(Value::Unsigned(code))),
                Some(Exit::Signal(signal)) => (process::EXIT_SIGNAL, Some(Value::Unsigned(signal))),
                Some(Exit::Unknown) | None => (process::EXIT_CODE, None),
            },
        ];
        for (key, value) in facts {
            value.into_iter().for_each(|value| self.builder.fact(process, key, value));
        }
        let percent = |name| (name, "percent", Shape::RATE);
        self.add_curve(process, percent(counter::PROCESS_CPU), &log.cpu.curve);
        self.add_curve(process, (counter::PROCESS_RSS, "bytes", Shape::SAMPLED), &log.rss);
        for (&tid, log) in &log.threads {
            let thread = self.thread(pid, tid, &log.name);
            self.add_curve(thread, percent(counter::THREAD_CPU), &log.cpu.curve);
        }
    }
}
