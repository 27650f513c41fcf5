//! The agent as a tool of OMPT, which is how LLVM's and Intel's runtimes report. The numbers are those of the
//! OpenMP standard.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::null;

use arrayvec::ArrayVec;
use perfloom_recording_codec::host;
use perfloom_recording_codec::openmp::{kind, loss};

use super::regions::Regions;
use super::runtime::{for_each_hidden, is_runtime};
use super::tallies::{TallyId, note_loss};
use super::threads::{with_regions, with_state};
use crate::events::is_recording;
use crate::loaded::{self, Version};

const SCOPE_BEGIN: c_int = 1;
const INITIAL_TASK: c_int = 1;
const LEAGUE_OF_TEAMS: c_int = 0x4000_0000;

mod callback {
    pub const PARALLEL_BEGIN: i32 = 3;
    pub const PARALLEL_END: i32 = 4;
    pub const TASK_SCHEDULE: i32 = 6;
    pub const IMPLICIT_TASK: i32 = 7;
    pub const SYNC_REGION_WAIT: i32 = 16;
    pub const MUTEX_ACQUIRE: i32 = 26;
    pub const MUTEX_ACQUIRED: i32 = 27;
}

mod sync_region {
    /// Before OpenMP 5.1, this is the end of a loop as well as that of a region.
    pub const IMPLICIT_BARRIER: i32 = 2;
    pub const TASKWAIT: i32 = 5;
    pub const TASKGROUP: i32 = 6;
    pub const END_OF_REGION: i32 = 9;
    pub const END_OF_TEAMS: i32 = 10;
}

mod mutex {
    pub const CRITICAL: i32 = 5;
    pub const ATOMIC: i32 = 6;
    pub const ORDERED: i32 = 7;
}

/// What a task's data says while the task is set aside. Greater numbers stand for the tally of a wait.
const WAS_WORKING: u64 = 0;
const WAS_IDLE: u64 = 1;

/// The word that the runtime keeps for the tool with each region and each task.
type Data<'a> = Option<&'a mut u64>;

type Lookup = unsafe extern "C" fn(*const c_char) -> Option<unsafe extern "C" fn(c_int, *const ()) -> c_int>;
type StartTool = unsafe extern "C" fn(c_uint, *const c_char) -> *const Tool;

#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(Lookup, c_int, *mut c_void) -> c_int,
    finalize: extern "C" fn(*mut c_void),
    data: u64,
}

/// The runtime may write to its data.
static mut TOOL: Tool = Tool { initialize, finalize, data: 0 };

/// A runtime takes one tool, and asks the agent first. So the agent asks those that it hides, and stands aside
/// for any of the job's own.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: c_uint, runtime: *const c_char) -> *const Tool {
    let mut hidden = ArrayVec::<usize, 16>::new();
    for_each_hidden(|library| {
        let start = library.function(c"ompt_start_tool", Version::Default);
        if let Some(start) = start.filter(|_| !is_runtime(library)) {
            let _ = hidden.try_push(start);
        }
    });
    // SAFETY: a function of that name has this type, and gets what the runtime gave.
    let start = |address| unsafe { std::mem::transmute::<usize, StartTool>(address)(version, runtime) };
    let linked = hidden.into_iter().map(start).find(|tool| !tool.is_null());

    // If it gets no tool here, the runtime loads those that are listed, and then its own for ThreadSanitizer.
    let mut has_later_tool = host::variable("OMP_TOOL_LIBRARIES").is_some_and(|list| !list.is_empty());
    loaded::for_each(|library| has_later_tool |= library.defines(c"__tsan_init"));
    if linked.is_some() || has_later_tool {
        note_loss(loss::OTHER_TOOL);
        return linked.unwrap_or(null());
    }
    if is_recording() { &raw const TOOL } else { null() }
}

unsafe extern "C" fn initialize(lookup: Lookup, _device: c_int, _data: *mut c_void) -> c_int {
    let callbacks = [
        (callback::PARALLEL_BEGIN, parallel_begin as *const ()),
        (callback::PARALLEL_END, parallel_end as *const ()),
        (callback::IMPLICIT_TASK, implicit_task as *const ()),
        (callback::TASK_SCHEDULE, task_schedule as *const ()),
        (callback::SYNC_REGION_WAIT, sync_region_wait as *const ()),
        (callback::MUTEX_ACQUIRE, mutex_acquire as *const ()),
        (callback::MUTEX_ACQUIRED, mutex_acquired as *const ()),
    ];
    // SAFETY: the standard gives the function of that name this type, and each callback the one that it has here.
    unsafe {
        let Some(set_callback) = lookup(c"ompt_set_callback".as_ptr()) else { return 0 };
        for (event, function) in callbacks {
            set_callback(event, function);
        }
    }
    1
}

/// The totals are always in the file, so nothing is left to write.
extern "C" fn finalize(_data: *mut c_void) {}

