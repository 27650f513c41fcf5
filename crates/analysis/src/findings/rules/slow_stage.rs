//! One stage of a pipeline was busy, while another waited on the pipe or the queue between them.
//!
//! Helpers that wait for the program that started them are no fault: a loader that is ahead is what one wants.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use perfloom_model::meaning::code::lacks_symbol;
use perfloom_model::vocabulary::{process, thread};
use perfloom_model::*;

use crate::findings::finding::{Finding, Fitted, Place, Setting};
use crate::findings::levels::Levels;
use crate::findings::run::{Run, format_time};
use crate::ledger::{Measure, Sampling, TimeUse, TimedCost, Worker, working};
use crate::processes::is_main_thread;
use crate::resources::Job;
use crate::units::counted;

/// A reader that works for less of its time only passes data on, as `tee` does, and nothing is lost while it waits.
const LEAST_READERS_SHARE: f64 = 0.01;

/// A reader that works for this share of its time is starved even if its writers fill all cores.
const CONSUMERS_SHARE: f64 = 0.05;

/// A reader that goes back to work less often waits for a result, and not for a stream.
const LEAST_RESUMPTIONS: usize = 5;

/// The first and the last waits do not belong to a stream if they are this much sparser than its waits are on average.
const STRAY_DENSITY: f64 = 0.25;

/// A thread that spends this share of its work where the waiting one works is of the same stage.
const SAME_WORK: f64 = 0.5;

/// Only the threads that waited longest are followed up, as each takes a pass over the samples.
const MOST_WAITERS: usize = 8;

const STARVED_ADVICE: &str = "Make that stage faster, run more of it side by side, or prepare the data once ahead of time. \
    Faster code in the waiting stage gains nothing.";
const STARVED_FITTED: Fitted = &[(
    Setting::Python,
    "Make that stage faster, or run more of it side by side: raise num_workers of a DataLoader, start \
        more producer processes, or prepare the data once ahead of time. Faster code in the waiting \
        stage gains nothing.",
)];
const HELD_UP_ADVICE: &str = "Make that stage faster, or run more of it side by side. If it compresses, xz -T0, zstd -T0 and \
    pigz use all cores, and a lower level is much faster. Faster code in the other stages gains \
    nothing.";
const HELD_UP_FITTED: Fitted = &[(
    Setting::Python,
    "Make that stage faster, or start more processes that take from the queue. Faster code in the \
        other stages gains nothing.",
)];

/// The processes of one job, and their threads.
struct Pipeline<'a> {
    run: &'a Run<'a>,
    sampling: &'a Sampling,
    threads: BTreeMap<TrackId, Vec<&'a Worker>>,
    by_pid: HashMap<u64, TrackId>,
}

fn number(profile: &Profile, track: TrackId, key: &str) -> Option<u64> {
    Some(profile.fact(track, key)?.as_f64()? as u64)
}

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(sampling) = &run.ledger.sampling else { return Vec::new() };
    let uses = [TimeUse::EmptyQueue, TimeUse::FullQueue];
    let waits = run.ledger.threads.iter().flat_map(|thread| uses.map(|time_use| (thread, time_use)));
    let mut waits: Vec<_> = waits.filter(|&(thread, time_use)| run.matters(thread.times[time_use])).collect();
    waits.retain(|&(thread, time_use)| time_use == TimeUse::FullQueue || is_consumer(run, sampling, thread));
    waits.sort_by(|(a, a_use), (b, b_use)| b.times[*b_use].total_cmp(&a.times[*a_use]));
    let finding = |&(thread, time_use): &(&Worker, TimeUse)| {
        let job = run.ledger.jobs.iter().find(|job| job.threads.binary_search(&thread.track()).is_ok())?;
        Pipeline::of(run, sampling, job).finding(thread, time_use)
    };
    let findings = waits.iter().take(MOST_WAITERS).filter_map(finding);
    findings.reduce(|best, next| if next.cost > best.cost { next } else { best }).into_iter().collect()
}

