//! Weighting the timers' samples of time in the kernel, so that with those of perf events they add up.
//!
//! The kernel's ticks tell a thread's system time only roughly: a thread that shares its core can run in step with
//! them. But its CPU time is exact, and perf events measure the part in user space without that bias. So the ticks
//! say where time in the kernel was spent, and the difference says how much it was.

/// What the samples lack is spread over about this many periods. Were it all given to the next sample, a long
/// system call would take the time of the short ones before it.
const SPREAD_PERIODS: u64 = 16;

/// Chance explains a difference of this many periods. Anything beyond that is made up for at once.
const CHANCE_PERIODS: u64 = 8;

/// No sample is corrected by more than this factor, since perf events may have lost samples too.
const MOST_CORRECTION: i64 = 4;

#[derive(Default)]
pub struct KernelTime {
    /// The nanoseconds of the thread's CPU time that no sample stood for, at its last sample of the kernel.
    lacking: i64,
}

impl KernelTime {
    /// Returns what a sample counts for. By the ticks it stands for `ticked`. `unseen` is the CPU time since the
    /// last such sample less what perf events found in it, if that is known.
    pub fn weigh(&mut self, ticked: u64, unseen: Option<i64>, period: u64) -> u64 {
        let Some(unseen) = unseen else { return ticked };
        let periods = (ticked / period.max(1)).min(SPREAD_PERIODS);
        let correction = self.lacking / SPREAD_PERIODS as i64 * periods as i64;
        let ticked = ticked.min(i64::MAX as u64) as i64;
        let chance = CHANCE_PERIODS.saturating_mul(period).min(i64::MAX as u64) as i64;
        let lacking = self.lacking.saturating_add(unseen);
        let amount = ticked
            .saturating_add(correction)
            .clamp(lacking.saturating_sub(chance), lacking.saturating_add(chance))
            .clamp(ticked / MOST_CORRECTION, ticked.saturating_mul(MOST_CORRECTION));
        self.lacking = lacking.saturating_sub(amount).clamp(-chance, chance);
        amount as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: u64 = 1000;

    /// The sum of a thousand samples of one period each, with `unseen` before each.
    fn sum(unseen: i64) -> u64 {
        let mut time = KernelTime::default();
        (0..1000).map(|_| time.weigh(PERIOD, Some(unseen), PERIOD)).sum()
    }

    #[test]
    fn samples_add_up_to_what_perf_events_did_not_see() {
        for unseen in [500, 1000, 3000] {
            assert!(sum(unseen).abs_diff(1000 * unseen as u64) <= CHANCE_PERIODS * PERIOD, "{unseen}");
        }
    }

    #[test]
    fn a_gap_in_perf_events_is_not_taken_for_time_in_the_kernel() {
        let mut time = KernelTime::default();
        let after_gap = time.weigh(PERIOD, Some(1_000_000), PERIOD);
        let later: u64 = (0..100).map(|_| time.weigh(PERIOD, Some(1000), PERIOD)).sum();
        assert!(after_gap + later <= (4 + 100 + CHANCE_PERIODS) * PERIOD, "{after_gap} and {later}");
    }

    #[test]
    fn a_long_system_call_takes_no_time_from_short_ones() {
        // Each round has a call of 3,000, and 250 in short calls. The ticks hit those in one round of four.
        let (mut time, mut short) = (KernelTime::default(), 0);
        for round in 0..4000 {
            if round % 4 == 0 {
                short += time.weigh(PERIOD, Some(125), PERIOD);
            }
            time.weigh(3 * PERIOD, Some(if round % 4 == 0 { 3125 } else { 3250 }), PERIOD);
        }
        assert!(short.abs_diff(4000 * 250) < 50_000, "{short}");
    }
}
