//! What the agent wrote of one process's MPI calls.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use perfloom_call_paths::Module;
use perfloom_model::Nanos;
use perfloom_recording_codec::Record;
use perfloom_recording_codec::mpi::{Part, read_words};

use crate::fields::{text, time};

/// A thread whose last poll was this close to the end of its process was still polling.
const LAST_POLL_NS: Nanos = 250_000_000;

pub struct LoggedSite {
    pub call: String,
    pub module: Module,
    pub address: u64,
    pub count: u64,
    pub bytes: u64,
    pub time: Nanos,
}

#[derive(Clone, Copy)]
pub struct LoggedCommunicator {
    pub id: u64,
    pub rank: u32,
    pub side: u8,
}

#[derive(Clone)]
pub struct LoggedCall {
    pub site: u64,
    pub time: Range<Nanos>,
    /// It had not returned when its process ended.
    pub is_unfinished: bool,
    /// Where its parts lie among the log's.
    parts: Range<usize>,
}

struct OpenCall {
    tid: u64,
    site: u64,
    start: Nanos,
    /// When its last poll returned, if the thread was between polls.
    last_poll: Option<Nanos>,
}

#[derive(Default)]
pub struct MpiLog {
    pub sites: BTreeMap<u64, LoggedSite>,
    pub communicators: HashMap<u64, LoggedCommunicator>,
    /// The calls that were kept, by thread and in order of time.
    pub threads: BTreeMap<u64, Vec<LoggedCall>>,
    /// The times in which calls were only counted.
    pub gaps: Vec<Range<Nanos>>,
    pub last_time: Nanos,
    open: Vec<OpenCall>,
    parts: Vec<u8>,
    /// The thread of the next call, and the time from which that counts. It holds only within a chunk.
    cursor: Option<(u64, Nanos)>,
}

impl MpiLog {
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    pub fn start_chunk(&mut self) {
        self.cursor = None;
    }

    /// `None` if the record cannot be right.
    pub fn add(&mut self, record: Record) -> Option<()> {
        match record {
            Record::MpiSite { number, call, binary, build_id, address, totals } => {
                let [count, bytes, total] = read_words(totals)?;
                let (call, module) = (text(call), Module::binary(text(binary), build_id.to_vec()));
                self.sites
                    .insert(number, LoggedSite { call, module, address, count, bytes, time: time(total)? });
            }
            Record::MpiPythonSite { number, function, file, line } => {
                let site = self.sites.get_mut(&number)?;
                (site.module, site.address) = (Module::interpreted(&text(function), &text(file), 0), line);
            }
            Record::MpiOpenCall { tid, state } => {
                let [site, start, last_poll] = read_words(state)?;
                let (start, last_poll) = (time(start)?, Some(time(last_poll)?).filter(|&time| time > 0));
                self.open.extend((site != 0).then_some(OpenCall { tid, site, start, last_poll }));
            }
            Record::MpiCommunicator { number, id, rank, side } => {
                self.communicators
                    .insert(number, LoggedCommunicator { id, rank: rank.try_into().ok()?, side });
            }
            Record::MpiThread { tid, time: at } => self.cursor = Some((tid, time(at)?)),
            Record::MpiCall { site, after, duration, parts } => {
                let (tid, last_end) = self.cursor?;
                let start = time((last_end as u64).checked_add(after)?)?;
                let end = time((start as u64).checked_add(duration)?)?;
                self.cursor = Some((tid, end));
                self.parts.extend_from_slice(parts);
                let parts = self.parts.len() - parts.len()..self.parts.len();
                self.push(tid, LoggedCall { site, time: start..end, is_unfinished: false, parts });
            }
            Record::MpiGap { from, until } => self.gaps.push(time(from)?..time(until).unwrap_or(Nanos::MAX)),
            _ => {}
        }
        Some(())
    }

    fn push(&mut self, tid: u64, call: LoggedCall) {
        self.last_time = self.last_time.max(call.time.end);
        // The last calls of a run are kept in any case, and end the gap that they lie in.
        if let Some(gap) = self.gaps.last_mut().filter(|gap| call.time.end < gap.end || call.is_unfinished) {
            gap.end = call.time.start.clamp(gap.start, gap.end.max(gap.start));
        }
        self.threads.entry(tid).or_default().push(call);
    }

    /// Ends what was still open when the process ended, at `end`.
    pub fn close(&mut self, end: Nanos) {
        let end = end.max(self.last_time);
        for OpenCall { tid, site, start, last_poll } in std::mem::take(&mut self.open) {
            // A recording that is read while it is written can have a call both open and ended.
            let last_end =
                self.threads.get(&tid).and_then(|calls| calls.last()).map_or(0, |call| call.time.end);
            if start < last_end {
                continue;
            }
            let given_up = last_poll.filter(|&last_poll| end - last_poll > LAST_POLL_NS);
            let (time, is_unfinished) = (start..given_up.unwrap_or(end).max(start), given_up.is_none());
            if let Some(site) = self.sites.get_mut(&site).filter(|_| is_unfinished) {
                site.count = site.count.saturating_add(last_poll.is_none().into());
                site.time = site.time.saturating_add((time.end - last_poll.unwrap_or(start)).max(0));
            }
            self.push(tid, LoggedCall { site, time, is_unfinished, parts: 0..0 });
        }
        self.gaps.iter_mut().for_each(|gap| gap.end = gap.end.min(end));
        self.gaps.retain(|gap| !gap.is_empty());
    }

    pub fn parts_of(&self, call: &LoggedCall) -> impl Iterator<Item = Part> {
        let mut bytes = &self.parts[call.parts.clone()];
        std::iter::from_fn(move || Part::decode(&mut bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    fn closed(state: [u64; 3]) -> MpiLog {
        let (state, totals) = (state.map(u64::to_le_bytes), [5, 0, 50].map(u64::to_le_bytes));
        let totals = totals.as_flattened();
        let records = [
            Record::MpiSite { number: 1, call: b"MPI_Test", binary: b"", build_id: b"", address: 0, totals },
            Record::MpiOpenCall { tid: 7, state: state.as_flattened() },
            Record::MpiThread { tid: 7, time: 10 },
            Record::MpiCall { site: 1, after: 0, duration: 10, parts: &[] },
            Record::MpiGap { from: 20, until: u64::MAX },
        ];
        let mut log = MpiLog::default();
        records.into_iter().for_each(|record| log.add(record).unwrap());
        log.close(SECOND as Nanos);
        log
    }

    #[test]
    fn the_call_that_was_open_ends_the_gap_and_is_counted() {
        let log = closed([1, 100, 0]);
        let (last, site) = (&log.threads[&7][1], &log.sites[&1]);
        assert_eq!((last.time.clone(), last.is_unfinished), (100..SECOND as Nanos, true));
        assert_eq!((log.gaps[0].end, site.count, site.time), (100, 6, 50 + SECOND as Nanos - 100));
    }

    #[test]
    fn a_thread_is_taken_to_poll_until_the_end_only_if_it_did_so_lately() {
        let is_unfinished = |last_poll| closed([1, 100, last_poll]).threads[&7][1].is_unfinished;
        assert_eq!([SECOND / 2, SECOND - 1000].map(is_unfinished), [false, true]);
    }
}
