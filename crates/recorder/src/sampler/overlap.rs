//! Counting a thread's CPU time once, while both its timer and perf events sample it.

use super::kernel_time::KernelTime;
use super::stretches::{Entry, Stretches};

/// A timer's sample of time in the kernel.
pub struct KernelSample {
    /// What it stands for by the kernel's ticks.
    pub amount: u64,
    pub cpu_time: u64,
    /// The CPU time that the ticks missed shortly before it.
    pub between_ticks: u64,
    pub entry: Entry,
}

#[derive(Default)]
pub struct Overlap {
    /// Whether the timer samples all of the thread's time.
    is_timed: bool,
    /// What perf events have found since the timer's last sample, and was left out.
    left_out: u64,
    /// What was kept of theirs, and is still to be taken off the timer's samples.
    kept: u64,
    /// The CPU time up to which the thread has samples: what the agent last said, and what perf events found since.
    pub sampled_until: u64,
    /// `None` until the timer's first sample of the kernel alone.
    kernel_time: Option<KernelTime>,
    stretches: Stretches,
}

impl Overlap {
    /// `cpu_time` is the thread's own so far, here and below.
    pub fn set_timed(&mut self, is_timed: bool, cpu_time: u64) {
        *self = Self { is_timed, sampled_until: cpu_time, ..Self::default() };
    }

    /// What a timer's sample counts for. Together, those cover all of the thread's time.
    pub fn of_timer(&mut self, amount: u64, cpu_time: u64) -> u64 {
        let counted = amount.min(self.kept);
        // The message that says so may have been lost, or may have come before an exec was known.
        *self =
            Self { is_timed: true, kept: self.kept - counted, sampled_until: cpu_time, ..Self::default() };
        amount - counted
    }

    /// What a timer's sample of time in the kernel counts for. Perf events have the rest of the thread's time.
    pub fn of_kernel(&mut self, sample: KernelSample, period: u64) -> u64 {
        let KernelSample { amount, cpu_time, between_ticks, entry } = sample;
        let unseen = cpu_time.wrapping_sub(self.sampled_until) as i64;
        // What neither the ticks nor perf events have found was spent in the kernel, on the way to this sample.
        let hidden = between_ticks.min((unseen.max(0) as u64).saturating_sub(amount));
        // Before the first, there may have been a time in which no samples were wanted.
        let unseen = self.kernel_time.is_some().then_some(unseen - hidden as i64);
        (self.is_timed, self.sampled_until) = (false, cpu_time);
        let weighed = self.kernel_time.get_or_insert_default().weigh(amount, unseen, period);
        weighed.saturating_add(self.stretches.place(entry, hidden))
    }

    /// What a sample of perf events counts for. They stand in for a timer that has fallen silent, because its
    /// signal is blocked or the kernel's ticks miss the thread. Otherwise it fires within a period and a `tick`.
    pub fn of_perf(&mut self, period: u64, tick: u64) -> u64 {
        if self.is_timed {
            if self.left_out < period.saturating_add(tick) {
                self.left_out = self.left_out.saturating_add(period);
                return 0;
            }
            self.kept = self.kept.saturating_add(period);
        }
        self.sampled_until = self.sampled_until.saturating_add(period);
        period
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: u64 = 10_000_000;
    const TICK: u64 = 4_000_000;

    /// A sample of one period. The arguments are in periods too.
    fn sample_at(cpu_time: u64, between_ticks: u64) -> KernelSample {
        KernelSample {
            amount: PERIOD,
            cpu_time: cpu_time * PERIOD,
            between_ticks: between_ticks * PERIOD,
            entry: (1, 1),
        }
    }

    #[test]
    fn perf_events_count_only_while_the_timer_is_off_or_silent_and_no_time_counts_twice() {
        let mut overlap = Overlap::default();
        assert_eq!(overlap.of_perf(PERIOD, TICK), PERIOD);
        overlap.set_timed(true, PERIOD);
        assert_eq!([overlap.of_perf(PERIOD, TICK), overlap.of_timer(PERIOD, 2 * PERIOD)], [0, PERIOD]);
        let while_blocked: u64 = (0..20).map(|_| overlap.of_perf(PERIOD, TICK)).sum();
        assert_eq!([while_blocked, overlap.of_timer(20 * PERIOD, 22 * PERIOD)], [18 * PERIOD, 2 * PERIOD]);
    }

    #[test]
    fn the_kernel_gets_the_time_that_perf_events_did_not_find() {
        // Of each three periods, perf events find one. The ticks find only one of the other two.
        let (mut overlap, mut in_kernel) = (Overlap::default(), 0);
        for round in 1..=1000 {
            assert_eq!(overlap.of_perf(PERIOD, TICK), PERIOD);
            in_kernel += overlap.of_kernel(sample_at(3 * round, 0), PERIOD);
        }
        assert!(in_kernel.abs_diff(2000 * PERIOD) < 20 * PERIOD, "{in_kernel}");
    }

    #[test]
    fn of_a_stretch_that_the_ticks_missed_the_kernel_gets_what_perf_events_did_not_find() {
        // Each stretch has 50 periods, and the ticks find the last one.
        let mut overlap = Overlap::default();
        overlap.of_kernel(sample_at(0, 0), PERIOD);
        for (round, in_user_space) in [(1, 0), (2, 20), (3, 49)] {
            let found: u64 = (0..in_user_space).map(|_| overlap.of_perf(PERIOD, TICK)).sum();
            let in_kernel = overlap.of_kernel(sample_at(50 * round, 49), PERIOD);
            assert_eq!([found, in_kernel], [in_user_space * PERIOD, (50 - in_user_space) * PERIOD]);
        }
    }
}