/// An address within the call that returns to `return_address`, or 0 if the runtime gave none.
fn site_of(return_address: usize) -> usize {
    return_address.saturating_sub(1)
}

extern "C" fn parallel_begin(
    _task: usize,
    _frame: usize,
    region: Data,
    _threads: c_uint,
    flags: c_int,
    return_address: usize,
) {
    let site = if flags & LEAGUE_OF_TEAMS == 0 { site_of(return_address) } else { 0 };
    let identity = with_state(|state| {
        let body = std::mem::take(&mut state.next_body);
        let identity = if body == 0 { site } else { body };
        state.regions.iter_mut().for_each(|regions| regions.open(identity, site));
        identity
    });
    if let Some(region) = region {
        *region = identity.unwrap_or(0) as u64;
    }
}

extern "C" fn parallel_end(_region: usize, _task: usize, _flags: c_int, _return_address: usize) {
    with_regions(Regions::close);
}

extern "C" fn implicit_task(
    endpoint: c_int,
    region: Option<&u64>,
    task: Data,
    threads: c_uint,
    thread_number: c_uint,
    flags: c_int,
) {
    if flags & INITIAL_TASK != 0 {
        return;
    }
    if let Some(task) = task.filter(|_| endpoint == SCOPE_BEGIN) {
        *task = WAS_WORKING;
    }
    with_regions(|regions| match (endpoint, thread_number) {
        (SCOPE_BEGIN, 0) => regions.enter_as_opener(threads.into()),
        (SCOPE_BEGIN, _) => regions.enter_as_worker(region.map_or(0, |&identity| identity as usize)),
        _ => _ = regions.switch(None),
    });
}

/// A thread that waits may run tasks meanwhile, and that is work.
extern "C" fn task_schedule(prior: *mut u64, _status: c_int, next: *mut u64) {
    // Without a next task, the call only says that a detached task has been fulfilled.
    if prior.is_null() || next.is_null() {
        return;
    }
    with_regions(|regions| {
        let before = match regions.running() {
            running if running == regions.work() => WAS_WORKING,
            None => WAS_IDLE,
            Some(TallyId(wait)) => WAS_IDLE + 1 + u64::from(wait),
        };
        // SAFETY: both words are the tool's own, and belong to tasks of this thread. They may be the same word.
        let resumed = unsafe {
            prior.write(before);
            next.replace(WAS_WORKING)
        };
        regions.switch(match resumed {
            WAS_WORKING => regions.work(),
            WAS_IDLE => None,
            wait => Some(TallyId((wait - WAS_IDLE - 1) as u16)),
        });
    });
}

/// A worker hears of the end of a region's last barrier only when the next region starts, and without a region.
extern "C" fn sync_region_wait(
    what: c_int,
    endpoint: c_int,
    region: usize,
    _task: usize,
    return_address: usize,
) {
    let site = site_of(return_address);
    with_regions(|regions| {
        let is_last_barrier = matches!(what, sync_region::END_OF_REGION | sync_region::END_OF_TEAMS)
            || (what == sync_region::IMPLICIT_BARRIER && (site == 0 || site == regions.opening_site()));
        match (endpoint, what) {
            (SCOPE_BEGIN, _) if is_last_barrier => _ = regions.switch(None),
            (SCOPE_BEGIN, sync_region::TASKWAIT | sync_region::TASKGROUP) => {
                regions.begin_wait(kind::TASK_WAIT, site)
            }
            (SCOPE_BEGIN, _) => regions.begin_wait(kind::BARRIER, site),
            (_, sync_region::END_OF_REGION | sync_region::END_OF_TEAMS) => {}
            _ if region == 0 => {}
            _ => _ = regions.resume_work(),
        }
    });
}

/// Some runtimes report a test of a lock like a wait for it, and say nothing if the test fails. So a wait counts
/// only once it has ended.
extern "C" fn mutex_acquire(
    _what: c_int,
    _hint: c_uint,
    _implementation: c_uint,
    _lock: u64,
    return_address: usize,
) {
    with_state(|state| {
        state.lock_site = site_of(return_address);
        state.lock_asked_at = state.regions.as_mut().map_or(0, Regions::now);
    });
}

extern "C" fn mutex_acquired(what: c_int, _lock: u64, _return_address: usize) {
    let kind = match what {
        mutex::CRITICAL => kind::CRITICAL,
        mutex::ATOMIC => kind::ATOMIC,
        mutex::ORDERED => kind::ORDERED,
        _ => kind::LOCK,
    };
    with_state(|state| {
        let asked_at = std::mem::take(&mut state.lock_asked_at);
        let Some(regions) = state.regions.as_mut().filter(|_| asked_at != 0) else { return };
        let wait = regions.count(kind, state.lock_site);
        regions.switch_at(wait, asked_at);
        regions.resume_work();
    });
}
