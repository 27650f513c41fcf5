//! One thread's current chunk, with the anchor and the names that its records refer to.

use std::ops::Range;

use arrayvec::ArrayVec;
use perfloom_recording_codec::host::monotonic_ns;
use perfloom_recording_codec::{Record, stop};

use crate::config::{self, Config};
use crate::name::Name;
use crate::system::thread_id;
use crate::writer::chunk::Chunk;
use crate::writer::clock::{Anchor, Clock};
use crate::writer::file;

/// Chunks double from the first size to the last, which bounds the memory that a thread adds.
const CHUNK_BYTES: Range<usize> = 4_000..256_000;

/// Room for an event without its text, and for the records that may have to come before or
/// after it: the thread, an anchor, and the stop.
pub const OVERHEAD_BYTES: usize = 160;

/// How deep spans can nest before the window opens, and still be taken back.
const MOST_EARLY_BEGINS: usize = 128;

/// How the buffer was before a span was begun ahead of the window.
#[derive(Clone, Copy)]
struct EarlyBegin {
    chunk_used: u32,
    was_announced: bool,
}

/// A name that the current chunk has defined.
#[derive(Clone, Copy, Default)]
struct Slot {
    /// The address of a name that never changes, else 0.
    lasting: usize,
    /// The category's address; 0 if the slot is free.
    category: usize,
    /// Where its text lies in the chunk.
    start: u32,
    end: u32,
}

pub struct Buffer {
    chunk: Option<Chunk>,
    config: &'static Config,
    /// A copy of the configuration's, which spares the hot path a step.
    clock: Clock,
    anchor: Anchor,
    /// From the anchor to the last begin or end.
    last_ticks: u32,
    /// Whether the chunk says that the thread that holds the buffer now is writing.
    is_announced: bool,
    is_past_window: bool,
    /// One for each open span that was begun in this chunk before the window.
    early_begins: ArrayVec<EarlyBegin, MOST_EARLY_BEGINS>,
    next_chunk_bytes: usize,
    slots: [Slot; 256],
    pub(super) next_idle: Option<&'static mut Buffer>,
}

impl Buffer {
    pub fn new(config: &'static Config) -> Self {
        Self {
            chunk: None,
            config,
            clock: config.clock,
            anchor: Anchor::default(),
            last_ticks: 0,
            is_announced: false,
            is_past_window: false,
            early_begins: ArrayVec::new(),
            next_chunk_bytes: CHUNK_BYTES.start,
            slots: [Slot::default(); 256],
            next_idle: None,
        }
    }

    /// Lets go of the chunk as it is, which after a fork is the parent's.
    pub fn start_afresh(&mut self) {
        *self = Self::new(self.config);
    }

    pub fn window_start(&self) -> u64 {
        self.config.window.start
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
        if now >= self.config.window.end {
            if !std::mem::replace(&mut self.is_past_window, true) {
                self.put(Record::Stop { time: self.config.window.end, reason: stop::ASKED });
            }
            return None;
        }
        let is_early = now < self.config.window.start;
        if is_early && (nesting == 0 || (nesting < 0 && self.take_back_begin())) {
            return None;
        }
        let needed = text_bytes + OVERHEAD_BYTES;
        let is_too_deep = is_early && nesting > 0 && self.early_begins.is_full();
        if is_too_deep || self.chunk.as_ref().is_none_or(|chunk| chunk.room() < needed) {
            self.next_chunk(needed)?;
        }
        if is_early && nesting > 0 {
            let chunk_used = self.chunk.as_ref()?.used() as u32;
            self.early_begins.push(EarlyBegin { chunk_used, was_announced: self.is_announced });
        }
        if !std::mem::replace(&mut self.is_announced, true) {
            self.put(Record::Thread { tid: thread_id().into(), depth: depth.into() });
        }
        let at_start = Anchor { time: self.config.window.start, ..Anchor::default() };
        let anchor = if is_early { at_start } else { self.clock.anchor() };
        self.put(Record::Anchor { time: anchor.time, tick_ns: anchor.tick_ns });
        self.last_ticks = 0;
        let ticks_left = self.config.window.end.saturating_sub(anchor.time) as f64 / anchor.tick_ns;
        self.anchor = Anchor { horizon: anchor.horizon.min(ticks_left as u64), ..anchor };
        Some(0)
    }

