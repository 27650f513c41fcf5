//! Reading this process's memory at addresses that may be wrong, in a signal handler too.
//!
//! The kernel is asked about each page before it is read. Copying through `process_vm_readv` would cost five times as
//! much, and sandboxes forbid it.

use std::sync::atomic::{AtomicBool, Ordering};

use perfloom_cpython::{Memory, Torn};

/// No page is smaller.
const PAGE: u64 = 4096;

/// Whether the kernel has been seen to refuse a page that is not there. An emulator might not.
static IS_CHECK_PROVEN: AtomicBool = AtomicBool::new(false);

/// The call copies in a set of signals before it finds that it has been asked for nothing valid. It sets `errno`.
fn is_readable(page: u64) -> bool {
    // SAFETY: the kernel checks the one address that it reads, and with this first argument changes nothing.
    let result = unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, page, 0usize, 8usize) };
    result != 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
}

/// It is for one short walk, as it takes the pages that it has found to stay.
pub struct OwnMemory {
    /// Each page has one place, by its address.
    readable: [u64; 32],
}

impl OwnMemory {
    /// `None` where reading would not be safe.
    pub fn new() -> Option<Self> {
        if !IS_CHECK_PROVEN.load(Ordering::Relaxed) {
            (!is_readable(PAGE.wrapping_neg())).then_some(())?;
            IS_CHECK_PROVEN.store(true, Ordering::Relaxed);
        }
        Some(Self { readable: [1; _] })
    }
}

impl Memory for OwnMemory {
    #[inline]
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Torn> {
        #[repr(C, packed)]
        #[derive(Clone, Copy)]
        struct Word(u64);

        let end = address.checked_add(into.len() as u64).ok_or(Torn)?;
        for page in (address / PAGE * PAGE..end).step_by(PAGE as usize) {
            let known = &mut self.readable[(page / PAGE) as usize % 32];
            if *known != page {
                *known = Some(page).filter(|&page| is_readable(page)).ok_or(Torn)?;
            }
        }
        // Not by `memcpy`: a sanitizer replaces that, and would end the job for reading what has been freed.
        let (words, bytes) = into.as_chunks_mut();
        let rest = address + 8 * words.len() as u64;
        // SAFETY: the pages are readable. What a thread's frames lead to stays mapped while that thread is in here.
        // Only a torn chain leads elsewhere, and another thread would have to unmap that very page within the walk.
        unsafe {
            for (word, from) in words.iter_mut().zip((address..).step_by(8)) {
                *word = { (from as *const Word).read_volatile().0 }.to_ne_bytes();
            }
            bytes.iter_mut().zip(rest..).for_each(|(byte, from)| *byte = (from as *const u8).read_volatile());
        }
        Ok(())
    }
}
