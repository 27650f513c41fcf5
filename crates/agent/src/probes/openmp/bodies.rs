//! Standing between GCC's runtime and the functions that it runs for regions and tasks.
//!
//! The runtime reads and writes the data that goes with such a body, in ways that depend on its version. So the
//! data is left alone, and only the body's address is replaced: by a numbered entry, which knows the body.

use std::arch::global_asm;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use perfloom_recording_codec::openmp::loss;

use super::regions::Regions;
use super::tallies::note_loss;
use super::threads::{ThreadState, with_state};

const ENTRY_BITS: u32 = 12;
const ENTRIES: usize = 1 << ENTRY_BITS;
const ENTRY_BYTES: usize = 16;

/// A body that finds this many entries taken by others goes without.
const MOST_PROBES: usize = 64;

/// Marks a task's body in [`BODIES`]. No code has an address with this bit.
const TASK: usize = 1 << 63;

/// For each entry, its body or 0. An entry is never given up, as a task may run at any later time.
static BODIES: [AtomicUsize; ENTRIES] = [const { AtomicUsize::new(0) }; _];

pub type Body = unsafe extern "C" fn(*mut c_void);

macro_rules! entries {
    ($($instruction:literal),*) => {
        global_asm!(
            ".pushsection .text.perfloom_openmp_entries,\"ax\",%progbits",
            ".balign {bytes}",
            ".globl perfloom_openmp_entries",
            ".hidden perfloom_openmp_entries",
            "perfloom_openmp_entries:",
            ".cfi_startproc",
            ".set .Lentry_number, 0",
            ".rept {count}",
            $($instruction,)*
            ".balign {bytes}",
            ".set .Lentry_number, .Lentry_number + 1",
            ".endr",
            ".cfi_endproc",
            ".popsection",
            bytes = const ENTRY_BYTES,
            count = const ENTRIES,
            run = sym run_body,
        );
    };
}

// Each entry passes its number as the second argument.
#[cfg(target_arch = "x86_64")]
entries!("mov esi, offset .Lentry_number", "jmp {run}");
#[cfg(target_arch = "aarch64")]
entries!("mov w1, #.Lentry_number", "b {run}");

unsafe extern "C" {
    fn perfloom_openmp_entries();
}

/// The address to give the runtime in place of `body`. `None` if the entries have run out.
#[inline]
pub fn entry_for(body: usize, is_task: bool) -> Option<usize> {
    let wanted = if is_task { body | TASK } else { body };
    let hash = wanted.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - ENTRY_BITS);
    let holds_body = |&number: &usize| match BODIES[number].load(Ordering::Relaxed) {
        // The runtime's own synchronisation carries this write to the threads that run the body.
        0 => (BODIES[number].compare_exchange(0, wanted, Ordering::Relaxed, Ordering::Relaxed))
            .map_or_else(|other| other == wanted, |_| true),
        other => other == wanted,
    };
    let Some(number) = (hash..hash + MOST_PROBES).map(|number| number % ENTRIES).find(holds_body) else {
        static IS_NOTED: AtomicBool = AtomicBool::new(false);
        if !IS_NOTED.swap(true, Ordering::Relaxed) {
            note_loss(loss::TOO_MANY_PLACES);
        }
        return None;
    };
    Some(perfloom_openmp_entries as *const () as usize + number * ENTRY_BYTES)
}

/// Starts the opening thread's share of a region. `false` on a thread that has not just opened one.
pub fn enter_as_opener(state: &mut ThreadState) -> bool {
    let function = std::mem::take(&mut state.team_size_function);
    if let Some(regions) = state.regions.as_mut().filter(|_| function != 0) {
        // SAFETY: the address is that of `omp_get_num_threads` in the runtime that runs the region.
        let threads = unsafe { std::mem::transmute::<usize, extern "C" fn() -> c_int>(function)() };
        regions.enter_as_opener(threads.max(1) as u64);
    }
    function != 0
}

/// This is the only frame of the agent's between the runtime and a body, which readers rely on.
unsafe extern "C" fn run_body(data: *mut c_void, number: u32) {
    let marked = BODIES[number as usize % ENTRIES].load(Ordering::Relaxed);
    let (body, is_task) = (marked & !TASK, marked & TASK != 0);
    let mut outer_body = 0;
    // A task interrupts a wait, which goes on after it. After a region's body, the thread waits for its team.
    let afterwards = with_state(|state| {
        outer_body = std::mem::replace(&mut state.body, body);
        if is_task {
            return state.regions.as_mut().and_then(Regions::resume_work);
        }
        if !enter_as_opener(state) {
            state.regions.as_mut()?.enter_as_worker(body);
        }
        None
    });
    // SAFETY: the job gave the runtime this body for this data.
    unsafe { std::mem::transmute::<usize, Body>(body)(data) };
    if let Some(tally) = afterwards {
        with_state(|state| {
            state.body = outer_body;
            state.regions.as_mut().map(|regions| regions.switch(tally))
        });
    }
}
