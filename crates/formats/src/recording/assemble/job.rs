//! One job's tracks, and what the monitor saw of them.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_model::vocabulary::{counter, fact};
use perfloom_model::*;
use perfloom_recording::stop;

use super::sampled::Sampled;
use crate::recording::defects;
use crate::recording::file::{File, Writer};
use crate::recording::monitor::{Curve, IO_COUNTERS, JOB_COUNTERS, MonitorLog};
use crate::stream::source_name;

/// Facts that may look like numbers and are none.
const TEXT_FACTS: [&str; 5] = ["command", "cpu_affinity", "slurm_job_id", "launch_id", "perfloom_version"];

pub struct Job<'a> {
    pub builder: &'a mut Builder,
    /// By category and name.
    pub labels: &'a mut HashMap<(String, String), LabelId>,
    track: TrackId,
    /// The monotonic time that becomes logged time 0.
    pub origin: Nanos,
    processes: HashMap<u64, TrackId>,
    threads: HashMap<(u64, u64), TrackId>,
    /// By process and name.
    pub counters: HashMap<(TrackId, String), SeriesId>,
    /// By process, for ranges that are bound to no thread.
    pub range_tracks: HashMap<TrackId, TrackId>,
    /// Per thread: the rows of its spans from each source, and whether they lack their parents.
    pub batches: BTreeMap<TrackId, Vec<(std::ops::Range<usize>, bool)>>,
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
        Self { builder, labels, track, origin, processes, threads, counters, range_tracks, batches }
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
            let thread = self.builder.track(process, TrackKind::THREAD, &titled(name, "thread", tid), "");
            self.builder.fact(thread, "tid", Value::Unsigned(tid));
            thread
        })
    }

    /// The first file is the monitor's, if there is one.
    pub fn fill(mut self, mut files: Vec<(Writer, File)>, sampled: &mut Sampled) {
        let (is_monitored, first_stop) = (!files[0].1.monitor.is_empty(), files[0].1.stop);
        let monitor = std::mem::take(&mut files[0].1.monitor);
        self.add_monitor(&monitor);
        if first_stop.is_none() {
            self.builder.fact(self.track, fact::CUT_SHORT, Value::Int(1));
            files[0].1.losses.add(defects::UNFINISHED_RECORDING, is_monitored.into(), String::new);
        }
        for (writer, mut file) in files {
            let seen_until =
                monitor.processes.get(&writer.pid).and_then(|process| process.ended.or(monitor.now));
            let root_until =
                monitor.now.filter(|_| monitor.facts.get("pid") == Some(&writer.pid.to_string()));
            let end = file
                .stop
                .map(|stop| stop.0)
                .or(seen_until)
                .or(root_until)
                .unwrap_or(0)
                .max(file.stamps.last_time);
            let unfinished = self.add_stamps(writer.pid, std::mem::take(&mut file.stamps), end);
            sampled.add(&mut self, writer.pid, std::mem::take(&mut file.samples));
            match file.stop {
                Some((_, stop::ASKED)) => {}
                Some((_, stop::NO_SPACE)) => file.losses.note(defects::NO_SPACE),
                _ => file.losses.add(defects::UNFINISHED_SPAN, unfinished, String::new),
            }
            self.builder.report(&source_name(&file.path), &file.losses);
        }
        self.nest_mixed_threads();
    }

    fn add_curve(&mut self, track: TrackId, counter: (&str, &str, Shape), curve: &Curve) {
        self.builder.curve(track, counter, curve.0.iter().map(|&(time, value)| (time - self.origin, value)));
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
        for (&pid, log) in &monitor.processes {
            let process = self.process(pid, &log.name);
            if let Some(parent) = log.parent {
                self.builder.fact(process, "parent_pid", Value::Unsigned(parent));
            }
            self.add_curve(process, percent(counter::PROCESS_CPU), &log.cpu.curve);
            self.add_curve(process, (counter::PROCESS_RSS, "bytes", Shape::SAMPLED), &log.rss);
            for (&tid, log) in &log.threads {
                let thread = self.thread(pid, tid, &log.name);
                self.add_curve(thread, percent(counter::THREAD_CPU), &log.cpu.curve);
            }
        }
    }
}
