//! Nests mapper, runtime and application calls inside the tasks that made them.

use std::cmp::Reverse;
use std::ops::Range;

use perfloom_model::{Ancestry, Builder, Id, Logged, Losses, Nanos, SpanId, TrackId, ids};

use super::event_index::EventIndex;
use crate::defects;
use crate::gather::Subject;

#[derive(Clone, Copy)]
pub struct TaskCall {
    pub task: SpanId,
    pub call: SpanId,
}

#[derive(Default)]
pub struct Calls {
    /// The calls are sorted by task, then by start, with the longer first.
    calls: Vec<TaskCall>,
    /// Whether each span has calls. Most tasks make no calls, and this spares them the search.
    makes_calls: Vec<bool>,
    ancestry: Ancestry,
}

impl Calls {
    pub fn nest(
        builder: &mut Builder,
        subjects: &[Subject],
        index: &EventIndex,
        own_tracks: &Range<TrackId>,
        losses: &mut Losses,
    ) -> Self {
        let spans = &builder.spans;
        let mut calls = Vec::new();
        let mut makes_calls = vec![false; spans.len()];
        for call in ids::<SpanId>(0..spans.len()).filter(|&span| is_call(builder, subjects, span)) {
            let event = index.events[call.index()];
            match index.find(event).filter(|task| spans.track[task.index()] == spans.track[call.index()]) {
                Some(task) => {
                    calls.push(TaskCall { task, call });
                    makes_calls[task.index()] = true;
                }
                // A call from outside any task names no task, which is no defect.
                None if event == 0 || !own_tracks.contains(&spans.track[call.index()]) => {}
                None => losses.note(defects::CALL_WITHOUT_TASK),
            }
        }
        calls.sort_by_key(|&TaskCall { task, call }| {
            (task, spans.start[call.index()], Reverse(spans.end[call.index()]))
        });

        let mut open: Vec<SpanId> = Vec::new();
        for of_task in calls.chunk_by(|a, b| a.task == b.task) {
            open.clear();
            for &TaskCall { task, call } in of_task {
                let spans = &builder.spans;
                let has_ended = |caller: &mut SpanId| spans.end[caller.index()] <= spans.start[call.index()];
                while open.pop_if(has_ended).is_some() {}
                builder.set_parent(call, open.last().copied().unwrap_or(task));
                open.push(call);
            }
        }
        Self { calls, makes_calls, ancestry: Ancestry::default() }
    }

    /// The innermost call of `task` that was open at `time`, or else the task.
    #[inline]
    pub fn open_at(&self, builder: &Builder, task: SpanId, time: Nanos) -> SpanId {
        let time = Logged(time);
        if !self.makes_calls[task.index()] {
            return task;
        }
        let spans = &builder.spans;
        let started =
            self.calls.partition_point(|it| (it.task, spans.start[it.call.index()]) <= (task, time));
        let latest = self.calls[..started].last().filter(|it| it.task == task).map(|it| it.call);
        let is_open = |call: SpanId| time < spans.end[call.index()];
        latest.and_then(|call| self.ancestry.find(&spans.parent, call, is_open)).unwrap_or(task)
    }

    /// Every nested call, with its task.
    pub fn with_tasks(&self) -> &[TaskCall] {
        &self.calls
    }
}

pub fn is_call(builder: &Builder, subjects: &[Subject], span: SpanId) -> bool {
    subjects.get(builder.spans.label[span.index()].index()).is_some_and(|subject| subject.is_call())
}
