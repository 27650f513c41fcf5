//! The records that define events: who made each, when, and from which others.

use foldhash::HashMap;
use perfloom_model::{EdgeKind, Losses, Nanos};

use super::catalog::keep_first;
use super::times::times;
use crate::defects;
use crate::wire::{Field, Record, RecordKind};

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct EventRecord {
    pub event: u64,
    /// The task that made the call, or the instance that the event is about.
    pub owner: u64,
    pub made: Nanos,
    /// Where this record's words start in [`Events::words`].
    first_word: u32,
    word_count: u8,
    pub kind: EdgeKind,
}

/// Where in the program a task waited, as ids in the catalog.
#[derive(Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct WaitSite {
    pub provenance: u64,
    pub backtrace: u64,
}

pub struct Firing {
    pub time: Nanos,
    pub provenance: u64,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Events {
    pub records: Vec<EventRecord>,
    /// Each record's inputs; or, if its firing was logged, that time and its provenance.
    words: Vec<u64>,
    /// For each instance, the event that its allocation waited for.
    pub instance_preconditions: HashMap<u64, u64>,
    /// For each instance, the one whose memory it took over.
    pub previous_instances: HashMap<u64, u64>,
    /// The site of each wait, by its task and the awaited event.
    pub wait_sites: HashMap<(u64, u64), WaitSite>,
}

impl EventRecord {
    fn is_timed(&self) -> bool {
        matches!(self.kind, EdgeKind::EXTERNAL | EdgeKind::METADATA)
    }
}

impl Events {
    /// Without `keep`, the record is only checked.
    #[inline]
    pub fn add(&mut self, record: Record, keep: bool, losses: &mut Losses) {
        let is_by_task = record.has(Field::Fevent) && record.kind() != RecordKind::EventWaitInfo;
        if is_by_task && !record.flag(Field::Fevent) {
            losses.note(defects::NO_EVENT_ID);
        }
        if keep {
            self.keep(record, losses);
        }
    }

    fn keep(&mut self, record: Record, losses: &mut Losses) -> Option<()> {
        let (mut event, mut owner) = (record.get(Field::Result), record.get(Field::Fevent));
        let precondition = record.get(Field::Precondition);
        let kind = match record.kind() {
            RecordKind::EventTriggerInfo => EdgeKind::TRIGGER,
            RecordKind::EventMergerInfo => EdgeKind::MERGE,
            RecordKind::CompletionQueueInfo => EdgeKind::QUEUE,
            RecordKind::EventPoisonInfo => EdgeKind::POISON,
            RecordKind::ReservationAcquireInfo => EdgeKind::RESERVATION,
            RecordKind::BarrierArrivalInfo if owner == event => EdgeKind::HANDSHAKE,
            RecordKind::BarrierArrivalInfo => EdgeKind::BARRIER,
            RecordKind::InstanceReadyInfo => {
                owner = record.get(Field::InstUid);
                self.instance_preconditions.insert(owner, precondition);
                EdgeKind::ALLOCATION
            }
            RecordKind::InstanceRedistrictInfo => {
                owner = record.get(Field::Previous);
                self.instance_preconditions.insert(record.get(Field::Next), precondition);
                self.previous_instances.insert(record.get(Field::Next), owner);
                EdgeKind::REUSE
            }
            RecordKind::ExternalEventInfo => {
                event = record.get(Field::External);
                EdgeKind::EXTERNAL
            }
            RecordKind::EventWaitInfo => {
                let site = WaitSite {
                    provenance: record.get(Field::Provenance),
                    backtrace: record.get(Field::BacktraceId),
                };
                self.wait_sites.insert((owner, record.get(Field::WaitEvent)), site);
                return None;
            }
            _ => EdgeKind::METADATA,
        };
        let first_word = self.words.len();
        let made = match kind {
            _ if event == 0 => return None,
            EdgeKind::EXTERNAL | EdgeKind::METADATA => {
                let fired = if kind == EdgeKind::EXTERNAL { Field::Trigger } else { Field::Triggered };
                let [made, fired] = times(record, [Field::Created, fired], losses)?;
                self.words.extend([fired as u64, record.get(Field::Prov)]);
                made
            }
            _ => {
                let [made] = times(record, [Field::Performed], losses)?;
                let inputs = [Field::Precondition, Field::Pre0, Field::Pre1, Field::Pre2, Field::Pre3];
                self.words
                    .extend(inputs.map(|field| record.get(field)).into_iter().filter(|&input| input != 0));
                made
            }
        };
        let word_count = (self.words.len() - first_word) as u8;
        self.records.push(EventRecord {
            event,
            owner,
            made,
            first_word: first_word as u32,
            word_count,
            kind,
        });
        Some(())
    }

    fn words(&self, record: &EventRecord) -> &[u64] {
        &self.words[record.first_word as usize..][..record.word_count as usize]
    }

    pub fn inputs(&self, record: &EventRecord) -> &[u64] {
        if record.is_timed() { &[] } else { self.words(record) }
    }

    /// `None` unless the event is of a kind whose firing is logged.
    pub fn logged_firing(&self, record: &EventRecord) -> Option<Firing> {
        match self.words(record) {
            &[fired, provenance] if record.is_timed() => Some(Firing { time: fired as Nanos, provenance }),
            _ => None,
        }
    }

    /// Adds a record of `other`.
    pub fn copy_record(&mut self, other: &Self, number: usize) {
        let record = &other.records[number];
        self.records.push(EventRecord { first_word: self.words.len() as u32, ..*record });
        self.words.extend_from_slice(other.words(record));
    }

    pub fn absorb(&mut self, mut later: Self) {
        if self.records.is_empty() {
            (self.records, self.words) = (later.records, later.words);
        } else {
            let shift = self.words.len() as u32;
            let shifted =
                |record: &EventRecord| EventRecord { first_word: record.first_word + shift, ..*record };
            self.records.extend(later.records.iter().map(shifted));
            self.words.append(&mut later.words);
        }
        keep_first(&mut self.instance_preconditions, later.instance_preconditions);
        keep_first(&mut self.previous_instances, later.previous_instances);
        keep_first(&mut self.wait_sites, later.wait_sites);
    }
}
