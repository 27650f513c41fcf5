//! Finds spans by the event that names them.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use perfloom_model::{Id, SpanId, ids};

#[derive(Default)]
pub struct EventIndex {
    /// The event that names each span. A call has the event that names its task.
    pub events: Vec<u64>,
    spans: HashTable<SpanId>,
    hasher: RandomState,
}

impl EventIndex {
    /// Of several spans with one event, such as the pieces of a copy, the last is found.
    pub fn build(&mut self, is_named: impl Fn(SpanId) -> bool) {
        let Self { events, spans, hasher } = self;
        let rehash = |span: &SpanId| hasher.hash_one(events[span.index()]);
        spans.reserve(events.len(), rehash);
        let named = ids(0..events.len()).zip(&*events).filter(|&(span, &event)| event != 0 && is_named(span));
        for (span, &event) in named {
            spans.entry(hasher.hash_one(event), |other| events[other.index()] == event, rehash).insert(span);
        }
    }

    #[inline]
    pub fn find(&self, event: u64) -> Option<SpanId> {
        self.spans.find(self.hasher.hash_one(event), |span| self.events[span.index()] == event).copied()
    }
}
