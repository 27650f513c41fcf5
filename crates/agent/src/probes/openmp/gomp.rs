//! The functions of GCC's runtime that the agent takes the place of.

use std::ffi::{CStr, c_int, c_void};

use perfloom_recording_codec::openmp::kind::{ATOMIC, BARRIER, CRITICAL, LOCK, ORDERED, TASK_WAIT};

use super::bodies::{self, Body};
use super::regions::Regions;
use super::runtime::{Target, Wanted, find_route};
use super::threads::{ThreadState, with_state};
use crate::probes::stubs::{Decision, stub};
use crate::system::keeping_errno;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It runs a whole region, whose body is its first argument.
    Region,
    /// It starts a region's other threads, and the caller then runs the body itself. GCC did so before 4.9.
    RegionStart,
    RegionEnd,
    /// It hands over tasks, whose body is its first argument.
    Task,
    /// It may wait. The number is one of `openmp::kind`.
    Wait(u8),
    /// It takes the lock that is its first argument. The named function does so only if the lock is free.
    Lock(&'static CStr),
}

struct Function {
    wanted: Wanted,
    role: Role,
}

impl Function {
    const fn new(name_and_nul: &'static str, role: Role) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name_and_nul.as_bytes()) else { panic!("no NUL") };
        let helper = match role {
            Role::Region | Role::RegionStart => Some(c"omp_get_num_threads"),
            Role::Lock(attempt) => Some(attempt),
            _ => None,
        };
        Self { wanted: Wanted { name, helper }, role }
    }

    fn has_body(&self) -> bool {
        matches!(self.role, Role::Region | Role::RegionStart | Role::Task)
    }
}

macro_rules! functions {
    ($($role:expr => $($name:ident)+;)*) => {
        #[allow(non_camel_case_types, reason = "each has the name of its function")]
        enum Number { $($($name,)+)* }

        static FUNCTIONS: &[Function] = &[$($(Function::new(concat!(stringify!($name), "\0"), $role),)+)*];

        $($(stub!($name, Number::$name as u8, before_call, after_call);)+)*
    };
}

functions! {
    Role::Region =>
        GOMP_parallel GOMP_parallel_reductions GOMP_parallel_sections GOMP_parallel_loop_static
        GOMP_parallel_loop_dynamic GOMP_parallel_loop_guided GOMP_parallel_loop_runtime
        GOMP_parallel_loop_nonmonotonic_dynamic GOMP_parallel_loop_nonmonotonic_guided
        GOMP_parallel_loop_nonmonotonic_runtime GOMP_parallel_loop_maybe_nonmonotonic_runtime;
    Role::RegionStart =>
        GOMP_parallel_start GOMP_parallel_sections_start GOMP_parallel_loop_static_start
        GOMP_parallel_loop_dynamic_start GOMP_parallel_loop_guided_start GOMP_parallel_loop_runtime_start;
    Role::RegionEnd => GOMP_parallel_end;
    Role::Task => GOMP_task GOMP_taskloop GOMP_taskloop_ull;
    Role::Wait(BARRIER) =>
        GOMP_barrier GOMP_barrier_cancel GOMP_loop_end GOMP_loop_end_cancel GOMP_sections_end
        GOMP_sections_end_cancel GOMP_single_copy_start GOMP_single_copy_end;
    Role::Wait(TASK_WAIT) => GOMP_taskwait GOMP_taskwait_depend GOMP_taskgroup_end;
    Role::Wait(CRITICAL) => GOMP_critical_start GOMP_critical_name_start;
    Role::Wait(ORDERED) => GOMP_ordered_start;
    Role::Wait(ATOMIC) => GOMP_atomic_start;
    Role::Lock(c"omp_test_lock") => omp_set_lock;
    Role::Lock(c"omp_test_lock_") => omp_set_lock_;
    Role::Lock(c"omp_test_nest_lock") => omp_set_nest_lock;
    Role::Lock(c"omp_test_nest_lock_") => omp_set_nest_lock_;
}

