//! What the recorder wrote of a job's heap: running totals for each call path, turned into changes.

use std::collections::BTreeMap;

use perfloom_model::{HeapChange, Logged, Losses, Nanos};
use perfloom_recording_codec::Record;
use perfloom_recording_codec::heap_table::PathTotals;

use crate::defects;
use crate::fields::time;

/// No total is larger, so that sums of changes do not overflow.
const MOST_BYTES: u64 = 1 << 62;

#[derive(Clone, Copy)]
struct LoggedProcess {
    pid: u64,
    /// The time of its last totals, and the job's peak until then.
    time: Nanos,
    peak: u64,
    has_ended: bool,
}

struct LoggedPath {
    /// The key of its process.
    process: u64,
    totals: PathTotals,
}

/// A change whose track and context are still to be found, and whose time is that of its host.
#[derive(Clone, Copy)]
pub struct PathChange {
    pub pid: u64,
    /// The key of its call path.
    pub key: u64,
    pub change: HeapChange,
}

#[derive(Default)]
pub struct HeapLog {
    /// Both are by their keys.
    processes: BTreeMap<u64, LoggedProcess>,
    paths: BTreeMap<u64, LoggedPath>,
    changes: Vec<PathChange>,
    /// The job's peak, and when it was first seen.
    peak: u64,
    peak_time: Nanos,
    /// The process whose paths follow, within the current chunk.
    current: Option<(u64, LoggedProcess)>,
}

impl HeapLog {
    pub fn start_chunk(&mut self) {
        self.current = None;
    }

    /// `None` if the record cannot be right.
    pub fn add(&mut self, record: Record, losses: &mut Losses) -> Option<()> {
        match record {
            Record::HeapProcess { key, pid, time: at, peak, has_ended } => {
                let process = LoggedProcess { pid, time: time(at)?, peak, has_ended: has_ended != 0 };
                if peak > self.peak {
                    (self.peak, self.peak_time) = (peak, process.time);
                }
                self.processes.insert(key, process);
                self.current = Some((key, process));
            }
            Record::HeapPath { key, allocated, allocations, live, at_peak, peak } => {
                let (process, LoggedProcess { pid, time, .. }) = self.current?;
                [allocated, allocations, live, at_peak]
                    .iter()
                    .all(|&total| total < MOST_BYTES)
                    .then_some(())?;
                let totals = PathTotals { key, allocated, allocations, live, at_peak, peak };
                let before = self.paths.insert(key, LoggedPath { process, totals });
                let before = before.map(|path| path.totals).unwrap_or_default();
                let change = HeapChange {
                    time: Logged(time),
                    allocated: allocated.saturating_sub(before.allocated),
                    allocations: allocations.saturating_sub(before.allocations),
                    growth: live as i64 - before.live as i64,
                    ..HeapChange::default()
                };
                if change.allocated > 0 || change.growth != 0 {
                    self.changes.push(PathChange { pid, key, change });
                }
            }
            Record::HeapLoss { processes, blocks } => {
                losses.add(defects::UNWATCHED_HEAP, processes, String::new);
                losses.add(defects::LOST_BLOCKS, blocks, String::new);
            }
            _ => {}
        }
        Some(())
    }

    /// All changes, with each path's part of the peak and what it held at the end. A process that is not known to
    /// have ended is taken to have lasted until `end`.
    pub fn finish(mut self, end: Nanos) -> Vec<PathChange> {
        for (&key, path) in &self.paths {
            let Some(&LoggedProcess { pid, time, peak, has_ended }) = self.processes.get(&path.process)
            else {
                continue;
            };
            let was_running = !has_ended || peak == self.peak;
            let (at_peak, at_end) =
                (if was_running { path.totals.part_of(self.peak) } else { 0 }, path.totals.live);
            let end = if has_ended { time } else { time.max(end) };
            let of_peak =
                HeapChange { time: Logged(self.peak_time.min(end)), at_peak, ..HeapChange::default() };
            let of_end = HeapChange { time: Logged(end), at_end, ..HeapChange::default() };
            let known = [(at_peak, of_peak), (at_end, of_end)].into_iter().filter(|&(bytes, _)| bytes > 0);
            self.changes.extend(known.map(|(_, change)| PathChange { pid, key, change }));
        }
        self.changes
    }
}

#[test]
fn a_process_that_ended_before_the_peak_has_no_part_of_it() {
    let process = |key, time, peak, has_ended| Record::HeapProcess { key, pid: key, time, peak, has_ended };
    let path = |key, live, at_peak, peak| Record::HeapPath {
        key,
        allocated: 90,
        allocations: 1,
        live,
        at_peak,
        peak,
    };
    let mut log = HeapLog::default();
    // Path 21 has not changed since the peak of 80, and path 22 has shrunk since.
    for record in [
        process(1, 5, 50, 1),
        path(11, 50, 0, 0),
        process(2, 9, 80, 0),
        path(21, 30, 0, 50),
        path(22, 10, 50, 80),
    ] {
        log.add(record, &mut Losses::default()).unwrap();
    }
    let changes = log.finish(20);
    let sums = |key| {
        let of_path = changes.iter().filter(|it| it.key == key).map(|it| it.change);
        of_path.fold((0, 0), |(at_peak, at_end), it| (at_peak + it.at_peak, at_end + it.at_end))
    };
    assert_eq!([11, 21, 22].map(sums), [(0, 50), (30, 30), (50, 10)]);
}
