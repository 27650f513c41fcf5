//! What each of a timer's samples stands for.
//!
//! A sample stands for the timer's expiries since the one before, and not for the time since then: a signal
//! waits for a system call to end, which would so take time from the code after it. But expiries are counted
//! by the kernel's ticks, which can miss a thread that runs in step with them. So what the samples come to
//! lack of the exact time is spread over the next ones.

/// Over about this many periods, which is enough to make it independent of where a sample falls.
const SPREAD_PERIODS: u64 = 16;

/// The time since a timer's duty last changed, by its thread's exact CPU time.
#[derive(Clone, Copy, Default)]
pub struct Stint {
    pub start: u64,
    /// How much of it the samples stand for.
    pub sampled: u64,
    /// What they lacked at the last one.
    lacking: i64,
}

impl Stint {
    pub fn starting(cpu_time: u64) -> Self {
        Self { start: cpu_time, ..Self::default() }
    }

    /// Returns the nanoseconds that a sample stands for. `tick` is the time between two of the kernel's ticks.
    pub fn sample(&mut self, expiries: u64, period: u64, tick: u64, cpu_time: u64) -> u64 {
        let correction =
            (self.lacking / SPREAD_PERIODS as i64).saturating_mul(expiries.min(SPREAD_PERIODS) as i64);
        let by_ticks = expiries.saturating_mul(period).saturating_add_signed(correction).max(1);
        // A signal that comes late explains a period and a tick. Anything beyond that is made up for at once.
        let exact = self.last_sample(cpu_time);
        let amount = if by_ticks.abs_diff(exact) <= period.saturating_add(tick) { by_ticks } else { exact };
        self.sampled = self.sampled.saturating_add(amount);
        self.lacking = cpu_time.wrapping_sub(self.start).wrapping_sub(self.sampled) as i64;
        amount
    }

    /// The same for the last sample, which takes all that is lacking.
    pub fn last_sample(&self, cpu_time: u64) -> u64 {
        cpu_time.saturating_sub(self.start).saturating_sub(self.sampled).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_system_call_takes_no_time_from_the_code_after_it() {
        // Each round computes for 1,000, with an expiry at 200, and is in the kernel for 3,000, with three.
        let (mut stint, mut computing) = (Stint::starting(0), 0);
        for start in (0..1000).map(|round| round * 4000) {
            computing += stint.sample(1, 1000, 1000, start + 200);
            stint.sample(3, 1000, 1000, start + 4000);
        }
        assert!(computing.abs_diff(1_000_000) < 50_000, "{computing}");
    }

    #[test]
    fn a_long_stretch_that_the_ticks_missed_is_made_up_for_at_once() {
        assert_eq!(Stint::starting(0).sample(1, 5_000_000, 4_000_000, 100_000_000), 100_000_000);
    }

    #[test]
    fn samples_keep_up_with_a_thread_that_half_of_the_ticks_miss() {
        let mut stint = Stint::starting(0);
        let total: u64 = (1..=1000).map(|sample| stint.sample(1, 1000, 4000, sample * 2000)).sum();
        assert!(total.abs_diff(2_000_000) < 20_000, "{total}");
        assert_eq!(total + stint.last_sample(2_002_000), 2_002_000);
    }
}
