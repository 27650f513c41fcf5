//! The processor's cycle counter, which is quicker to read than the monotonic clock.

use crate::host::monotonic_ns;

/// A pairing that took more ticks than this was interrupted.
const SLOW_PAIRING: u64 = 1500;

/// It is 0 where there is none.
#[inline]
pub fn read() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}

/// The kernel offers the counter as a clock source only while it is steady and in step.
pub fn is_trusted() -> bool {
    let mut sources = [0; 256];
    let file = std::fs::File::open("/sys/devices/system/clocksource/clocksource0/available_clocksource");
    let length = file.and_then(|mut file| std::io::Read::read(&mut file, &mut sources)).unwrap_or(0);
    sources[..length].split(u8::is_ascii_whitespace).any(|source| source == b"tsc")
}

/// The counter and the monotonic clock at one instant.
#[derive(Clone, Copy, Default)]
pub struct Pairing {
    pub ticks: u64,
    pub time: u64,
}

impl Pairing {
    pub fn now() -> Self {
        let (mut best, mut least_ticks) = (Self::default(), u64::MAX);
        for _ in 0..4 {
            let (before, time, after) = (read(), monotonic_ns(), read());
            let took = after.wrapping_sub(before);
            if took <= least_ticks {
                (best, least_ticks) = (Self { ticks: before.wrapping_add(took / 2), time }, took);
            }
            if took < SLOW_PAIRING {
                break;
            }
        }
        best
    }

    /// The nanoseconds of a tick, as measured from `origin` to this.
    pub fn tick_ns_since(self, origin: Self) -> f64 {
        self.time.saturating_sub(origin.time) as f64 / self.ticks.saturating_sub(origin.ticks).max(1) as f64
    }
}
