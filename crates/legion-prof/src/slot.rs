//! The spans of one processor, memory or channel in Legion Prof's rows, and their state segments.

use std::collections::BTreeMap;

use perfloom_analysis::view::{self, Gap, Packer, Pause, Placer};
use perfloom_model::*;
use rayon::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Running,
    Waiting(Pause),
    Ready(Pause),
}

impl State {
    pub fn opacity(self) -> f32 {
        match self {
            Self::Running => 1.0,
            Self::Ready(_) => 0.45,
            Self::Waiting(_) => 0.15,
        }
    }

    /// What follows a name, where nothing else shows the state.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Running => "",
            Self::Waiting(_) => " (waiting)",
            Self::Ready(_) => " (ready)",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub state: State,
    pub start: Nanos,
    pub end: Nanos,
}

pub struct Slot {
    /// A channel has a track for each rank that issued copies on it.
    pub tracks: Vec<TrackId>,
    /// The spans of each row, in order of time.
    pub rows: Vec<Vec<SpanId>>,
    /// Sorted by owner.
    gaps: Vec<Gap>,
}

/// A slot for each shown track that has spans or is counted in a utilization.
pub fn slots(profile: &Profile) -> Vec<Slot> {
    let mut members = BTreeMap::<TrackId, Vec<TrackId>>::new();
    let mut channels = BTreeMap::new();
    for id in profile.shown_tracks() {
        let track = profile.tracks.get(id);
        if profile.spans_of(id).len() > 0 || (track.kind.executes() && track.group != StrId::EMPTY) {
            let is_channel = track.kind == TrackKind::CHANNEL;
            let first = if is_channel { *channels.entry((track.name, track.rank)).or_insert(id) } else { id };
            members.entry(first).or_default().push(id);
        }
    }
    members.into_par_iter().map(|(_, tracks)| Slot::new(profile, tracks)).collect()
}

impl Slot {
    fn new(profile: &Profile, tracks: Vec<TrackId>) -> Self {
        let mut spans: Vec<SpanId> = tracks.iter().flat_map(|&track| profile.spans_of(track)).collect();
        if tracks.len() > 1 {
            spans.sort_by_cached_key(|&span| {
                let (start, end) = Placer::span(profile, span);
                (start, -end)
            });
        }
        let (mut packer, mut rows) = (Packer::default(), Vec::<Vec<SpanId>>::new());
        for span in spans {
            let (start, end) = Placer::span(profile, span);
            // Items that merely touch get different rows.
            let row = packer.take(0, start, end + 1);
            rows.resize_with(rows.len().max(row + 1), Vec::new);
            rows[row].push(span);
        }
        let gaps = tracks.iter().flat_map(|&track| view::gaps(profile, track)).collect();
        Self { tracks, rows, gaps }
    }

    pub fn track(&self, profile: &Profile) -> Track {
        profile.tracks.get(self.tracks[0])
    }

    /// The slot's spans, sorted by track and then by start.
    pub fn spans(&self, profile: &Profile) -> Vec<SpanId> {
        self.tracks.iter().flat_map(|&track| profile.spans_of(track)).collect()
    }

    pub fn segments(&self, profile: &Profile, span: SpanId) -> Vec<Segment> {
        segments(profile, &self.gaps, span)
    }

    pub fn listed_segments(&self, profile: &Profile, span: SpanId) -> Vec<Segment> {
        listed_segments(profile, &self.gaps, span)
    }
}

/// The placed segments of a span, which tile it. A call is a wait of its caller. Some are empty.
/// `gaps` are those of its track.
fn segments(profile: &Profile, gaps: &[Gap], span: SpanId) -> Vec<Segment> {
    let placer = Placer::of(profile, profile.spans.track[span]);
    let (mut reached, last) = Placer::span(profile, span);
    let mut segments = Vec::new();
    let mut until = |state, logged| {
        let end = placer.at(logged).clamp(reached, last);
        segments.push(Segment { state, start: std::mem::replace(&mut reached, end), end });
    };
    let later = &gaps[gaps.partition_point(|gap| gap.owner < span)..];
    for gap in later.iter().take_while(|gap| gap.owner == span) {
        let ready = if let Pause::Wait(wait) = gap.pause { profile.waits.ready[wait] } else { gap.end };
        until(State::Running, gap.start);
        until(State::Waiting(gap.pause), ready);
        until(State::Ready(gap.pause), gap.end);
    }
    until(State::Running, profile.spans.end[span]);
    segments
}

/// The segments that Legion Prof lists: all but an empty one after the last wait.
pub fn listed_segments(profile: &Profile, gaps: &[Gap], span: SpanId) -> Vec<Segment> {
    let mut segments = segments(profile, gaps, span);
    let has_waits = segments.len() > 1;
    segments.pop_if(|last| has_waits && last.start == last.end);
    segments
}

/// Legion's processors and memories have one.
pub fn realm_id(profile: &Profile, track: TrackId) -> Option<u64> {
    if let Value::Unsigned(id) = profile.fact(track, "realm_id")? { Some(id) } else { None }
}
