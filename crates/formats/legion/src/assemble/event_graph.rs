//! Finds what an event finally waited for, by following its inputs back.
//!
//! Only events that an item or a wait names are resolved, each once.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use perfloom_model::{EdgeKind, Id, Logged, Nanos, SpanId};

use super::event_index::EventIndex;
use crate::gather::{EventRecord, Events};
use crate::realm;

#[derive(Clone, Copy)]
pub enum Cause {
    /// The event is mentioned but never defined, so it has no time.
    Unknown(u64),
    /// A task, copy, fill or partition ended, or an instance was freed.
    Ended(SpanId, Nanos),
    /// The call that this record describes came last.
    Call(u32, Nanos),
}

impl Cause {
    fn time(self) -> Option<Nanos> {
        match self {
            Self::Unknown(_) => None,
            Self::Ended(_, time) | Self::Call(_, time) => Some(time),
        }
    }
}

const NONE: u32 = u32::MAX;
const UNSEEN: u32 = u32::MAX;
const IN_PROGRESS: u32 = u32::MAX - 1;

/// An event whose inputs are being resolved.
struct Visit {
    newest_record: u32,
    /// The record that says when the event was made, and by whom.
    defining_record: u32,
    /// The inputs that this visit has not yet taken are `inputs[first_input..]`.
    first_input: usize,
    /// Of the inputs so far, the one that decided when the event could fire.
    decisive: Option<Cause>,
}

pub struct EventGraph<'a> {
    events: &'a Events,
    spans: &'a EventIndex,
    span_ends: &'a [Logged],
    /// The newest record of each event.
    newest: HashTable<u32>,
    hasher: RandomState,
    /// For each record, the previous record of the same event.
    older: Vec<u32>,
    /// For the newest record of each event, its position in `causes`, once that is known.
    states: Vec<u32>,
    causes: Vec<Cause>,
    visits: Vec<Visit>,
    inputs: Vec<u64>,
    pub cycles: u64,
}

impl<'a> EventGraph<'a> {
    pub fn new(events: &'a Events, spans: &'a EventIndex, span_ends: &'a [Logged]) -> Self {
        let (records, hasher) = (&events.records, RandomState::default());
        let rehash = |&record: &u32| hasher.hash_one(records[record as usize].event);
        let mut newest = HashTable::with_capacity(records.len());
        let older = (0..).zip(records).map(|(number, record)| {
            let is_same = |&other: &u32| records[other as usize].event == record.event;
            let slot =
                newest.entry(hasher.hash_one(record.event), is_same, rehash).or_insert(NONE).into_mut();
            std::mem::replace(slot, number)
        });
        Self {
            older: older.collect(),
            states: vec![UNSEEN; records.len()],
            events,
            spans,
            span_ends,
            newest,
            hasher,
            causes: Vec::new(),
            visits: Vec::new(),
            inputs: Vec::new(),
            cycles: 0,
        }
    }

    fn newest_record(&self, event: u64) -> Option<u32> {
        let is_same = |&record: &u32| self.record(record).event == event;
        self.newest.find(self.hasher.hash_one(event), is_same).copied()
    }

    /// Brings the entries of `events` into the cache. The cache misses of this loop overlap, while
    /// those of [`Self::resolve`] depend on each other.
    pub fn warm(&self, events: impl Iterator<Item = u64>) {
        for event in events.filter(|&event| event != 0) {
            std::hint::black_box((self.newest_record(event), self.spans.find(event)));
        }
    }

    pub fn record(&self, number: u32) -> &'a EventRecord {
        &self.events.records[number as usize]
    }

    /// Chains of events are as long as a run, so this keeps its own stack.
    pub fn resolve(&mut self, event: u64) -> Cause {
        let mut resolved = self.enter(event);
        while let Some(visit) = self.visits.last_mut() {
            let fires_on_first_input =
                self.events.records[visit.defining_record as usize].kind == EdgeKind::QUEUE;
            if let Some(input) = resolved.take() {
                // Inputs are taken newest first, and the newest wins a tie.
                let wins = match (visit.decisive.map(Cause::time), input.time()) {
                    // An unknown input may have come at any time, so nothing displaces it.
                    (Some(None), _) => false,
                    (None, _) | (_, None) => true,
                    (Some(Some(held)), Some(time)) if fires_on_first_input => time < held,
                    (Some(Some(held)), Some(time)) => time > held,
                };
                if wins {
                    visit.decisive = Some(input);
                }
            }
            let next = if self.inputs.len() > visit.first_input { self.inputs.pop() } else { None };
            resolved = match next {
                Some(input) => self.enter(input),
                None => self.leave(),
            };
        }
        resolved.unwrap_or(Cause::Unknown(event))
    }

    /// The cause of `event` if it is known at once. Otherwise starts a visit.
    fn enter(&mut self, event: u64) -> Option<Cause> {
        let Some(newest_record) = self.newest_record(event) else {
            let ended = self.spans.find(event).map(|span| Cause::Ended(span, self.span_ends[span.index()].0));
            return Some(ended.unwrap_or(Cause::Unknown(event)));
        };
        match self.states[newest_record as usize] {
            UNSEEN => self.states[newest_record as usize] = IN_PROGRESS,
            IN_PROGRESS => {
                self.cycles += 1;
                return Some(Cause::Unknown(event));
            }
            known => return Some(self.causes[known as usize]),
        }

        let first_input = self.inputs.len();
        let mut defining_record = newest_record;
        let mut number = newest_record;
        while number != NONE {
            let (record, defining) = (self.record(number), self.record(defining_record));
            self.inputs.extend(self.events.inputs(record).iter().rev());
            // A barrier is made by its last arrival; of other duplicates the earliest counts.
            let is_barrier = matches!(record.kind, EdgeKind::BARRIER | EdgeKind::HANDSHAKE);
            let defines =
                if is_barrier { record.made >= defining.made } else { record.made <= defining.made };
            if defines {
                defining_record = number;
            }
            number = self.older[number as usize];
        }
        self.inputs[first_input..].reverse();
        self.inputs.extend(realm::previous_phase(event).filter(|&phase| self.newest_record(phase).is_some()));
        self.visits.push(Visit { newest_record, defining_record, first_input, decisive: None });
        None
    }

    fn leave(&mut self) -> Option<Cause> {
        let Visit { newest_record, defining_record, decisive, .. } = self.visits.pop()?;
        let record = self.record(defining_record);
        let fired = self.events.logged_firing(record).map_or(record.made, |firing| firing.time);
        let cause = decisive.filter(|input| input.time().is_none_or(|time| time > record.made));
        let cause = cause.unwrap_or(Cause::Call(defining_record, fired));
        self.states[newest_record as usize] = self.causes.len() as u32;
        self.causes.push(cause);
        Some(cause)
    }
}
