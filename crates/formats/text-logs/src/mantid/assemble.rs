//! Puts a run's algorithm tree and its samples on one clock.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::HashMap;
use perfloom_input::ReadOptions;
use perfloom_input::stream::source_name;
use perfloom_model::vocabulary::{counter, fact};
use perfloom_model::*;

use super::samples::{self, Row, SampleLog};
use super::timing::{self, TimingLog};
use super::writer::BYTES_TITLE;

pub const FORMAT_NAME: &str = "Mantid log";

/// One file's text, and what was wrong with it.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    pub losses: Losses,
}

/// The timing, monitor and disk log of one run, in that order.
pub type Run = [Option<Source>; 3];

const STALE_TIMING_LOG: Defect = Defect {
    kind: "stale_timing_log",
    description: "no call of the timing log falls within the monitor log, so it may be from another run",
};

const NO_HEADER: Defect = Defect {
    kind: "missing_header",
    description: "the timing log has no START_POINT, so its calls cannot be dated",
};

const UNKNOWN_UNIT: Defect = Defect {
    kind: "unknown_unit",
    description: "the disk log is from a version whose units are not known; it was skipped",
};

const MEBIBYTE: f64 = (1 << 20) as f64;

fn nanoseconds(seconds: f64) -> Nanos {
    (seconds * 1e9).round() as Nanos
}

/// Seconds since 1970, taken apart so that no digit is lost to the product.
fn epoch_ns(seconds: f64) -> i64 {
    seconds as i64 * 1_000_000_000 + nanoseconds(seconds.fract())
}

struct Job {
    builder: Builder,
    track: TrackId,
}

pub fn profile(run: Run, rank: Rank, options: &ReadOptions) -> Result<Profile, TooManyRows> {
    let mut losses =
        run.each_ref().map(|source| source.as_ref().map(|source| source.losses.clone()).unwrap_or_default());
    let [timing_text, monitor_text, disk_text] =
        run.each_ref().map(|source| source.as_ref().map_or("", |source| source.text.as_str()));
    let [timing_losses, monitor_losses, disk_losses] = &mut losses;
    let timing = timing::parse(timing_text, timing_losses);
    let monitor = samples::parse(monitor_text, 3, monitor_losses);
    let disk = samples::parse(disk_text, 4, disk_losses);
    if timing.start_point.is_none() && !timing.calls.is_empty() {
        timing_losses.note(NO_HEADER);
    }

    // A caller may have read the clock before the log's start point was taken.
    let lead = timing.calls.iter().map(|call| call.start).fold(0, Nanos::min);
    let starts = [
        timing.start_point.map(|start| start + lead),
        monitor.start_time.map(epoch_ns),
        disk.start_time.map(epoch_ns),
    ];
    let epoch = starts.into_iter().flatten().min();
    let [timing_at, monitor_at, disk_at] = starts.map(|start| {
        start.zip(epoch).map_or(0, |(start, epoch)| start.saturating_sub(epoch).min(TIME_LIMIT / 2))
    });

    let mut builder = Builder::new(FORMAT_NAME);
    builder.frame.epoch_ns = epoch;
    let clock = builder.clock(rank);
    let mut job = Job { track: builder.job(None, "Mantid", clock), builder };
    job.add_calls(&timing, timing_at - lead);
    job.add_monitor(&monitor, monitor_at, timing.max_threads, options);
    if let Some(Source { path, .. }) = &run[2] {
        match disk.title {
            title if title == BYTES_TITLE || (title.contains("bit per sec") && options.disk_log_in_bytes) => {
                job.add_disk(&disk, disk_at, 1e9)
            }
            title if title.contains("bit per sec") => {
                job.add_disk(&disk, disk_at, 1e9 / 8.0);
                let note = format!(
                    "{} does not say its unit, and is taken as Gbit/s; if it was written with --bytes, give --bytes here too",
                    path.display()
                );
                job.builder.frame.notes.extend(title.contains("Mbit").then_some(note));
            }
            _ => disk_losses.note(UNKNOWN_UNIT),
        }
    }

    if let Some(last) = monitor.rows.last().filter(|_| !timing.calls.is_empty()) {
        // These times count from the timing log's start point, as those of its calls do.
        let watched_from = monitor_at - (timing_at - lead);
        let watched_until = watched_from + nanoseconds(last.seconds);
        let is_watched = |call: &timing::Call| call.start <= watched_until && call.end >= watched_from;
        if timing.start_point.is_none() || monitor.start_time.is_none() {
            let note = "the timing log and the monitor log share no clock, so both start at zero";
            job.builder.frame.notes.push(note.to_owned());
        } else if !timing.calls.iter().any(is_watched) {
            timing_losses.note(STALE_TIMING_LOG);
        }
    }
    for (source, losses) in run.iter().zip(&losses) {
        source.iter().for_each(|source| job.builder.report(&source_name(&source.path), losses));
    }
    job.builder.finish()
}

impl Job {
    fn add_calls(&mut self, log: &TimingLog, shift: Nanos) {
        let Self { builder, track: job } = self;
        // Lines come in order of completion, so of two calls with the same times the later is the caller.
        let mut calls: Vec<_> = log.calls.iter().rev().collect();
        calls.sort_by_key(|call| (call.start, std::cmp::Reverse(call.end)));
        let key = builder.intern("Call");
        let mut threads: HashMap<&str, (TrackId, Vec<SpanId>)> = HashMap::default();
        let mut names: HashMap<&str, (LabelId, i64)> = HashMap::default();
        for call in calls {
            let new_thread = || {
                (
                    builder.track(*job, TrackKind::THREAD, &format!("Thread {}", call.thread), "Threads"),
                    Vec::new(),
                )
            };
            let (track, spans) = threads.entry(call.thread).or_insert_with(new_thread);
            let (label, count) = names
                .entry(call.name)
                .or_insert_with(|| (builder.label(call.name, vocabulary::ALGORITHM, Role::WORK), 0));
            let span = builder.span(*track, *label, Logged(call.start + shift), Logged(call.end + shift));
            builder.labels.id_key[label.index()] = key;
            *count += 1;
            builder.attribute(span, key, Value::Int(*count));
            spans.push(span);
        }
        threads.values_mut().for_each(|(_, spans)| builder.nest_by_time(spans));
    }

