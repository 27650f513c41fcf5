//! From a location's ticks to nanoseconds since the start of the trace.

use perfloom_model::Nanos;

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// At `tick` of a location's clock, the global clock was `offset` ticks ahead.
#[derive(Clone, Copy)]
pub struct ClockOffset {
    pub tick: u64,
    pub offset: i64,
}

/// The length of a tick as a fixed-point number of nanoseconds, which spares a division for each event.
#[derive(Clone, Copy)]
pub struct Timer {
    whole: u64,
    /// In units of 2^-64, and rounded up, so that an exact half of a nanosecond is rounded up too.
    fraction: u64,
    first_tick: u64,
}

impl Timer {
    pub const NANOSECONDS: Self = Self { whole: 1, fraction: 0, first_tick: 0 };

    pub fn new(ticks_per_second: u64, first_tick: u64) -> Option<Self> {
        let remainder = NANOS_PER_SECOND.checked_rem(ticks_per_second)?;
        let fraction = (u128::from(remainder) << 64).div_ceil(ticks_per_second.into()) as u64;
        Some(Self { whole: NANOS_PER_SECOND / ticks_per_second, fraction, first_tick })
    }

    /// The result is rounded to the nearest, and saturates.
    #[inline]
    fn nanoseconds(self, tick: u64) -> Nanos {
        let ticks = u128::from(tick.abs_diff(self.first_tick));
        let of_fraction = (ticks * u128::from(self.fraction) + (1 << 63)) >> 64;
        let distance = Nanos::try_from(ticks * u128::from(self.whole) + of_fraction).unwrap_or(Nanos::MAX);
        if tick < self.first_tick { -distance } else { distance }
    }
}

/// The straight line through two measured offsets.
struct Stretch {
    from: ClockOffset,
    slope: f64,
    last_tick: u64,
}

/// One location's clock. The offset between two measurements is interpolated, and outside of them it follows
/// the nearest two. As in OTF2's own reader, a single measurement is therefore ignored.
pub struct LocationClock {
    timer: Timer,
    /// The stretches that are still to come, the current one last.
    stretches: Vec<Stretch>,
}

impl LocationClock {
    /// The ticks of `offsets` must ascend.
    pub fn new(timer: Timer, offsets: &[ClockOffset]) -> Self {
        let stretch = |pair: &[ClockOffset]| {
            let (from, to) = (pair[0], pair[1]);
            let change = i128::from(to.offset) - i128::from(from.offset);
            Stretch { from, slope: change as f64 / (to.tick - from.tick) as f64, last_tick: to.tick }
        };
        Self { timer, stretches: offsets.windows(2).rev().map(stretch).collect() }
    }

    #[inline]
    pub fn time(&mut self, tick: u64) -> Nanos {
        while self.stretches.len() > 1 && self.stretches.pop_if(|stretch| stretch.last_tick < tick).is_some()
        {
        }
        let offset = self.stretches.last().map_or(0, |Stretch { from, slope, .. }| {
            let drift = tick.wrapping_sub(from.tick).cast_signed() as f64 * slope;
            from.offset.saturating_add(drift.round_ties_even() as i64)
        });
        self.timer.nanoseconds(tick.saturating_add_signed(offset))
    }
}

#[test]
fn offsets_are_interpolated_and_carried_on_at_both_ends() {
    let offsets = [(1000, 10), (2000, 30), (3000, 0)].map(|(tick, offset)| ClockOffset { tick, offset });
    // A tick is 2.5 ns, and the trace begins at tick 600.
    let mut clock = LocationClock::new(Timer::new(400_000_000, 600).unwrap(), &offsets);
    let times = [500, 1500, 2000, 3000, 4000].map(|tick| clock.time(tick));
    assert_eq!(times, [-250, 2300, 3575, 6000, 8425]);
}
