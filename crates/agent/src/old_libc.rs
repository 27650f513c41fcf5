//! Lets the shared libraries load into a C library that is older than the one they were built with.
//!
//! `perfloom-sdk` links them against empty stand-ins for the C library, so no symbol asks for a version.
//! What remains are the functions that Rust's standard library calls and an old system lacks. Link-time
//! optimisation makes one object of everything, so the lines of assembly here govern those calls.

use std::arch::global_asm;

// The unwinder serves only to print a panic's backtrace, and a small container may not have it.
global_asm!(
    ".weak _Unwind_Backtrace, _Unwind_FindEnclosingFunction, _Unwind_GetCFA, _Unwind_GetDataRelBase",
    ".weak _Unwind_GetIP, _Unwind_GetIPInfo, _Unwind_GetLanguageSpecificData, _Unwind_GetRegionStart",
    ".weak _Unwind_GetTextRelBase, _Unwind_Resume, _Unwind_SetGR, _Unwind_SetIP",
);

/// glibc has exported these only since 2.33. Where the agent has the probe for files, that has them.
#[cfg(not(all(feature = "preload", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod status {
    use std::ffi::{c_char, c_int};

    std::arch::global_asm!(".set stat64, {}", ".set fstat64, {}", sym status_of_path, sym status_of_descriptor);

    unsafe extern "C" fn status_of_path(path: *const c_char, status: *mut libc::stat64) -> c_int {
        // SAFETY: the caller's contract is the same, and on 64-bit Linux the kernel's struct is the C library's.
        unsafe { libc::syscall(libc::SYS_newfstatat, libc::AT_FDCWD, path, status, 0) as c_int }
    }

    unsafe extern "C" fn status_of_descriptor(descriptor: c_int, status: *mut libc::stat64) -> c_int {
        // SAFETY: as for `status_of_path`.
        unsafe { libc::syscall(libc::SYS_fstat, descriptor, status) as c_int }
    }
}
