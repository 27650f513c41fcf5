//! Timing a call, and adding it to the totals.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use perfloom_recording_codec::file_table::{FileTable, NameId};
use perfloom_recording_codec::files::{CallClass, ChosenCall, Sums, kind};
use perfloom_recording_codec::host::monotonic_ns;
use perfloom_recording_codec::{counter, probe};

use super::real::Call;
use crate::probes::timer::call_path;

static TABLE: OnceLock<&'static FileTable> = OnceLock::new();

pub fn start(table: &'static FileTable) {
    let _ = TABLE.set(table);
}

/// `None` unless this process's calls are measured.
#[inline(always)]
pub fn table() -> Option<&'static FileTable> {
    TABLE.get().copied()
}

/// When a call ran, in ticks.
#[derive(Clone, Copy)]
pub struct Interval {
    pub start: u64,
    pub end: u64,
}

impl Interval {
    /// The counters of two cores may differ a little.
    #[inline(always)]
    pub fn ticks(self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    pub fn halves(self) -> [Self; 2] {
        let middle = self.start + self.ticks() / 2;
        [Self { end: middle, ..self }, Self { start: middle, ..self }]
    }
}

/// Makes the call, and returns its result.
#[inline(always)]
pub fn timed(table: &FileTable, call: &Call) -> (isize, Interval) {
    let uses_counter = table.uses_counter.load(Ordering::Relaxed) != 0;
    let now = || if uses_counter { counter::read() } else { monotonic_ns() };
    let (start, result, end) = (now(), call.run(), now());
    (result, Interval { start, end })
}

/// Adds `sums` to the totals of `name`, unless the recording's window has yet to open. Returns whether it did.
#[inline(always)]
pub fn add(table: &FileTable, name: NameId, class: CallClass, sums: Sums, interval: Interval) -> bool {
    let period_bits = table.period_bits.load(Ordering::Relaxed) % 64;
    if period_bits == 0 {
        return false;
    }
    table.tally(name, class).add(sums);
    if (interval.start ^ interval.end) >> period_bits != 0 {
        let bytes = sums.bytes.try_into().unwrap_or(u32::MAX);
        send_stack(table, ChosenCall { name, class, period_bits, bytes }, sums.ticks);
    }
    true
}

/// The time of a call on a pipe, a socket or a terminal is mostly a wait for someone else, which the sampler sees.
#[cold]
#[inline(never)]
fn send_stack(table: &FileTable, call: ChosenCall, ticks: u64) {
    if matches!(table.kind(call.name), kind::FILE | kind::UNKNOWN) {
        call_path::send(probe::FILES, call.key(), ticks);
    }
}
