//! The events that were recorded. Their attributes say which fields each record has.

use foldhash::HashMap;

use super::bytes::{Bytes, words};

/// The bits of `sample_type`.
pub mod field {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDRESS: u64 = 1 << 3;
    pub const COUNTERS: u64 = 1 << 4;
    pub const CALL_CHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCHES: u64 = 1 << 11;
    pub const USER_REGISTERS: u64 = 1 << 12;
    pub const USER_STACK: u64 = 1 << 13;
    pub const IDENTIFIER: u64 = 1 << 16;
}

const FLAG_INHERIT: u64 = 1 << 1;
const FLAG_FREQUENCY: u64 = 1 << 10;
const FLAG_TRAILER: u64 = 1 << 18;

const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;

/// The first events of those two types, for a file that has lost its names.
const HARDWARE_NAMES: [&str; 6] =
    ["cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses"];
const SOFTWARE_NAMES: [&str; 7] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
];

pub struct Event {
    pub name: String,
    /// Whether it counts nanoseconds on a processor.
    pub is_clock: bool,
    period_or_frequency: u64,
    flags: u64,
    fields: u64,
    pub read_format: u64,
    pub branch_format: u64,
    pub register_mask: u64,
}

impl Event {
    /// `attributes` are a `perf_event_attr` of any size. Fields that it is too old for are 0.
    fn of(attributes: &[u8]) -> Option<Self> {
        let word = |position| words(attributes).nth(position);
        let (kind, config) = (word(0)? as u32, word(1)?);
        let names: &[&str] = match kind {
            HARDWARE => &HARDWARE_NAMES,
            SOFTWARE => &SOFTWARE_NAMES,
            _ => &[],
        };
        Some(Self {
            name: names
                .get(config as usize)
                .map_or_else(|| format!("event {kind}:{config:#x}"), |&name| name.into()),
            is_clock: kind == SOFTWARE && config < 2,
            period_or_frequency: word(2)?,
            fields: word(3)?,
            read_format: word(4)?,
            flags: word(5)?,
            branch_format: word(9).unwrap_or(0),
            register_mask: word(10).unwrap_or(0),
        })
    }

    pub fn has(&self, field: u64) -> bool {
        self.fields & field != 0
    }

    /// The bytes of those of `fields` that it has. Each is one word.
    fn bytes_of(&self, fields: u64) -> usize {
        8 * (self.fields & fields).count_ones() as usize
    }

    /// Whether each thread has counters of its own under the same ids.
    pub fn is_inherited(&self) -> bool {
        self.flags & FLAG_INHERIT != 0
    }

    /// The nanoseconds between the samples of a running thread, if those are about even.
    pub fn interval(&self) -> Option<u64> {
        match self.flags & FLAG_FREQUENCY {
            0 => self.is_clock.then_some(self.period_or_frequency),
            _ => 1_000_000_000u64.checked_div(self.period_or_frequency),
        }
    }

    /// What a sample counts for if it does not say.
    pub fn default_period(&self) -> u64 {
        match self.flags & FLAG_FREQUENCY {
            0 => self.period_or_frequency,
            _ => self.interval().filter(|_| self.is_clock).unwrap_or(1),
        }
    }
}

#[derive(Default)]
pub struct Events {
    pub all: Vec<Event>,
    by_id: HashMap<u64, usize>,
}

fn word_at(body: &[u8], offset: usize) -> Option<u64> {
    Bytes(body.get(offset..)?).u64()
}

impl Events {
    pub fn add(&mut self, attributes: &[u8], ids: &[u8]) -> Option<()> {
        self.all.push(Event::of(attributes)?);
        self.by_id.extend(words(ids).map(|id| (id, self.all.len() - 1)));
        Some(())
    }

    pub fn position(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// The position of a sample's event. perf sees to it that all events have their ids at one offset.
    pub fn of_sample(&self, body: &[u8]) -> Option<usize> {
        let first = self.all.first()?;
        if self.all.len() == 1 || !first.has(field::IDENTIFIER | field::ID) {
            return Some(0);
        }
        let before_id = first.bytes_of(field::IP | field::TID | field::TIME | field::ADDRESS);
        self.position(word_at(body, if first.has(field::IDENTIFIER) { 0 } else { before_id })?)
    }

    pub fn time_of_sample(&self, body: &[u8]) -> Option<u64> {
        let event = Some(&self.all[self.of_sample(body)?]).filter(|event| event.has(field::TIME))?;
        word_at(body, event.bytes_of(field::IDENTIFIER | field::IP | field::TID))
    }

    /// The kernel's other records end in some of a sample's fields.
    pub fn time_in_trailer(&self, body: &[u8]) -> Option<u64> {
        let first = self.all.first()?;
        let own = || self.position(words(body).next_back().filter(|_| first.has(field::IDENTIFIER))?);
        let event = &self.all[own().unwrap_or(0)];
        let from_end =
            event.bytes_of(field::TIME | field::ID | field::STREAM_ID | field::CPU | field::IDENTIFIER);
        let has_time = event.flags & FLAG_TRAILER != 0 && event.has(field::TIME);
        word_at(body, body.len().checked_sub(from_end).filter(|_| has_time)?)
    }
}
