//! What each thread that uses OpenMP keeps.
//!
//! GCC's runtime starts new threads for every nested region. So a thread that ends leaves its state to the
//! next, which goes on with its tallies, and the file grows only with the threads that are alive at once.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;

use super::regions::Regions;
use super::routes::Routes;
use super::tallies;
use crate::config;
use crate::system::{ForkSafe, keeping_errno, map_zeros};
use crate::thread::guarded;

pub struct ThreadState {
    pub routes: Routes,
    /// `None` if nothing is recorded.
    pub regions: Option<Regions>,
    /// The body of the region or task that the thread runs, or 0.
    pub body: usize,
    /// The runtime's `omp_get_num_threads`, from when the thread opens a region until it starts on its share.
    pub team_size_function: usize,
    /// The body of a region that the thread is about to open on a runtime with OMPT, which does not tell it. Or 0.
    pub next_body: usize,
    /// How many of the open regions were begun by a call that returns before they end.
    pub split_regions: usize,
    /// When the thread last asked for a lock through OMPT, and the address of that call.
    pub lock_asked_at: u64,
    pub lock_site: usize,
    next_idle: Option<&'static mut ThreadState>,
}

/// It has no destructor, so it works from other destructors too.
struct Local {
    /// It is taken out while it is in use.
    state: Cell<Option<&'static mut ThreadState>>,
    has_state: Cell<bool>,
}

thread_local! {
    static LOCAL: Local = const { Local { state: Cell::new(None), has_state: Cell::new(false) } };
}

/// A list, linked through [`ThreadState::next_idle`].
static IDLE: ForkSafe<Option<&'static mut ThreadState>> = ForkSafe::new(None);

fn exit_key() -> Option<libc::pthread_key_t> {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    *KEY.get_or_init(|| crate::thread::new_key(at_thread_exit))
}

extern "C" fn at_thread_exit(_: *mut c_void) {
    let Some(state) = LOCAL.with(|local| local.state.take()) else { return };
    state.regions.iter_mut().for_each(Regions::leave_all);
    (state.body, state.team_size_function, state.split_regions) = (0, 0, 0);
    let mut idle = IDLE.lock();
    state.next_idle = idle.take();
    *idle = Some(state);
}

fn take_idle() -> Option<&'static mut ThreadState> {
    let mut idle = IDLE.lock();
    let state = idle.take()?;
    *idle = state.next_idle.take();
    Some(state)
}

fn new_state() -> Option<&'static mut ThreadState> {
    let mut place = map_zeros(size_of::<ThreadState>()).ok()?.cast::<ThreadState>();
    // SAFETY: the mapping is new, large enough, aligned to a page, and never unmapped. Zeros are the empty value
    // of every other field. The whole is not built on the stack, which may be small.
    unsafe {
        (&raw mut (*place.as_ptr()).regions).write(config::get().and_then(Regions::new));
        Some(place.as_mut())
    }
}

#[cold]
#[inline(never)]
fn first_state(local: &Local) -> Option<&'static mut ThreadState> {
    if local.has_state.get() {
        return None;
    }
    let lend = || {
        local.has_state.set(true);
        // SAFETY: the key is valid. Any value but null makes its destructor run.
        unsafe { libc::pthread_setspecific(exit_key()?, std::ptr::dangling()) };
        take_idle().or_else(new_state)
    };
    guarded(|| keeping_errno(lend))?
}

/// `None` if the thread has no state, or is already using it.
#[inline(always)]
pub fn with_state<T>(work: impl FnOnce(&mut ThreadState) -> T) -> Option<T> {
    // SAFETY: it has no destructor, so it lives as long as this thread.
    let local = unsafe { &*LOCAL.with(std::ptr::from_ref) };
    let state = local.state.take().or_else(|| first_state(local))?;
    let result = work(state);
    local.state.set(Some(state));
    Some(result)
}

/// The same for a thread's regions. `None` also if nothing is recorded.
#[inline(always)]
pub fn with_regions<T>(work: impl FnOnce(&mut Regions) -> T) -> Option<T> {
    with_state(|state| state.regions.as_mut().map(work))?
}

/// The parent's tallies are still mapped in a child, which must not add to them.
///
/// # Safety
/// The caller must be the only thread.
pub unsafe fn after_fork() {
    tallies::after_fork();
    LOCAL.with(|local| {
        local.state.set(None);
        local.has_state.set(false);
    });
    // SAFETY: the caller is the only thread, and nothing forks while it holds the lock.
    unsafe { IDLE.reset_in_child(None) };
}
