//! What ran on processors: tasks, kernels, runtime tasks, calls, and their waits.

use std::collections::VecDeque;
use std::hash::Hash;

use foldhash::HashMap;
use perfloom_input::ReadOptions;
use perfloom_model::{Detail, Losses, Nanos, RankSet};

use super::catalog::Catalog;
use super::times::{ordered_times, times};
use crate::defects;
use crate::realm::owner;
use crate::wire::{Field, Record, RecordKind};

/// What an item is an instance of. The order is that of ties in `statistics`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum Subject {
    Task { task: u32, variant: u32 },
    Kernel { task: u32, variant: u32 },
    RuntimeTask(u32),
    RuntimeCall(u32),
    Profiler,
    MapperCall { mapper: u32, processor: u64, call: u32 },
    ApplicationCall { provenance: u64 },
    AsyncEffect { provenance: u64 },
}

impl Subject {
    pub fn is_call(self) -> bool {
        matches!(self, Self::RuntimeCall(_) | Self::MapperCall { .. } | Self::ApplicationCall { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Place {
    pub processor: u64,
    /// The work ran on the processor's device, if it has one.
    pub asynchronous: bool,
}

/// The least that every command needs of an item. Most of a log's memory is these.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Item {
    pub start: Nanos,
    pub stop: Nanos,
    /// The event that names the item; for a call, the one that names its task. It is 0 if there is none.
    pub event: u64,
    pub subject: u32,
    pub place: u32,
}

/// Where an item came from. Calls and kernels have only `op`.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Origin {
    pub op: u64,
    pub create: Nanos,
    pub ready: Nanos,
    pub creator: u64,
    pub critical: u64,
}

impl Origin {
    pub fn of(record: Record, create: Nanos, ready: Nanos) -> Self {
        let [op, creator, critical] =
            [Field::OpId, Field::Creator, Field::Critical].map(|field| record.get(field));
        Self { op, create, ready, creator, critical }
    }
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct LoggedWait {
    pub item: u32,
    pub start: Nanos,
    pub ready: Nanos,
    pub end: Nanos,
    pub event: u64,
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct LoggedMessage {
    pub item: u32,
    /// `None` if the send time was not logged.
    pub creator: Option<u64>,
    pub sent: Nanos,
    pub received: Nanos,
}

/// Distinct values, numbered in order of first use.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Interner<T: Eq + Hash> {
    pub values: Vec<T>,
    numbers: HashMap<T, u32>,
    last: u32,
}

impl<T: Eq + Hash> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: HashMap::default(), last: 0 }
    }
}

impl<T: Copy + Eq + Hash> Interner<T> {
    #[inline]
    pub(super) fn number(&mut self, value: T) -> u32 {
        if self.values.get(self.last as usize) != Some(&value) {
            self.last = *self.numbers.entry(value).or_insert_with(|| {
                self.values.push(value);
                self.values.len() as u32 - 1
            });
        }
        self.last
    }
}

/// A wait follows its task directly, unless other threads' text lines come between.
const RECENT_TASKS: usize = 1024;

/// What the record of a wait says of its task.
#[derive(PartialEq)]
struct WaitKey {
    op: u64,
    /// Only a runtime task has a kind.
    runtime_kind: Option<u32>,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Activity {
    pub subjects: Interner<Subject>,
    pub places: Interner<Place>,
    pub items: Vec<Item>,
    /// The origin of each item. It is filled only at full detail.
    pub origins: Vec<Origin>,
    pub waits: Vec<LoggedWait>,
    pub messages: Vec<LoggedMessage>,
    /// When PRealm tasks were sent, by the event that names them.
    pub spawns: HashMap<u64, Nanos>,
    /// The profiler's items that handle the reply to an allocation, not a completion.
    pub allocation_replies: Vec<u32>,
    /// Whether the log's version records what items waited for.
    pub has_critical: bool,
    /// The latest tasks, each with the number of its item.
    #[serde(skip)]
    recent: VecDeque<(WaitKey, u32)>,
    is_full: bool,
    #[serde(skip)]
    only_ranks: Option<RankSet>,
}

impl Activity {
    pub fn new(options: &ReadOptions) -> Self {
        let is_full = options.detail == Detail::Full;
        Self {
            is_full,
            // Causes pass through other ranks' items, so at full detail those are needed.
            only_ranks: options.only_ranks.clone().filter(|_| !is_full),
            ..Self::default()
        }
    }

    #[inline]
    pub fn add(&mut self, record: Record, catalog: &Catalog, losses: &mut Losses) {
        let kind = record.get_u32(Field::Kind);
        let provenance = record.get(Field::Provenance);
        match record.kind() {
            RecordKind::TaskWaitInfo => self.add_wait(record, None, losses),
            RecordKind::MetaWaitInfo => self.add_wait(record, Some(record.get_u32(Field::LgId)), losses),
            RecordKind::MetaInfo | RecordKind::MessageInfo => self.add_runtime_task(record, catalog, losses),
            RecordKind::RuntimeCallInfo => self.add_interval(record, Subject::RuntimeCall(kind), losses),
            RecordKind::ApplicationCallInfo => {
                self.add_interval(record, Subject::ApplicationCall { provenance }, losses)
            }
            RecordKind::AsyncEffectInfo => {
                self.add_interval(record, Subject::AsyncEffect { provenance }, losses)
            }
            RecordKind::ProfTaskInfo => self.add_interval(record, Subject::Profiler, losses),
            RecordKind::MapperCallInfo => {
                let (mapper, processor) = (record.get_u32(Field::MapperId), record.get(Field::MapperProc));
                self.add_interval(record, Subject::MapperCall { mapper, processor, call: kind }, losses)
            }
            RecordKind::SpawnInfo => times(record, [Field::Spawn], losses).map(|[spawn]| {
                self.spawns.insert(record.get(Field::Fevent), spawn);
            }),
            _ => self.add_task(record, losses),
        };
    }

