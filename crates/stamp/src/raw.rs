//! Events with names as bytes, for the macro and for the C, NVTX and Kokkos interfaces.
//! This is no part of the crate's public interface, and may change in any release.

use std::sync::atomic::{AtomicU64, Ordering};

use perfloom_recording::{Record, short_begin, short_end};

use crate::buffer::Buffer;
pub use crate::process::{intern, is_off};
use crate::thread::{event, quick_event};
use crate::{Span, memory};

/// Longer names and metas are cut.
const NAME_LIMIT: usize = 1 << 12;
const META_LIMIT: usize = 1 << 14;

/// A static, so that it has one address.
static SPAN: [u8; 4] = *b"span";

#[inline]
fn cut(text: &[u8], limit: usize) -> &[u8] {
    &text[..text.len().min(limit)]
}

#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub(crate) text: &'a [u8],
    /// Compared by address alone, so no category may be the start of another in memory.
    pub(crate) category: &'static [u8],
    /// The text never changes, so its address stands for it.
    pub(crate) is_lasting: bool,
}

impl<'a> Name<'a> {
    #[inline]
    pub fn copied(text: &'a [u8]) -> Self {
        Self { text: cut(text, NAME_LIMIT), category: &SPAN, is_lasting: false }
    }

    #[inline]
    pub fn lasting(text: &'static [u8]) -> Self {
        Self { is_lasting: true, ..Self::copied(text) }
    }

    #[inline]
    pub fn in_category(self, category: &'static [u8]) -> Self {
        Self { category: cut(category, NAME_LIMIT), ..self }
    }

    #[inline]
    fn bytes(self) -> usize {
        self.text.len() + self.category.len()
    }
}

#[inline(always)]
pub fn begin(name: Name) {
    if !is_off()
        && quick_begin(
            #[inline(always)]
            move |buffer| buffer.slot_of(name),
        )
        .is_none()
    {
        long_begin(name.text, name.category, name.is_lasting);
    }
}

/// Begins a span if this thread has just used its name, which lies at `address` and for which
/// `is_same` holds. That spares C the measuring of the name. On `None`, use [`begin`].
#[inline(always)]
pub fn begin_again(address: usize, is_same: impl FnOnce(&[u8]) -> bool) -> Option<()> {
    quick_begin(|buffer| buffer.known_slot(address, &SPAN, |text, _| is_same(text)))
}

#[inline(always)]
fn quick_begin(slot: impl FnOnce(&Buffer) -> Option<u8>) -> Option<()> {
    quick_event(
        1,
        #[inline(always)]
        |buffer| {
            let slot = slot(buffer)?;
            buffer.put_short(|ticks| short_begin(ticks, slot))
        },
    )
}

/// Takes a name's parts, which travel in registers; a `Name` would be stored on the hot path too.
#[cold]
#[inline(never)]
fn long_begin(text: &[u8], category: &'static [u8], is_lasting: bool) {
    let name = Name { text, category, is_lasting };
    event(name.bytes(), 1, |buffer, ticks| {
        let slot = buffer.slot(name);
        buffer.put_long(ticks, Record::Begin { ticks, slot });
    });
}

#[inline(always)]
pub fn end() {
    if !is_off() && quick_event(-1, |buffer| buffer.put_short(short_end)).is_none() {
        long_end();
    }
}

#[cold]
#[inline(never)]
fn long_end() {
    event(0, -1, |buffer, ticks| buffer.put_long(ticks, Record::End { ticks }));
}

#[inline]
pub fn formatted_span(name: std::fmt::Arguments) -> Span {
    name.as_str().map_or_else(|| crate::span(&name.to_string()), crate::static_span)
}

pub fn counter(name: Name, value: f64) {
    event(name.bytes(), 0, |buffer, ticks| {
        let slot = buffer.slot(name);
        buffer.put(Record::Counter { ticks, slot, value });
    });
}

pub fn stamp(name: Name, meta: &[u8]) {
    stamp_with(name, meta, memory::sizes);
}

/// An instant with no sizes.
pub fn mark(name: Name, meta: &[u8]) {
    stamp_with(name, meta, || (0, 0));
}

pub(crate) fn stamp_with(name: Name, meta: &[u8], sizes: impl FnOnce() -> (u64, u64)) {
    let meta = cut(meta, META_LIMIT);
    event(name.bytes() + meta.len(), 0, |buffer, ticks| {
        let ((virtual_size, rss), slot) = (sizes(), buffer.slot(name));
        buffer.put(Record::Stamp { ticks, slot, virtual_size, rss, meta });
    });
}

pub(crate) fn past_stamp(name: Name, meta: &[u8], wall: u64, (virtual_size, rss): (u64, u64)) {
    let meta = cut(meta, META_LIMIT);
    event(name.bytes() + meta.len(), 0, |buffer, _| {
        let slot = buffer.slot(name);
        buffer.put(Record::PastStamp { wall, slot, virtual_size, rss, meta });
    });
}

/// Begins a span that need not nest, and returns the id that ends it, which is never 0.
pub fn begin_range(name: Name, on_thread: bool) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Ordering::Relaxed);
    event(name.bytes(), 0, |buffer, ticks| {
        let slot = buffer.slot(name);
        buffer.put(Record::RangeBegin { ticks, slot, id, on_thread: on_thread.into() });
    });
    id
}

pub fn end_range(id: u64) {
    event(0, 0, |buffer, ticks| buffer.put(Record::RangeEnd { ticks, id }));
}
