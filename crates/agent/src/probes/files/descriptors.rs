//! Which row each of the process's descriptors counts towards.
//!
//! This is only a cache. A descriptor that was inherited, or made by a call that we do not see, is asked what it
//! is at its first use. So forgetting is always safe, and is all that a child of `vfork` may do to its parent's.

use std::ffi::c_int;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicUsize};

use perfloom_recording_codec::file_table::{Claim, FileTable, NameId, Tally};
use perfloom_recording_codec::files::{CallClass, Sums, kind};

use super::names;
use crate::probes::timer::threads::is_sampled_process;
use crate::system::keeping_errno;
use crate::thread::guarded;

/// Higher descriptors are asked at each call.
const DESCRIPTORS: usize = 1 << 16;

/// Only so many of the lowest can be on trial.
const TRIALS: usize = 1 << 10;

/// A file in a folded directory gets a row of its own when one descriptor has reached any of these.
const HEAVY: Sums = Sums { calls: 1000, bytes: 16 << 20, ticks: 1 << 27 };

/// Each holds a [`Row`], or 0.
static ROWS: [AtomicU16; DESCRIPTORS] = [const { AtomicU16::new(0) }; _];

/// No higher descriptor has had a row.
static HIGHEST: AtomicUsize = AtomicUsize::new(0);

/// What a descriptor has added to the row of a folded directory, to be taken back if its file proves heavy.
struct Trial {
    /// The process that added it. A fork's child has a copy, which is not its to take back.
    pid: AtomicU32,
    tallies: [Tally; CallClass::COUNT],
}

static TRIAL_OF: [Trial; TRIALS] =
    [const { Trial { pid: AtomicU32::new(0), tallies: [const { Tally::zero() }; _] } }; _];

/// A name, and whether the descriptor is on trial.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Row(u16);

impl Row {
    const ON_TRIAL: u16 = 1 << 15;

    #[inline(always)]
    pub fn name(self) -> NameId {
        self.0 & !Self::ON_TRIAL
    }

    #[inline(always)]
    pub fn is_on_trial(self) -> bool {
        self.0 & Self::ON_TRIAL != 0
    }
}

#[inline(always)]
pub fn known(descriptor: c_int) -> Option<Row> {
    Some(Row(ROWS.get(descriptor as usize)?.load(Relaxed))).filter(|row| row.0 != 0)
}

/// `None` if the descriptor is not open, or is the agent's own.
#[inline(always)]
pub fn row(table: &FileTable, descriptor: c_int, claim: Claim) -> Option<Row> {
    known(descriptor).or_else(|| ask(table, descriptor, claim))
}

#[cold]
#[inline(never)]
pub fn ask(table: &FileTable, descriptor: c_int, claim: Claim) -> Option<Row> {
    guarded(|| {
        keeping_errno(|| Some(remember(table, descriptor, names::of_descriptor(table, descriptor, claim)?)))
    })?
}

pub fn remember(table: &FileTable, descriptor: c_int, name: NameId) -> Row {
    let Some(place) = ROWS.get(descriptor as usize).filter(|_| is_sampled_process()) else {
        forget(descriptor);
        return Row(name);
    };
    let is_folded = table.is_folded(name) && table.kind(name) == kind::FILE;
    let row = match TRIAL_OF.get(descriptor as usize).filter(|_| is_folded) {
        Some(trial) => {
            trial.tallies.iter().filter(|it| it.get() != Sums::default()).for_each(|tally| _ = tally.take());
            trial.pid.store(std::process::id(), Relaxed);
            Row(name | Row::ON_TRIAL)
        }
        None => Row(name),
    };
    HIGHEST.fetch_max(descriptor as usize, Relaxed);
    place.store(row.0, Relaxed);
    row
}

pub fn forget(descriptor: c_int) {
    // A store would make the kernel back a page that is still unused.
    if known(descriptor).is_some() {
        ROWS[descriptor as usize].store(0, Relaxed);
    }
}

pub fn forget_all(descriptors: RangeInclusive<u32>) {
    let last = HIGHEST.load(Relaxed).min(*descriptors.end() as usize);
    (*descriptors.start() as usize..=last).for_each(|descriptor| forget(descriptor as c_int));
}

/// Notes what a descriptor on trial has just added to `row`. A file that has become heavy moves to a row of its own.
#[cold]
#[inline(never)]
pub fn add_to_trial(table: &FileTable, descriptor: c_int, row: Row, class: CallClass, sums: Sums) {
    let Some(trial) = TRIAL_OF.get(descriptor as usize) else { return };
    trial.tallies[class.index()].add(sums);
    let total = |part: fn(Sums) -> u64| trial.tallies.iter().map(|tally| part(tally.get())).sum::<u64>();
    let is_heavy = total(|it| it.calls) >= HEAVY.calls
        || total(|it| it.bytes) >= HEAVY.bytes
        || total(|it| it.ticks) >= HEAVY.ticks;
    if !is_heavy || !is_sampled_process() {
        return;
    }
    let Some(own) = keeping_errno(|| names::of_descriptor(table, descriptor, Claim::Heavy)) else { return };
    let has_won = ROWS[descriptor as usize].compare_exchange(row.0, own, Relaxed, Relaxed).is_ok();
    if has_won && trial.pid.load(Relaxed) == std::process::id() {
        for (class, tally) in CallClass::all().zip(&trial.tallies) {
            let moved = tally.take();
            table.tally(own, class).add(moved);
            table.tally(row.name(), class).subtract(moved);
        }
    }
}
