//! The C library's calls about signals, as the job would find them without us.
//!
//! - Our signal stays unblocked, so that it never waits where `sigwait` or a `signalfd` would find it. The
//!   job is told the mask that it asked for. Once it has a handler of its own for SIGURG, masks are real.
//! - Our handler stays in front of the job's. The one for crashes is shown as the default action.
//! - Our signal stack is there whenever the job has set none, and the job is told that there is none.
//!
//! Each function's contract is that of the C library's function of its name.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};

use libc::{SIGURG, sighandler_t, siginfo_t, sigset_t, stack_t, timespec};

use super::state::{self, has_signal, with_signal};
use super::{crash, handler, real, threads};

/// A bit for each signal to whose handler's mask we have added ours.
static WIDENED_MASKS: AtomicU64 = AtomicU64::new(0);

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    number: c_int,
    action: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    if !threads::is_sampled_process() || !(1..=64).contains(&number) {
        // SAFETY: the caller's contract is the same.
        return unsafe { real::sigaction(number, action, old) };
    }
    // SAFETY: the caller passes null or live actions. The new one is copied first, as the two may be one.
    let (mut action, old) = unsafe { (action.as_ref().copied(), old.as_mut()) };
    if number == SIGURG && handler::is_installed() {
        old.into_iter().for_each(|old| *old = handler::jobs_action());
        let Some(action) = action else { return 0 };
        let result = handler::install(&action);
        state::of_this_thread().into_iter().for_each(make_mask_real);
        return result;
    }

    // A signal stack of the job's may have room for its own handler, and not for ours on top of that.
    let bit = 1 << (number - 1);
    let was_widened = WIDENED_MASKS.load(Ordering::Relaxed) & bit != 0;
    if let Some(action) = &mut action {
        if action.sa_flags & libc::SA_ONSTACK != 0 && !has_signal(&action.sa_mask) {
            action.sa_mask = with_signal(action.sa_mask, true);
            WIDENED_MASKS.fetch_or(bit, Ordering::Relaxed);
        } else {
            WIDENED_MASKS.fetch_and(!bit, Ordering::Relaxed);
        }
    }
    let action = action.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: zeros are a valid action, and the pointers are null or to live locals.
    let (result, mut before) = unsafe {
        let mut before = std::mem::zeroed();
        (real::sigaction(number, action, &mut before), before)
    };
    if !action.is_null() {
        crash::stand_in_for_default(number);
    }
    if crash::is_our_handler(before.sa_sigaction) {
        (before.sa_sigaction, before.sa_flags, before.sa_mask) = (libc::SIG_DFL, 0, state::no_signals());
    }
    if let Some(old) = old.filter(|_| result == 0) {
        before.sa_mask = with_signal(before.sa_mask, has_signal(&before.sa_mask) && !was_widened);
        *old = before;
    }
    result
}

type SetHandler = unsafe fn(c_int, sighandler_t) -> sighandler_t;

/// What `signal` and its kin do. `set` is the real one, and `flags` are those that it would use.
///
/// # Safety
/// The arguments must be as `set` asks.
unsafe fn set_handler(set: SetHandler, flags: c_int, number: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: zeros are a valid action, both pointers are to live locals, and the caller vouches for the rest.
    unsafe {
        if number == SIGURG {
            let [mut action, mut old]: [libc::sigaction; 2] = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (handler, flags);
            return if sigaction(SIGURG, &action, &mut old) == 0 { old.sa_sigaction } else { libc::SIG_ERR };
        }
        let before = set(number, handler);
        if threads::is_sampled_process() {
            crash::stand_in_for_default(number);
        }
        if crash::is_our_handler(before) { libc::SIG_DFL } else { before }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the caller's contract is the same.
    unsafe { set_handler(real::signal, libc::SA_RESTART, number, handler) }
}

/// It is what `signal` means to a program that is compiled as strict ISO C.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the caller's contract is the same.
    unsafe { set_handler(real::__sysv_signal, libc::SA_RESETHAND | libc::SA_NODEFER, number, handler) }
}

/// If the job has a handler for the signal, blocks it where the job believes it to be blocked.
fn make_mask_real(thread: &state::ThreadState) {
    if handler::job_has_handler() && thread.seems_blocked.replace(false) {
        // SAFETY: the pointer is to a live set.
        unsafe {
            real::pthread_sigmask(libc::SIG_BLOCK, &with_signal(state::no_signals(), true), null_mut())
        };
    }
}

