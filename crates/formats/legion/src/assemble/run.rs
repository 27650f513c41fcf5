//! The state that the steps of assembly share.

use std::ops::Range;

use foldhash::HashSet;
use perfloom_model::*;

use super::calls::Calls;
use super::channels::Piece;
use super::event_index::EventIndex;
use crate::gather::{Catalog, Events, Origin, Regions, Subject};

/// The run while it is being assembled. Span ids are the builder's provisional ones.
#[derive(Default)]
pub struct Run {
    pub builder: Builder,
    pub losses: Losses,
    pub catalog: Catalog,
    pub regions: Regions,
    pub events: Events,
    pub index: EventIndex,
    pub calls: Calls,
    /// What each label of an item on a processor stands for.
    pub subjects: Vec<Subject>,
    /// The origin of each span. It is filled only at full detail.
    pub origins: Vec<Origin>,
    /// For each wait, its span and the event that it waited for.
    pub awaited: Vec<(SpanId, u64)>,
    pub has_event_graph: bool,
    /// The instances that had to wait for memory to be freed.
    pub deferred_instances: HashSet<SpanId>,
    /// The profiler's spans that handle the reply to an allocation.
    pub allocation_replies: HashSet<SpanId>,
    /// The span of the first of `pieces`. The others follow it in order.
    pub first_piece: usize,
    /// The span of the first of `regions.instances`. The others follow it in order.
    pub first_instance: usize,
    pub pieces: Vec<Piece>,
    /// Spans on other tracks are borrowed from other ranks of the team, only to be referred to.
    pub own_tracks: Range<TrackId>,
}

impl Run {
    /// `None` for a transfer or an instance.
    pub fn subject(&self, span: SpanId) -> Option<Subject> {
        self.subjects.get(self.builder.spans.label[span.index()].index()).copied()
    }

    #[inline]
    pub fn is_own(&self, span: SpanId) -> bool {
        self.own_tracks.contains(&self.builder.spans.track[span.index()])
    }

    pub fn clock_of(&self, span: SpanId) -> ClockId {
        self.builder.tracks.clock[self.builder.spans.track[span.index()].index()]
    }

    /// The position in `regions.instances` of the instance that `event` names.
    pub fn instance_named(&self, event: u64) -> Option<usize> {
        self.index.find(event)?.index().checked_sub(self.first_instance)
    }
}
