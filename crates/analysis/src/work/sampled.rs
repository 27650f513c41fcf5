//! Threads' times from their call paths.

use foldhash::HashMap;
use perfloom_model::vocabulary::{counter, metric, thread};
use perfloom_model::*;
use rayon::prelude::*;

use super::activity::{self, Activity, Times};
use super::{Site, Worker, cpu_nanos, nanos};
use crate::calls::{metric_name, metrics, seconds_per_unit};
use crate::curves::Curve;

/// What the path to one context says.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    activity: Activity,
    /// The innermost frame of the program's own code.
    pub own: Option<ContextId>,
    /// The frame with which the activity began, unless that is work.
    call: Option<ContextId>,
    /// It is work that a parallel runtime handed out.
    pub is_in_region: bool,
    is_in_system: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Cpu,
    Blocked,
    /// On a processor or off it.
    Wall,
}

pub struct Sampling {
    /// The metrics that are times of threads, each with its nanoseconds per unit.
    pub metrics: Vec<(MetricId, Measure, f64)>,
    readings: Vec<Reading>,
}

fn readings(profile: &Profile) -> Vec<Reading> {
    let of_scope = |scope: Scope| {
        let library = profile.base_name(scope.module);
        (activity::of_name(&profile.strings[scope.name], library), activity::is_system(library))
    };
    let mut kinds = vec![None; profile.scopes.len()];
    let mut readings: Vec<Reading> = Vec::with_capacity(profile.contexts.len());
    for context in profile.contexts.ids() {
        let parent = profile.contexts.parent[context].get();
        let mut reading = parent.map(|parent| readings[parent.index()]).unwrap_or_default();
        if parent.is_some() && profile.is_frame(context) {
            let scope = profile.contexts.scope[context];
            let (named, is_system) =
                *kinds[scope.index()].get_or_insert_with(|| of_scope(profile.scopes.get(scope)));
            reading.is_in_system = is_system;
            // The outermost call says what is going on. Only a parallel runtime calls the program back.
            match (reading.activity, named) {
                (Activity::Work, Some(activity))
                | (Activity::Runtime, Some(activity @ Activity::Lock))
                | (Activity::Mpi, Some(activity @ Activity::MpiSetup)) => {
                    (reading.activity, reading.call) = (activity, Some(context));
                }
                (outer @ (Activity::Work | Activity::Runtime), None) if !is_system => {
                    let is_in_region = reading.is_in_region || outer == Activity::Runtime;
                    reading = Reading { own: Some(context), is_in_region, ..Reading::default() };
                }
                _ => {}
            }
        }
        readings.push(reading);
    }
    readings
}

impl Sampling {
    /// `None` unless call paths were measured in time.
    pub fn of(profile: &Profile) -> Option<Self> {
        let mut timed: Vec<(MetricId, Measure, f64)> = Vec::new();
        for id in metrics(profile) {
            let name = metric_name(profile, id);
            let measure = match name {
                metric::BLOCKED_TIME => Measure::Blocked,
                _ if name.starts_with("CPUTIME") => Measure::Cpu,
                _ if ["REALTIME", "WALLCLOCK", "WALLTIME"].iter().any(|start| name.starts_with(start)) => {
                    Measure::Wall
                }
                _ => continue,
            };
            // Two metrics of the same time would count it twice.
            if measure == Measure::Blocked || timed.is_empty() {
                timed.extend(seconds_per_unit(name).map(|seconds| (id, measure, seconds * 1e9)));
            }
        }
        (!timed.is_empty()).then(|| Self { metrics: timed, readings: readings(profile) })
    }

    pub fn reading(&self, context: ContextId) -> &Reading {
        &self.readings[context.index()]
    }

    pub fn activity(&self, context: ContextId, measure: Measure) -> Activity {
        match (self.reading(context).activity, measure) {
            (Activity::Work, Measure::Blocked) => Activity::Sleep,
            (Activity::Io | Activity::Sleep, Measure::Cpu) => Activity::Work,
            (activity, _) => activity,
        }
    }