/// The time in which `thread` waits for data again and again. A few waits long before, as for the commands that a
/// wrapper script or an import runs, do not make all that follows them a part of the stream.
fn stream_period(run: &Run, sampling: &Sampling, thread: &Worker) -> Range<Nanos> {
    let samples = sampling.samples(run.profile, thread.track());
    let waits = samples.filter(|(_, cost)| sampling.time_use(cost) == TimeUse::EmptyQueue);
    without_strays(&Vec::from_iter(waits.map(|(time, cost)| time..time + cost.nanos as Nanos)))
}

/// The series of waits with the highest score, to which each wait adds and from which each pause between two takes.
fn without_strays(waits: &[Range<Nanos>]) -> Range<Nanos> {
    let Some((first, last)) = waits.first().zip(waits.last()) else { return 0..0 };
    let length = |period: &Range<Nanos>| (period.end - period.start) as f64;
    let waited: f64 = waits.iter().map(length).sum();
    let pause_weight = STRAY_DENSITY * waited / (length(&(first.start..last.end)) - waited).max(1.0);
    let (mut score, mut series) = (0.0, first.start..first.start);
    let (mut best_score, mut best) = (0.0, 0..0);
    for wait in waits {
        score -= pause_weight * length(&(series.end..wait.start)).max(0.0);
        if score < 0.0 {
            (score, series.start) = (0.0, wait.start);
        }
        (score, series.end) = (score + length(wait), wait.end);
        if score > best_score {
            (best_score, best) = (score, series.clone());
        }
    }
    best
}

/// How much `thread` worked between the waits of its stream, over the time that it waited, and how often it went back
/// to work.
fn work_between_waits(run: &Run, sampling: &Sampling, thread: &Worker) -> (f64, usize) {
    let (mut worked, mut since_wait, mut resumptions) = (0.0, None, 0);
    let period = stream_period(run, sampling, thread);
    for (_, cost) in sampling.samples(run.profile, thread.track()).filter(|(time, _)| period.contains(time)) {
        match (sampling.time_use(&cost), &mut since_wait) {
            (TimeUse::EmptyQueue, _) => {
                let just_worked = since_wait.replace(0.0).unwrap_or(0.0);
                worked += just_worked;
                resumptions += usize::from(just_worked > 0.0);
            }
            (TimeUse::FullQueue, _) | (_, None) => {}
            (_, Some(since_wait)) => *since_wait += cost.nanos,
        }
    }
    (worked / (worked + thread.times[TimeUse::EmptyQueue]), resumptions)
}

/// Other threads than the main one serve their process, as those that write logs do.
fn is_consumer(run: &Run, sampling: &Sampling, thread: &Worker) -> bool {
    let (share, resumptions) = work_between_waits(run, sampling, thread);
    is_main_thread(run.profile, thread.track())
        && share >= LEAST_READERS_SHARE
        && resumptions >= LEAST_RESUMPTIONS
}

fn is_busy(time_use: TimeUse) -> bool {
    matches!(time_use, TimeUse::Work | TimeUse::Io)
}

fn busy_time(thread: &Worker) -> f64 {
    thread.useful() + thread.times[TimeUse::Io]
}

impl<'a> Pipeline<'a> {
    fn of(run: &'a Run<'a>, sampling: &'a Sampling, job: &Job) -> Self {
        let profile = run.profile;
        let mut threads: BTreeMap<TrackId, Vec<&Worker>> =
            job.processes.iter().map(|&it| (it, Vec::new())).collect();
        for thread in &run.ledger.threads {
            let process = profile.tracks.parent[thread.track()].get();
            process
                .and_then(|process| threads.get_mut(&process))
                .into_iter()
                .for_each(|all| all.push(thread));
        }
        let by_pid =
            job.processes.iter().filter_map(|&it| Some((number(profile, it, process::PID)?, it))).collect();
        Self { run, sampling, threads, by_pid }
    }

    fn parent(&self, process: TrackId) -> Option<TrackId> {
        self.by_pid.get(&number(self.run.profile, process, process::PARENT)?).copied()
    }

