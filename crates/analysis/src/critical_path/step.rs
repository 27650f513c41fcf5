//! One step of the critical path, and the table of them.

use arrow_array::RecordBatch;
use perfloom_model::*;

use crate::table::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Startup,
    Running,
    Copying,
    Allocated,
    Waiting,
    Ready,
    Message,
    Deferred,
    Unknown,
    Idle,
    Shutdown,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Startup => "startup",
            Self::Running => "running",
            Self::Copying => "copying",
            Self::Allocated => "allocated",
            Self::Waiting => "waiting",
            Self::Ready => "ready",
            Self::Message => "message",
            Self::Deferred => "deferred",
            Self::Unknown => "unknown",
            Self::Idle => "idle",
            Self::Shutdown => "shutdown",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Startup => "before the first step",
            Self::Running => "code was executing",
            Self::Copying => "data was being moved or filled",
            Self::Allocated => "memory was held that the next step needed",
            Self::Waiting => "blocked, until the news of its cause came",
            Self::Ready => "could run, and was being scheduled",
            Self::Message => "a message was on its way",
            Self::Deferred => "between its cause and being ready",
            Self::Unknown => "waiting for something that is not in the input",
            Self::Idle => "no cause is recorded; the last thing to run stands in",
            Self::Shutdown => "after the last step",
        }
    }
}

/// A stretch of placed time, charged to the span that ran in it or was held up by it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub span: Option<SpanId>,
    pub state: State,
    pub start: Nanos,
    pub end: Nanos,
}

pub fn table_of(profile: &Profile, steps: &[Step]) -> RecordBatch {
    columns(profile, &Vec::from_iter(steps.iter().copied().enumerate()))
}

/// Each step comes with its number.
pub(super) fn columns(profile: &Profile, rows: &[(usize, Step)]) -> RecordBatch {
    Table::of(rows)
        .id("step", |&(number, _)| number)
        .int("span", |(_, step)| Maybe::from(step.span))
        .text("name", |(_, step)| step.span.map_or("", |span| profile.span_name(span)))
        .int("track", |(_, step)| Maybe::from(step.span.map(|span| profile.spans.track[span])))
        .text("state", |(_, step)| step.state.name())
        .int("start_ns", |(_, step)| step.start)
        .int("end_ns", |(_, step)| step.end)
        .finish()
}
