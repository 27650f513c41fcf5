//! Measuring the CPU time that the kernel's ticks have missed lately.
//!
//! A thread that shares its core can get it just after a tick and lose it before the next, hundreds of times in a
//! row. Its timer is silent meanwhile, so the sample that ends such a stretch has to stand for it.

use super::clock::Times;

/// A stretch is forgotten over about this many periods of the ticks' time, as the thread has then gone on to
/// other code.
const MEMORY_PERIODS: u64 = 16;

#[derive(Clone, Copy, Default)]
pub struct BetweenTicks {
    /// The times at the last look.
    last: Times,
    /// It is negative if the ticks have counted too much.
    missed: i64,
}

impl BetweenTicks {
    pub fn starting(times: Times) -> Self {
        Self { last: times, missed: 0 }
    }

    /// Call it at each expiry of the timer. `tick` is the time between two of the kernel's ticks.
    pub fn look(&mut self, times: Times, period: u64, tick: u64) {
        let exact = times.exact.saturating_sub(self.last.exact) as i64;
        let ticked = times.ticked.saturating_sub(self.last.ticked);
        let faded = ticked as f64 / MEMORY_PERIODS.saturating_mul(period).max(1) as f64;
        let remembered = (self.missed as f64 * (1.0 - faded).max(0.0)) as i64;
        *self = Self { last: times, missed: (remembered + exact - ticked as i64).max(-(tick as i64)) };
    }

    /// Returns what was missed, and forgets it. The clocks differ by up to a `tick` even if every tick is counted.
    pub fn take(&mut self, tick: u64) -> u64 {
        (std::mem::take(&mut self.missed).max(0) as u64).saturating_sub(tick)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: u64 = 5000;
    const TICK: u64 = 4000;

    /// What a sample is given after looks that each come a tick later, and that much later by the exact clock.
    fn missed_after(exact_steps: impl IntoIterator<Item = u64>) -> u64 {
        let (mut between, mut times) = (BetweenTicks::default(), Times::default());
        for step in exact_steps {
            times = Times { exact: times.exact + step, ticked: times.ticked + TICK, ..times };
            between.look(times, PERIOD, TICK);
        }
        between.take(TICK)
    }

    #[test]
    fn a_stretch_counts_in_full_however_long_ago_the_last_sample_was() {
        assert_eq!(missed_after([TICK; 1000].into_iter().chain([100_000])), 100_000 - 2 * TICK);
    }

    #[test]
    fn a_stretch_of_long_ago_is_forgotten() {
        assert_eq!(missed_after([100_000].into_iter().chain([TICK; 1000])), 0);
    }

    #[test]
    fn looks_that_come_early_and_late_by_less_than_a_tick_are_no_stretch() {
        assert_eq!(missed_after([1000, 7000].repeat(500)), 0);
    }
}
