//! Giving a thread its timer and the stack for our handlers, and taking them back when it ends.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering;

use libc::stack_t;
use perfloom_recording_codec::timer_ring::kind;

use super::arrears::ThreadKind;
use super::state::{self, KEY, OWNER, ThreadState};
use super::{connection, handler, libraries, real, sample};
use crate::system::{map_zeros, page_bytes, thread_id};

/// A thread's mapping: a guard page, the signal stack, and at the top its state. The job's own handlers run
/// there too if they ask for an alternate stack and have set none, so it is far more than ours needs. Only
/// the pages that are used take memory.
const MAPPING_BYTES: usize = 256 << 10;

/// Without a limit, the kernel keeps more room than this on every machine.
const DEEPEST_MAIN_STACK: u64 = 16 << 30;

pub const NO_SIGNAL_STACK: stack_t = stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };

pub fn is_sampled_process() -> bool {
    OWNER.load(Ordering::Relaxed) == std::process::id()
}

/// Call it once, before [`adopt`].
pub fn prepare_process() -> Option<()> {
    let mut key = 0;
    // SAFETY: the pointer is to a live local.
    (unsafe { libc::pthread_key_create(&mut key, Some(at_thread_exit)) } == 0).then_some(())?;
    OWNER.store(std::process::id(), Ordering::Relaxed);
    KEY.set(key).ok()
}

/// The C library would read `/proc/self/maps` for this, which is dear to a short program. The kernel puts the
/// program's name at the top of the stack, and keeps as much room below it as the limit allows.
fn main_stack() -> Option<Range<u64>> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the only pointer is to a live local.
    let top = unsafe {
        libc::getrlimit(libc::RLIMIT_STACK, &mut limit);
        libc::getauxval(libc::AT_EXECFN) as u64
    };
    let stack = top.saturating_sub(limit.rlim_cur.min(DEEPEST_MAIN_STACK))..top;
    (thread_id() == std::process::id() && stack.contains(&((&raw const limit).addr() as u64)))
        .then_some(stack)
}

fn own_stack() -> Range<u64> {
    if let Some(stack) = main_stack() {
        return stack;
    }
    let (mut lowest, mut size) = (null_mut(), 0);
    // SAFETY: the attributes are used only if they were filled.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut lowest, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    lowest.addr() as u64..(lowest.addr() + size) as u64
}

pub fn current_signal_stack() -> stack_t {
    let mut current = NO_SIGNAL_STACK;
    // SAFETY: with no new stack, the call only fills in the old one.
    unsafe { real::sigaltstack(null(), &mut current) };
    current
}

/// Starts sampling the calling thread. `seems_blocked` is what the job believes of the thread that made it.
pub fn adopt(kind: ThreadKind, seems_blocked: bool) -> Option<()> {
    let (key, mapping) = (*KEY.get()?, map_zeros(MAPPING_BYTES).ok()?.as_ptr());
    let (guard_bytes, state_at) =
        (page_bytes(), MAPPING_BYTES - size_of::<ThreadState>().next_multiple_of(64));
    let signal_stack = stack_t {
        ss_sp: mapping.wrapping_add(guard_bytes).cast(),
        ss_flags: 0,
        ss_size: state_at - guard_bytes,
    };
    // SAFETY: all three parts lie in the new mapping, which lasts until the key's destructor runs.
    let thread = unsafe {
        libc::mprotect(mapping.cast(), guard_bytes, libc::PROT_NONE);
        let place = mapping.add(state_at).cast::<ThreadState>();
        let (sampling, seems_blocked) = (Cell::new(None), Cell::new(seems_blocked));
        let python_state = Cell::new(0);
        place.write(ThreadState {
            kind,
            stack: own_stack(),
            signal_stack,
            sampling,
            seems_blocked,
            python_state,
        });
        libc::pthread_setspecific(key, place.cast());
        if current_signal_stack().ss_flags & libc::SS_DISABLE != 0 {
            real::sigaltstack(&signal_stack, null_mut());
        }
        &*place
    };
    // A process may start with every signal blocked.
    if handler::keeps_signal_unblocked() {
        let mut before = state::no_signals();
        // SAFETY: both pointers are to live sets.
        unsafe { real::pthread_sigmask(libc::SIG_UNBLOCK, &state::with_signal(before, true), &mut before) };
        thread.seems_blocked.set(seems_blocked || state::has_signal(&before));
    }
    start_timer(thread, std::process::id());
    Some(())
}

/// `origin` is the process that the thread came from.
fn start_timer(thread: &ThreadState, origin: u32) {
    let Some(ring) = connection::ring() else { return };
    ring.send(connection::message(kind::THREAD, origin.into()), |_, _| 0);
    sample::prepare(thread);
    suit_timer_to_signal_stack(thread);
}

/// Runs the timer, unless the job has given the thread a signal stack that may not hold even one handler.
pub fn suit_timer_to_signal_stack(thread: &ThreadState) {
    sample::pause(thread, current_signal_stack().ss_size < libc::SIGSTKSZ);
}

/// The key is null by now, so a signal that is still on its way finds no state.
extern "C" fn at_thread_exit(thread: *mut c_void) {
    // SAFETY: the key held the state that `adopt` put at the top of this thread's mapping. The kernel is
    // told to leave the signal stack before that is unmapped.
    unsafe {
        let thread = thread.cast::<ThreadState>().read();
        sample::leave_arrears(&thread);
        let ThreadState { signal_stack, sampling, .. } = thread;
        sampling.get().into_iter().for_each(|sampling| sampling.timer.delete());
        if current_signal_stack().ss_sp != signal_stack.ss_sp
            || real::sigaltstack(&NO_SIGNAL_STACK, null_mut()) == 0
        {
            libc::munmap(signal_stack.ss_sp.byte_sub(page_bytes()), MAPPING_BYTES);
        }
    }
}

/// The thread that ends the process does not run the key's destructor.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn at_exit() {
        state::of_this_thread().filter(|_| is_sampled_process()).into_iter().for_each(sample::leave_arrears);
    }
    at_exit
};

/// Timers do not pass to a child.
pub fn after_fork() {
    if KEY.get().is_some() {
        let parent = OWNER.swap(std::process::id(), Ordering::Relaxed);
        state::of_this_thread().into_iter().for_each(|thread| start_timer(thread, parent));
        libraries::start_afresh();
    }
}
