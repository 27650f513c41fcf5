//! Sampling a thread's time in the kernel alone, with a timer that counts all of its CPU time.
//!
//! The kernel has no timer on system time. But system time grows no faster than CPU time, so a timer that is set
//! to the system time that is still missing never expires too late. Its signal waits for the thread to leave the
//! kernel, and so finds the stack that entered it.

#[derive(Clone, Copy, Default)]
pub struct KernelCountdown {
    /// The system time at which the next sample is due.
    due: u64,
    /// The system time that was missing to `due` at the last look. The timer's interval must be no longer.
    pub missing: u64,
}

impl KernelCountdown {
    /// `first` is how much more system time the first sample takes.
    pub fn starting(system_time: u64, first: u64) -> Self {
        Self { due: system_time.saturating_add(first), missing: first }
    }

    /// Returns the nanoseconds that a sample now stands for, which are 0 if none is due.
    pub fn advance(&mut self, system_time: u64, period: u64) -> u64 {
        let expiries = system_time.checked_sub(self.due).map_or(0, |late| late / period.max(1) + 1);
        let amount = expiries.saturating_mul(period);
        self.due = self.due.saturating_add(amount);
        self.missing = self.due.saturating_sub(system_time);
        amount
    }
}

#[test]
fn a_sample_is_due_for_each_period_of_system_time() {
    let mut countdown = KernelCountdown::starting(100, 3);
    let looks = [100, 102, 104, 104, 120].map(|time| (countdown.advance(time, 5), countdown.missing));
    // Samples are due at 103, 108, 113, 118 and 123.
    assert_eq!(looks, [(0, 3), (0, 1), (5, 4), (0, 4), (15, 3)]);
}
