//! One thread's current chunk, with the anchor and the names that its records refer to.

use std::ops::Range;

use perfloom_recording::host::monotonic_ns;
use perfloom_recording::{Record, stop};

use crate::clock::{Anchor, Clock};
use crate::output::Chunk;
use crate::process;
use crate::raw::Name;
use crate::system::thread_id;

/// Chunks double from the first size to the last, which bounds the memory that a thread adds.
const CHUNK_BYTES: Range<usize> = 4_000..256_000;

/// Room for an event without its text, and for the records that may have to come before or
/// after it: the thread, an anchor, and the stop.
pub const OVERHEAD_BYTES: usize = 160;

/// A name that the current chunk has defined.
#[derive(Clone, Copy, Default)]
struct Slot {
    /// The address of a name that never changes, else 0.
    lasting: usize,
    category: usize,
    /// Where its text ends in the chunk; 0 if the slot is free.
    end: u32,
    length: u32,
}

pub struct Buffer {
    chunk: Option<Chunk>,
    clock: Clock,
    anchor: Anchor,
    window: Range<u64>,
    /// Whether the chunk says that the thread that holds the buffer now is writing.
    is_announced: bool,
    is_past_window: bool,
    /// For each span begun in this chunk before the window: the chunk's length and `is_announced` then.
    early_begins: Vec<(usize, bool)>,
    next_chunk_bytes: usize,
    slots: [Slot; 256],
    scratch: Vec<u8>,
}

impl Buffer {
    pub fn new(clock: Clock, window: Range<u64>) -> Box<Self> {
        Box::new(Self {
            chunk: None,
            clock,
            anchor: Anchor::default(),
            window,
            is_announced: false,
            is_past_window: false,
            early_begins: Vec::new(),
            next_chunk_bytes: CHUNK_BYTES.start,
            slots: [Slot::default(); 256],
            scratch: Vec::new(),
        })
    }

    /// The present time in ticks, if an event with `text_bytes` of text can be written at once.
    #[inline(always)]
    pub fn ready(&self, text_bytes: usize) -> Option<u32> {
        let ticks = self.clock.ticks().wrapping_sub(self.anchor.ticks);
        (ticks < self.anchor.horizon && self.chunk.as_ref()?.room() >= text_bytes + OVERHEAD_BYTES)
            .then_some(ticks as u32)
    }

    /// Makes room and a fresh anchor for an event that changes the thread's `depth` by `nesting`.
    /// `None` if the event is not to be recorded.
    pub fn prepare(&mut self, text_bytes: usize, depth: u32, nesting: i32) -> Option<u32> {
        self.anchor.horizon = 0;
        let now = monotonic_ns();
        if now >= self.window.end {
            if !std::mem::replace(&mut self.is_past_window, true) {
                self.put(Record::Stop { time: self.window.end, reason: stop::ASKED });
            }
            return None;
        }
        let is_early = now < self.window.start;
        if is_early && (nesting == 0 || (nesting < 0 && self.take_back_begin())) {
            return None;
        }
        let needed = text_bytes + OVERHEAD_BYTES;
        if self.chunk.as_ref().is_none_or(|chunk| chunk.room() < needed) {
            self.next_chunk(needed)?;
        }
        if is_early && nesting > 0 {
            self.early_begins.push((self.chunk.as_ref()?.used(), self.is_announced));
        }
        if !std::mem::replace(&mut self.is_announced, true) {
            self.put(Record::Thread { tid: thread_id().into(), depth: depth.into() });
        }
        let at_start = Anchor { time: self.window.start, ..Anchor::default() };
        let anchor = if is_early { at_start } else { self.clock.anchor() };
        self.put(Record::Anchor { time: anchor.time, tick_ns: anchor.tick_ns });
        let ticks_left = self.window.end.saturating_sub(anchor.time) as f64 / anchor.tick_ns;
        self.anchor = Anchor { horizon: anchor.horizon.min(ticks_left as u64), ..anchor };
        Some(0)
    }

    /// Before the window opens, a begin is written as if at its start, and taken back if the span
    /// ends first. So the spans that are open at that start are there, and no others take space.
    fn take_back_begin(&mut self) -> bool {
        let (Some((used, is_announced)), Some(chunk)) = (self.early_begins.pop(), &mut self.chunk) else {
            return false;
        };
        chunk.truncate(used);
        self.is_announced = is_announced;
        self.slots
            .iter_mut()
            .filter(|slot| slot.end as usize > used)
            .for_each(|slot| *slot = Slot::default());
        true
    }

    fn next_chunk(&mut self, needed: usize) -> Option<()> {
        let Some(chunk) = process::take_chunk(self.next_chunk_bytes.max(needed)) else {
            self.put(Record::Stop { time: monotonic_ns(), reason: stop::NO_SPACE });
            self.chunk.take()?.seal();
            return None;
        };
        chunk.populate();
        self.chunk.replace(chunk).into_iter().for_each(Chunk::seal);
        self.next_chunk_bytes = (2 * self.next_chunk_bytes).min(CHUNK_BYTES.end);
        self.early_begins.clear();
        (self.slots, self.is_announced) = ([Slot::default(); 256], false);
        Some(())
    }

    #[inline]
    pub fn append(&mut self, records: &[u8]) {
        if let Some(chunk) = &mut self.chunk {
            chunk.append(records);
        }
    }

    pub fn put(&mut self, record: Record) {
        self.scratch.clear();
        record.encode(&mut self.scratch);
        if let Some(chunk) = &mut self.chunk {
            chunk.append(&self.scratch);
        }
    }

    /// The slot that stands for `name`, after defining it if need be. Slots are chosen by the
    /// name's address, so names that change in one buffer take turns in one slot.
    #[inline(always)]
    pub fn slot(&mut self, name: Name) -> u8 {
        let address = name.text.as_ptr().addr();
        let number = ((address ^ name.text.len()).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
        let Slot { lasting, category, end, length } = self.slots[usize::from(number)];
        let defined = || self.chunk.as_ref()?.bytes().get((end - length) as usize..end as usize);
        let is_same = length as usize == name.text.len()
            && category == name.category.as_ptr().addr()
            && ((name.is_lasting && lasting == address) || defined() == Some(name.text));
        if !is_same {
            self.define(number, name);
        }
        number
    }

    #[cold]
    #[inline(never)]
    fn define(&mut self, slot: u8, name: Name) {
        self.put(Record::Name { slot, category: name.category, text: name.text });
        self.slots[usize::from(slot)] = Slot {
            lasting: if name.is_lasting { name.text.as_ptr().addr() } else { 0 },
            category: name.category.as_ptr().addr(),
            end: self.chunk.as_ref().map_or(0, Chunk::used) as u32,
            length: name.text.len() as u32,
        };
    }

    /// Readies the buffer for another thread. Spans that this one left open end here.
    pub fn release(&mut self, depth: u32) {
        while monotonic_ns() < self.window.start && self.take_back_begin() {}
        self.early_begins.clear();
        if depth > 0 && self.is_announced && self.prepare(0, depth, 0).is_some() {
            self.put(Record::Thread { tid: thread_id().into(), depth: 0 });
        }
        (self.is_announced, self.anchor.horizon) = (false, 0);
    }

    pub fn take_chunk(&mut self) -> Option<Chunk> {
        self.chunk.take()
    }
}