    /// Every cost of `track`, in nanoseconds.
    pub fn costs<'a>(
        &'a self,
        profile: &'a Profile,
        track: TrackId,
    ) -> impl Iterator<Item = (MetricId, Measure, ContextId, f64)> + 'a {
        self.metrics.iter().flat_map(move |&(metric, measure, unit)| {
            profile
                .costs_in(track, metric)
                .map(move |(context, cost)| (metric, measure, context, cost * unit))
        })
    }

    /// The samples of `track` that carry a cost: each one's placed time, and its nanoseconds.
    pub fn samples<'a>(
        &'a self,
        profile: &'a Profile,
        track: TrackId,
    ) -> impl Iterator<Item = (Nanos, Measure, ContextId, f64)> + 'a {
        let map = profile.time_map(track);
        profile.samples_of(track).filter_map(move |row| {
            let sample = profile.samples.get(row);
            let &(_, measure, unit) =
                self.metrics.iter().find(|known| Some(known.0) == sample.metric.get())?;
            Some((map.place(sample.time), measure, sample.context.get()?, sample.value * unit))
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
        for (_, measure, context, time) in self.costs(profile, track) {
            let activity = self.activity(context, measure);
            if measure == Measure::Blocked {
                blocked[activity] += time;
            } else {
                on_cpu[activity] += time;
                in_system[activity] += if self.reading(context).is_in_system { time } else { 0.0 };
            }
        }
        // Samples miss time in the kernel. It is entered from the C library, so it is shared out as
        // the samples there are.
        let monitored = Curve::of(profile, track, counter::THREAD_CPU).map_or(0.0, cpu_nanos);
        let unsampled = (monitored - on_cpu.total()).max(0.0);
        let candidates = [in_system, on_cpu].into_iter().find(|times| times.total() > 0.0);
        let shares = candidates.unwrap_or(Times::only(Activity::Work, 1.0));
        let on_cpu =
            Times(std::array::from_fn(|at| on_cpu.0[at] + unsampled * shares.0[at] / shares.total()));

        let (map, mut samples) = (profile.time_map(track), profile.samples_of(track));
        let first = samples.next().map(|row| map.place(profile.samples.time[row]));
        let last = samples.next_back().map(|row| map.place(profile.samples.time[row])).or(first);
        let times = Times(std::array::from_fn(|at| on_cpu.0[at] + blocked.0[at]));
        let (first, last) = first.zip(last).unwrap_or_default();
        let life = (first, last.max(first + nanos(times.total())));
        Worker { tracks: vec![track], times, on_cpu, life }
    }

    /// Work goes by the program's own function, and anything else by the call and its caller.
    pub(super) fn sites(&self, profile: &Profile, worker: &Worker, activity: Activity) -> Vec<Site> {
        let mut by_place: HashMap<(Option<ContextId>, Option<ContextId>, MetricId), f64> = HashMap::default();
        for (metric, measure, context, time) in self.costs(profile, worker.track()) {
            if self.activity(context, measure) == activity {
                let Reading { own, call, .. } = *self.reading(context);
                let call = call.filter(|_| activity != Activity::Work || own.is_none());
                *by_place.entry((own, call, metric)).or_default() += time;
            }
        }
        let mut places: Vec<_> = by_place.into_iter().collect();
        places.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let title = |context: ContextId| profile.scope_title(profile.contexts.scope[context]);
        let mut by_name: HashMap<String, Site> = HashMap::default();
        for ((own, call, metric), time) in places {
            let name = match (call.map(title), own.map(title)) {
                (Some(call), Some(own)) => format!("{call}, called from {own}"),
                (Some(only), None) | (None, Some(only)) => only.into_owned(),
                (None, None) => continue,
            };
            let context = call.or(own).map(|context| (context, metric));
            by_name.entry(name.clone()).or_insert(Site { name, time: 0.0, context, span: None }).time += time;
        }
        by_name.into_values().collect()
    }

    /// The innermost frame of the program's own code above `context`.
    pub fn caller(&self, profile: &Profile, context: ContextId) -> Option<ContextId> {
        self.reading(profile.contexts.parent[context].get()?).own
    }
}
