//! What each thread keeps: its buffer, and the one guard against re-entering the agent.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::{Ordering, compiler_fence};

use crate::config;
use crate::system::keeping_errno;
use crate::writer::buffer::Buffer;
use crate::writer::pool;

/// It has no destructor, so it works from other destructors too. A pthread key gives the buffer back.
struct Local {
    /// The pool has lent it to this thread alone.
    buffer: Cell<Option<NonNull<Buffer>>>,
    /// Spans begun and not ended, whether or not they were recorded.
    depth: Cell<u32>,
    /// Set while the agent works on this thread. A signal handler, or a hook in something that the agent
    /// calls, can then neither tear a record nor wait for a lock that this thread holds.
    is_busy: Cell<bool>,
}

thread_local! {
    static LOCAL: Local = const {
        Local { buffer: Cell::new(None), depth: Cell::new(0), is_busy: Cell::new(false) }
    };
}

/// The key whose destructor runs when a thread with a buffer ends. Setting one of a process's first 32 keys
/// allocates nothing, so it is made as early as can be.
pub(crate) fn exit_key() -> Option<libc::pthread_key_t> {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    *KEY.get_or_init(|| new_key(at_thread_exit))
}

pub(crate) fn new_key(destructor: unsafe extern "C" fn(*mut c_void)) -> Option<libc::pthread_key_t> {
    let mut key = 0;
    // SAFETY: the pointer is to a live local.
    (unsafe { libc::pthread_key_create(&mut key, Some(destructor)) } == 0).then_some(key)
}

extern "C" fn at_thread_exit(_: *mut c_void) {
    with_guard(0, |local| {
        let buffer = local.take_buffer()?;
        buffer.release(local.depth.get());
        pool::give_back(buffer);
        Some(())
    });
}

impl Local {
    fn take_buffer(&self) -> Option<&'static mut Buffer> {
        // SAFETY: the loan's only pointer has just been cleared.
        Some(unsafe { self.buffer.take()?.as_mut() })
    }

    #[cold]
    #[inline(never)]
    fn prepare(&self, text_bytes: usize, nesting: i32) -> Option<u32> {
        keeping_errno(|| {
            if self.buffer.get().is_none() {
                let key = exit_key()?;
                self.buffer.set(Some(pool::lend()?.into()));
                // SAFETY: the key is valid. Any value but null makes its destructor run.
                unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
            }
            // SAFETY: the buffer is this thread's own, and the guard keeps other uses of it out.
            unsafe { self.buffer.get()?.as_mut() }.prepare(text_bytes, self.depth.get(), nesting)
        })
    }
}

/// Runs `work`, unless it would interrupt other work of the agent's on this thread. If it returns `Some`,
/// the number of open spans changes by `nesting`.
#[inline(always)]
fn with_guard<T>(nesting: i32, work: impl FnOnce(&Local) -> Option<T>) -> Option<T> {
    // SAFETY: it has no destructor, so it lives as long as this thread. Doing the work inside
    // `with` would keep it from being inlined.
    let local = unsafe { &*LOCAL.with(std::ptr::from_ref) };
    if local.is_busy.replace(true) {
        return None;
    }
    compiler_fence(Ordering::SeqCst);
    let done = work(local);
    if done.is_some() {
        local.depth.set(local.depth.get().saturating_add_signed(nesting));
    }
    compiler_fence(Ordering::SeqCst);
    local.is_busy.set(false);
    done
}

/// Runs a probe's own `work`, such as what allocates or takes a lock. Events that it sets off on this thread
/// are dropped. `None` if the agent is already at work here.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    with_guard(0, |_| Some(work()))
}

/// The hot path: calls `write` with the buffer as it is. If that gives `None`, use [`with_buffer`].
#[inline(always)]
pub(crate) fn with_buffer_if_ready(
    nesting: i32,
    write: impl FnOnce(&mut Buffer) -> Option<()>,
) -> Option<()> {
    // SAFETY: the buffer is this thread's own, and the guard keeps other uses of it out.
    with_guard(
        nesting,
        #[inline(always)]
        |local| write(unsafe { local.buffer.get()?.as_mut() }),
    )
}

/// Calls `write` with a buffer that has room for `text_bytes` of text, and the time in ticks.
/// The event changes the number of open spans by `nesting`.
#[inline]
pub(crate) fn with_buffer(text_bytes: usize, nesting: i32, write: impl FnOnce(&mut Buffer, u32)) {
    if config::is_off() {
        return;
    }
    with_guard(nesting, |local| {
        // SAFETY: the buffer is this thread's own, and the guard keeps other uses of it out.
        let ready = local.buffer.get().and_then(|buffer| unsafe { buffer.as_ref() }.ready(text_bytes));
        if let Some(ticks) = ready.or_else(|| local.prepare(text_bytes, nesting)) {
            // SAFETY: as above.
            write(unsafe { local.buffer.get()?.as_mut() }, ticks);
        }
        Some(())
    });
}

/// Takes this thread's buffer from it, and runs `work` under the guard. The thread's next event gets another.
pub(crate) fn with_buffer_taken(work: impl FnOnce(Option<&'static mut Buffer>)) {
    with_guard(0, |local| {
        work(local.take_buffer());
        Some(())
    });
}

#[test]
fn the_guard_turns_away_only_what_is_nested_on_its_own_thread() {
    let nested = guarded(|| (guarded(|| 1), std::thread::spawn(|| guarded(|| 2)).join().unwrap()));
    assert_eq!((nested, guarded(|| 3)), (Some((None, Some(2))), Some(3)));
}
