//! How `perfloom record` tells the agent inside its job where and when to write.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// It is no setting, so it lacks their prefix. A program may hold an older library than the
/// perfloom that runs it: fields may be added before the `/`, and none may change.
pub const VARIABLE: &str = "_PERFLOOM_RECORDING";

/// Two readings of when a host was started differ by less than this, unless its wall clock was set.
const SAME_BOOT_NS: u64 = 1_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handover<'a> {
    pub run: u64,
    pub rank: u32,
    /// The times between which to record, on the monotonic clock of the recorder's host. An end that
    /// is open is 0 or `u64::MAX`.
    pub window: Range<u64>,
    /// Read the monotonic clock even where the cycle counter would do.
    pub avoid_counter: bool,
    /// The wall-clock time at which the recorder's monotonic clock read 0, or 0 if it did not say.
    pub boot_wall: u64,
    /// How many bytes the single MPI calls of a process may take.
    pub mpi_bytes: u64,
    /// An absolute directory, a slash and any prefix.
    pub stem: &'a Path,
}

impl<'a> Handover<'a> {
    pub fn encode(&self) -> OsString {
        let Self { run, rank, window: Range { start, end }, avoid_counter, boot_wall, mpi_bytes, stem } =
            self;
        let avoid_counter = u8::from(*avoid_counter);
        let mut text =
            OsString::from(format!("{run}:{rank}:{start}:{end}:{avoid_counter}:{boot_wall}:{mpi_bytes}:"));
        text.push(stem);
        text
    }

    pub fn decode(text: &'a OsStr) -> Option<Self> {
        let first_slash = text.as_bytes().iter().position(|&byte| byte == b'/')?;
        let (numbers, stem) = text.as_bytes().split_at(first_slash);
        let mut numbers = str::from_utf8(numbers).ok()?.split(':').map(|number| number.parse::<u64>().ok());
        let [run, rank, start, end, avoid_counter, boot_wall, mpi_bytes] =
            std::array::from_fn(|_| numbers.next().flatten());
        Some(Self {
            run: run?,
            rank: rank? as u32,
            window: start?..end?,
            avoid_counter: avoid_counter? != 0,
            boot_wall: boot_wall.unwrap_or(0),
            mpi_bytes: mpi_bytes.unwrap_or(0),
            stem: OsStr::from_bytes(stem).as_ref(),
        })
    }

    /// The window on the monotonic clock of a host that was started at `boot_wall`. A launcher hands the
    /// environment on to other hosts, whose monotonic clocks count from their own start.
    pub fn window_on_host(&self, boot_wall: u64) -> Range<u64> {
        if self.boot_wall == 0 || self.boot_wall.abs_diff(boot_wall) < SAME_BOOT_NS {
            return self.window.clone();
        }
        let moved = |time: u64| match time {
            0 | u64::MAX => time,
            _ => time.saturating_add(self.boot_wall).saturating_sub(boot_wall),
        };
        moved(self.window.start)..moved(self.window.end)
    }
}

#[test]
fn a_window_keeps_its_wall_clock_times_on_another_host() {
    const SECOND: u64 = 1_000_000_000;
    let handover = |window| Handover {
        run: 1,
        rank: 2,
        window,
        avoid_counter: false,
        boot_wall: 1000 * SECOND,
        mpi_bytes: 5,
        stem: "/out/".as_ref(),
    };
    let bounded = handover(500 * SECOND..510 * SECOND);
    assert_eq!(Handover::decode(&bounded.encode()).as_ref(), Some(&bounded));
    assert_eq!(bounded.window_on_host(1400 * SECOND), 100 * SECOND..110 * SECOND);
    assert_eq!(bounded.window_on_host(1000 * SECOND + 80), bounded.window);
    assert_eq!(handover(0..u64::MAX).window_on_host(7 * SECOND), 0..u64::MAX);
}
