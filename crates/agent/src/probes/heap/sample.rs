//! The slow paths: what happens to a block that is sampled, to a mapping, and to an allocation that fails.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering, compiler_fence};

use perfloom_recording_codec::host::monotonic_ns;
use perfloom_recording_codec::probe;

use super::blocks::Block;
use super::fingerprint::fingerprint;
use super::ledger::{self, Charge, Ledger, Refusal};
use super::local::local;
use super::paths::PathId;
use super::schedule::ALWAYS_TAKEN;
use super::{python_exit, switch};
use crate::probes::timer::call_path;
use crate::system::keeping_errno;

/// The stack of a large block waits for room in the ring for this many milliseconds at most.
const PATIENCE_MS: u32 = 250;

/// After each so many stacks, the pages of the ring that they have touched are given up.
const STACKS_PER_RELEASE: u64 = 32;

/// After this many failures, only one in each period is sent.
const FIRST_FAILURES: u64 = 16;
const FAILURE_PERIOD_NS: u64 = 100_000_000;

/// Runs the probe's `work`, unless that is off or would interrupt other work of its own on this thread.
pub fn unless_busy<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    if !switch::is_on() || local().is_busy.replace(true) {
        return None;
    }
    compiler_fence(Ordering::SeqCst);
    let result = keeping_errno(work);
    compiler_fence(Ordering::SeqCst);
    local().is_busy.set(false);
    result
}

/// An interpreter that has begun to free its objects has begun to exit.
pub fn with_ledger<T>(work: impl FnOnce(&mut Ledger) -> Option<T>) -> Option<T> {
    let is_exiting = python_exit::has_begun();
    let work_or_close = |ledger: &mut Ledger| {
        if is_exiting {
            ledger.close();
            return None;
        }
        work(ledger)
    };
    ledger::with(work_or_close).unwrap_or_else(|refusal| {
        if refusal == Refusal::Never {
            switch::turn(false);
        }
        None
    })
}

/// Returns whether the stack is on its way. A recorder that has once let us wait in vain is not waited for again
/// until it has made room.
fn send_stack(probe: u8, key: u64, weight: usize, is_worth_waiting: bool) -> bool {
    static IS_STALLED: AtomicBool = AtomicBool::new(false);
    static SENT: AtomicU64 = AtomicU64::new(0);
    let waits = is_worth_waiting && !IS_STALLED.load(Ordering::Relaxed);
    let send = || call_path::send(probe, key, weight as u64);
    let send_later = |_| {
        ledger::pause(1_000_000);
        send()
    };
    let is_sent = send() || (waits && call_path::is_crowded() && (0..PATIENCE_MS).any(send_later));
    if is_sent || waits {
        IS_STALLED.store(!is_sent, Ordering::Relaxed);
    }
    if is_sent && (SENT.fetch_add(1, Ordering::Relaxed) + 1).is_multiple_of(STACKS_PER_RELEASE) {
        call_path::release_pages();
    }
    is_sent
}

/// Charges `weight` bytes to the calling thread's path, whose frames begin at `sp`. `hold` makes them live.
fn take(size: usize, weight: usize, sp: usize, hold: impl FnOnce(&mut Ledger, PathId)) -> Option<()> {
    let (schedule, now) = (&local().schedule, monotonic_ns());
    if !schedule.is_started() {
        schedule.start(now, 0);
    }
    let fingerprint = fingerprint(sp, size, schedule.is_hurried(size), now);
    let (Charge { path, key_to_send }, live) = with_ledger(|ledger| {
        let charge = ledger.charge(fingerprint, size, weight as u64, now)?;
        hold(ledger, charge.path);
        Some((charge, ledger.live()))
    })?;
    schedule.adapt(size, now, monotonic_ns(), live);
    if !send_stack(probe::HEAP, key_to_send?, weight, size >= ALWAYS_TAKEN) {
        with_ledger(|ledger| {
            ledger.note_unsent(path);
            Some(())
        });
    }
    Some(())
}

/// For a block that the schedule has not let pass, or an allocation that gave none. Returns the block.
#[cold]
#[inline(never)]
pub fn allocated(block: *mut c_void, size: usize, sp: usize) -> *mut c_void {
    if block.is_null() {
        failed(size);
        return block;
    }
    unless_busy(|| {
        let schedule = &local().schedule;
        if !schedule.is_started() {
            schedule.start(monotonic_ns(), 0);
        }
        let weight = Some(schedule.weigh(size)).filter(|&weight| weight > 0)?;
        take(size, weight, sp, |ledger, path| {
            ledger.add_block(block.addr(), Block { weight: weight as u64, path })
        })
    });
    block
}

/// Returns what the block stood for, if it was sampled.
#[cold]
#[inline(never)]
pub fn freed(block: *mut c_void) -> Option<Block> {
    ledger::has_block(block.addr()).then_some(())?;
    unless_busy(|| with_ledger(|ledger| ledger.remove_block(block.addr())))
}

/// Undoes [`freed`].
#[cold]
pub fn restore(block: *mut c_void, sampled: Block) {
    unless_busy(|| {
        with_ledger(|ledger| {
            ledger.add_block(block.addr(), sampled);
            Some(())
        })
    });
}

#[inline(never)]
pub fn mapped(pages: Range<usize>, sp: usize) {
    let size = pages.len();
    unless_busy(|| take(size, size, sp, |ledger, path| ledger.add_mapping(pages, path)));
}

/// Returns the path that had mapped some of the pages, if any had.
pub fn unmapped(pages: Range<usize>) -> Option<PathId> {
    ledger::exists().then_some(())?;
    unless_busy(|| with_ledger(|ledger| ledger.remove_mappings(pages)))
}

/// Undoes [`unmapped`].
pub fn restore_mapping(pages: Range<usize>, path: PathId) {
    unless_busy(|| {
        with_ledger(|ledger| {
            ledger.add_mapping(pages, path);
            Some(())
        })
    });
}

/// A request for no bytes may give no block without having failed.
#[cold]
#[inline(never)]
pub fn failed(size: usize) {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    static LAST_SENT: AtomicU64 = AtomicU64::new(0);
    if size == 0 {
        return;
    }
    unless_busy(|| {
        let (count, now) = (COUNT.fetch_add(1, Ordering::Relaxed), monotonic_ns());
        if count < FIRST_FAILURES || now >= LAST_SENT.load(Ordering::Relaxed) + FAILURE_PERIOD_NS {
            LAST_SENT.store(now, Ordering::Relaxed);
            send_stack(probe::FAILED_ALLOCATION, count, size, true);
        }
        Some(())
    });
}
