//! Makes each file a rank, with its processes, threads and samples.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_call_paths::Place;
use perfloom_input::ReadOptions;
use perfloom_input::stream::source_name;
use perfloom_model::vocabulary::{metric, process, thread};
use perfloom_model::*;

use super::code::Code;
use super::events::Event;
use super::replay::Run;
use crate::file_name;

pub const FORMAT_NAME: &str = "perf.data file";

/// A thread that has no sample for this many of their intervals was not running.
const MISSED_INTERVALS: Nanos = 3;

/// When each run's first sample was taken, and whether those are times of the wall clock. If they are not, they
/// count from the earliest on the same host, as perf's own clock starts at boot.
fn starts(runs: &[Run]) -> (Vec<i128>, bool) {
    let on_wall_clock = |run: &Run| Some(run.header.wall_offset? + i128::from(run.first_time));
    if let Some(starts) = runs.iter().map(on_wall_clock).collect() {
        return (starts, true);
    }
    let mut earliest: HashMap<&str, u64> = HashMap::default();
    for run in runs.iter().filter(|run| !run.samples.is_empty()) {
        let time = earliest.entry(&run.header.host).or_insert(u64::MAX);
        *time = run.first_time.min(*time);
    }
    let start =
        |run: &Run| earliest.get(&*run.header.host).map_or(0, |&first| run.first_time.saturating_sub(first));
    (runs.iter().map(|run| start(run).into()).collect(), false)
}

pub fn profile(runs: Vec<Run>, code: Code, options: &ReadOptions) -> Result<Profile, TooManyRows> {
    let mut builder = Builder::new(FORMAT_NAME);
    let places = code.name(&mut builder, options.keep_statements);
    let (starts, is_wall_clock) = starts(&runs);
    let earliest = starts.iter().copied().min().unwrap_or(0);
    builder.frame.epoch_ns = earliest.try_into().ok().filter(|_| is_wall_clock);
    let offsets: Vec<Nanos> =
        starts.iter().map(|start| (start - earliest).min((TIME_LIMIT / 4).into()) as Nanos).collect();
    add_notes(&runs, &offsets, &mut builder);

    let mut hosts: HashMap<String, TrackId> = HashMap::default();
    for ((rank, run), offset) in (0..).zip(runs).zip(offsets) {
        let clock = builder.clocks.push(Clock { offset, origin: offset, ..Clock::as_logged(Rank(rank)) });
        let host = Some(&run.header.host).filter(|name| !name.is_empty());
        let host = host.map(|name| *hosts.entry(name.clone()).or_insert_with(|| builder.host(name, clock)));
        let command = Some(run.header.command.join(" ")).filter(|command| !command.is_empty());
        let job = builder.job(host, &command.unwrap_or_else(|| file_name(&run.path)), clock);
        let tracks = add_threads(&run, job, &mut builder);
        add_samples(&run, &tracks, &places, &mut builder);
        builder.report(&source_name(&run.path), &run.losses);
    }
    builder.finish()
}

fn add_notes(runs: &[Run], offsets: &[Nanos], builder: &mut Builder) {
    let ends = runs.iter().zip(offsets).filter_map(|(run, offset)| Some(offset + run.samples.last()?.time));
    if ends.min().is_some_and(|first_end| offsets.iter().any(|&start| start > first_end)) {
        let note = "these perf.data files were recorded one after another, and the figures add them up as if they were ranks of one run";
        builder.frame.notes.push(note.to_owned());
    }
    if runs.iter().any(|run| 2 * run.chains_without_caller > run.chains) {
        let note = "most stacks have no callers, as the code keeps no frame pointers; use `perf record --call-graph dwarf`, \
                    or build with -fno-omit-frame-pointer";
        builder.frame.notes.push(note.to_owned());
    }
}

