//! Asks what a track was doing just before a time. Each track is indexed when first asked about.

use std::cell::{RefCell, RefMut};
use std::collections::BinaryHeap;

use foldhash::HashMap;
use perfloom_model::*;

use crate::running::{self, Gap, Stretch};

struct TrackIndex {
    gaps: Vec<Gap>,
    /// Sorted by end.
    stretches: Vec<Stretch>,
}

pub struct Timeline<'a> {
    pub profile: &'a Profile,
    /// This is a map and not a list, as a writer may make a timeline for each track.
    tracks: RefCell<HashMap<TrackId, TrackIndex>>,
}

impl<'a> Timeline<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        Self { profile, tracks: RefCell::default() }
    }

    fn index(&self, track: TrackId) -> RefMut<'_, TrackIndex> {
        let make = || {
            let gaps = running::gaps(self.profile, track);
            let mut stretches = running::stretches(self.profile, track, &gaps);
            stretches.sort_by_key(|stretch| stretch.end);
            TrackIndex { gaps, stretches }
        };
        RefMut::map(self.tracks.borrow_mut(), |tracks| tracks.entry(track).or_insert_with(make))
    }

    /// The last child or wait of `span` that began before `time`.
    pub fn gap_before(&self, span: SpanId, time: Logged) -> Option<Gap> {
        let gaps = &self.index(self.profile.spans.track[span]).gaps;
        let earlier = &gaps[..gaps.partition_point(|gap| (gap.owner, gap.start) < (span, time))];
        earlier.last().filter(|gap| gap.owner == span).copied()
    }

    /// The stretch on `track` that ended last, at or before `time`.
    pub fn ran_before(&self, track: TrackId, time: Logged) -> Option<Stretch> {
        let stretches = &self.index(track).stretches;
        stretches[..stretches.partition_point(|stretch| stretch.end <= time)].last().copied()
    }

    /// What held `track` last while something that was ready at `ready` queued until `start`.
    pub fn queued_behind(&self, track: TrackId, ready: Logged, start: Logged) -> Option<Stretch> {
        let queues = matches!(self.profile.tracks.kind[track], TrackKind::PROCESSOR | TrackKind::GPU_STREAM);
        if !queues || ready >= start {
            return None;
        }
        self.ran_before(track, start).filter(|stretch| stretch.end > ready)
    }
}

/// Asks what ran last on any of many tracks of one clock. While the times asked for fall, only tracks that ran
/// in between are looked at again.
#[derive(Default)]
pub struct Rewind {
    pub tracks: Vec<TrackId>,
    time: Option<Logged>,
    /// The last stretch of each track, by its end, as of `time` or later.
    latest: BinaryHeap<LastStretch>,
}

/// The order of the fields makes a heap yield the latest end first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LastStretch {
    end: Logged,
    track: TrackId,
    span: SpanId,
    start: Logged,
}

impl Rewind {
    /// Of each track's last stretch by `time`, the latest that passes `accepts`.
    pub fn ran_before(
        &mut self,
        timeline: &Timeline,
        time: Logged,
        accepts: impl Fn(Stretch) -> bool,
    ) -> Option<Stretch> {
        let last_on = |track| {
            timeline.ran_before(track, time).map(|Stretch { start, end, span }| LastStretch {
                end,
                track,
                span,
                start,
            })
        };
        if self.time.replace(time).is_none_or(|before| before < time) {
            self.latest = self.tracks.iter().copied().filter_map(last_on).collect();
        }
        let (mut passed, mut found) = (Vec::new(), None);
        while found.is_none()
            && let Some(entry @ LastStretch { end, track, span, start }) = self.latest.pop()
        {
            if end > time {
                self.latest.extend(last_on(track));
            } else {
                passed.push(entry);
                found = Some(Stretch { start, end, span }).filter(|&stretch| accepts(stretch));
            }
        }
        self.latest.extend(passed);
        found
    }
}

#[test]
fn a_rewind_finds_what_a_search_of_every_track_does() {
    let profile =
        crate::sketch::Sketch::of("p0: a 0..4, b 6..9; p1: no 1..7, c 8..9; p2: d 2..3, e 3..5").finish();
    let (timeline, accepts) = (Timeline::new(&profile), |last: Stretch| profile.span_name(last.span) != "no");
    let mut rewind = Rewind { tracks: profile.tracks.ids().collect(), ..Rewind::default() };
    for time in (0..11).rev().chain([8, 3, 10]).map(Logged) {
        let lasts = profile.tracks.ids().filter_map(|track| timeline.ran_before(track, time));
        let searched = lasts.filter(|&last| accepts(last)).max_by_key(|last| last.end);
        assert_eq!(rewind.ran_before(&timeline, time, accepts), searched, "{time:?}");
    }
}
