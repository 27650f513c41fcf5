//! What the agent needs of the system, in ways that neither allocate nor disturb the job.

use std::cell::UnsafeCell;
use std::fmt::{self, Write};
use std::io;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

use arrayvec::ArrayString;

pub fn page_bytes() -> usize {
    // SAFETY: the call takes no pointers.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Growing a file past this would send the program SIGXFSZ.
pub fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

/// By system call, as glibc has had a wrapper only since 2.30.
pub fn thread_id() -> u32 {
    // SAFETY: the call takes no arguments.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// A new mapping that can be read and written: of the file `descriptor` from `offset` on, or of zeros.
/// It is made by system call, so that the heap probe does not take it for the job's.
pub fn map(
    length: usize,
    flags: libc::c_int,
    descriptor: libc::c_int,
    offset: usize,
) -> io::Result<NonNull<u8>> {
    // What may be written may be read too, on every processor that we run on. No program's own memory lacks the
    // right to read, so by that the recorder tells the agent's from the job's.
    let is_anonymous = flags & libc::MAP_ANONYMOUS != 0;
    let rights = if is_anonymous { libc::PROT_WRITE } else { libc::PROT_READ | libc::PROT_WRITE };
    // SAFETY: a new mapping, at an address that the kernel chooses, changes no existing memory.
    let start = unsafe {
        let [rights, flags, descriptor] = [rights, flags, descriptor].map(i64::from);
        libc::syscall(libc::SYS_mmap, 0usize, length, rights, flags, descriptor, offset) as *mut libc::c_void
    };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED).ok_or_else(io::Error::last_os_error)
}

/// The agent's own memory comes from the kernel, since it may be called from inside the job's allocator.
pub fn map_zeros(length: usize) -> io::Result<NonNull<u8>> {
    map(length, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
}

/// Runs `work` and then puts `errno` back, as the agent may run between a call and its check.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the pointer is to this thread's own `errno`, which lives as long as the thread.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let result = work();
    // SAFETY: as above.
    unsafe { *errno = saved };
    result
}

/// One write to stderr, past the locks of both `stdio` and Rust. A long text is cut.
pub fn warn(text: fmt::Arguments) {
    let mut line = ArrayString::<1024>::new();
    let _ = writeln!(line, "perfloom: warning: {text}");
    // SAFETY: the pointer and the length are those of a live local.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}

/// A lock that is not held across a fork. Taking it before one could deadlock with the job's allocator,
/// whose own fork hook waits for a thread that is waiting for us. The child starts afresh instead.
pub struct ForkSafe<T>(UnsafeCell<Mutex<T>>);

// SAFETY: the mutex is replaced only while the process has one thread.
unsafe impl<T: Send> Sync for ForkSafe<T> {}

impl<T> ForkSafe<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(Mutex::new(value)))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        // SAFETY: only `reset_in_child` writes to the cell, and no reference is in use then.
        unsafe { &*self.0.get() }.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Puts `fresh` in. Returns the parent's value, unless one of its threads was in the middle of using it.
    ///
    /// # Safety
    /// The caller must be the only thread, and must not hold the lock.
    pub unsafe fn reset_in_child(&self, fresh: T) -> Option<T> {
        // SAFETY: the threads that may have held references did not come along.
        let mut old = std::mem::ManuallyDrop::new(unsafe { self.0.get().replace(Mutex::new(fresh)) });
        let is_free = old.try_lock().is_ok();
        // SAFETY: `old` is not used again.
        is_free.then(|| unsafe { std::mem::ManuallyDrop::take(&mut old) }.into_inner().ok())?
    }
}