extern "C" fn do_nothing() -> usize {
    0
}

unsafe extern "C" fn run_alone(body: Body, data: *mut c_void) {
    // SAFETY: the job gave this body for this data.
    unsafe { body(data) }
}

fn jump_to(target: usize) -> Decision {
    Decision { target, report_return: 0 }
}

/// A program without a runtime gets here only because it looked for the function, and found the agent's.
fn pass_on(function: &Function, target: Target) -> Decision {
    jump_to(match (target.function, function.role) {
        (0, Role::Region | Role::Task) => run_alone as *const () as usize,
        (0, _) => do_nothing as *const () as usize,
        (real, _) => real,
    })
}

extern "C" fn before_call(number: u8, first_argument: &mut usize, return_address: usize) -> Decision {
    let function = &FUNCTIONS[usize::from(number)];
    let mut site = return_address - 1;
    // A body is in the binary that made the call, even where that call is a jump and leaves no return address.
    let caller = if function.has_body() { *first_argument } else { site };
    let decision = with_state(|state| {
        let is_in_region = state.body != 0 || state.regions.as_ref().is_some_and(Regions::is_in_region);
        let mut route = state.routes.get(number, &function.wanted, caller, !is_in_region);
        if !route.is_imported && !function.has_body() && state.body != 0 {
            site = state.body;
            route = state.routes.get(number, &function.wanted, site, false);
        }
        if !route.target.is_measured && matches!(function.role, Role::Region | Role::RegionStart) {
            state.next_body = caller;
        }
        let measured =
            route.target.is_measured.then(|| measure(state, function, route.target, first_argument, site));
        measured.flatten().unwrap_or_else(|| pass_on(function, route.target))
    });
    decision.unwrap_or_else(|| {
        pass_on(function, keeping_errno(|| find_route(function.wanted, caller, false)).target)
    })
}

/// `None` if the call is to be passed on with nothing to do after it.
#[inline(always)]
fn measure(
    state: &mut ThreadState,
    function: &Function,
    target: Target,
    first_argument: &mut usize,
    site: usize,
) -> Option<Decision> {
    let regions = state.regions.as_mut()?;
    match function.role {
        Role::Region | Role::RegionStart => {
            let entry = bodies::entry_for(*first_argument, false);
            regions.open(entry.map_or(0, |_| *first_argument), site);
            state.team_size_function = entry.map_or(0, |_| target.helper);
            state.split_regions += usize::from(function.role == Role::RegionStart);
            *first_argument = entry.unwrap_or(*first_argument);
        }
        Role::RegionEnd => {
            state.split_regions = state.split_regions.checked_sub(1)?;
            regions.switch(None);
        }
        Role::Task => {
            *first_argument = bodies::entry_for(*first_argument, true)?;
            return None;
        }
        Role::Wait(kind) => regions.begin_wait(kind, site),
        // Most locks are free, and taking one of those needs no clock.
        Role::Lock(_) if try_lock(target.helper, *first_argument) => {
            regions.count(LOCK, site);
            return Some(jump_to(do_nothing as *const () as usize));
        }
        Role::Lock(_) => regions.begin_wait(LOCK, site),
    }
    Some(Decision { target: target.function, report_return: 1 })
}

#[inline(always)]
fn try_lock(attempt: usize, lock: usize) -> bool {
    // SAFETY: the address is that of the runtime's function for testing the kind of lock that the job passed.
    attempt != 0 && unsafe { std::mem::transmute::<usize, extern "C" fn(usize) -> c_int>(attempt)(lock) } != 0
}

extern "C" fn after_call(number: u8, result: usize) -> usize {
    with_state(|state| match FUNCTIONS[usize::from(number)].role {
        Role::RegionStart => _ = bodies::enter_as_opener(state),
        Role::Region | Role::RegionEnd => state.regions.iter_mut().for_each(Regions::close),
        Role::Task | Role::Wait(_) | Role::Lock(_) => _ = state.regions.as_mut().map(Regions::resume_work),
    });
    result
}
