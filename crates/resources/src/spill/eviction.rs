//! Keeps the resident size down, which is what the watchdogs of login nodes and schedulers judge a process by.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use super::blocks;

/// A scan of cached columns maps up to 50 MB in the shorter time. The longer is for a server that waits.
const BUSY_PAUSE: Duration = Duration::from_millis(4);
const IDLE_PAUSE: Duration = Duration::from_millis(100);

/// Work that touches pages at random would fault on every touch. So eviction stops once it has taken each
/// byte this many times, and the kernel alone decides from then on.
const MOST_EVICTIONS_PER_BYTE: u64 = 64;

/// The resident pages of files, in bytes.
fn resident_file_bytes(statm: &File) -> Option<u64> {
    let mut text = [0; 160];
    let length = statm.read_at(&mut text, 0).ok()?;
    let pages: u64 = str::from_utf8(&text[..length]).ok()?.split(' ').nth(2)?.parse().ok()?;
    // SAFETY: `sysconf` only reads a setting of the system.
    Some(pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64)
}

fn cpu_time() -> Duration {
    nix::time::ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map(Duration::from).unwrap_or_default()
}

/// Returns only if `/proc` cannot be read.
fn evict_beyond(budget: &AtomicUsize) -> Option<()> {
    let statm = File::open("/proc/self/statm").ok()?;
    // The program's own code and the binaries that it reads stay, and do not count.
    let mut unevictable = resident_file_bytes(&statm)?;
    let (mut evicted, mut pause) = (0, BUSY_PAUSE);
    loop {
        let cpu_time_before = cpu_time();
        thread::sleep(pause);
        let has_worked = cpu_time().saturating_sub(cpu_time_before) > pause / 50;
        pause = if has_worked { BUSY_PAUSE } else { IDLE_PAUSE.min(pause + pause / 8) };

        let resident = resident_file_bytes(&statm)?;
        unevictable = unevictable.min(resident);
        // A later and larger input may have lowered the budget.
        let allowed_bytes = budget.load(Ordering::Relaxed) as u64 / 4;
        if resident - unevictable > allowed_bytes && evicted / MOST_EVICTIONS_PER_BYTE < blocks::total_bytes()
        {
            blocks::evict_all();
            unevictable = resident_file_bytes(&statm)?;
            evicted += resident.saturating_sub(unevictable);
        }
    }
}

/// If no thread can be had, the kernel alone decides what stays resident.
pub(super) fn start(budget: &'static AtomicUsize) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let builder = thread::Builder::new().name("evict".to_owned()).stack_size(64 << 10);
        let _ = builder.spawn(|| evict_beyond(budget));
    });
}
