//! Names and operations. A description may come long after its first use, or from another rank.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use crate::wire::{Field, Record, RecordKind};

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Operation {
    pub parent: Option<u64>,
    pub kind: u32,
    pub provenance: u64,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Memory {
    pub kind: u32,
    pub capacity: u64,
}

#[derive(serde::Serialize, serde::Deserialize)]
struct TaskName {
    text: String,
    replaces_earlier: bool,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Catalog {
    pub processor_kinds: HashMap<u64, u32>,
    pub memories: HashMap<u64, Memory>,
    tasks: HashMap<u32, TaskName>,
    /// The names of variants, by task and variant.
    pub variants: HashMap<(u32, u32), String>,
    pub runtime_tasks: HashMap<u32, String>,
    /// The runtime tasks that handle messages between ranks.
    pub message_handlers: HashSet<u32>,
    pub operation_kinds: HashMap<u32, String>,
    pub mapper_calls: HashMap<u32, String>,
    pub runtime_calls: HashMap<u32, String>,
    /// The names of mappers, by mapper and processor.
    pub mappers: HashMap<(u32, u64), String>,
    pub provenances: HashMap<u64, String>,
    pub backtraces: HashMap<u64, String>,
    pub operations: HashMap<u64, Operation>,
    /// In 24.03 an operation carries the text itself.
    inline_provenances: HashMap<u64, String>,
    /// The task that each index launch runs.
    pub index_launches: HashMap<u64, u32>,
    /// The slice or launch that each slice or point belongs to.
    pub slice_owners: HashMap<u64, u64>,
}

pub(super) fn name_once<K: Eq + Hash>(names: &mut HashMap<K, String>, key: K, record: Record) {
    names.entry(key).or_insert_with(|| record.text(Field::Name).into_owned());
}

impl Catalog {
    pub fn add(&mut self, record: Record) {
        let kind = record.get_u32(Field::Kind);
        let (op, task) = (record.get(Field::OpId), record.get_u32(Field::TaskId));
        let text = |field| record.text(field).into_owned();
        match record.kind() {
            RecordKind::ProcDesc if record.has(Field::Kind) => {
                self.processor_kinds.entry(record.get(Field::ProcId)).or_insert(kind);
            }
            RecordKind::MemDesc => {
                let memory = Memory { kind, capacity: record.get(Field::Capacity) };
                self.memories.entry(record.get(Field::MemId)).or_insert(memory);
            }
            RecordKind::TaskKind => {
                let name =
                    TaskName { text: text(Field::Name), replaces_earlier: record.flag(Field::Overwrite) };
                self.name_task(task, name);
            }
            RecordKind::TaskVariant => {
                name_once(&mut self.variants, (task, record.get_u32(Field::VariantId)), record)
            }
            RecordKind::MetaDesc => {
                name_once(&mut self.runtime_tasks, kind, record);
                self.message_handlers.extend(record.flag(Field::Message).then_some(kind));
            }
            RecordKind::OpDesc => name_once(&mut self.operation_kinds, kind, record),
            RecordKind::MapperCallDesc => name_once(&mut self.mapper_calls, kind, record),
            RecordKind::RuntimeCallDesc => name_once(&mut self.runtime_calls, kind, record),
            RecordKind::MapperName => {
                name_once(
                    &mut self.mappers,
                    (record.get_u32(Field::MapperId), record.get(Field::MapperProc)),
                    record,
                );
            }
            RecordKind::Provenance => {
                drop(self.provenances.insert(record.get(Field::Provenance), text(Field::Prov)))
            }
            RecordKind::BacktraceDesc => {
                self.backtraces
                    .entry(record.get(Field::BacktraceId))
                    .or_insert_with(|| text(Field::Backtrace));
            }
            RecordKind::OperationInstance => {
                let mut provenance = record.get(Field::Provenance);
                if provenance != 0 && record.is_text(Field::Provenance) {
                    self.inline_provenances.insert(op, text(Field::Provenance));
                    provenance = 0;
                }
                let parent = Some(record.get(Field::ParentId)).filter(|&parent| parent != u64::MAX);
                self.operations.entry(op).or_insert(Operation { parent, kind, provenance });
            }
            RecordKind::MultiTask => drop(self.index_launches.insert(op, task)),
            RecordKind::SliceOwner => drop(self.slice_owners.insert(op, record.get(Field::ParentId))),
            _ => {}
        }
    }

    fn name_task(&mut self, task: u32, name: TaskName) {
        if name.replaces_earlier || !self.tasks.contains_key(&task) {
            self.tasks.insert(task, name);
        }
    }

    pub fn task(&self, task: u32) -> Option<&str> {
        self.tasks.get(&task).map(|name| name.text.as_str())
    }

    pub fn processor_kind(&self, processor: u64) -> Option<u32> {
        self.processor_kinds.get(&processor).copied()
    }

    pub fn provenance_of(&self, op: u64) -> Option<&str> {
        let by_id =
            self.operations.get(&op).and_then(|operation| self.provenances.get(&operation.provenance));
        by_id.or_else(|| self.inline_provenances.get(&op)).map(String::as_str)
    }

    /// Adds what a later rank knows.
    /// The index launch of which `op` is a point, or 0. A point belongs to a slice, which may have been sliced again.
    pub fn index_launch_of(&self, op: u64) -> u64 {
        /// A damaged log could make the walk circular.
        const DEPTH_LIMIT: usize = 64;
        let owners = std::iter::successors(Some(op), |op| self.slice_owners.get(op).copied());
        owners.skip(1).take(DEPTH_LIMIT).last().unwrap_or(0)
    }

    /// The operation that launched `op`, or 0.
    pub fn parent_of(&self, op: u64) -> u64 {
        self.operations.get(&op).and_then(|op| op.parent).unwrap_or(0)
    }

    pub fn absorb(&mut self, later: Self) {
        later.tasks.into_iter().for_each(|(task, name)| self.name_task(task, name));
        self.message_handlers.extend(later.message_handlers);
        self.provenances.extend(later.provenances);
        keep_first(&mut self.processor_kinds, later.processor_kinds);
        keep_first(&mut self.memories, later.memories);
        keep_first(&mut self.variants, later.variants);
        keep_first(&mut self.runtime_tasks, later.runtime_tasks);
        keep_first(&mut self.operation_kinds, later.operation_kinds);
        keep_first(&mut self.mapper_calls, later.mapper_calls);
        keep_first(&mut self.runtime_calls, later.runtime_calls);
        keep_first(&mut self.mappers, later.mappers);
        keep_first(&mut self.backtraces, later.backtraces);
        keep_first(&mut self.operations, later.operations);
        keep_first(&mut self.inline_provenances, later.inline_provenances);
        keep_first(&mut self.index_launches, later.index_launches);
        keep_first(&mut self.slice_owners, later.slice_owners);
    }
}

/// Adds the entries of `later` whose keys are new.
pub fn keep_first<K: Eq + std::hash::Hash, V>(map: &mut HashMap<K, V>, later: HashMap<K, V>) {
    if map.is_empty() {
        *map = later;
        return;
    }
    for (key, value) in later {
        map.entry(key).or_insert(value);
    }
}
