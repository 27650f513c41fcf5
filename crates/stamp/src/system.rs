//! The few C functions that the standard library does not wrap. This crate can have no `libc`.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
compile_error!("perfloom-stamp supports 64-bit Linux");

use std::ffi::{c_int, c_uint, c_void};
use std::io::Write;

pub const PROT_READ_WRITE: c_int = 3;
pub const MAP_SHARED: c_int = 1;
pub const MADV_POPULATE_WRITE: c_int = 23;
/// `FALLOC_FL_PUNCH_HOLE` with `FALLOC_FL_KEEP_SIZE`.
pub const PUNCH_HOLE: c_int = 3;
const RLIMIT_FSIZE: c_int = 1;

type Handler = extern "C" fn();

unsafe extern "C" {
    pub fn mmap(
        address: *mut c_void,
        length: usize,
        protection: c_int,
        flags: c_int,
        fd: c_int,
        offset: i64,
    ) -> *mut c_void;
    pub fn munmap(address: *mut c_void, length: usize) -> c_int;
    pub fn madvise(address: *mut c_void, length: usize, advice: c_int) -> c_int;
    pub fn fallocate(fd: c_int, mode: c_int, offset: i64, length: i64) -> c_int;
    pub safe fn getpagesize() -> c_int;
    pub safe fn atexit(handler: Handler) -> c_int;
    pub safe fn pthread_atfork(prepare: Handler, parent: Handler, child: Handler) -> c_int;
    pub safe fn pthread_key_create(key: &mut c_uint, destructor: extern "C" fn(*mut c_void)) -> c_int;
    pub safe fn pthread_setspecific(key: c_uint, value: *const c_void) -> c_int;
    /// The array is a `struct rlimit`.
    safe fn getrlimit(resource: c_int, limits: &mut [u64; 2]) -> c_int;
    safe fn __errno_location() -> *mut c_int;
    fn syscall(number: i64, ...) -> i64;
}

/// Growing a file past this would send the program SIGXFSZ.
pub fn file_size_limit() -> u64 {
    let mut limits = [u64::MAX; 2];
    getrlimit(RLIMIT_FSIZE, &mut limits);
    limits[0]
}

/// By system call, as glibc has had a wrapper only since 2.30.
pub fn thread_id() -> u32 {
    const GETTID: i64 = if cfg!(target_arch = "x86_64") {
        186
    } else if cfg!(target_arch = "powerpc64") {
        207
    } else if cfg!(target_arch = "s390x") {
        236
    } else {
        178
    };
    // SAFETY: the call takes no arguments.
    unsafe { syscall(GETTID) as u32 }
}

/// Runs `work` and then puts `errno` back, as a stamp may stand between a call and its check.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let errno = __errno_location();
    // SAFETY: the pointer is to this thread's own `errno`, which lives as long as the thread.
    let saved = unsafe { *errno };
    let result = work();
    // SAFETY: as above.
    unsafe { *errno = saved };
    result
}

pub fn warn(text: &str) {
    let _ = std::io::stderr().write_all(format!("perfloom: warning: {text}\n").as_bytes());
}
