//! Whether and where this process records. The environment decides at the first event, and forks keep that.

use std::cell::UnsafeCell;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU8, Ordering};

use perfloom_launcher::Launch;
use perfloom_recording_codec::StableHash;
use perfloom_recording_codec::handover::{self, Handover};
use perfloom_recording_codec::host::{self, Now};
use perfloom_recording_codec::naming::PathBytes;

use crate::writer::clock::Clock;

const UNDECIDED: u8 = 0;
const DECIDING: u8 = 1;
const ON: u8 = 2;
const OFF: u8 = 3;

static MODE: AtomicU8 = AtomicU8::new(UNDECIDED);

pub struct Config {
    pub run: u64,
    pub rank: u32,
    /// The times between which to record, on this host's monotonic clock.
    pub window: Range<u64>,
    pub clock: Clock,
    /// How many bytes the single MPI calls of this process may take.
    pub mpi_bytes: u64,
    stem: PathBytes,
}

impl Config {
    /// An absolute directory, a slash and any prefix.
    pub fn stem(&self) -> &Path {
        OsStr::from_bytes(&self.stem).as_ref()
    }
}

struct WrittenOnce(UnsafeCell<Config>);

// SAFETY: only the thread that set `MODE` to `DECIDING` writes to it, and others read it only after `ON`.
unsafe impl Sync for WrittenOnce {}

static CONFIG: WrittenOnce = WrittenOnce(UnsafeCell::new(Config {
    run: 0,
    rank: 0,
    window: 0..0,
    clock: Clock::MONOTONIC,
    mpi_bytes: 0,
    stem: PathBytes::new_const(),
}));

/// Whether it is already settled that nothing is recorded.
#[inline]
pub fn is_off() -> bool {
    MODE.load(Ordering::Relaxed) == OFF
}

/// Whether it is already settled that events are recorded.
#[inline]
pub fn is_on() -> bool {
    MODE.load(Ordering::Relaxed) == ON
}

/// `None` if nothing is recorded. Call it under the thread's guard, or it could wait for itself.
pub fn get() -> Option<&'static Config> {
    loop {
        match MODE.compare_exchange(UNDECIDED, DECIDING, Ordering::Acquire, Ordering::Acquire) {
            Ok(_) => {
                // SAFETY: this thread has just won the sole right to it.
                let is_recording = read_environment(unsafe { &mut *CONFIG.0.get() }).is_some();
                MODE.store(if is_recording { ON } else { OFF }, Ordering::Release);
            }
            Err(DECIDING) => std::thread::yield_now(),
            // SAFETY: it is never written again.
            Err(ON) => return Some(unsafe { &*CONFIG.0.get() }),
            Err(_) => return None,
        }
    }
}

/// Ends the recording for the whole process. Returns whether this call did it.
pub fn turn_off() -> bool {
    MODE.swap(OFF, Ordering::Relaxed) != OFF
}

/// A thread that was deciding has not come along to finish.
pub fn after_fork() {
    let _ = MODE.compare_exchange(DECIDING, UNDECIDED, Ordering::Relaxed, Ordering::Relaxed);
}

/// Whether a variable says no, in any of the spellings that settings take.
pub fn is_denied(variable: &str) -> bool {
    let value = host::variable(variable).unwrap_or_default().as_bytes().trim_ascii();
    ["0", "off", "false", "no", "n", "f"].iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()))
}

fn read_environment(config: &mut Config) -> Option<()> {
    config.stem.clear();
    let Some(handover) = host::variable(handover::VARIABLE).and_then(Handover::decode) else {
        return read_standalone_settings(config);
    };
    config.stem.try_extend_from_slice(handover.stem.as_os_str().as_bytes()).ok()?;
    (config.run, config.rank) = (handover.run, handover.rank);
    config.window = handover.window_on_host(Now::read().boot_wall());
    config.clock = Clock::new(handover.avoid_counter);
    config.mpi_bytes = handover.mpi_bytes;
    Some(())
}

/// For a program that stamps without `record`.
fn read_standalone_settings(config: &mut Config) -> Option<()> {
    let directory = host::variable("PERFLOOM_STAMP_DIR")?.as_bytes();
    if directory.is_empty() || is_denied("PERFLOOM_ENABLED") {
        return None;
    }
    if !directory.starts_with(b"/") {
        put_working_directory(&mut config.stem)?;
    }
    config.stem.write_all(directory).and_then(|()| config.stem.write_all(b"/")).ok()?;
    (config.run, config.rank) = match Launch::of_this_process() {
        Some(launch) => (launch.run, launch.rank),
        None => (run_of_this_process(), 0),
    };
    config.window = 0..u64::MAX;
    let clock = host::variable("PERFLOOM_STAMP_CLOCK").unwrap_or_default();
    config.clock = Clock::new(clock.eq_ignore_ascii_case("monotonic"));
    Some(())
}

/// Fills the empty `path` with the working directory and a slash.
fn put_working_directory(path: &mut PathBytes) -> Option<()> {
    // SAFETY: the call writes no more than the capacity, and on success a text that ends in NUL.
    unsafe {
        let written = libc::getcwd(path.as_mut_ptr().cast(), path.capacity());
        path.set_len(libc::strlen(Some(written).filter(|written| !written.is_null())?));
    }
    path.try_push(b'/').ok()
}

/// Every copy of the agent in this process must arrive at the same run, so it comes from when the
/// process started.
fn run_of_this_process() -> u64 {
    const START_TIME_FIELD: usize = 20;
    let mut stat = [0; 512];
    let length = File::open("/proc/self/stat").and_then(|mut file| file.read(&mut stat)).unwrap_or(0);
    let after_name = stat[..length].rsplit(|&byte| byte == b')').next().unwrap_or_default();
    let started = after_name.split(|&byte| byte == b' ').nth(START_TIME_FIELD).unwrap_or_default();
    let process =
        StableHash::new().with(host::name_in_place().as_bytes()).with(&std::process::id().to_le_bytes());
    process.with(started).value()
}