    #[inline]
    fn push(
        &mut self,
        record: Record,
        subject: Subject,
        [start, stop]: [Nanos; 2],
        origin: Origin,
    ) -> Option<u32> {
        let processor = record.get(Field::ProcId);
        if self.only_ranks.as_ref().is_some_and(|ranks| !ranks.contains(owner(processor))) {
            return None;
        }
        let is_kernel = matches!(subject, Subject::Kernel { .. });
        let asynchronous = is_kernel || matches!(subject, Subject::AsyncEffect { .. });
        self.items.push(Item {
            start,
            stop,
            event: if is_kernel { 0 } else { record.get(Field::Fevent) },
            subject: self.subjects.number(subject),
            place: self.places.number(Place { processor, asynchronous }),
        });
        if self.is_full {
            self.origins.push(origin);
        }
        Some(self.items.len() as u32 - 1)
    }

    /// Adds an item that can wait, and returns its number and origin.
    #[inline]
    fn push_waiter(
        &mut self,
        record: Record,
        subject: Subject,
        losses: &mut Losses,
    ) -> Option<(u32, Origin)> {
        let lifetime =
            ordered_times(record, [Field::Create, Field::Ready, Field::Start, Field::Stop], losses);
        let pushed = lifetime.and_then(|[create, ready, start, stop]| {
            let origin = Origin::of(record, create, ready);
            Some((self.push(record, subject, [start, stop], origin)?, origin))
        });
        if !record.flag(Field::Fevent) {
            losses.note(defects::NO_EVENT_ID);
        }
        self.has_critical |= record.has(Field::Critical);
        if self.recent.len() == RECENT_TASKS {
            self.recent.pop_front();
        }
        let runtime_kind = if let Subject::RuntimeTask(kind) = subject { Some(kind) } else { None };
        let key = WaitKey { op: record.get(Field::OpId), runtime_kind };
        let item = pushed.map_or(SKIPPED, |(item, _)| item);
        self.recent.push_back((key, item));
        pushed
    }

    fn add_task(&mut self, record: Record, losses: &mut Losses) -> Option<()> {
        let (task, variant) = (record.get_u32(Field::TaskId), record.get_u32(Field::VariantId));
        let (item, origin) = self.push_waiter(record, Subject::Task { task, variant }, losses)?;
        if let Some(sent) = self.spawns.remove(&record.get(Field::Fevent)) {
            self.messages.push(LoggedMessage {
                item,
                creator: Some(origin.creator),
                sent,
                received: origin.create,
            });
        }
        if record.kind() == RecordKind::GPUTaskInfo {
            // The device's clock is coarse, so a short kernel may be logged as ending first.
            let [start, stop] = times(record, [Field::GpuStart, Field::GpuStop], losses)?;
            let start = if start > stop { stop - 1 } else { start };
            self.push(record, Subject::Kernel { task, variant }, [start, stop], origin);
        }
        Some(())
    }

    #[inline]
    fn add_runtime_task(&mut self, record: Record, catalog: &Catalog, losses: &mut Losses) -> Option<()> {
        let kind = record.get_u32(Field::LgId);
        let (item, Origin { create, ready, creator, .. }) =
            self.push_waiter(record, Subject::RuntimeTask(kind), losses)?;
        if record.has(Field::Spawn) {
            let [sent] = times(record, [Field::Spawn], losses)?;
            self.messages.push(LoggedMessage { item, creator: Some(creator), sent, received: create });
        } else if catalog.message_handlers.contains(&kind) {
            // Before 24.09 no send time was logged, and this interval stood for the latency.
            self.messages.push(LoggedMessage { item, creator: None, sent: create, received: ready });
        }
        Some(())
    }

    #[inline]
    fn add_interval(&mut self, record: Record, subject: Subject, losses: &mut Losses) -> Option<()> {
        let [start, stop] = ordered_times(record, [Field::Start, Field::Stop], losses)?;
        let item = self.push(record, subject, [start, stop], Origin::of(record, start, start))?;
        if record.has(Field::Completion) && !record.flag(Field::Completion) {
            self.allocation_replies.push(item);
        }
        Some(())
    }

    fn add_wait(&mut self, record: Record, runtime_kind: Option<u32>, losses: &mut Losses) -> Option<()> {
        let key = WaitKey { op: record.get(Field::OpId), runtime_kind };
        let Some(&(_, item)) = self.recent.iter().rev().find(|(recent, _)| *recent == key) else {
            losses.note(defects::WAIT_WITHOUT_TASK);
            return None;
        };
        let [start, ready, end] =
            ordered_times(record, [Field::WaitStart, Field::WaitReady, Field::WaitEnd], losses)?;
        if item != SKIPPED {
            self.waits.push(LoggedWait { item, start, ready, end, event: record.get(Field::WaitEvent) });
        }
        Some(())
    }
}

/// Stands for a recent task that was not kept, so that its waits go with it.
const SKIPPED: u32 = u32::MAX;
