//! How a process ended that is not our child.

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use nix::unistd::geteuid;

use super::stat::Stat;
use crate::ending::Ending;

/// Until its parent has waited for it, a process's `stat` has its status. That reads 0 for other users.
pub fn of_zombie(stat: &Stat, directory: &str) -> Option<Ending> {
    let is_ours = || fs::metadata(directory).is_ok_and(|entry| entry.uid() == geteuid().as_raw());
    let is_shown = stat.has_exited() && (stat.exit_status != 0 || geteuid().is_root() || is_ours());
    is_shown.then(|| Ending::of(stat.exit_status))
}

/// From Linux 6.15 on, a pidfd keeps the status that the process's parent has taken.
pub fn after_reaping(pidfd: &OwnedFd) -> Option<Ending> {
    /// The first version of `struct pidfd_info`.
    #[repr(C)]
    struct Info {
        mask: u64,
        ids: [u32; 13],
        status: i32,
    }
    const EXIT: u64 = 1 << 3;
    let mut info = Info { mask: EXIT, ids: [0; 13], status: 0 };
    // SAFETY: the request says the size of `info`, which is a live local.
    let result = unsafe {
        libc::ioctl(pidfd.as_raw_fd(), nix::request_code_readwrite!(0xff, 11, size_of::<Info>()), &mut info)
    };
    (result == 0 && info.mask & EXIT != 0).then(|| Ending::of(info.status))
}
