//! The clock of spans: the cycle counter where the kernel trusts it, else the monotonic clock.
//!
//! Events count ticks from an anchor, which pairs the two clocks. The counter's rate is measured
//! from the process's first anchor, and no anchor is used for longer than that measurement took.
//! So the error stays near that of one pairing, with no pause to calibrate.

use perfloom_recording_codec::host::monotonic_ns;

/// About a tenth of a second, which bounds what NTP's slewing can add.
const LONGEST_HORIZON: u64 = 1 << 28;

/// A pairing that took more ticks than this was interrupted.
const SLOW_PAIRING: u64 = 1500;

#[derive(Clone, Copy)]
pub struct Clock {
    /// Taken when the process began to record. `None` if the counter is not used.
    origin: Option<Pairing>,
}

/// The counter and the monotonic clock at one instant.
#[derive(Clone, Copy, Default)]
struct Pairing {
    ticks: u64,
    time: u64,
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
        let mut sources = [0; 256];
        let file = std::fs::File::open("/sys/devices/system/clocksource/clocksource0/available_clocksource");
        let length = file.and_then(|mut file| std::io::Read::read(&mut file, &mut sources)).unwrap_or(0);
        sources[..length].split(u8::is_ascii_whitespace).any(|source| source == b"tsc")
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

fn pairing() -> Pairing {
    let (mut best, mut least_ticks) = (Pairing::default(), u64::MAX);
    for _ in 0..4 {
        let (before, time, after) = (counter::read(), monotonic_ns(), counter::read());
        let took = after.wrapping_sub(before);
        if took <= least_ticks {
            (best, least_ticks) = (Pairing { ticks: before.wrapping_add(took / 2), time }, took);
        }
        if took < SLOW_PAIRING {
            break;
        }
    }
    best
}

impl Clock {
    pub const MONOTONIC: Self = Self { origin: None };

    pub fn new(avoid_counter: bool) -> Self {
        Self { origin: (!avoid_counter && counter::is_trusted()).then(pairing) }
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
        let Pairing { ticks, time } = pairing();
        let measured = ticks.saturating_sub(origin.ticks);
        let tick_ns = time.saturating_sub(origin.time) as f64 / measured.max(1) as f64;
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
