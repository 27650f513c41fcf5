//! Nests mapper, runtime and application calls inside the tasks that made them.

use std::cmp::Reverse;

use perfloom_model::{Ancestry, Builder, Id, Nanos, SpanId, ids};

use super::{Run, is_call};
use crate::legion::defects;

/// Each task with each of its calls, sorted by task, then start, longer first.
#[derive(Default)]
pub struct Calls {
    calls: Vec<(SpanId, SpanId)>,
    /// Per span. Most tasks make no calls, and this spares them the search.
    makes_calls: Vec<bool>,
    ancestry: Ancestry,
}

impl Calls {
    pub fn nest(run: &mut Run) -> Self {
        let Run { builder, subjects, index, losses, .. } = run;
        let spans = &builder.spans;
        let mut calls = Vec::new();
        let mut makes_calls = vec![false; spans.len()];
        for call in ids::<SpanId>(0..spans.len()).filter(|&span| is_call(builder, subjects, span)) {
            let event = index.events[call.index()];
            match index.find(event).filter(|task| spans.track[task.index()] == spans.track[call.index()]) {
                Some(task) => {
                    calls.push((task, call));
                    makes_calls[task.index()] = true;
                }
                // A call from outside any task names none.
                None if event == 0 => {}
                None => losses.note(defects::CALL_WITHOUT_TASK),
            }
        }
        calls
            .sort_by_key(|&(task, call)| (task, spans.start[call.index()], Reverse(spans.end[call.index()])));

        let mut open: Vec<SpanId> = Vec::new();
        for of_task in calls.chunk_by(|a, b| a.0 == b.0) {
            open.clear();
            for &(task, call) in of_task {
                let spans = &builder.spans;
                while open.pop_if(|caller| spans.end[caller.index()] <= spans.start[call.index()]).is_some() {
                }
                builder.set_parent(call, open.last().copied().unwrap_or(task));
                open.push(call);
            }
        }
        Self { calls, makes_calls, ancestry: Ancestry::default() }
    }

    /// The innermost call of `task` that was open at `time`, or else the task.
    #[inline]
    pub fn open_at(&self, builder: &Builder, task: SpanId, time: Nanos) -> SpanId {
        if !self.makes_calls[task.index()] {
            return task;
        }
        let spans = &builder.spans;
        let started =
            self.calls.partition_point(|&(owner, call)| (owner, spans.start[call.index()]) <= (task, time));
        let latest = self.calls[..started].last().filter(|(owner, _)| *owner == task).map(|&(_, call)| call);
        let is_open = |call: SpanId| time < spans.end[call.index()];
        latest.and_then(|call| self.ancestry.find(&spans.parent, call, is_open)).unwrap_or(task)
    }

    /// Every nested call, with its task.
    pub fn with_tasks(&self) -> &[(SpanId, SpanId)] {
        &self.calls
    }
}
