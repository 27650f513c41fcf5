//! Files that exist only in memory.

use std::ffi::CStr;
use std::fs::File;
use std::os::fd::{FromRawFd, RawFd};

use nix::errno::Errno;

/// This makes the system call itself, since glibc has a function for it only from 2.27 on.
pub fn create(name: &CStr) -> nix::Result<File> {
    // SAFETY: the kernel only reads the name, which ends in a zero.
    let descriptor =
        Errno::result(unsafe { libc::syscall(libc::SYS_memfd_create, name.as_ptr(), libc::MFD_CLOEXEC) })?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor as RawFd) })
}
