//! What all tables of an export share: its strings, processes and threads.

use std::rc::Rc;

use foldhash::HashMap;
use perfloom_model::*;

use crate::capture::{Capture, Lane, LaneId, LaneKind, RAW_LIMIT, key_of};
use crate::defects;
use crate::sqlite::{Cell, Database};

pub const STRINGS: &str = "StringIds";

/// A thread's id, with those of its process and its machine in the higher bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GlobalId(u64);

impl GlobalId {
    const ID_BITS: u32 = 24;
    const ID_MASK: u64 = (1 << Self::ID_BITS) - 1;

    pub fn of(cell: Cell) -> Self {
        Self(cell.int().unwrap_or(0) as u64)
    }

    fn tid(self) -> i64 {
        (self.0 & Self::ID_MASK) as i64
    }

    fn pid(self) -> i64 {
        (self.process_key() & Self::ID_MASK) as i64
    }

    fn process_key(self) -> u64 {
        self.0 >> Self::ID_BITS
    }
}

pub struct Strings(HashMap<i64, String>);

impl Strings {
    /// The text whose id is in `cell`.
    pub fn of(&self, cell: Cell) -> &str {
        self.0.get(&cell.id()).map_or("", String::as_str)
    }
}

pub struct Report {
    pub capture: Capture,
    pub strings: Rc<Strings>,
    threads: HashMap<GlobalId, LaneId>,
}

impl Report {
    pub fn new(database: &mut Database, mut capture: Capture) -> Self {
        let mut strings = HashMap::default();
        database.rows(STRINGS, ["id", "value"], |[id, text]| {
            _ = strings.insert(id.id(), text.text().into_owned())
        });
        database.rows("TARGET_INFO_SESSION_START_TIME", ["utcEpochNs"], |[epoch]| {
            capture.base = epoch.int().filter(|epoch| (1..RAW_LIMIT).contains(epoch));
        });
        Self { capture, strings: Rc::new(Strings(strings)), threads: HashMap::default() }
    }

    pub fn process(&mut self, id: GlobalId) -> usize {
        let process = self.capture.process(id.process_key());
        self.capture.processes[process].pid = Some(id.pid());
        process
    }

    pub fn thread(&mut self, id: GlobalId) -> LaneId {
        if let Some(&lane) = self.threads.get(&id) {
            return lane;
        }
        let lane = Lane { process: self.process(id), tid: Some(id.tid()), ..Lane::default() };
        *self.threads.entry(id).insert_entry(self.capture.add_lane(lane)).get()
    }

    /// A lane of the process of `id` for spans that are on none of its threads.
    pub fn side_lane(&mut self, id: GlobalId, name: &str) -> LaneId {
        let process = self.process(id);
        self.capture.lane((key_of(name), id.process_key()), |_| Lane {
            process,
            kind: LaneKind::Free,
            name: name.to_owned(),
            ..Lane::default()
        })
    }

    /// A span that has no end was still open when the capture ended.
    pub fn span(&mut self, lane: LaneId, label: LabelId, [start, end]: [Cell; 2]) -> Option<SpanId> {
        let capture = &mut self.capture;
        match (start.time(), end.time()) {
            (Some(start), Some(end)) => Some(capture.slice(lane, label, start, end)),
            (Some(start), None) => {
                capture.lanes[lane.index()].needs_nesting = true;
                Some(capture.begin(lane, label, start))
            }
            (None, _) => {
                capture.losses.note(defects::BAD_RECORD);
                None
            }
        }
    }

    /// Keeps each cell that is not null as a detail of `span`.
    pub fn details(&mut self, span: SpanId, keys: &[&str], cells: &[Cell]) {
        if self.capture.wants_details(span) {
            for (key, cell) in keys.iter().zip(cells) {
                cell.with_value(|value| self.capture.detail(span, key, value));
            }
        }
    }

    /// The file names every thread of the machine, and only those with events are looked up.
    pub fn finish(mut self, database: &mut Database) -> Capture {
        let Capture { lanes, processes, .. } = &mut self.capture;
        database.rows("ThreadNames", ["globalTid", "nameId"], |[id, name]| {
            let (id, name) = (GlobalId::of(id), self.strings.of(name));
            let Some(lane) = self.threads.get(&id).map(|lane| &mut lanes[lane.index()]) else { return };
            if lane.name.is_empty() {
                name.clone_into(&mut lane.name);
            }
            if id.tid() == id.pid() && !name.is_empty() {
                processes[lane.process].name = format!("{name} ({})", id.pid());
            }
        });
        self.capture
    }
}
