//! The clock of spans: the cycle counter where the kernel trusts it, else the monotonic clock.
//!
//! Events count ticks from an anchor, which pairs the two clocks. The counter's rate is measured
//! from the process's first anchor, and no anchor is used for longer than that measurement took.
//! So the error stays near that of one pairing, with no pause to calibrate.

use perfloom_recording::host::monotonic_ns;

/// About a tenth of a second, which bounds what NTP's slewing can add.
const LONGEST_HORIZON: u64 = 1 << 28;

/// A pairing that took more ticks than this was interrupted.
const SLOW_PAIRING: u64 = 1500;

#[derive(Clone, Copy)]
pub struct Clock {
    /// The counter and the monotonic time when the process began to record.
    origin: Option<(u64, u64)>,
}

#[derive(Clone, Copy, Default)]
pub struct Anchor {
    pub ticks: u64,
    pub time: u64,
    pub tick_ns: f64,
    /// For how many ticks it holds.
    pub horizon: u64,
}

#[cfg(target_arch = "x86_64")]
mod counter {
    #[inline]
    pub fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        unsafe { std::arch::x86_64::_rdtsc() }
    }

    /// The kernel offers the counter as a clock source only while it is steady and in step.
    pub fn is_trusted() -> bool {
        std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/available_clocksource")
            .is_ok_and(|sources| sources.split_ascii_whitespace().any(|source| source == "tsc"))
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod counter {
    pub fn read() -> u64 {
        0
    }

    pub fn is_trusted() -> bool {
        false
    }
}

fn pairing() -> (u64, u64) {
    let mut best = (u64::MAX, (0, 0));
    for _ in 0..4 {
        let (before, time, after) = (counter::read(), monotonic_ns(), counter::read());
        let took = after.wrapping_sub(before);
        best = best.min((took, (before.wrapping_add(took / 2), time)));
        if took < SLOW_PAIRING {
            break;
        }
    }
    best.1
}

impl Clock {
    pub fn new(avoid_counter: bool) -> Self {
        Self { origin: (!avoid_counter && counter::is_trusted()).then(pairing) }
    }

    #[inline]
    pub fn ticks(self) -> u64 {
        if self.origin.is_some() { counter::read() } else { monotonic_ns() }
    }

    pub fn anchor(self) -> Anchor {
        let Some((origin_ticks, origin_time)) = self.origin else {
            let time = monotonic_ns();
            return Anchor { ticks: time, time, tick_ns: 1.0, horizon: LONGEST_HORIZON };
        };
        let (ticks, time) = pairing();
        let measured = ticks.saturating_sub(origin_ticks);
        let tick_ns = time.saturating_sub(origin_time) as f64 / measured.max(1) as f64;
        Anchor { ticks, time, tick_ns, horizon: measured.min(LONGEST_HORIZON) }
    }
}