    /// The processes that `process` waits for in one direction, also by way of others that wait.
    fn awaited(&self, process: TrackId, time_use: TimeUse) -> BTreeSet<TrackId> {
        let key = if time_use == TimeUse::FullQueue {
            thread::WAITED_FOR_READER
        } else {
            thread::WAITED_FOR_WRITER
        };
        // A used pid may make a process its own ancestor.
        let ancestors = std::iter::successors(self.parent(process), |&above| self.parent(above));
        let ancestors: HashSet<TrackId> = ancestors.take(self.threads.len()).collect();
        let (mut found, mut unvisited) = (BTreeSet::from([process]), vec![process]);
        while let Some(next) = unvisited.pop() {
            let facts =
                self.threads[&next].iter().flat_map(|thread| self.run.profile.facts_of(thread.track()));
            let pids = facts.filter(|&(name, _)| name == key).filter_map(|(_, pid)| pid.as_f64());
            let peers = pids.filter_map(|pid| self.by_pid.get(&(pid as u64)).copied());
            unvisited.extend(peers.filter(|peer| !ancestors.contains(peer) && found.insert(*peer)));
        }
        // The other end of a socket or a semaphore cannot be seen, and is most likely with a child.
        if found.len() == 1 {
            found.extend(self.threads.keys().filter(|&&other| self.parent(other) == Some(process)));
        }
        found
    }

    /// The time that `thread` worked in each of the program's frames.
    fn work_of(&self, thread: &Worker) -> impl Iterator<Item = (Option<ContextId>, f64)> {
        let costs = self.sampling.costs(self.run.profile, thread.track());
        let work = costs.filter(|cost| cost.measure != Measure::Blocked);
        work.map(|cost| (self.sampling.path_to(cost.context).own_frame, cost.nanos))
    }