    fn add_monitor(&mut self, log: &SampleLog, at: Nanos, max_threads: Option<u32>, options: &ReadOptions) {
        let time = |row: &Row| Logged(at + nanoseconds(row.seconds));
        let is_csv = log.is_csv;
        let column = |position: usize, scale: f64| {
            log.rows.iter().filter_map(move |row| {
                Some((time(row), row.values.get(position + usize::from(is_csv))? * scale))
            })
        };
        // CPU is a mean over each interval, but mantid-profiler joins its points by lines. Doing
        // the same keeps old fill factors comparable.
        self.builder.curve(self.track, (counter::CPU, "percent", Shape::SAMPLED), column(0, 1.0));
        self.builder.curve(
            self.track,
            (counter::RSS, "bytes", Shape::SAMPLED),
            column(1, MEBIBYTE).map(|(time, bytes)| (time, bytes.round())),
        );
        self.builder.curve(
            self.track,
            (counter::VIRTUAL, "bytes", Shape::SAMPLED),
            column(2, MEBIBYTE).map(|(time, bytes)| (time, bytes.round())),
        );
        self.builder.curve(self.track, (counter::STORAGE_READ, "bytes", Shape::TOTAL), column(5, 1.0));
        self.builder.curve(self.track, (counter::STORAGE_WRITTEN, "bytes", Shape::TOTAL), column(6, 1.0));
        if let Some(first) = log.rows.first().filter(|_| !log.queued.is_empty()) {
            let totals =
                log.queued.iter().map(|&(seconds, queued)| (Logged(at + nanoseconds(seconds)), queued * 1e9));
            let totals = [(time(first), 0.0)].into_iter().chain(totals);
            self.builder.curve(self.track, (counter::QUEUED, "ns", Shape::TOTAL), totals);
        }
        let processes = log.rows.iter().filter(|_| is_csv).map(|row| (time(row), row.values[0]));
        self.builder.curve(self.track, (counter::PROCESSES, "count", Shape::LEVEL), processes);
        let threads = log.rows.iter().filter_map(|row| Some((time(row), row.threads.as_ref()?.len() as f64)));
        self.builder.curve(self.track, (counter::THREADS, "count", Shape::LEVEL), threads);
        let active = log.rows.iter().map(time).zip(samples::active_threads(&log.rows));
        self.builder.curve(self.track, (counter::ACTIVE_THREADS, "count", Shape::RATE), active);

        let mut by_thread: BTreeMap<&str, Vec<(Logged, f64)>> = BTreeMap::new();
        for row in &log.rows {
            for (id, cpu) in row.threads.iter().flatten() {
                by_thread.entry(id).or_default().push((time(row), cpu.user + cpu.system));
            }
        }
        for (id, totals) in by_thread {
            let track = self.builder.track(self.track, TrackKind::THREAD, &format!("thread {id}"), "");
            let rates = totals.windows(2).filter_map(|pair| {
                let ((start, before), (end, after)) = (pair[0], pair[1]);
                // The factor turns seconds per nanosecond into percent.
                (start < end).then(|| (end, 1e11 * (after - before).max(0.0) / (end - start) as f64))
            });
            let (first_time, _) = totals[0];
            let points = [(first_time, 0.0)].into_iter().chain(rates);
            self.builder.curve(track, (counter::THREAD_CPU, "percent", Shape::RATE), points);
        }

        let Some(mut cores) = max_threads.or(options.assumed_cores).filter(|_| !log.rows.is_empty()) else {
            return;
        };
        if max_threads.is_none() {
            let used = cores_kept_busy(column(0, 1.0).map(|(_, percent)| percent).collect());
            let basis = match used > cores {
                true => format!("the {used} CPUs that the job kept busy, as this machine has fewer"),
                false => format!("this machine's {cores} CPUs"),
            };
            cores = cores.max(used);
            let note = format!("no timing log gives MAX_THREAD, so the fill factor is against {basis}");
            self.builder.frame.notes.push(note);
        }
        self.builder.fact(self.track, fact::CORES, Value::Float(cores.into()));
    }

    fn add_disk(&mut self, log: &SampleLog, at: Nanos, bytes_per_unit: f64) {
        for (position, name) in
            [counter::READ, counter::WRITTEN, counter::STORAGE_READ, counter::STORAGE_WRITTEN]
                .into_iter()
                .enumerate()
        {
            let points = log
                .rows
                .iter()
                .map(|row| (Logged(at + nanoseconds(row.seconds)), row.values[position] * bytes_per_unit));
            self.builder.curve(self.track, (name, "bytes/s", Shape::RATE), points);
        }
    }
}

/// The job's host had at least this many cores. The highest tenth of the readings is left out, as a short interval
/// may be given more CPU time than fits in it.
fn cores_kept_busy(mut percents: Vec<f64>) -> u32 {
    percents.sort_by(f64::total_cmp);
    percents
        .get(percents.len().saturating_sub(1) * 9 / 10)
        .map_or(0, |percent| (percent / 100.0).round() as u32)
}
