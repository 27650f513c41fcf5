//! How often a growing recording may be read again, on a machine where the job itself may run.

use std::time::{Duration, Instant};

/// The share of one core that the server may use in the long run, with all that it works out for its pages.
const CORE_SHARE: f64 = 0.05;

/// The seconds of CPU time that it may save up. So a page that has just been opened is soon brought up to date.
const MOST_SAVED: f64 = 2.0;

/// A recorder writes about once a second.
const LEAST_PAUSE: Duration = Duration::from_secs(1);

/// An account of CPU time, which fills as time passes.
pub struct Pace {
    /// In seconds. It is negative after work that cost more than was saved.
    saved: f64,
    /// When the account was last settled, and the process's CPU time then.
    settled: (Instant, Duration),
    last_reading: Instant,
}

impl Pace {
    pub fn new(now: Instant, cpu_time: Duration) -> Self {
        Self { saved: MOST_SAVED, settled: (now, cpu_time), last_reading: now }
    }

    /// How long it is until the next reading is due.
    pub fn wait(&mut self, now: Instant, cpu_time: Duration) -> Duration {
        let (then, cpu_time_then) = std::mem::replace(&mut self.settled, (now, cpu_time));
        let earned = CORE_SHARE * now.saturating_duration_since(then).as_secs_f64();
        self.saved =
            (self.saved + earned).min(MOST_SAVED) - cpu_time.saturating_sub(cpu_time_then).as_secs_f64();
        let for_debt = Duration::from_secs_f64((-self.saved).max(0.0) / CORE_SHARE);
        for_debt.max((self.last_reading + LEAST_PAUSE).saturating_duration_since(now))
    }

    pub fn has_read(&mut self, now: Instant) {
        self.last_reading = now;
    }
}

/// How many readings of `cost` each are made in an hour, for a page that asks ten times a second.
#[cfg(test)]
fn readings_in_an_hour(cost: Duration) -> u32 {
    let (start, mut readings) = (Instant::now(), 0);
    let (mut pace, mut now) = (Pace::new(start, Duration::ZERO), start);
    while now < start + Duration::from_secs(3600) {
        if pace.wait(now, cost * readings).is_zero() {
            readings += 1;
            now += cost;
            pace.has_read(now);
        }
        now += Duration::from_millis(100);
    }
    readings
}

#[test]
fn readings_take_a_twentieth_of_a_core_and_come_at_most_once_a_second() {
    // A twentieth of an hour is 180 s. Beyond that come what was saved at the start, and one reading on credit.
    for cost in [0.2, 3.0, 40.0] {
        let used = cost * f64::from(readings_in_an_hour(Duration::from_secs_f64(cost)));
        assert!((175.0..=182.0 + cost).contains(&used), "{used} s for readings of {cost} s");
    }
    assert_eq!(readings_in_an_hour(Duration::ZERO), 3599);
}
