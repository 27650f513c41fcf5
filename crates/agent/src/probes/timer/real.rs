//! The functions of the C library that the timers hide from the job.

use std::ffi::{c_int, c_void};

use libc::{pthread_attr_t, pthread_t, sighandler_t, siginfo_t, sigset_t, stack_t, timespec};

use crate::interpose::real_functions;

pub type ThreadRoutine = unsafe extern "C" fn(*mut c_void) -> *mut c_void;

real_functions! {
    dlclose(handle: *mut c_void) -> c_int;
    pthread_create(thread: *mut pthread_t, attributes: *const pthread_attr_t, routine: ThreadRoutine, argument: *mut c_void) -> c_int;
    sigaction(number: c_int, action: *const libc::sigaction, old: *mut libc::sigaction) -> c_int;
    signal(number: c_int, handler: sighandler_t) -> sighandler_t;
    __sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t;
    sigprocmask(how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int;
    pthread_sigmask(how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int;
    sigaltstack(stack: *const stack_t, old: *mut stack_t) -> c_int;
    sigtimedwait(set: *const sigset_t, info: *mut siginfo_t, patience: *const timespec) -> c_int;
    sigwaitinfo(set: *const sigset_t, info: *mut siginfo_t) -> c_int;
    sigwait(set: *const sigset_t, number: *mut c_int) -> c_int;
}
