//! Asks what a track was doing just before a time. Each track is indexed when first asked about.

use std::cell::OnceCell;

use perfloom_model::*;

use crate::running::{self, Gap, Stretch};

struct TrackIndex {
    gaps: Vec<Gap>,
    /// Sorted by end.
    stretches: Vec<Stretch>,
}

pub struct Timeline<'a> {
    pub profile: &'a Profile,
    tracks: Vec<OnceCell<TrackIndex>>,
}

impl<'a> Timeline<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        Self { profile, tracks: profile.tracks.ids().map(|_| OnceCell::new()).collect() }
    }

    fn index(&self, track: TrackId) -> &TrackIndex {
        self.tracks[track.index()].get_or_init(|| {
            let gaps = running::gaps(self.profile, track);
            let mut stretches = running::stretches(self.profile, track, &gaps);
            stretches.sort_by_key(|stretch| stretch.end);
            TrackIndex { gaps, stretches }
        })
    }

    /// The last child or wait of `span` that began before `time`.
    pub fn gap_before(&self, span: SpanId, time: Nanos) -> Option<Gap> {
        let gaps = &self.index(self.profile.spans.track[span]).gaps;
        let earlier = &gaps[..gaps.partition_point(|gap| (gap.owner, gap.start) < (span, time))];
        earlier.last().filter(|gap| gap.owner == span).copied()
    }

    /// The stretch on `track` that ended last, at or before `time`.
    pub fn ran_before(&self, track: TrackId, time: Nanos) -> Option<Stretch> {
        let stretches = &self.index(track).stretches;
        stretches[..stretches.partition_point(|stretch| stretch.end <= time)].last().copied()
    }

    /// What held `track` last while something that was ready at `ready` queued until `start`.
    pub fn queued_behind(&self, track: TrackId, ready: Nanos, start: Nanos) -> Option<Stretch> {
        let queues = matches!(self.profile.tracks.kind[track], TrackKind::PROCESSOR | TrackKind::GPU_STREAM);
        (queues && ready < start)
            .then(|| self.ran_before(track, start))?
            .filter(|stretch| stretch.end > ready)
    }
}
