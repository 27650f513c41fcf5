//! The clock of spans: the cycle counter where the kernel trusts it, else the monotonic clock.
//!
//! Events count ticks from an anchor, which pairs the two clocks. The counter's rate is measured
//! from the process's first anchor, and no anchor is used for longer than that measurement took.
//! So the error stays near that of one pairing, with no pause to calibrate.

use perfloom_recording_codec::counter::{self, Pairing};
use perfloom_recording_codec::host::monotonic_ns;

/// About a tenth of a second, which bounds what NTP's slewing can add.
const LONGEST_HORIZON: u64 = 1 << 28;

#[derive(Clone, Copy)]
pub struct Clock {
    /// Taken when the process began to record. `None` if the counter is not used.
    origin: Option<Pairing>,
}

#[derive(Clone, Copy, Default)]
pub struct Anchor {
    pub ticks: u64,
    pub time: u64,
    pub tick_ns: f64,
    /// For how many ticks it holds.
    pub horizon: u64,
}

impl Clock {
    pub const MONOTONIC: Self = Self { origin: None };

    pub fn new(avoid_counter: bool) -> Self {
        Self { origin: (!avoid_counter && counter::is_trusted()).then(Pairing::now) }
    }

    #[inline]
    pub fn ticks(self) -> u64 {
        if self.origin.is_some() { counter::read() } else { monotonic_ns() }
    }

    pub fn anchor(self) -> Anchor {
        let Some(origin) = self.origin else {
            let time = monotonic_ns();
            return Anchor { ticks: time, time, tick_ns: 1.0, horizon: LONGEST_HORIZON };
        };
        let now @ Pairing { ticks, time } = Pairing::now();
        let measured = ticks.saturating_sub(origin.ticks);
        let tick_ns = now.tick_ns_since(origin);
        Anchor { ticks, time, tick_ns, horizon: measured.min(LONGEST_HORIZON) }
    }
}

#[test]
fn a_time_from_ticks_lies_between_two_readings_of_the_monotonic_clock() {
    let clock = Clock::new(false);
    std::thread::sleep(std::time::Duration::from_millis(20));
    let anchor = clock.anchor();
    let (before, ticks, after) = (monotonic_ns(), clock.ticks(), monotonic_ns());
    let time = anchor.time + ((ticks - anchor.ticks) as f64 * anchor.tick_ns) as u64;
    assert!((before - 50_000..after + 50_000).contains(&time), "{before} {time} {after}");
}
