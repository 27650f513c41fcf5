//! The times of threads, processors and devices from their spans.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_model::vocabulary::fact;
use perfloom_model::*;
use rayon::prelude::*;

use super::activity::{self, Activity, Times};
use super::{Site, Worker};
use crate::running::{covered, gaps, stretches};

/// What the spans of each label do, if they are code that runs.
pub struct Labels(Vec<Option<Activity>>);

/// The placed intervals in which a track's trace of samples shows it anywhere but idle.
fn traced_intervals(profile: &Profile, track: TrackId) -> impl Iterator<Item = (Nanos, Nanos)> {
    let (rows, map, samples) = (profile.samples_of(track), profile.time_map(track), &profile.samples);
    let busy = (rows.start..rows.end.saturating_sub(1)).filter(|&row| samples.context[row].get().is_some());
    busy.map(move |row| (map.place(samples.time[row]), map.place(samples.time[row + 1])))
}

impl Labels {
    pub fn of(profile: &Profile) -> Self {
        let of_label = |label: Label| match (label.role, activity::of_name(&profile.strings[label.name], ""))
        {
            (Role::BYSTANDER | Role::PROFILER | Role::TRANSFER | Role::ALLOCATION, _) => None,
            (_, Some(activity)) => Some(activity),
            (Role::RUNTIME | Role::RUNTIME_CALL | Role::MAPPER_CALL, None) => Some(Activity::Runtime),
            _ => Some(Activity::Work),
        };
        Self(profile.labels.rows().map(of_label).collect())
    }

    pub fn activity(&self, profile: &Profile, span: SpanId) -> Option<Activity> {
        self.0[profile.spans.label[span].index()]
    }

    /// The placed intervals in which these tracks themselves ran `activity`. They may overlap.
    pub fn intervals(
        &self,
        profile: &Profile,
        tracks: &[TrackId],
        activity: Activity,
    ) -> Vec<(Nanos, Nanos)> {
        let mut intervals = Vec::new();
        for &track in tracks {
            let (map, all) = (profile.time_map(track), stretches(profile, track, &gaps(profile, track)));
            let wanted = all.iter().filter(|stretch| self.activity(profile, stretch.span) == Some(activity));
            intervals.extend(wanted.map(|stretch| (map.place(stretch.start), map.place(stretch.end))));
            if activity == Activity::Work && profile.tracks.kind[track] == TrackKind::GPU_STREAM {
                intervals.extend(traced_intervals(profile, track));
            }
        }
        intervals
    }

    /// A worker for each track of this kind. Threads that have no spans are none.
    pub(super) fn workers(&self, profile: &Profile, kind: TrackKind) -> Vec<Worker> {
        let counts = |&track: &TrackId| {
            profile.tracks.kind[track] == kind
                && (kind != TrackKind::THREAD || profile.spans_of(track).len() > 0)
        };
        let worker = |track| {
            let (mut times, map) = (Times::default(), profile.time_map(track));
            for span in profile.spans_of(track) {
                if let Some(activity) = self.activity(profile, span) {
                    times[activity] += map.stretch(profile.spans.self_time[span]) as f64;
                }
            }
            let first = profile.spans_of(track).next().map_or(0, |span| profile.placed(span).0);
            let last = profile.spans_of(track).map(|span| profile.spans.end[span]).max();
            // A runtime's processor is there for the whole run, whether or not it is given work.
            let life = if kind == TrackKind::THREAD {
                (first, last.map_or(0, |end| map.place(end)))
            } else {
                (0, TIME_LIMIT)
            };
            Worker::busy(vec![track], times, life)
        };
        profile.shown_tracks().filter(counts).collect::<Vec<_>>().into_par_iter().map(worker).collect()
    }

    /// Streams of one device run side by side, so their times are those that any of them covers.
    pub(super) fn devices(&self, profile: &Profile) -> Vec<Worker> {
        let mut streams: BTreeMap<_, Vec<TrackId>> = BTreeMap::new();
        for track in
            profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::GPU_STREAM)
        {
            let Track { clock, group, .. } = profile.tracks.get(track);
            let is_whole_device = profile.fact(track, fact::PROCESSOR_ID).is_some();
            streams.entry((clock, group, is_whole_device.then_some(track))).or_default().push(track);
        }
        let device = |tracks: Vec<TrackId>| {
            let mut intervals = self.intervals(profile, &tracks, Activity::Work);
            let mut times = Times::only(Activity::Work, covered(intervals.clone()) as f64);
            intervals.extend(self.intervals(profile, &tracks, Activity::Mpi));
            times[Activity::Mpi] = covered(intervals) as f64 - times[Activity::Work];
            Worker::busy(tracks, times, (0, TIME_LIMIT))
        };
        streams.into_values().collect::<Vec<_>>().into_par_iter().map(device).collect()
    }

    pub(super) fn sites(&self, profile: &Profile, worker: &Worker, activity: Activity) -> Vec<Site> {
        let mut by_name: HashMap<StrId, (f64, SpanId)> = HashMap::default();
        let own_time = |span: SpanId| profile.spans.self_time[span];
        let spans = worker.tracks.iter().flat_map(|&track| profile.spans_of(track));
        for span in spans.filter(|&span| self.activity(profile, span) == Some(activity)) {
            let (time, longest) =
                by_name.entry(profile.labels.name[profile.spans.label[span]]).or_insert((0.0, span));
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
