//! When the heap is watched: from the agent's start until the program begins to exit.

use std::ffi::{c_int, c_void};
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, Ordering};

use perfloom_recording_codec::heap_table::{PAGES, Page, Table};
use perfloom_recording_codec::host::monotonic_ns;

use super::ledger::{self, TABLE};
use super::local::local;
use super::schedule::FIRST_BYTES;
use super::switch::{self, is_on};
use super::{code, python, python_exit, sample};
use crate::loaded::{self, Library, Version};
use crate::probes::timer;
use crate::system::map;

/// The table takes no more than this part of a process's address space.
const ADDRESS_SPACE_SHARE: u64 = 256;

/// The constructors of other libraries run before the agent's. A large block is not one of the loader's or of the
/// C library's own start, so it is safe to start the agent for it.
pub fn is_on_for_large_block() -> bool {
    static HAS_TRIED: AtomicBool = AtomicBool::new(false);
    if TABLE.get().is_none() && !HAS_TRIED.swap(true, Ordering::Relaxed) {
        timer::start_once();
    }
    is_on()
}

/// What the binaries that a program starts with mean for its heap.
#[derive(Default)]
struct Survey {
    has_sanitizer: bool,
    /// A binary before the agent has a `malloc`, so that ours is never called.
    has_own_malloc: bool,
    /// `__cxa_thread_atexit_impl`, which glibc has had since 2.18.
    at_thread_exit: Option<usize>,
    program: Option<Library<'static>>,
    interpreter: Option<Library<'static>>,
}

fn survey() -> Survey {
    let (mut survey, mut is_past_agent) = (Survey::default(), false);
    loaded::for_each(|library| {
        // SAFETY: the binaries that a program starts with are never unloaded.
        let library = unsafe { std::mem::transmute::<Library<'_>, Library<'static>>(library) };
        survey.program.get_or_insert(library);
        is_past_agent |= library.is_agent();
        let Some(symbols) = library.symbols().filter(|_| !library.is_agent()) else { return };
        let defines = |name| symbols.definition(name, Version::Default).is_some();
        if defines(c"malloc") {
            survey.has_own_malloc |= !is_past_agent;
            survey.has_sanitizer |= defines(c"__sanitizer_set_report_path");
            let found = symbols.definition(c"__cxa_thread_atexit_impl", Version::Default);
            survey.at_thread_exit = survey.at_thread_exit.or(found);
        }
        if survey.interpreter.is_none() && defines(c"PyMem_SetAllocator") {
            survey.interpreter = Some(library);
        }
    });
    survey
}

fn map_table(file: RawFd, offset: usize) -> Option<Table<'static>> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    let pages = PAGES.min((limit.rlim_cur / ADDRESS_SPACE_SHARE) as usize / size_of::<Page>());
    let memory = map(Table::bytes(pages), libc::MAP_SHARED, file, offset).ok()?;
    // SAFETY: that much was just mapped, and it is never unmapped.
    Some(unsafe { Table::new(memory.as_ptr(), pages) })
}

/// `exit` runs its thread's destructors before any other, so this one sees the heap before the destructors of static
/// objects free it. An exit from another thread is seen only after those.
fn end_with_main_thread(register: usize) {
    type Register = unsafe extern "C" fn(extern "C" fn(*mut c_void), *mut c_void, *const c_void) -> c_int;
    extern "C" fn at_exit(_: *mut c_void) {
        end();
    }
    // SAFETY: that is the function's type. Its last argument is any address in the calling binary.
    unsafe {
        std::mem::transmute::<usize, Register>(register)(
            at_exit,
            std::ptr::null_mut(),
            (&raw const TABLE).cast(),
        )
    };
}

/// `file` has the job's table at `offset`. A sanitizer's heap is left alone, since its reports name its callers.
pub fn start(file: RawFd, offset: usize) -> Option<()> {
    let survey = survey();
    (!survey.has_sanitizer).then_some(())?;
    TABLE.set(map_table(file, offset)?).ok()?;
    code::start();
    // Registering allocates, and an allocator of the job's own may not be ready for that.
    let is_main_thread = || crate::system::thread_id() == std::process::id();
    if let Some(register) = survey.at_thread_exit.filter(|_| !survey.has_own_malloc && is_main_thread()) {
        end_with_main_thread(register);
    }
    if let Some((program, interpreter)) = survey.program.zip(survey.interpreter) {
        python::wrap(interpreter);
        python_exit::watch(program, interpreter);
    }
    local().schedule.start(monotonic_ns(), FIRST_BYTES);
    switch::turn(true);
    Some(())
}

/// Call it when the program begins to exit.
pub fn end() {
    if ledger::exists() && timer::threads::is_sampled_process() {
        sample::unless_busy(|| {
            sample::with_ledger(|ledger| {
                ledger.close();
                Some(())
            })
        });
    }
}

/// The child picks other blocks than its siblings, and like a new program pays for no sample if it is short.
pub fn after_fork() {
    if is_on() {
        ledger::after_fork();
        code::after_fork();
        local().schedule.start(monotonic_ns(), FIRST_BYTES);
    }
}
