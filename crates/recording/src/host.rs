//! The clocks and names that every writer on a host must agree on.

use std::ffi::c_long;
use std::time::SystemTime;

unsafe extern "C" {
    /// The array is a `struct timespec`.
    safe fn clock_gettime(clock: i32, time: &mut [c_long; 2]) -> i32;
}

const CLOCK_MONOTONIC: i32 = 1;

/// `Instant` has the same clock, but hides the value that processes must share.
#[inline]
pub fn monotonic_ns() -> u64 {
    let mut time = [0; 2];
    clock_gettime(CLOCK_MONOTONIC, &mut time);
    time[0] as u64 * 1_000_000_000 + time[1] as u64
}

pub fn wall_ns() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_nanos() as u64)
}

pub fn name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

/// Who writes a file, and since when.
#[derive(Clone, Debug)]
pub struct Identity {
    pub run: u64,
    pub rank: u32,
    pub host: String,
    pub pid: u32,
    pub started: u64,
    pub started_wall: u64,
}

impl Identity {
    pub fn starting_now(run: u64, rank: u32, pid: u32) -> Self {
        Self { run, rank, host: name(), pid, started: monotonic_ns(), started_wall: wall_ns() }
    }

    pub fn record(&self) -> crate::Record<'_> {
        let Self { run, rank, ref host, pid, started, started_wall } = *self;
        crate::Record::Writer {
            run,
            rank: rank.into(),
            host: host.as_bytes(),
            pid: pid.into(),
            started,
            started_wall,
        }
    }
}
