//! The process's virtual and resident size, from one read of a file that is kept open.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicI32, Ordering};

use crate::system::{keeping_errno, page_bytes};
use crate::thread::guarded;

/// In bytes, or zeros where they were not measured.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub virtual_size: u64,
    pub rss: u64,
}

/// Never closed: the program may have closed it and given its number to a file of its own.
static STATM: AtomicI32 = AtomicI32::new(-1);

fn read(descriptor: i32) -> Option<Sizes> {
    // SAFETY: the file is only read at an offset and never closed, which harms no descriptor.
    let file = (descriptor >= 0).then(|| ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }))?;
    let mut bytes = [0; 160];
    let length = file.read_at(&mut bytes, 0).ok()?;
    let mut fields = str::from_utf8(&bytes[..length]).ok()?.strip_suffix(" 0\n")?.split(' ');
    let mut bytes = || fields.next()?.parse::<u64>().ok()?.checked_mul(page_bytes() as u64);
    let sizes = Sizes { virtual_size: bytes()?, rss: bytes()? };
    (fields.count() == 4).then_some(sizes)
}

/// Zeros where there is no `/proc`.
pub fn sizes() -> Sizes {
    let reopened = || {
        let file = File::open("/proc/self/statm").ok()?;
        let sizes = read(std::os::fd::AsRawFd::as_raw_fd(&file))?;
        STATM.store(file.into_raw_fd(), Ordering::Relaxed);
        Some(sizes)
    };
    let measure = || keeping_errno(|| read(STATM.load(Ordering::Relaxed)).or_else(reopened));
    // Under the guard the file is not taken for one of the job's.
    guarded(measure).unwrap_or_else(measure).unwrap_or_default()
}

/// After a fork the open file would still describe the parent.
pub fn after_fork() {
    STATM.store(-1, Ordering::Relaxed);
}
