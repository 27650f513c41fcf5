//! Threads' times from their call paths.

use foldhash::HashMap;
use perfloom_model::meaning::code::is_users_code;
use perfloom_model::vocabulary::{counter, thread};
use perfloom_model::*;
use rayon::prelude::*;

use super::time_use::{TimeUse, Times};
use super::worker::{Site, Worker, clamped_nanos, cpu_nanos};
use crate::calls::metrics;
use crate::curves::Curve;

/// What the call path to one context says about the time that is spent there.
#[derive(Clone, Copy, Default)]
pub struct PathSummary {
    time_use: TimeUse,
    /// The innermost frame of the program's own code.
    pub own_frame: Option<ContextId>,
    /// The innermost frame that the user wrote. Below a script, that leaves out its packages and their native code.
    pub users_frame: Option<ContextId>,
    /// The frame at which `time_use` began, such as a call of `MPI_Wait`. Work has none.
    pub call: Option<ContextId>,
    /// Whether the path has interpreted or JIT code.
    pub is_interpreted: bool,
    /// Whether the context is work that a parallel runtime handed out.
    pub is_in_parallel_region: bool,
    is_in_system_library: bool,
    /// Whether the context stands in for time without samples, of whose use nothing is known.
    is_unplaced: bool,
}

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
    measure: Measure,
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

impl TimeMetric {
    fn cost(self, context: ContextId, value: f64) -> TimedCost {
        TimedCost { metric: self.id, measure: self.measure, context, nanos: value * self.nanos_per_unit }
    }
}

pub struct Sampling {
    pub metrics: Vec<TimeMetric>,
    /// There is one summary for each context.
    paths: Vec<PathSummary>,
}

impl PathSummary {
    /// Extends the path by `frame`, whose scope is `scope`.
    fn enter(&mut self, frame: ContextId, scope: Scope, is_users_code: bool) {
        let is_interpreted = self.is_interpreted || scope.code != CodeKind::NATIVE;
        let outer_users_frame = self.users_frame;
        self.classify(frame, scope);
        let is_users = is_users_code
            && self.own_frame == Some(frame)
            && !(is_interpreted && scope.code == CodeKind::NATIVE);
        self.users_frame = if is_users { Some(frame) } else { outer_users_frame };
        self.is_interpreted = is_interpreted;
    }

    fn classify(&mut self, frame: ContextId, scope: Scope) {
        let is_system = scope.is_system != 0;
        self.is_in_system_library = is_system;
        // The outermost call says what is going on. Only a parallel runtime calls the program back.
        match (self.time_use, TimeUse::of(scope.activity, scope.mechanism)) {
            (outer @ (TimeUse::Work | TimeUse::Runtime | TimeUse::Spin), TimeUse::Work) if !is_system => {
                let is_in_parallel_region = self.is_in_parallel_region || outer == TimeUse::Runtime;
                *self = Self { own_frame: Some(frame), is_in_parallel_region, ..Self::default() };
            }
            (_, TimeUse::Work) => {}
            (TimeUse::Work, inner)
            | (TimeUse::Runtime, inner @ TimeUse::Lock)
            | (TimeUse::EmptyQueue | TimeUse::FullQueue, inner @ TimeUse::Gil)
            | (TimeUse::Mpi, inner @ TimeUse::MpiSetup) => {
                self.time_use = inner;
                self.call = Some(frame);
            }
            // Only the descriptor says whether a call such as `read` is for a file.
            (TimeUse::Io | TimeUse::Sleep, inner @ (TimeUse::EmptyQueue | TimeUse::FullQueue)) => {
                self.time_use = inner
            }
            (TimeUse::Io, inner) if scope.mechanism == Mechanism::REMOTE => self.time_use = inner,
            _ => {}
        }
    }
}

/// A context comes after its parent, so one pass extends each parent's summary.
fn summarize_paths(profile: &Profile) -> Vec<PathSummary> {
    let mut paths: Vec<PathSummary> = Vec::with_capacity(profile.contexts.len());
    for context in profile.contexts.ids() {
        let Some(parent) = profile.contexts.parent[context].get() else {
            paths.push(PathSummary::default());
            continue;
        };
        let mut path = paths[parent.index()];
        let scope = profile.scope_of(context);
        if scope.mechanism == Mechanism::UNPLACED {
            path.is_unplaced = true;
        } else if profile.is_frame(context) {
            path.enter(context, scope, is_users_code(profile, scope));
        }
        paths.push(path);
    }
    paths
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
        (!timed.is_empty()).then(|| Self { metrics: timed, paths: summarize_paths(profile) })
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
        let mut unplaced = 0.0;
        for cost in self.costs(profile, track) {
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
        // The time that samples miss is mostly spent in the kernel. The kernel is entered from the C library,
        // so that time is divided in proportion to the samples in system libraries.
        let monitored = Curve::of(profile, track, counter::THREAD_CPU).map_or(0.0, cpu_nanos);
        let unsampled = (monitored - on_cpu.total()).max(unplaced);
        let weights = [in_system, on_cpu].into_iter().find(|times| times.total() > 0.0);
        let weights = weights.unwrap_or(Times::only(TimeUse::Work, 1.0));
        let on_cpu =
            on_cpu.zip_with(weights, |sampled, weight| sampled + unsampled * weight / weights.total());
        let times = on_cpu.zip_with(blocked, |on_cpu, blocked| on_cpu + blocked);

        let map = profile.time_map(track);
        let mut sample_times = profile.samples_of(track).map(|row| map.place(profile.samples.time[row]));
        let first = sample_times.next().unwrap_or(0);
        let last = sample_times.next_back().unwrap_or(first);
        let lifetime = first..last.max(first + clamped_nanos(times.total()));
        Worker { tracks: vec![track], times, on_cpu, lifetime }
    }

    /// Work is named by the program's own function. Any other use is named by the call and its caller.
    pub(super) fn sites(&self, profile: &Profile, worker: &Worker, time_use: TimeUse) -> Vec<Site> {
        let mut times: HashMap<SiteKey, f64> = HashMap::default();
        for cost in self.costs(profile, worker.track()) {
            if self.time_use(&cost) == time_use {
                let PathSummary { own_frame, call, .. } = *self.path_to(cost.context);
                let call = call.filter(|_| time_use != TimeUse::Work || own_frame.is_none());
                *times.entry(SiteKey { own_frame, call, metric: cost.metric }).or_default() += cost.nanos;
            }
        }
        // The costliest path comes first, so that it stands for all paths of its name.
        let mut times: Vec<(SiteKey, f64)> = times.into_iter().collect();
        times.sort_by(|(a, a_time), (b, b_time)| b_time.total_cmp(a_time).then(a.cmp(b)));
        let title = |context: ContextId| profile.scope_title(profile.contexts.scope[context]);
        let mut by_name: HashMap<String, Site> = HashMap::default();
        for (SiteKey { own_frame, call, metric }, time) in times {
            let name = match (call.map(title), own_frame.map(title)) {
                (Some(call), Some(own)) => format!("{call}, called from {own}"),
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
