//! The agent's only hooks for the start of the process, for forks, and for its exit.

use crate::probes::sprof;
use crate::system::keeping_errno;
use crate::writer::{file, pool};
use crate::{config, memory, thread};

unsafe extern "C" {
    /// This is what `pthread_atfork` calls. That name itself is in no shared library of glibc on AArch64.
    /// `owner` is the library whose unloading ends the hooks, or null.
    fn __register_atfork(
        before: extern "C" fn(),
        in_parent: extern "C" fn(),
        in_child: extern "C" fn(),
        owner: *const std::ffi::c_void,
    ) -> std::ffi::c_int;
}

/// The C library may allocate to register a hook, so that is not left to the first event.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    keeping_errno(|| {
        thread::exit_key();
        // SAFETY: the hooks take no arguments, and the code that holds them is never unloaded.
        unsafe {
            __register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, std::ptr::null());
            libc::atexit(at_exit);
        }
    });
}

extern "C" fn before_fork() {
    sprof::list::hold_for_fork();
}

extern "C" fn after_fork_in_parent() {
    sprof::list::release_in_parent();
}

/// The child shares the parent's mappings, so it lets go of them and starts a file of its own.
extern "C" fn after_fork_in_child() {
    keeping_errno(|| {
        config::after_fork();
        memory::after_fork();
        thread::with_buffer_taken(|own| {
            // SAFETY: a fork's child has one thread, and the guard shows that it holds neither lock.
            unsafe {
                file::after_fork();
                pool::after_fork(own);
            }
        });
        sprof::list::release_in_child();
        #[cfg(all(
            feature = "mpi",
            target_env = "gnu",
            any(target_arch = "x86_64", target_arch = "aarch64")
        ))]
        // SAFETY: a fork's child has one thread, and the probe calls nothing that forks while it holds a lock.
        unsafe {
            crate::probes::mpi::after_fork();
        }
        #[cfg(all(
            feature = "preload",
            target_env = "gnu",
            any(target_arch = "x86_64", target_arch = "aarch64")
        ))]
        // SAFETY: a fork's child has one thread.
        unsafe {
            crate::probes::openmp::after_fork();
            crate::probes::heap::after_fork();
        }
        #[cfg(all(feature = "preload", any(target_arch = "x86_64", target_arch = "aarch64")))]
        crate::probes::timer::threads::after_fork();
    });
}

/// Chunks of threads that still run stay unsealed, and are read all the same.
extern "C" fn at_exit() {
    #[cfg(all(
        feature = "preload",
        target_env = "gnu",
        any(target_arch = "x86_64", target_arch = "aarch64")
    ))]
    {
        crate::probes::heap::end();
        crate::probes::openmp::before_exit();
    }
    thread::with_buffer_taken(pool::finish_all);
}
