//! Where sampling starts: when the library is loaded, and in each new thread.

use std::ffi::{c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::Once;
use std::sync::atomic::Ordering;

use libc::{pthread_attr_t, pthread_t};
use perfloom_recording_codec::host;
use perfloom_recording_codec::timer_ring::{self, Message, Timing, kind};

use super::arrears::ThreadKind;
use super::real::{self, ThreadRoutine};
use super::{clock, connection, crash, handler, libraries, state, threads};
use crate::system::keeping_errno;
use crate::thread::guarded;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = start_once;

/// The library is also loaded late, as a tool of NVTX or Kokkos. It then hides no function from the job.
fn is_preloaded() -> bool {
    let name = timer_ring::LIBRARY_NAME.as_bytes();
    host::variable("LD_PRELOAD")
        .is_some_and(|list| list.as_bytes().windows(name.len()).any(|part| part == name))
}

fn start() -> Option<()> {
    let loaded_at = clock::cpu_time();
    #[cfg(target_env = "gnu")]
    crate::probes::files::remember_libraries();
    real::find_all();
    #[cfg(target_env = "gnu")]
    crate::probes::heap::find_all();
    is_preloaded().then(connection::connect)??;
    // SAFETY: zeros are a valid action, and with no new one the call only fills in the old.
    let jobs_action = unsafe {
        let mut action = std::mem::zeroed();
        real::sigaction(libc::SIGURG, std::ptr::null(), &mut action);
        action
    };
    threads::prepare_process()?;
    #[cfg(target_env = "gnu")]
    crate::probes::files::start(connection::file_table()?);
    libraries::start_afresh();
    connection::ring()?.header().forget_interpreter(state::OWNER.load(Ordering::Relaxed));
    #[cfg(target_env = "gnu")]
    super::python::find_linked();
    crash::SIGNALS.into_iter().for_each(crash::stand_in_for_default);
    if connection::timing() != Timing::Never && handler::install(&jobs_action) != 0 {
        return None;
    }
    let started = Message { cpu_time: clock::cpu_time(), ..connection::message(kind::STARTED, loaded_at) };
    connection::ring()?.send(started, |_, _| 0);
    threads::adopt(ThreadKind::of(0), false)
}

/// Another library's constructor may start threads before ours has run.
pub extern "C" fn start_once() {
    static STARTED: Once = Once::new();
    guarded(|| STARTED.call_once(|| _ = keeping_errno(start)));
}

struct NewThread {
    routine: ThreadRoutine,
    argument: *mut c_void,
    seems_blocked: bool,
}

/// Apart, so that nothing of it is left on the stack when the thread's own routine runs.
#[inline(never)]
fn prepare_thread(routine: ThreadRoutine, seems_blocked: bool) {
    guarded(|| keeping_errno(|| threads::adopt(ThreadKind::of(routine as usize), seems_blocked)));
}

unsafe extern "C" fn run_thread(new: *mut c_void) -> *mut c_void {
    // SAFETY: `pthread_create` allocated and filled the block for this thread alone.
    let NewThread { routine, argument, seems_blocked } = unsafe { new.cast::<NewThread>().read() };
    // SAFETY: as above.
    unsafe { libc::free(new) };
    prepare_thread(routine, seems_blocked);
    // SAFETY: the job gave this routine for this argument.
    unsafe { routine(argument) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: ThreadRoutine,
    argument: *mut c_void,
) -> c_int {
    start_once();
    let seems_blocked = state::of_this_thread().is_some_and(|creator| creator.seems_blocked.get());
    // SAFETY: the real function gets what the caller vouches for. The block is as large as what is put in
    // it, and is freed here only if no thread got it.
    unsafe {
        let new = if threads::is_sampled_process() {
            libc::malloc(size_of::<NewThread>())
        } else {
            std::ptr::null_mut()
        };
        if new.is_null() {
            return real::pthread_create(thread, attributes, routine, argument);
        }
        new.cast::<NewThread>().write(NewThread { routine, argument, seems_blocked });
        let error = real::pthread_create(thread, attributes, run_thread, new);
        if error != 0 {
            libc::free(new);
        }
        error
    }
}
