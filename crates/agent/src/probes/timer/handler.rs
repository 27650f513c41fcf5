//! The signal's handler: it samples for our timers, and hands any other SIGURG to the job.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering};

use libc::{SIG_DFL, SIG_IGN, SIGURG, siginfo_t, ucontext_t};

use super::{real, sample, state};
use crate::system::keeping_errno;

static IS_INSTALLED: AtomicBool = AtomicBool::new(false);

/// What the job has asked to be done on SIGURG. The kernel holds the mask that goes with it.
static JOBS_HANDLER: AtomicUsize = AtomicUsize::new(SIG_DFL);
static JOBS_FLAGS: AtomicI32 = AtomicI32::new(0);

pub fn is_installed() -> bool {
    IS_INSTALLED.load(Ordering::Relaxed)
}

/// Whether the job's requests to block the signal are only noted, and not carried out.
pub fn keeps_signal_unblocked() -> bool {
    is_installed() && !job_has_handler()
}

pub fn job_has_handler() -> bool {
    ![SIG_DFL, SIG_IGN].contains(&JOBS_HANDLER.load(Ordering::Relaxed))
}

/// The action for SIGURG as the job has set it.
pub fn jobs_action() -> libc::sigaction {
    // SAFETY: zeros are a valid action.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    if job_has_handler() {
        // SAFETY: with no new action, the call only fills in the old one.
        unsafe { real::sigaction(SIGURG, std::ptr::null(), &mut action) };
    }
    action.sa_sigaction = JOBS_HANDLER.load(Ordering::Relaxed);
    action.sa_flags = JOBS_FLAGS.load(Ordering::Relaxed);
    action
}

/// Installs our handler, in front of the job's `action`. Returns what `sigaction` does.
pub fn install(action: &libc::sigaction) -> c_int {
    IS_INSTALLED.store(true, Ordering::Relaxed);
    // No handler may be called with the flags of another.
    JOBS_HANDLER.store(SIG_DFL, Ordering::SeqCst);
    JOBS_FLAGS.store(action.sa_flags, Ordering::SeqCst);
    JOBS_HANDLER.store(action.sa_sigaction, Ordering::SeqCst);

    let mut ours = *action;
    ours.sa_sigaction = on_signal as *const () as usize;
    ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | (action.sa_flags & libc::SA_RESTART);
    // SAFETY: the pointers are to a live local, and the handler has the type that SA_SIGINFO asks for.
    unsafe {
        if !job_has_handler() {
            // With all signals held back, none of the job's handlers starts on top of ours.
            libc::sigfillset(&mut ours.sa_mask);
            ours.sa_flags |= libc::SA_RESTART;
        }
        real::sigaction(SIGURG, &ours, std::ptr::null_mut())
    }
}

extern "C" fn on_signal(number: c_int, info: &mut siginfo_t, context: &mut ucontext_t) {
    let thread = state::of_this_thread();
    if state::is_ours(info) {
        return thread.into_iter().for_each(|thread| keeping_errno(|| sample::on_expiry(thread, context)));
    }
    let (handler, flags) = (JOBS_HANDLER.load(Ordering::SeqCst), JOBS_FLAGS.load(Ordering::SeqCst));
    if [SIG_DFL, SIG_IGN].contains(&handler) {
        if thread.is_some_and(|thread| thread.seems_blocked.get()) {
            keeping_errno(|| leave_pending(info, context));
        }
        return;
    }
    if flags & libc::SA_RESETHAND != 0 {
        JOBS_HANDLER.store(SIG_DFL, Ordering::SeqCst);
    }
    type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
    // SAFETY: the job gave this function as a handler. The kernel too passes all three arguments to one that
    // takes only the first.
    let handler = unsafe { std::mem::transmute::<usize, Handler>(handler) };
    handler(number, info, std::ptr::from_mut(context).cast());
}

/// The job has blocked this signal, perhaps to wait for it. So the thread now really blocks it, and it is
/// sent again.
fn leave_pending(info: &siginfo_t, context: &mut ucontext_t) {
    // SAFETY: the set is live, and the other calls take no pointers.
    unsafe {
        libc::sigaddset(&mut context.uc_sigmask, SIGURG);
        if info.si_code == libc::SI_TKILL {
            libc::raise(SIGURG)
        } else {
            libc::kill(libc::getpid(), SIGURG)
        };
    }
}
