//! What this process uses of its host, and what the host has left.

use std::time::Duration;

use nix::time::ClockId;

/// Of all its threads so far.
pub fn cpu_time() -> Duration {
    ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map_or(Duration::ZERO, Duration::from)
}

/// The value of a line such as `VmRSS:  1234 kB`.
fn listed_bytes(path: &str, key: &str) -> Option<u64> {
    let text = std::fs::read_to_string(path).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

pub fn resident_bytes() -> Option<u64> {
    listed_bytes("/proc/self/status", "VmRSS:")
}

/// What the host could give to programs without swapping.
pub fn available_bytes() -> Option<u64> {
    listed_bytes("/proc/meminfo", "MemAvailable:")
}

/// Reading and indexing leave free memory behind, which a server would hold for hours.
pub fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and only gives free pages back to the kernel.
    unsafe {
        libc::malloc_trim(0);
    }
}
