//! What the timers keep for each thread.
//!
//! It is reached through a pthread key, because the signal's handler needs it, and reaching a thread-local
//! variable of a shared library may allocate.

use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;

use libc::{SIGURG, siginfo_t, sigset_t, stack_t};

use super::arrears::ThreadKind;
use super::between_ticks::BetweenTicks;
use super::clock::{OUR_SIGNAL, Timer};
use super::duty::Duty;
use super::kernel_time::KernelCountdown;
use super::stint::Stint;

pub static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

/// The process whose timers these are. A child of `vfork` shares our memory, and has none.
pub static OWNER: AtomicU32 = AtomicU32::new(0);

/// What a thread keeps of its timer.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub timer: Timer,
    /// The thread's CPU time when it got the timer.
    pub born: u64,
    /// What the timer is doing, which is nothing while it is paused.
    pub duty: Duty,
    pub is_paused: bool,
    /// Whether the thread has ever been found running Python.
    pub runs_python: bool,
    /// For [`Duty::AllTime`].
    pub stint: Stint,
    /// For [`Duty::KernelTime`].
    pub countdown: KernelCountdown,
    pub between_ticks: BetweenTicks,
}

pub struct ThreadState {
    pub kind: ThreadKind,
    /// The addresses of the thread's own stack.
    pub stack: Range<u64>,
    /// The handler's stack, for as long as the job has given the thread none.
    pub signal_stack: stack_t,
    pub sampling: Cell<Option<Sampling>>,
    /// The job has asked to block the signal on this thread, which was not done, and is told that it was.
    pub seems_blocked: Cell<bool>,
    /// Where Python last kept its own state of the thread, or 0.
    pub python_state: Cell<u64>,
}

/// `None` on a thread that is not sampled. Safe in a signal handler.
pub fn of_this_thread() -> Option<&'static ThreadState> {
    // SAFETY: the key holds null, or this thread's own state until the key's destructor has cleared it.
    unsafe { libc::pthread_getspecific(*KEY.get()?).cast::<ThreadState>().as_ref() }
}

pub fn is_ours(info: &siginfo_t) -> bool {
    // SAFETY: a timer's signal has a value.
    info.si_code == libc::SI_TIMER
        && unsafe { info.si_value() }.sival_ptr.cast_const() == (&raw const OUR_SIGNAL).cast()
}

pub fn has_signal(set: &sigset_t) -> bool {
    // SAFETY: the pointer is to a live set.
    unsafe { libc::sigismember(set, SIGURG) == 1 }
}

/// `set` with or without the timers' signal.
pub fn with_signal(mut set: sigset_t, is_member: bool) -> sigset_t {
    // SAFETY: the pointer is to a live set.
    unsafe { if is_member { libc::sigaddset(&mut set, SIGURG) } else { libc::sigdelset(&mut set, SIGURG) } };
    set
}

pub fn no_signals() -> sigset_t {
    // SAFETY: zeros are the empty set.
    unsafe { std::mem::zeroed() }
}
