//! The arrays of the graph, and the look-ups in them.

use std::collections::BTreeMap;
use std::ops::Range;

use perfloom_model::*;

/// A position in [`Graph::stops`]. Arrays hold it in 32 bits.
pub type StopId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopKind {
    /// No span ran. Every lane begins and ends with such a stop.
    Idle,
    /// A span was blocked until something reached it, as in a call that waits for a device.
    Blocked,
    /// An MPI call whose time is transfer, apart from its wait.
    Transfer,
    /// A call that starts or ends MPI.
    Setup,
    /// A call of MPI-IO.
    FileAccess,
    /// A send or a receive whose partner is not in the input, so that its wait cannot be told from its transfer.
    Unmatched,
    /// A call that had not returned when the input ended.
    Unfinished,
    /// Work and calls of which only the totals were kept.
    NotKept,
}

/// A stretch of placed time in which a worker did no work of its own.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub start: Nanos,
    pub end: Nanos,
    /// The MPI call, if the stop is one.
    pub call: Maybe<SpanId>,
    pub kind: StopKind,
}

impl Stop {
    pub(super) fn idle(start: Nanos, end: Nanos) -> Self {
        Self { start, end, call: Maybe::none(), kind: StopKind::Idle }
    }
}

/// Why one stop depends on another. Of two sources that start together, the earlier kind counts.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum WaitKind {
    LateSender,
    LateReceiver,
    Barrier,
    AllToAll,
    OneToAll,
    AllToOne,
    Init,
    Finalize,
    /// The call never returned, so it has no source.
    Unfinished,
    /// An edge of the profile within one rank.
    #[default]
    LocalEdge,
    RemoteEdge,
}

impl WaitKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::LateSender => "late-sender",
            Self::LateReceiver => "late-receiver",
            Self::Barrier => "barrier",
            Self::AllToAll => "all-to-all",
            Self::OneToAll => "one-to-all",
            Self::AllToOne => "all-to-one",
            Self::Init => "init",
            Self::Finalize => "finalize",
            Self::Unfinished => "unfinished",
            Self::LocalEdge | Self::RemoteEdge => "other",
        }
    }
}

/// A stop cannot end before `source` has started.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dependency {
    pub source: u32,
    pub kind: WaitKind,
}

/// A dependency together with its target, before they are sorted into a graph.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub target: u32,
    pub dependency: Dependency,
}

impl Link {
    pub fn new(source: StopId, target: StopId, kind: WaitKind) -> Self {
        Self { target: target as u32, dependency: Dependency { source: source as u32, kind } }
    }
}

/// The first part of a stop, in which the last of its sources had not yet started.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wait {
    /// The other fields mean nothing where this is 0.
    pub time: Nanos,
    /// The stop that came last. It is always on a lane: a join stands for its last member.
    pub source: u32,
    pub kind: WaitKind,
}

/// A track that runs one thing at a time, or one outermost span of a track that runs many.
pub struct Lane {
    pub track: TrackId,
    /// The outermost span, if the lane is not a whole track.
    pub root: Option<SpanId>,
    /// The rows of `spans` that nest on this lane.
    pub spans: Range<usize>,
    pub map: TimeMap,
    /// There are at least two. The first starts at 0, and the last has no length and no dependencies.
    pub stops: Range<StopId>,
    pub call_count: usize,
    /// Whether the run lasts until this lane is done. A bystander or an allocation holds nothing up.
    pub holds_up_the_end: bool,
}

impl Lane {
    pub fn last_stop(&self) -> StopId {
        self.stops.end - 1
    }

    /// The stops that have work before them, which are all but the first.
    pub fn stops_after_work(&self) -> Range<StopId> {
        self.stops.start + 1..self.stops.end
    }
}

/// A time in which the calls were only counted.
pub struct Gap {
    pub time: Range<Nanos>,
    /// Its length over that of the stretch before it.
    pub ratio: f64,
    /// The stop that stands for it on each rank's main lane, unless a single call lasted through it.
    pub stops: Vec<StopId>,
}

/// The graph has no cycle, whatever the profile says.
pub struct Graph {
    /// The stops of each lane in order, and then those of the joins.
    pub stops: Vec<Stop>,
    /// These are sorted by track and root.
    pub lanes: Vec<Lane>,
    pub(super) roots: Roots,
    /// Where each lane's stops end. A search in these stays in the cache, as one in the lanes would not.
    pub(super) lane_ends: Vec<u32>,
    /// A join lets many stops depend on many others in linear space. It is a pair of stops: the first depends on
    /// all members of a collective, and the second is the source for those that wait for them.
    pub first_join: StopId,
    /// For each stop, and one more, where its dependencies begin.
    pub(super) first_dependency: Vec<u32>,
    pub(super) dependencies: Vec<Dependency>,
    /// There is one for each stop.
    pub waits: Vec<Wait>,
    /// Runs of stops. When the turn of a stop comes, the stops before it and before its sources have had theirs.
    pub(super) order: Vec<Range<u32>>,
    /// These are in order of time.
    pub(super) gaps: Vec<Gap>,
    /// The measured length of the run.
    pub duration: Nanos,
}

