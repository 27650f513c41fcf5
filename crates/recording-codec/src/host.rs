//! The clocks and names that every writer on a host must agree on. Only [`name`] allocates.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use arrayvec::{ArrayString, ArrayVec};

use crate::record::Record;

/// `Instant` has the same clock, but hides the value that processes must share.
#[inline]
pub fn monotonic_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The time between two of the kernel's ticks, by which the coarse clocks advance.
pub fn tick_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    time.tv_nsec as u64
}

pub fn wall_ns() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_nanos() as u64)
}

/// The two clocks at one instant.
#[derive(Clone, Copy)]
pub struct Now {
    pub monotonic: u64,
    pub wall: u64,
}

impl Now {
    /// Of a few readings the quickest is taken, as the thread may lose its core in the middle of one.
    pub fn read() -> Self {
        let reading = || {
            let (before, wall, after) = (monotonic_ns(), wall_ns(), monotonic_ns());
            (after - before, Self { monotonic: after, wall })
        };
        let readings = [reading(), reading(), reading()];
        readings.into_iter().min_by_key(|(took, _)| *took).unwrap_or(readings[0]).1
    }

    /// The wall-clock time at which this host's monotonic clock read 0.
    pub fn boot_wall(self) -> u64 {
        self.wall.saturating_sub(self.monotonic)
    }
}

/// Linux allows a host's name 64 bytes.
pub type HostName = ArrayString<64>;

pub fn name_in_place() -> HostName {
    let mut bytes = [0u8; 66];
    // SAFETY: the call writes no more than the length that it is given, which leaves the last NUL.
    unsafe { libc::gethostname(bytes.as_mut_ptr().cast(), bytes.len() - 1) };
    let name = CStr::from_bytes_until_nul(&bytes).ok().and_then(|name| name.to_str().ok());
    name.and_then(|name| HostName::from(name).ok()).unwrap_or_default()
}

pub fn name() -> String {
    name_in_place().to_string()
}

/// Like `std::env::var_os`, with no copy and no lock.
pub fn variable(name: &str) -> Option<&'static OsStr> {
    let mut terminated = ArrayVec::<u8, 64>::try_from(name.as_bytes()).ok()?;
    terminated.try_push(0).ok()?;
    // SAFETY: the name ends in NUL, and so does a value. The C library never frees the text of a variable.
    unsafe {
        let value = libc::getenv(terminated.as_ptr().cast());
        (!value.is_null()).then(|| OsStr::from_bytes(CStr::from_ptr(value).to_bytes()))
    }
}

/// Who writes a file, and since when.
#[derive(Clone, Debug)]
pub struct Identity {
    pub run: u64,
    pub rank: u32,
    pub host: HostName,
    pub pid: u32,
    pub started: u64,
    pub started_wall: u64,
}

impl Identity {
    pub fn starting_now(run: u64, rank: u32, pid: u32) -> Self {
        let (host, now) = (name_in_place(), Now::read());
        Self { run, rank, host, pid, started: now.monotonic, started_wall: now.wall }
    }

    pub fn record(&self) -> Record<'_> {
        let Self { run, rank, ref host, pid, started, started_wall } = *self;
        Record::Writer {
            run,
            rank: rank.into(),
            host: host.as_bytes(),
            pid: pid.into(),
            started,
            started_wall,
        }
    }
}
