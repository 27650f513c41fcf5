//! What each thread keeps between its MPI calls.

use std::cell::{Cell, OnceCell};

use super::log::OpenCall;
use crate::writer::clock::{Anchor, Clock};

/// About how much of the probe's own time for a call is outside its two readings of the clock.
const UNTIMED_NS: u64 = 100;

/// Polls that found nothing, one right after another.
#[derive(Clone, Copy)]
pub struct Polling {
    pub site: u64,
    pub start: u64,
    pub end: u64,
}

/// It has no destructor, so it works from other destructors too.
pub struct ThisThread {
    /// Where the return address lies of the call that is being recorded, or 0.
    pub outer_frame: Cell<usize>,
    pub identity: OnceCell<ThreadIdentity>,
    pub polling: Cell<Option<Polling>>,
    anchor: Cell<Anchor>,
    latest: Cell<u64>,
}

#[derive(Clone, Copy)]
pub struct ThreadIdentity {
    pub tid: u32,
    pub open_call: Option<OpenCall>,
}

thread_local! {
    static THIS_THREAD: ThisThread = const {
        ThisThread {
            outer_frame: Cell::new(0),
            identity: OnceCell::new(),
            polling: Cell::new(None),
            anchor: Cell::new(Anchor { ticks: 0, time: 0, tick_ns: 0.0, horizon: 0 }),
            latest: Cell::new(0),
        }
    };
}

impl ThisThread {
    #[inline]
    pub fn get() -> &'static Self {
        // SAFETY: it lives as long as this thread, and no other thread can be given a reference to its cells.
        unsafe { &*THIS_THREAD.with(std::ptr::from_ref) }
    }

    /// Whether a call with this frame was made by MPI itself. An error handler may have jumped out of the outer
    /// call, which then never ended, so the stack decides.
    #[inline]
    pub fn is_inside_call(&self, frame: usize) -> bool {
        frame < self.outer_frame.get()
    }

    /// When a call began that has just got here. The way in, and the way out of the call before, lie outside the
    /// readings of the clock, but are no work of the program's.
    #[inline]
    pub fn start_of_call(&self, clock: Clock) -> u64 {
        let last_reading = self.latest.get();
        self.now(clock).saturating_sub(UNTIMED_NS).max(last_reading)
    }

    /// The monotonic time, which never falls.
    #[inline]
    pub fn now(&self, clock: Clock) -> u64 {
        let anchor = self.anchor.get();
        let ticks = clock.ticks().wrapping_sub(anchor.ticks);
        let time = if ticks < anchor.horizon {
            anchor.time + (ticks as i64 as f64 * anchor.tick_ns) as i64 as u64
        } else {
            self.anchor.set(clock.anchor());
            self.anchor.get().time
        };
        self.latest.set(time.max(self.latest.get()));
        self.latest.get()
    }
}
