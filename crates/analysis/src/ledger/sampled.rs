//! Threads' times from their call paths.

use std::ops::Range;

use foldhash::HashMap;
use perfloom_model::vocabulary::{counter, thread};
use perfloom_model::*;
use rayon::prelude::*;

use super::activities::Activities;
use super::paths::{PathSummary, summarize_paths};
use super::time_use::{TimeUse, Times};
use super::worker::{Site, Worker, clamped_nanos, cpu_nanos};
use crate::calls::{OwnCode, metrics};
use crate::curves::Curve;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Cpu,
    Blocked,
    /// On a processor or off it.
    Wall,
}

/// A metric that is a time of threads.
#[derive(Clone, Copy)]
pub struct TimeMetric {
    pub id: MetricId,
    pub(super) measure: Measure,
    nanos_per_unit: f64,
}

/// The time that one metric found at one context.
#[derive(Clone, Copy)]
pub struct TimedCost {
    pub metric: MetricId,
    pub measure: Measure,
    pub context: ContextId,
    pub nanos: f64,
}

impl TimedCost {
    /// The time that a sample at `time` stands for: that before it, or for blocked time that after it.
    pub fn interval(&self, time: Nanos) -> Range<Nanos> {
        let length = clamped_nanos(self.nanos);
        match self.measure {
            Measure::Blocked => time..time.saturating_add(length),
            Measure::Cpu | Measure::Wall => time.saturating_sub(length)..time,
        }
    }
}

impl TimeMetric {
    fn cost(self, context: ContextId, value: f64) -> TimedCost {
        TimedCost { metric: self.id, measure: self.measure, context, nanos: value * self.nanos_per_unit }
    }
}

pub struct Sampling {
    pub metrics: Vec<TimeMetric>,
    /// There is one summary for each context.
    paths: Vec<PathSummary>,
    pub own_code: OwnCode,
}

/// The frames that name a [`Site`], and the metric that found time there.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct SiteKey {
    own_frame: Option<ContextId>,
    call: Option<ContextId>,
    metric: MetricId,
}

impl Sampling {
    /// `None` unless call paths were measured in time.
    pub fn of(profile: &Profile) -> Option<Self> {
        let mut timed: Vec<TimeMetric> = Vec::new();
        for id in metrics(profile) {
            let measure = match profile.metrics.kind[id] {
                MetricKind::BLOCKED_TIME => Measure::Blocked,
                MetricKind::CPU_TIME => Measure::Cpu,
                MetricKind::REAL_TIME | MetricKind::TRACED_TIME => Measure::Wall,
                _ => continue,
            };
            let Some(seconds) = profile.metrics.unit[id].seconds() else { continue };
            // Two metrics of the same time would count it twice.
            if measure == Measure::Blocked || timed.is_empty() {
                timed.push(TimeMetric { id, measure, nanos_per_unit: seconds * 1e9 });
            }
        }
        if timed.is_empty() {
            return None;
        }
        let own_code = OwnCode::of(profile);
        Some(Self { metrics: timed, paths: summarize_paths(profile, &own_code), own_code })
    }

    pub fn path_to(&self, context: ContextId) -> &PathSummary {
        &self.paths[context.index()]
    }

    pub fn time_use(&self, cost: &TimedCost) -> TimeUse {
        match (self.path_to(cost.context).time_use, cost.measure) {
            (TimeUse::Work | TimeUse::Spin, Measure::Blocked) => TimeUse::Sleep,
            (TimeUse::Io | TimeUse::Sleep | TimeUse::EmptyQueue | TimeUse::FullQueue, Measure::Cpu) => {
                TimeUse::Work
            }
            (time_use, _) => time_use,
        }
    }

    pub fn activity(&self, cost: &TimedCost) -> Activity {
        self.path_to(cost.context)
            .activity_while(cost.measure == Measure::Cpu, cost.measure == Measure::Blocked)
    }

    /// Every cost of `track` that is a time.
    pub fn costs<'a>(&'a self, profile: &'a Profile, track: TrackId) -> impl Iterator<Item = TimedCost> + 'a {
        self.metrics.iter().flat_map(move |&metric| {
            profile.costs_in(track, metric.id).map(move |(context, value)| metric.cost(context, value))
        })
    }

