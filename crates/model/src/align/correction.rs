//! A straight-line change to a clock.

use crate::clock::TimeMap;
use crate::tables::Clock;
use crate::time::{Nanos, TIME_LIMIT};

/// Real clocks drift by parts in ten thousand. The bounds assume no more than this.
pub const DRIFT_LIMIT: f64 = 0.01;

/// A placed time `t` moves by `shift + slope * (t - pivot)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Correction {
    pub pivot: Nanos,
    pub shift: f64,
    pub slope: f64,
}

impl Correction {
    pub fn apply(self, clock: &mut Clock) {
        let drift = (clock.drift + self.slope * (1.0 + clock.drift)).clamp(-DRIFT_LIMIT, DRIFT_LIMIT);
        // Whatever the drift came to, the time at the pivot moves by `shift`.
        let logged = TimeMap::new(*clock).logged(self.pivot);
        let moved = (self.shift - (drift - clock.drift) * logged.0 as f64).round() as Nanos;
        clock.offset = clock.offset.saturating_add(moved).clamp(-TIME_LIMIT, TIME_LIMIT);
        clock.drift = drift;
    }
}