/// Returns the track of each thread that has samples, by its position in the run.
fn add_threads(run: &Run, job: TrackId, builder: &mut Builder) -> HashMap<u32, TrackId> {
    let all = &run.processes;
    let mut is_sampled = vec![false; all.threads.len()];
    run.samples.iter().for_each(|sample| is_sampled[sample.thread as usize] = true);
    let mut by_process: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for position in (0..all.threads.len()).filter(|&position| is_sampled[position]) {
        by_process.entry(all.threads[position].process).or_default().push(position);
    }

    let mut tracks = HashMap::default();
    for (position, mut threads) in by_process {
        let owner = &all.processes[position];
        threads.sort_by_key(|&thread| all.threads[thread].tid != owner.pid);
        // The kernel's idle threads are the only ones that it does not announce.
        let unnamed = if owner.pid == 0 { "swapper" } else { "process" };
        let names = [base_name(&owner.program), &all.threads[threads[0]].name];
        let name = names.into_iter().find(|name| !name.is_empty()).unwrap_or(unnamed);
        let parent = builder.track(job, TrackKind::PROCESS, &format!("{name} ({})", owner.pid), "");
        builder.fact(parent, process::PID, Value::Unsigned(owner.pid.into()));
        if let Some(pid) = owner.parent {
            builder.fact(parent, process::PARENT, Value::Unsigned(pid.into()));
        }
        for position in threads {
            let own = &all.threads[position];
            let title = format!("{} ({})", if own.name.is_empty() { name } else { &own.name }, own.tid);
            let track = builder.track(parent, TrackKind::THREAD, &title, "");
            builder.fact(track, "tid", Value::Unsigned(own.tid.into()));
            builder.fact(track, thread::NUMBER, Value::Unsigned(tracks.len() as u64));
            builder.fact(track, thread::PROGRAM, Value::Text(&owner.program));
            tracks.insert(position as u32, track);
        }
    }
    tracks
}

/// The first clock is the CPU time. Another would count the same time again, so it keeps its own name.
fn add_metrics(events: &[Event], builder: &mut Builder) -> Vec<MetricId> {
    let first_clock = events.iter().position(|event| event.is_clock);
    let mut counts: HashMap<String, u32> = HashMap::default();
    let add = |(position, event): (usize, &Event)| {
        // The modifiers of precision say nothing of what was counted, and differ between machines.
        let is_precision =
            |(_, modifiers): &(&str, &str)| modifiers.bytes().all(|it| matches!(it, b'p' | b'P'));
        let plain = event.name.rsplit_once(':').filter(is_precision).map_or(&*event.name, |(name, _)| name);
        let count = counts.entry(plain.to_owned()).or_default();
        *count += 1;
        let name = if *count == 1 { plain.to_owned() } else { format!("{plain} #{count}") };
        match event.is_clock {
            true if Some(position) == first_clock => {
                builder.named_metric(metric::CPU_TIME, "Time on a processor")
            }
            true => builder.named_metric(&format!("{name} (sec)"), &event.name),
            false => builder.named_metric(&name, &event.name),
        }
    };
    events.iter().enumerate().map(add).collect()
}

fn add_samples(run: &Run, tracks: &HashMap<u32, TrackId>, places: &[Place], builder: &mut Builder) {
    let events = &run.header.events.all;
    let metrics = add_metrics(events, builder);
    let end = run.samples.iter().map(|sample| sample.time).max().unwrap_or(0);
    // A sample holds until the next, so one without a context marks where a thread has stopped running.
    let mut last_samples: BTreeMap<TrackId, (Nanos, Nanos)> = BTreeMap::new();
    let mark_idle = |builder: &mut Builder, track, (time, interval): (Nanos, Nanos), next: Nanos| {
        if next - time > MISSED_INTERVALS * interval {
            builder.add_sample(Sample { track, time: Logged(time + interval), ..Sample::default() });
        }
    };
    for sample in &run.samples {
        let (track, event) = (tracks[&sample.thread], &events[sample.event as usize]);
        let interval = event.interval().map_or(0, |interval| interval.min(end as u64) as Nanos);
        if let Some(last) = last_samples.insert(track, (sample.time, interval)).filter(|last| last.1 > 0) {
            mark_idle(builder, track, last, sample.time);
        }
        builder.add_sample(Sample {
            track,
            time: Logged(sample.time),
            context: places[sample.frame as usize].full.into(),
            metric: metrics[sample.event as usize].into(),
            value: sample.amount as f64 / if event.is_clock { 1e9 } else { 1.0 },
        });
    }
    for (track, last) in last_samples.into_iter().filter(|(_, last)| last.1 > 0) {
        mark_idle(builder, track, last, end);
    }
}