    /// The samples of `track` that carry a cost that is a time, each with its placed time.
    pub fn samples<'a>(
        &'a self,
        profile: &'a Profile,
        track: TrackId,
    ) -> impl Iterator<Item = (Nanos, TimedCost)> + 'a {
        let map = profile.time_map(track);
        profile.samples_of(track).filter_map(move |row| {
            let sample = profile.samples.get(row);
            let metric = self.metrics.iter().find(|metric| Some(metric.id) == sample.metric.get())?;
            Some((map.place(sample.time), metric.cost(sample.context.get()?, sample.value)))
        })
    }

    pub(super) fn threads(&self, profile: &Profile) -> Vec<Worker> {
        let is_thread = |&track: &TrackId| profile.tracks.kind[track] != TrackKind::GPU_STREAM;
        let mut tracks: Vec<TrackId> = profile.sampled_tracks().filter(is_thread).collect();
        // A database may hold only the sum over its threads, on a track that is none of them.
        let is_numbered = |track: &TrackId| profile.fact(*track, thread::NUMBER).is_some();
        if tracks.iter().any(is_numbered) {
            tracks.retain(is_numbered);
        }
        tracks.into_par_iter().map(|track| self.thread(profile, track)).collect()
    }

    fn thread(&self, profile: &Profile, track: TrackId) -> Worker {
        let [mut on_cpu, mut blocked, mut in_system] = [Times::default(); 3];
        let (mut activities, mut unplaced) = (Activities::default(), 0.0);
        for cost in self.costs(profile, track) {
            activities[self.activity(&cost)] += cost.nanos.max(0.0);
            let time_use = self.time_use(&cost);
            let path = self.path_to(cost.context);
            if cost.measure == Measure::Blocked {
                blocked[time_use] += cost.nanos;
            } else if path.is_unplaced {
                unplaced += cost.nanos;
            } else {
                on_cpu[time_use] += cost.nanos;
                if path.is_in_system_library {
                    in_system[time_use] += cost.nanos;
                }
            }
        }
        // The activity of the CPU time that samples miss is unknown. An efficiency must still say whether it was
        // useful. It is mostly the kernel's, which is entered from the C library, so there it goes as those samples do.
        let monitored = Curve::of(profile, track, counter::THREAD_CPU).map_or(0.0, cpu_nanos);
        let unsampled = (monitored - on_cpu.total()).max(unplaced);
        activities[Activity::UNKNOWN] += unsampled - unplaced;
        let weights = [in_system, on_cpu].into_iter().find(|times| times.total() > 0.0);
        let weights = weights.unwrap_or(Times::only(TimeUse::Work, 1.0));
        let on_cpu =
            on_cpu.zip_with(weights, |sampled, weight| sampled + unsampled * weight / weights.total());
        let times = on_cpu.zip_with(blocked, |on_cpu, blocked| on_cpu + blocked);

        let intervals = self.samples(profile, track).map(|(time, cost)| cost.interval(time));
        let seen =
            intervals.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end)).unwrap_or(0..0);
        // Samples are whole periods, so their sum may be a little more than the time between them.
        let first = seen.start.max(0);
        let lifetime = first..seen.end.max(first + clamped_nanos(activities.total().ceil()));
        Worker { on_cpu, ..Worker::new(vec![track], times, activities, lifetime, Activity::UNKNOWN) }
    }

    /// Work is named by the user's own function. Any other use is named by the call and its caller.
    pub(super) fn sites(&self, profile: &Profile, worker: &Worker, time_use: TimeUse) -> Vec<Site> {
        let mut times: HashMap<SiteKey, f64> = HashMap::default();
        for cost in self.costs(profile, worker.track()) {
            if self.time_use(&cost) == time_use {
                let PathSummary { users_frame: own_frame, call, .. } = *self.path_to(cost.context);
                let call = call.filter(|_| time_use != TimeUse::Work || own_frame.is_none());
                *times.entry(SiteKey { own_frame, call, metric: cost.metric }).or_default() += cost.nanos;
            }
        }
        // The costliest path comes first, so that it stands for all paths of its name.
        let mut times: Vec<(SiteKey, f64)> = times.into_iter().collect();
        times.sort_by(|(a, a_time), (b, b_time)| b_time.total_cmp(a_time).then(a.cmp(b)));
        let title = |context: ContextId| profile.scope_title(profile.contexts.scope[context]);
        let line_of = |call: Option<ContextId>| {
            let place =
                call.and_then(|call| self.own_code.place_of(profile, call)).filter(|place| place.line > 0);
            place
                .map(|place| format!(" at {}:{}", profile.base_name(place.file), place.line))
                .unwrap_or_default()
        };
        let mut by_name: HashMap<String, Site> = HashMap::default();
        for (SiteKey { own_frame, call, metric }, time) in times {
            let name = match (call.map(title), own_frame.map(title)) {
                (Some(name), Some(own)) => format!("{name}, called from {own}{}", line_of(call)),
                (Some(only), None) | (None, Some(only)) => only.into_owned(),
                (None, None) => continue,
            };
            let context = call.or(own_frame).map(|context| (context, metric));
            let site = by_name.entry(name.clone()).or_insert(Site { name, time: 0.0, context, span: None });
            site.time += time;
        }
        by_name.into_values().collect()
    }

    /// The innermost frame of the program's own code above `context`.
    pub fn caller(&self, profile: &Profile, context: ContextId) -> Option<ContextId> {
        let parent = profile.contexts.parent[context].get()?;
        self.path_to(parent).own_frame
    }
}