/// Whether the job believes the signal to be blocked after it has changed the mask in this way.
fn seems_blocked_after(was_blocked: bool, how: c_int, is_in_set: bool) -> bool {
    match how {
        libc::SIG_BLOCK => was_blocked || is_in_set,
        libc::SIG_UNBLOCK => was_blocked && !is_in_set,
        _ => is_in_set,
    }
}

type ChangeMask = unsafe fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;

/// # Safety
/// The arguments must be as `change` asks.
unsafe fn change_mask(change: ChangeMask, how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
    let thread = state::of_this_thread().inspect(|thread| make_mask_real(thread));
    let is_valid = [libc::SIG_BLOCK, libc::SIG_UNBLOCK, libc::SIG_SETMASK].contains(&how) || set.is_null();
    let Some(thread) = thread.filter(|_| is_valid && handler::keeps_signal_unblocked()) else {
        // SAFETY: the caller says so.
        return unsafe { change(how, set, old) };
    };
    let was_blocked = thread.seems_blocked.get();
    // SAFETY: the caller passes null or live sets. The new one is copied first, as the two may be one.
    let result = match unsafe { set.as_ref() }.copied() {
        Some(set) => {
            // A signal that was left pending arrives as soon as the mask changes, and must find this set.
            thread.seems_blocked.set(seems_blocked_after(was_blocked, how, has_signal(&set)));
            let real_set = if how == libc::SIG_UNBLOCK { set } else { with_signal(set, false) };
            // SAFETY: as above.
            unsafe { change(how, &real_set, old) }
        }
        // SAFETY: as above.
        None => unsafe { change(how, set, old) },
    };
    if result == 0 && was_blocked && !old.is_null() {
        // SAFETY: the call has just filled that set.
        unsafe { libc::sigaddset(old, SIGURG) };
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigprocmask(how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: the caller's contract is the same.
    unsafe { change_mask(real::sigprocmask, how, set, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_sigmask(how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: the caller's contract is the same.
    unsafe { change_mask(real::pthread_sigmask, how, set, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaltstack(stack: *const stack_t, old: *mut stack_t) -> c_int {
    // SAFETY: the caller passes null or live descriptions. The new one is copied first, as the two may be one.
    unsafe {
        let Some(thread) = state::of_this_thread() else { return real::sigaltstack(stack, old) };
        let (before, stack) = (threads::current_signal_stack(), stack.as_ref().copied());
        if let Some(stack) = stack {
            let is_given_up = stack.ss_flags & libc::SS_DISABLE != 0;
            if real::sigaltstack(if is_given_up { &thread.signal_stack } else { &stack }, null_mut()) != 0 {
                return -1;
            }
            threads::suit_timer_to_signal_stack(thread);
        }
        let is_ours = before.ss_sp == thread.signal_stack.ss_sp;
        old.as_mut()
            .into_iter()
            .for_each(|old| *old = if is_ours { threads::NO_SIGNAL_STACK } else { before });
        0
    }
}

/// Calls `wait` until it has a signal that is not our timer's, or fails. Ours can be pending where the mask
/// is real, and is then there at once, so the job's time limit is not stretched.
///
/// # Safety
/// `info` must be null or live.
unsafe fn wait_for_the_jobs(info: *mut siginfo_t, wait: impl Fn(&mut siginfo_t) -> c_int) -> c_int {
    loop {
        // SAFETY: zeros are a valid `siginfo_t`.
        let mut found = unsafe { std::mem::zeroed() };
        let number = wait(&mut found);
        if number != SIGURG || !state::is_ours(&found) {
            // SAFETY: the caller says so.
            unsafe { info.as_mut() }.filter(|_| number > 0).into_iter().for_each(|info| *info = found);
            return number;
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigtimedwait(
    set: *const sigset_t,
    info: *mut siginfo_t,
    patience: *const timespec,
) -> c_int {
    // SAFETY: the caller's contract is the same.
    unsafe { wait_for_the_jobs(info, |found| real::sigtimedwait(set, found, patience)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigwaitinfo(set: *const sigset_t, info: *mut siginfo_t) -> c_int {
    // SAFETY: the caller's contract is the same.
    unsafe { wait_for_the_jobs(info, |found| real::sigwaitinfo(set, found)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigwait(set: *const sigset_t, number: *mut c_int) -> c_int {
    // SAFETY: the caller passes a live set, and a place for the number.
    unsafe {
        if !threads::is_sampled_process() {
            return real::sigwait(set, number);
        }
        loop {
            match sigwaitinfo(set, null_mut()) {
                found @ 1.. => {
                    *number = found;
                    return 0;
                }
                _ if *libc::__errno_location() == libc::EINTR => {}
                _ => return *libc::__errno_location(),
            }
        }
    }
}