impl Graph {
    #[inline]
    pub fn dependencies_of(&self, stop: StopId) -> &[Dependency] {
        &self.dependencies[self.first_dependency[stop] as usize..self.first_dependency[stop + 1] as usize]
    }

    /// Every stop but the last of each lane and join, each after all that it needs.
    pub fn in_order(&self) -> impl Iterator<Item = StopId> {
        self.order.iter().flat_map(|run| run.start as StopId..run.end as StopId)
    }

    /// The time between a stop and the one before it on its lane.
    #[inline]
    pub fn work_before(&self, stop: StopId) -> Nanos {
        self.stops[stop].start - self.stops[stop - 1].end
    }

    /// The part of a stop that follows its wait. For most MPI calls that is the transfer.
    #[inline]
    pub fn time_after_wait(&self, stop: StopId) -> Nanos {
        self.stops[stop].end - self.stops[stop].start - self.waits[stop].time
    }

    /// How long a call waited, and why. All of a call that never returned is a wait.
    #[inline]
    pub fn wait_in_call(&self, stop: StopId) -> Wait {
        let Stop { start, end, kind, .. } = self.stops[stop];
        match kind {
            StopKind::Unfinished => {
                Wait { time: end - start, source: stop as u32, kind: WaitKind::Unfinished }
            }
            _ => self.waits[stop],
        }
    }

    /// The position in `lanes` of a stop that is not a join's.
    #[inline]
    pub fn lane_of(&self, stop: StopId) -> usize {
        self.lane_ends.partition_point(|&end| end as StopId <= stop)
    }

    /// The lane that `span` ran on, unless nothing depends on that and it depends on nothing.
    pub fn lane_of_span(&self, profile: &Profile, span: SpanId) -> Option<&Lane> {
        self.lane_at(profile.spans.track[span], self.roots.get(span))
    }

    pub fn lane_at(&self, track: TrackId, root: Option<SpanId>) -> Option<&Lane> {
        let position =
            self.lanes.binary_search_by_key(&(track, root), |lane| (lane.track, lane.root)).ok()?;
        Some(&self.lanes[position])
    }

    /// The stop of an MPI call, or of the call around it.
    pub fn stop_of_call(&self, profile: &Profile, call: SpanId) -> Option<StopId> {
        let lane = self.lane_of_span(profile, call)?;
        let (stops, start) = (&self.stops[lane.stops.clone()], place(lane.map, profile.spans.start[call]));
        let started = lane.stops.start..lane.stops.start + stops.partition_point(|stop| stop.start <= start);
        let mut together = started.clone().rev().take_while(|&stop| self.stops[stop].start == start);
        together.find(|&stop| self.stops[stop].call == call.into()).or(started.last())
    }

    /// For each rank that called MPI, in order of rank, the position of the lane that made the most calls.
    pub fn main_lanes(&self, profile: &Profile) -> Vec<usize> {
        let mut by_rank: BTreeMap<Maybe<Rank>, usize> = BTreeMap::new();
        for (position, lane) in self.lanes.iter().enumerate().filter(|(_, lane)| lane.call_count > 0) {
            let main = by_rank.entry(profile.tracks.rank[lane.track]).or_insert(position);
            if lane.call_count > self.lanes[*main].call_count {
                *main = position;
            }
        }
        by_rank.into_values().collect()
    }

    /// The shown lanes that made MPI calls.
    pub fn calling_lanes(&self, profile: &Profile) -> Vec<&Lane> {
        self.lanes
            .iter()
            .filter(|lane| lane.call_count > 0 && profile.tracks.hidden[lane.track] == 0)
            .collect()
    }
}

/// The outermost span around each span of a track that runs many at once. Each such span is a lane of its own.
pub(super) struct Roots(Vec<Maybe<SpanId>>);

impl Roots {
    pub fn of(profile: &Profile) -> Self {
        let mut roots: Vec<Maybe<SpanId>> = Vec::new();
        // Only edges give such a track any lanes.
        for span in profile.spans.ids().take_while(|_| !profile.edges.is_empty()) {
            let of_parent =
                profile.spans.parent[span].get().and_then(|parent| roots.get(parent.index()).copied());
            roots.push(match profile.tracks.kind[profile.spans.track[span]] {
                TrackKind::THREAD | TrackKind::PROCESSOR | TrackKind::GPU_STREAM => Maybe::none(),
                _ => of_parent.unwrap_or(span.into()),
            });
        }
        Self(roots)
    }

    pub fn get(&self, span: SpanId) -> Option<SpanId> {
        self.0.get(span.index())?.get()
    }
}

/// Places a time for the graph, where none is negative and the sum of a few cannot overflow.
#[inline]
pub(super) fn place(map: TimeMap, time: Logged) -> Nanos {
    map.place(time).clamp(0, TIME_LIMIT)
}
