//! What is to be sampled, and how often.

use std::ops::Range;

use crate::hardware::Choice;

/// Prime, so that it keeps in step with nothing in the job.
const AUTOMATIC_FREQUENCY: f64 = 199.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Perf,
    Timer,
}

#[derive(Clone)]
pub struct Plan {
    /// `None` for perf events, or else timers.
    pub method: Option<Method>,
    /// Samples per second of CPU time; `None` for a rate that falls as the job ages.
    pub frequency: Option<f64>,
    /// What to sample besides CPU time.
    pub events: Vec<Choice>,
    /// How much of a stack is copied; a multiple of 8.
    pub stack_bytes: u32,
    pub with_blocked: bool,
    /// Whether stacks that have Python frames keep those of the interpreter's own code too.
    pub with_interpreter_frames: bool,
    /// Whether the agent may be preloaded into a job that is launched.
    pub with_agent: bool,
    /// Whether the agent counts the calls on files.
    pub with_files: bool,
    /// How many recorders of this launch are at work on this host, if that is known.
    pub ranks_on_host: Option<u32>,
    /// Whether the agent samples the heap.
    pub with_heap: bool,
    /// The monotonic times between which to sample.
    pub window: Range<u64>,
}

impl Plan {
    pub(super) fn frequency(&self) -> f64 {
        self.frequency.unwrap_or(AUTOMATIC_FREQUENCY)
    }

    pub(super) fn period_ns(&self) -> u64 {
        (1e9 / self.frequency()) as u64
    }
}

#[cfg(test)]
impl Plan {
    pub(super) fn usual() -> Self {
        Self {
            method: None,
            frequency: None,
            events: Vec::new(),
            stack_bytes: 32 << 10,
            with_blocked: true,
            with_interpreter_frames: false,
            with_agent: true,
            with_files: true,
            ranks_on_host: Some(1),
            with_heap: true,
            window: 0..u64::MAX,
        }
    }
}
