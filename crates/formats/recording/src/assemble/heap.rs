//! Gives the changes of a job's heap, and its allocations that failed, their threads and their call paths.

use foldhash::HashMap;
use perfloom_call_paths::FrameId;
use perfloom_model::*;
use perfloom_recording_codec::probe;

use super::job::Job;
use crate::heap::PathChange;
use crate::samples::SampleLog;

/// A row whose track is still to be made, and whose context is known only once the tree has been named.
struct Pending<R> {
    row: R,
    pid: u64,
    tid: u64,
    frame: FrameId,
}

/// The rows of one sampler's file.
pub struct LoggedHeap {
    changes: Vec<Pending<HeapChange>>,
    failures: Vec<Pending<FailedAllocation>>,
}

impl LoggedHeap {
    /// A path whose stack is missing is put on its process's main thread, below the root of cut stacks.
    pub fn take(log: &mut SampleLog) -> Self {
        let last_samples = log.threads.values().filter_map(|thread| thread.samples.last());
        let changes = std::mem::take(&mut log.heap).finish(last_samples.map(|it| it.time).max().unwrap_or(0));
        let of_probe = |probe| log.call_paths.iter().filter(move |path| path.probe == probe);
        let stacks: HashMap<u64, (u64, FrameId)> =
            of_probe(probe::HEAP).map(|path| (path.key, (path.tid, path.frame))).collect();
        let failures = Vec::from_iter(of_probe(probe::FAILED_ALLOCATION).map(|path| {
            let row = FailedAllocation { time: Logged(path.time), bytes: path.weight, ..Default::default() };
            Pending { row, pid: path.pid, tid: path.tid, frame: path.frame }
        }));
        let changes = changes.into_iter().map(|PathChange { pid, key, change }| {
            let (tid, frame) = stacks.get(&key).copied().unwrap_or_else(|| (pid, log.unknown_entry()));
            Pending { row: change, pid, tid, frame }
        });
        Self { changes: changes.collect(), failures }
    }

    /// The pid and tid of each row.
    pub fn threads(&self) -> impl Iterator<Item = (u64, u64)> {
        let of_changes = self.changes.iter().map(|change| (change.pid, change.tid));
        of_changes.chain(self.failures.iter().map(|failure| (failure.pid, failure.tid)))
    }
}

/// The rows of all jobs, each with its frame in the joined tree.
#[derive(Default)]
pub struct HeapRows {
    changes: Vec<(HeapChange, FrameId)>,
    failures: Vec<(FailedAllocation, FrameId)>,
    metrics: Option<HeapMetrics>,
}

impl HeapRows {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.failures.is_empty()
    }

    /// `frames` gives each frame of the file its place in the joined tree.
    pub fn add(&mut self, job: &mut Job, logged: LoggedHeap, frames: &[FrameId]) {
        for Pending { row, pid, tid, frame } in logged.changes {
            self.metrics.get_or_insert_with(|| job.builder.heap_metrics());
            let (track, time) = (job.thread(pid, tid, ""), Logged(row.time.0 - job.origin));
            self.changes.push((HeapChange { track, time, ..row }, frames[frame as usize]));
        }
        for Pending { row, pid, tid, frame } in logged.failures {
            let (track, time) = (job.thread(pid, tid, ""), Logged(row.time.0 - job.origin));
            self.failures.push((FailedAllocation { track, time, ..row }, frames[frame as usize]));
        }
    }

    /// `map` gives new ids to the tracks and metrics, if they have changed since the rows were added.
    pub fn finish(
        self,
        builder: &mut Builder,
        map: Option<&Remap>,
        context_of: impl Fn(FrameId) -> ContextId,
    ) {
        let track_of = |track| map.map_or(Some(track), |map| map.get(track));
        let metrics = self.metrics.and_then(|metrics| map.map_or(Some(metrics), |map| metrics.remap(map)));
        for (row, frame) in self.changes {
            let Some((track, metrics)) = track_of(row.track).zip(metrics) else { continue };
            builder.add_heap_change(HeapChange { track, context: context_of(frame), ..row }, metrics);
        }
        for (row, frame) in self.failures {
            let Some(track) = track_of(row.track) else { continue };
            builder.failed_allocations.push(FailedAllocation { track, context: context_of(frame), ..row });
        }
    }
}