    /// Before the window opens, a begin is written as if at its start, and taken back if the span
    /// ends first. So the spans that are open at that start are there, and no others take space.
    fn take_back_begin(&mut self) -> bool {
        let (Some(early), Some(chunk)) = (self.early_begins.pop(), &mut self.chunk) else {
            return false;
        };
        chunk.truncate(early.chunk_used as usize);
        self.is_announced = early.was_announced;
        self.slots
            .iter_mut()
            .filter(|slot| slot.end > early.chunk_used)
            .for_each(|slot| *slot = Slot::default());
        true
    }

    fn next_chunk(&mut self, needed: usize) -> Option<()> {
        let Some(chunk) = file::take_chunk(self.config, self.next_chunk_bytes.max(needed)) else {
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

    /// Appends the short form of a begin or an end, if the time since the last one fits it.
    #[inline(always)]
    pub fn put_short(&mut self, encode: impl FnOnce(u16) -> [u8; 4]) -> Option<()> {
        let ticks = self.ready(0)?;
        let since = u16::try_from(ticks.wrapping_sub(self.last_ticks)).ok()?;
        self.last_ticks = ticks;
        self.chunk.as_mut()?.append(&encode(since));
        Some(())
    }

    /// Call it for each begin or end that is written in the long form.
    pub fn count_short_records_from(&mut self, ticks: u32) {
        self.last_ticks = ticks;
    }

    pub fn put(&mut self, record: Record) {
        if let Some(chunk) = &mut self.chunk {
            chunk.put(record);
        }
    }

    /// Slots are chosen by a name's address, so names that change in one buffer take turns in one slot.
    #[inline(always)]
    fn slot_number(address: usize) -> u8 {
        (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8
    }

    /// The slot for the name at `address`, if `is_same` agrees that it holds that name. It is given
    /// the slot's text, and whether that was a lasting name at the same address.
    #[inline(always)]
    pub fn known_slot(
        &self,
        address: usize,
        category: &[u8],
        is_same: impl FnOnce(&[u8], bool) -> bool,
    ) -> Option<u8> {
        let number = Self::slot_number(address);
        let slot = &self.slots[usize::from(number)];
        let text = self.chunk.as_ref()?.bytes().get(slot.start as usize..slot.end as usize)?;
        (slot.category == category.as_ptr().addr() && is_same(text, slot.lasting == address))
            .then_some(number)
    }

    #[inline(always)]
    pub fn slot_of(&self, name: Name) -> Option<u8> {
        self.known_slot(name.text.as_ptr().addr(), name.category, |text, is_at_address| {
            if name.is_lasting && is_at_address { text.len() == name.text.len() } else { text == name.text }
        })
    }

    /// The slot that stands for `name`, after defining it if need be.
    pub fn slot(&mut self, name: Name) -> u8 {
        self.slot_of(name).unwrap_or_else(|| self.define(name))
    }

    fn define(&mut self, name: Name) -> u8 {
        let slot = Self::slot_number(name.text.as_ptr().addr());
        self.put(Record::Name { slot, category: name.category, text: name.text });
        let end = self.chunk.as_ref().map_or(0, Chunk::used) as u32;
        self.slots[usize::from(slot)] = Slot {
            lasting: if name.is_lasting { name.text.as_ptr().addr() } else { 0 },
            category: name.category.as_ptr().addr(),
            start: end.saturating_sub(name.text.len() as u32),
            end,
        };
        slot
    }

    /// Readies the buffer for another thread. Spans that this one left open end here.
    pub fn release(&mut self, depth: u32) {
        while monotonic_ns() < self.config.window.start && self.take_back_begin() {}
        self.early_begins.clear();
        if depth > 0 && self.is_announced && self.prepare(0, depth, 0).is_some() {
            self.put(Record::Thread { tid: thread_id().into(), depth: 0 });
        }
        (self.is_announced, self.anchor.horizon) = (false, 0);
    }

    /// Says that the process has ended, and gives the chunk back.
    pub fn finish(&mut self) {
        let reason = if config::is_off() { stop::NO_SPACE } else { stop::ENDED };
        self.put(Record::Stop { time: monotonic_ns(), reason });
        self.chunk.take().into_iter().for_each(file::give_back);
    }
}
