//! What a thread's timer samples, and what it leaves to perf events.
//!
//! Perf events are preferred: they need no signal, and are not bound to the kernel's ticks. But they give each
//! new thread a whole period before its first sample, and without privileges they miss all time in the kernel.
//! So a thread's timer samples all of its youth, and after that only its time in the kernel.
//!
//! Nor do they have Python's frames, which only the thread itself can read at the sample's moment. So a thread that
//! runs Python keeps its timer for all its time.

use perfloom_recording_codec::timer_ring::Timing;

/// A thread's youth lasts for this many periods. What perf events lose at its end is then negligible.
pub const YOUTH_PERIODS: u64 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    AllTime,
    KernelTime,
    /// It takes no samples, and only looks now and then whether the thread has begun to run Python.
    Watch,
    Off,
}

impl Duty {
    /// `age` is the CPU time that the thread has used since it got its timer.
    pub fn at_age(timing: Timing, period: u64, age: u64, runs_python: bool) -> Self {
        let needs_timer = runs_python || age < YOUTH_PERIODS.saturating_mul(period);
        match timing {
            Timing::Always => Self::AllTime,
            Timing::WhileYoung | Timing::WhileYoungOrInKernel if needs_timer => Self::AllTime,
            Timing::WhileYoungOrInKernel => Self::KernelTime,
            Timing::WhileYoung => Self::Watch,
            Timing::Never => Self::Off,
        }
    }
}

#[test]
fn after_its_youth_a_thread_keeps_its_timer_only_for_what_perf_events_miss() {
    let young_and_old = |timing| [19, 20].map(|age| Duty::at_age(timing, 1, age, false));
    assert_eq!(young_and_old(Timing::WhileYoungOrInKernel), [Duty::AllTime, Duty::KernelTime]);
    assert_eq!(young_and_old(Timing::WhileYoung), [Duty::AllTime, Duty::Watch]);
    assert_eq!(young_and_old(Timing::Always), [Duty::AllTime; 2]);
    assert_eq!(young_and_old(Timing::Never), [Duty::Off; 2]);
    let with_python = [Timing::WhileYoung, Timing::Never].map(|timing| Duty::at_age(timing, 1, 20, true));
    assert_eq!(with_python, [Duty::AllTime, Duty::Off]);
}
