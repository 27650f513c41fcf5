//! Puts a run's algorithm tree and its samples on one clock.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_model::vocabulary::{counter, fact};
use perfloom_model::*;

use super::samples::{self, Row, SampleLog};
use super::timing::{self, TimingLog};
use super::writer::BYTES_TITLE;
use super::{FORMAT, Run, Source};
use crate::ReadOptions;
use crate::stream::source_name;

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

pub fn profile(run: Run, rank: Rank, options: &ReadOptions) -> Profile {
    let mut losses =
        run.each_ref().map(|source| source.as_ref().map(|source| source.losses.clone()).unwrap_or_default());
    let [timing_text, monitor_text, disk_text] =
        run.each_ref().map(|source| source.as_ref().map_or("", |source| source.text.as_str()));
    let [timing_losses, monitor_losses, disk_losses] = &mut losses;
    let timing = timing::parse(timing_text, timing_losses);
    let (monitor, disk) =
        (samples::parse(monitor_text, 3, monitor_losses), samples::parse(disk_text, 4, disk_losses));
    timing_losses.add(
        NO_HEADER,
        (timing.start_point.is_none() && !timing.calls.is_empty()).into(),
        String::new,
    );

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

    let mut builder = Builder::new(FORMAT.name);
    builder.frame.epoch_ns = epoch;
    let clock = builder.clock(rank);
    let mut job = Job { track: builder.job(None, "Mantid", clock), builder };
    job.add_calls(&timing, timing_at - lead);
    job.add_monitor(&monitor, monitor_at, timing.max_threads);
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
        let watched =
            monitor_at - (timing_at - lead)..=monitor_at - (timing_at - lead) + nanoseconds(last.seconds);
        if starts[0].and(starts[1]).is_none() {
            job.builder
                .frame
                .notes
                .push("the timing log and the monitor log share no clock, so both start at zero".to_owned());
        } else if !timing
            .calls
            .iter()
            .any(|call| call.start <= *watched.end() && call.end >= *watched.start())
        {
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
                .or_insert_with(|| (builder.label(call.name, "algorithm", Role::WORK), 0));
            let span = builder.span(*track, *label, call.start + shift, call.end + shift);
            *count += 1;
            builder.attribute(span, key, Value::Int(*count));
            spans.push(span);
        }
        threads.values_mut().for_each(|(_, spans)| builder.nest_by_time(spans));
    }

    fn add_monitor(&mut self, log: &SampleLog, at: Nanos, max_threads: Option<u32>) {
        let time = |row: &Row| at + nanoseconds(row.seconds);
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
        let processes = log.rows.iter().filter(|_| is_csv).map(|row| (time(row), row.values[0]));
        self.builder.curve(self.track, (counter::PROCESSES, "count", Shape::LEVEL), processes);
        let threads = log.rows.iter().filter_map(|row| Some((time(row), row.threads.as_ref()?.len() as f64)));
        self.builder.curve(self.track, (counter::THREADS, "count", Shape::LEVEL), threads);
        let active = log.rows.iter().map(time).zip(samples::active_threads(&log.rows));
        self.builder.curve(self.track, (counter::ACTIVE_THREADS, "count", Shape::RATE), active);

        let mut by_thread: BTreeMap<&str, Vec<(Nanos, f64)>> = BTreeMap::new();
        for row in &log.rows {
            row.threads.iter().flatten().for_each(|(id, [user, system])| {
                by_thread.entry(id).or_default().push((time(row), user + system))
            });
        }
        for (id, totals) in by_thread {
            let track = self.builder.track(self.track, TrackKind::THREAD, &format!("thread {id}"), "");
            let steps = totals.windows(2).filter(|pair| pair[0].0 < pair[1].0);
            let rates = steps.map(|pair| {
                (pair[1].0, 1e11 * (pair[1].1 - pair[0].1).max(0.0) / (pair[1].0 - pair[0].0) as f64)
            });
            self.builder.curve(
                track,
                (counter::THREAD_CPU, "percent", Shape::RATE),
                [(totals[0].0, 0.0)].into_iter().chain(rates),
            );
        }

        if !log.rows.is_empty() {
            let cores = max_threads.unwrap_or_else(|| {
                let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
                let count = cpus.lines().filter(|line| line.starts_with("processor")).count().max(1);
                self.builder.frame.notes.push(format!("no timing log gives MAX_THREAD, so the fill factor is against this machine's {count} CPUs"));
                count as u32
            });
            self.builder.fact(self.track, fact::CORES, Value::Float(cores.into()));
        }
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
                .map(|row| (at + nanoseconds(row.seconds), row.values[position] * bytes_per_unit));
            self.builder.curve(self.track, (name, "bytes/s", Shape::RATE), points);
        }
    }
}
