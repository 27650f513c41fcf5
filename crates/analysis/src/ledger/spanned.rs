//! The times of threads, processors and devices from their spans.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use perfloom_model::vocabulary::fact;
use perfloom_model::*;
use rayon::prelude::*;

use super::activities::Activities;
use super::time_use::{TimeUse, Times};
use super::worker::{Site, Worker};
use crate::running::{Intervals, covered, gaps, placed_interval, stretches};

/// What the spans of each label do, if they are code that runs.
pub struct LabelUses(Vec<Option<TimeUse>>);

/// What the streams of one device have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct DeviceKey {
    clock: ClockId,
    group: StrId,
    /// A track that is a whole device shares it with no other track.
    whole_device: Option<TrackId>,
}

/// The placed intervals in which a track's samples show that it was not idle. A sample lasts until the next.
pub(super) fn traced_intervals(profile: &Profile, track: TrackId) -> impl Iterator<Item = Range<Nanos>> {
    let samples = &profile.samples;
    let rows = profile.samples_of(track);
    let map = profile.time_map(track);
    let all_but_last = rows.start..rows.end.saturating_sub(1);
    let busy = all_but_last.filter(|&row| samples.context[row].get().is_some());
    busy.map(move |row| map.place(samples.time[row])..map.place(samples.time[row + 1]))
}

/// The logged time between the outermost spans of a thread with measured MPI calls. It works there, though no span
/// says so.
fn time_between_calls(profile: &Profile, track: TrackId) -> Nanos {
    if !profile.spans_of(track).any(|span| profile.span_role(span) == Role::MPI_CALL) {
        return 0;
    }
    let mut between = 0;
    let mut covered_until = None;
    for span in profile.spans_of(track) {
        between += covered_until.map_or(0, |until| (profile.spans.start[span] - until).max(0));
        covered_until = covered_until.max(Some(profile.spans.end[span]));
    }
    between
}

impl LabelUses {
    pub fn of(profile: &Profile) -> Self {
        let of_label = |label: Label| match label.role {
            Role::BYSTANDER | Role::PROFILER | Role::TRANSFER | Role::ALLOCATION => None,
            _ => Some(TimeUse::of(label.activity, label.mechanism)),
        };
        Self(profile.labels.rows().map(of_label).collect())
    }

    pub fn time_use(&self, profile: &Profile, span: SpanId) -> Option<TimeUse> {
        self.0[profile.spans.label[span].index()]
    }

    /// The placed intervals in which these tracks themselves ran `time_use`. They may overlap.
    pub fn intervals(&self, profile: &Profile, tracks: &[TrackId], time_use: TimeUse) -> Intervals {
        let mut intervals = Vec::new();
        for &track in tracks {
            let map = profile.time_map(track);
            let all = stretches(profile, track, &gaps(profile, track));
            let wanted = all.iter().filter(|stretch| self.time_use(profile, stretch.span) == Some(time_use));
            intervals.extend(wanted.map(|stretch| map.place(stretch.start)..map.place(stretch.end)));
            if time_use == TimeUse::Work && profile.tracks.kind[track] == TrackKind::GPU_STREAM {
                intervals.extend(traced_intervals(profile, track));
            }
        }
        intervals
    }

    /// A worker for each track of this kind. A thread without spans is no worker.
    pub(super) fn workers(&self, profile: &Profile, kind: TrackKind) -> Vec<Worker> {
        let is_worker = |&track: &TrackId| {
            profile.tracks.kind[track] == kind
                && (kind != TrackKind::THREAD || profile.spans_of(track).len() > 0)
        };
        let length = profile.duration();
        let worker = |track| {
            let map = profile.time_map(track);
            let (mut times, mut activities) = (Times::default(), Activities::default());
            for span in profile.spans_of(track) {
                if let Some(time_use) = self.time_use(profile, span) {
                    let own_time = map.stretch(profile.spans.self_time[span]) as f64;
                    times[time_use] += own_time;
                    activities[profile.labels.activity[profile.spans.label[span]]] += own_time;
                }
            }
            let first = profile.spans_of(track).next().map_or(0, |span| map.place(profile.spans.start[span]));
            let last = profile.spans_of(track).map(|span| profile.spans.end[span]).max();
            if kind != TrackKind::THREAD {
                // A runtime's processor is there for the whole run, and waits for work whenever it has none.
                return Worker::new(vec![track], times, activities, 0..length, Activity::THREAD_WAIT);
            }
            let between_calls = map.stretch(time_between_calls(profile, track)) as f64;
            times[TimeUse::Work] += between_calls;
            activities[Activity::COMPUTE] += between_calls;
            let lifetime = first..last.map_or(0, |end| map.place(end)).max(first);
            Worker::new(vec![track], times, activities, lifetime, Activity::UNKNOWN)
        };
        let tracks: Vec<TrackId> = profile.shown_tracks().filter(is_worker).collect();
        tracks.into_par_iter().map(worker).collect()
    }

    /// Streams of one device run side by side, so their times are those that any of them covers.
    pub fn devices(&self, profile: &Profile) -> Vec<Worker> {
        let mut streams: BTreeMap<DeviceKey, Vec<TrackId>> = BTreeMap::new();
        for track in
            profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::GPU_STREAM)
        {
            let Track { clock, group, .. } = profile.tracks.get(track);
            let is_whole_device = profile.fact(track, fact::PROCESSOR_ID).is_some();
            let device = DeviceKey { clock, group, whole_device: is_whole_device.then_some(track) };
            streams.entry(device).or_default().push(track);
        }
        let length = profile.duration();
        let device = |tracks: Vec<TrackId>| {
            let mut intervals = self.intervals(profile, &tracks, TimeUse::Work);
            let mut times = Times::only(TimeUse::Work, covered(intervals.clone()) as f64);
            intervals.extend(self.intervals(profile, &tracks, TimeUse::Mpi));
            times[TimeUse::Mpi] = covered(intervals.clone()) as f64 - times[TimeUse::Work];
            let spans = tracks.iter().flat_map(|&track| profile.spans_of(track));
            let copies = spans.filter(|&span| profile.span_role(span) == Role::TRANSFER);
            intervals.extend(copies.map(|span| placed_interval(profile, span)));

            let mut activities = Activities::only(Activity::COMPUTE, times[TimeUse::Work]);
            activities[Activity::MPI_TRANSFER] = times[TimeUse::Mpi];
            activities[Activity::MEMORY] = covered(intervals) as f64 - times.total();
            Worker::new(tracks, times, activities, 0..length, Activity::THREAD_WAIT)
        };
        let streams_by_device: Vec<Vec<TrackId>> = streams.into_values().collect();
        streams_by_device.into_par_iter().map(device).collect()
    }

    pub(super) fn sites(&self, profile: &Profile, worker: &Worker, time_use: TimeUse) -> Vec<Site> {
        let mut by_name: HashMap<StrId, (f64, SpanId)> = HashMap::default();
        let own_time = |span: SpanId| profile.spans.self_time[span];
        let spans = worker.tracks.iter().flat_map(|&track| profile.spans_of(track));
        for span in spans.filter(|&span| self.time_use(profile, span) == Some(time_use)) {
            let name = profile.labels.name[profile.spans.label[span]];
            let (time, longest) = by_name.entry(name).or_insert((0.0, span));
            *time += own_time(span) as f64;
            *longest = std::cmp::max_by_key(span, *longest, |&span| own_time(span));
        }
        let site = |(name, (time, span)): (StrId, _)| Site {
            name: profile.strings[name].to_owned(),
            time,
            context: None,
            span: Some(span),
        };
        by_name.into_iter().map(site).collect()
    }
}
