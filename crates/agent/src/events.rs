//! The events that probes write.

use std::sync::atomic::{AtomicU64, Ordering};

use perfloom_recording_codec::wire::Length;
use perfloom_recording_codec::{Record, short_begin, short_end};

pub use crate::config::is_off;
use crate::details::Details;
pub use crate::memory::Sizes;
use crate::name::{Name, SPAN, cut};
use crate::system::keeping_errno;
use crate::thread::{guarded, with_buffer, with_buffer_if_ready};
use crate::writer::buffer::Buffer;
use crate::{config, memory};

/// Longer metas are cut.
const META_LIMIT: usize = 1 << 14;

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Begin(Name<'a>),
    /// Ends the thread's innermost span.
    End,
    /// Begins a span that need not nest. Unless it is `on_thread`, it may end on another thread.
    BeginRange {
        name: Name<'a>,
        id: u64,
        on_thread: bool,
    },
    EndRange {
        id: u64,
    },
    Counter {
        name: Name<'a>,
        value: f64,
    },
    /// An instant. The sizes are asked for only if it is recorded.
    Mark {
        name: Name<'a>,
        meta: &'a [u8],
        sizes: &'a dyn Fn() -> Sizes,
    },
    /// An instant that the program noted earlier, by the wall clock.
    PastMark {
        name: Name<'a>,
        meta: &'a [u8],
        sizes: Sizes,
        wall: u64,
    },
}

/// Whether anything is being recorded.
#[inline]
pub fn is_recording() -> bool {
    config::is_on() || (!is_off() && guarded(|| keeping_errno(config::get).is_some()).unwrap_or(false))
}

/// Writes any event. [`begin`] and [`end`] are quicker for spans that have no details.
#[inline]
pub fn record(event: Event, details: &Details) {
    let (text_bytes, nesting) = match event {
        Event::Begin(name) => (name.bytes(), 1),
        Event::End => (0, -1),
        Event::EndRange { .. } => (0, 0),
        Event::BeginRange { name, .. } | Event::Counter { name, .. } => (name.bytes(), 0),
        Event::Mark { name, meta, .. } | Event::PastMark { name, meta, .. } => {
            (name.bytes() + meta.len().min(META_LIMIT), 0)
        }
    };
    let mut detail_bytes = Length::default();
    details.records(0, |record| record.encode(&mut detail_bytes));
    with_buffer(text_bytes + detail_bytes.0, nesting, |buffer, ticks| {
        details.records(buffer.window_start(), |record| buffer.put(record));
        put_event(buffer, ticks, event);
    });
}

#[inline]
fn put_event(buffer: &mut Buffer, ticks: u32, event: Event) {
    let record = match event {
        Event::Begin(name) => Record::Begin { ticks, slot: buffer.slot(name) },
        Event::End => Record::End { ticks },
        Event::BeginRange { name, id, on_thread } => {
            Record::RangeBegin { ticks, slot: buffer.slot(name), id, on_thread: on_thread.into() }
        }
        Event::EndRange { id } => Record::RangeEnd { ticks, id },
        Event::Counter { name, value } => Record::Counter { ticks, slot: buffer.slot(name), value },
        Event::Mark { name, meta, sizes } => {
            let Sizes { virtual_size, rss } = sizes();
            Record::Stamp { ticks, slot: buffer.slot(name), virtual_size, rss, meta: cut(meta, META_LIMIT) }
        }
        Event::PastMark { name, meta, sizes: Sizes { virtual_size, rss }, wall } => Record::PastStamp {
            wall,
            slot: buffer.slot(name),
            virtual_size,
            rss,
            meta: cut(meta, META_LIMIT),
        },
    };
    if matches!(event, Event::Begin(_) | Event::End) {
        buffer.count_short_records_from(ticks);
    }
    buffer.put(record);
}

#[inline(always)]
pub fn begin(name: Name) {
    if !is_off()
        && short_begin_in(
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
    short_begin_in(|buffer| buffer.known_slot(address, &SPAN, |text, _| is_same(text)))
}

#[inline(always)]
fn short_begin_in(slot: impl FnOnce(&Buffer) -> Option<u8>) -> Option<()> {
    with_buffer_if_ready(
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
    record(Event::Begin(Name { text, category, is_lasting }), &Details::NONE);
}

#[inline(always)]
pub fn end() {
    if !is_off() && with_buffer_if_ready(-1, |buffer| buffer.put_short(short_end)).is_none() {
        long_end();
    }
}

#[cold]
#[inline(never)]
fn long_end() {
    record(Event::End, &Details::NONE);
}

pub fn counter(name: Name, value: f64) {
    record(Event::Counter { name, value }, &Details::NONE);
}

/// An instant with the process's sizes.
pub fn stamp(name: Name, meta: &[u8]) {
    record(Event::Mark { name, meta, sizes: &memory::sizes }, &Details::NONE);
}

/// An instant with no sizes.
pub fn mark(name: Name, details: &Details) {
    record(Event::Mark { name, meta: b"", sizes: &Sizes::default }, details);
}

/// Begins a span that need not nest, and returns the id that ends it, which is never 0.
pub fn begin_range(name: Name, on_thread: bool, details: &Details) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Ordering::Relaxed);
    record(Event::BeginRange { name, id, on_thread }, details);
    id
}

pub fn end_range(id: u64) {
    record(Event::EndRange { id }, &Details::NONE);
}