    /// The threads that do the work which `waiter` waits for.
    fn stage(&self, waiter: &Worker, time_use: TimeUse) -> Option<Vec<&'a Worker>> {
        let profile = self.run.profile;
        let process =
            profile.tracks.parent[waiter.track()].get().filter(|it| self.threads.contains_key(it))?;
        let mut awaited = self.awaited(process, time_use);
        if !is_main_thread(profile, waiter.track()) {
            awaited.remove(&process);
        }
        let own_frames: HashSet<ContextId> = self.work_of(waiter).filter_map(|(frame, _)| frame).collect();
        let is_other_stage = |thread: &&Worker| {
            let shared =
                self.work_of(thread).filter(|(frame, _)| frame.is_some_and(|it| own_frames.contains(&it)));
            let shared: f64 = shared.map(|(_, time)| time).sum();
            thread.track() != waiter.track() && shared <= SAME_WORK * thread.useful()
        };
        let mut threads: Vec<&Worker> = awaited.iter().flat_map(|it| &self.threads[it]).copied().collect();
        threads.retain(is_other_stage);
        // The threads that run the same program as the busiest one are one stage.
        let program = |thread: &Worker| profile.fact(thread.track(), thread::PROGRAM);
        let busiest = program(threads.iter().max_by(|a, b| busy_time(a).total_cmp(&busy_time(b)))?);
        threads.retain(|thread| program(thread) == busiest);
        Some(threads)
    }

    /// Whether `waiter` only runs a package's pool, as Dask's scheduler does. One line of the user's then has its waits
    /// and nearly all that it does between them, while a consumer works on other lines than the one that waits.
    fn collects_results(&self, waiter: &Worker) -> bool {
        let (sampling, profile) = (self.sampling, self.run.profile);
        let line_of = |cost: &TimedCost| {
            let place = sampling.own_code.place_of(profile, cost.context)?;
            (place.line > 0 && sampling.own_code.reaches_program(cost.context))
                .then_some((place.file, place.line))
        };
        let is_wait = |cost: &TimedCost| sampling.time_use(cost) == TimeUse::EmptyQueue;
        let period = stream_period(self.run, sampling, waiter);
        let samples = || sampling.samples(profile, waiter.track()).filter(|(time, _)| period.contains(time));
        let waits = samples().filter(|(_, cost)| is_wait(cost));
        let lines: HashSet<(StrId, u32)> = waits.filter_map(|(_, cost)| line_of(&cost)).collect();
        let [mut on_those_lines, mut elsewhere] = [0.0; 2];
        for (_, cost) in samples() {
            if let Some(line) = line_of(&cost).filter(|_| !is_wait(&cost)) {
                *(if lines.contains(&line) { &mut on_those_lines } else { &mut elsewhere }) += cost.nanos;
            }
        }
        elsewhere < on_those_lines / 4.0
    }

    /// The cost is the time in which `waiter` waited and the stage was busy.
    fn finding(&self, waiter: &Worker, time_use: TimeUse) -> Option<Finding> {
        let Self { run, sampling, .. } = *self;
        let stage = self.stage(waiter, time_use)?;
        let collects_results = time_use == TimeUse::EmptyQueue && self.collects_results(waiter);
        // A framework's training loop has one line too, but its loaders are processes.
        let process_of = |thread: &Worker| run.profile.tracks.parent[thread.track()];
        if collects_results && stage.iter().all(|thread| process_of(thread) == process_of(waiter)) {
            return None;
        }
        let tracks = || stage.iter().map(|thread| thread.track());
        let waiting = Levels::of(run, [waiter.track()], |cost| sampling.time_use(cost) == time_use);
        let busy = Levels::of(run, tracks(), |cost| is_busy(sampling.time_use(cost)));
        let mut cost = waiting.zip_with(&busy, f64::min).total();
        let is_starved = time_use == TimeUse::EmptyQueue;
        // Where the stage fills all cores and little else is to be done, the job is as fast as it can be.
        if !is_starved || collects_results || work_between_waits(run, sampling, waiter).0 < CONSUMERS_SHARE {
            // The cores that stood idle before the stream began are not the stage's doing.
            let period = if is_starved { stream_period(run, sampling, waiter) } else { 0..Nanos::MAX };
            cost = run.cores.as_ref().map_or(cost, |cores| cost.min(cores.unused_in(period)));
        }

        let busiest = stage.iter().max_by(|a, b| busy_time(a).total_cmp(&busy_time(b)))?;
        let others = match working(stage.iter().copied()).len() {
            ..2 => String::new(),
            count => format!(" and {}", counted(count as u64 - 1, "other thread")),
        };
        let mut message = format!(
            "{} waited {} {}. The slow stage is {}{others}, busy for {}",
            run.title(waiter),
            run.share(waiter.times[time_use]),
            if is_starved { "for input from a pipe or a queue" } else { "for room in a pipe or a queue" },
            run.title(busiest),
            format_time(busy.total())
        );
        let context = run.main_function(tracks());
        if let Some((context, _)) =
            context.filter(|&(it, _)| !lacks_symbol(run.profile, run.profile.scope_of(it)))
        {
            message += &format!(", mostly in {}", run.function(context));
        }
        let place = Place { track: Some(busiest.track()), context, ..Place::default() };
        let (advice, fitted) =
            if is_starved { (STARVED_ADVICE, STARVED_FITTED) } else { (HELD_UP_ADVICE, HELD_UP_FITTED) };
        Some(Finding::new("slow-stage", cost, place, message + ".", advice).fitted(fitted))
    }
}

#[test]
fn only_waits_that_are_few_and_far_off_are_strays() {
    let stream = (0..20).map(|step| 1000 + 100 * step..1090 + 100 * step);
    assert_eq!(without_strays(&Vec::from_iter(stream.clone())), 1000..2990);
    let with = |early, late| Vec::from_iter([early].into_iter().chain(stream.clone()).chain([late]));
    assert_eq!(without_strays(&with(0..100, 4000..4050)), 1000..2990);
    assert_eq!(without_strays(&with(0..800, 3000..3090)), 0..3090);
    let mostly_working = Vec::from_iter((0..20).map(|step| 100 * step..10 + 100 * step));
    assert_eq!(without_strays(&mostly_working), 0..1910);
    assert_eq!(without_strays(&[]), 0..0);
}
