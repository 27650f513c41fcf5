//! Reads the totals of the job's heap, which the agent keeps in shared memory, and writes those that have changed.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use memmap2::{MmapOptions, MmapRaw};
use perfloom_recording_codec::Record;
use perfloom_recording_codec::heap_table::{PAGES, PATHS_PER_PAGE, PathTotals, Process, Table};

use super::event::{Event, News};
use super::log::Log;
use crate::procfs::exists;

/// No page is larger.
const ALIGNMENT: u64 = 64 << 10;

/// The time between two readings is this part of the job's age, within these bounds.
const READING_PARTS: u64 = 100;
const READING_PERIOD_NS: Range<u64> = 30_000_000..400_000_000;

/// All changes are written only each time that the job has aged by this part, so a long job's file grows slowly.
/// Between those times a change is written if it is the next part of the peak, and at least that large.
const FULL_WRITING_PARTS: u64 = 50;
const NOTABLE_PARTS: u64 = 200;
const LEAST_NOTABLE_BYTES: u64 = 1 << 20;

pub struct Heap {
    memory: MmapRaw,
    /// Where the table lies in the shared file.
    pub offset: u64,
    window: Range<u64>,
    /// For each page of a running process, what the recording has of its rows.
    written: HashMap<usize, [PathTotals; PATHS_PER_PAGE]>,
    next_reading: u64,
    next_full_writing: u64,
}

impl Heap {
    /// Adds the table to the end of `file`.
    pub fn append_to(file: &File, window: Range<u64>) -> io::Result<Self> {
        let (offset, bytes) = (file.metadata()?.len().next_multiple_of(ALIGNMENT), Table::bytes(PAGES));
        file.set_len(offset + bytes as u64)?;
        let memory = MmapOptions::new().offset(offset).len(bytes).map_raw(file)?;
        Ok(Self {
            memory,
            offset,
            window,
            written: HashMap::default(),
            next_reading: 0,
            next_full_writing: 0,
        })
    }

    fn table(memory: &MmapRaw) -> Table<'_> {
        // SAFETY: the mapping has that size, and the result borrows it.
        unsafe { Table::new(memory.as_mut_ptr(), PAGES) }
    }

    /// Ends a process that runs another program, which may have no agent to say so.
    pub fn note(&self, news: &News) {
        let &News { time, pid, event: Event::Exec, .. } = news else { return };
        let table = Self::table(&self.memory);
        let is_replaced = |process: &&Process| {
            process.is_running() && process.pid.load(Relaxed) == pid && process.started.load(Relaxed) < time
        };
        table.processes().iter().filter(is_replaced).for_each(|process| table.end(process));
    }

    pub fn read_if_due(&mut self, log: &mut Log, now: u64) {
        if now >= self.next_reading {
            let age = now.saturating_sub(self.window.start);
            self.next_reading =
                now + (age / READING_PARTS).clamp(READING_PERIOD_NS.start, READING_PERIOD_NS.end);
            let is_full = now >= self.next_full_writing;
            if is_full {
                self.next_full_writing = now + age / FULL_WRITING_PARTS;
            }
            self.read(log, now, is_full);
        }
    }

    /// Writes all that is left, and tells the processes that live on to stop.
    pub fn finish(mut self, log: &mut Log, now: u64) {
        self.read(log, now, true);
        Self::table(&self.memory).head.is_closed.store(true, Relaxed);
    }

    fn read(&mut self, log: &mut Log, now: u64, is_full: bool) {
        let (table, is_in_window) = (Self::table(&self.memory), now >= self.window.start);
        for (place, process) in table.processes().iter().enumerate() {
            if process.is_running() && !exists(process.pid.load(Relaxed)) {
                table.end(process);
            }
            let has_ended = process.has_ended();
            let time = if has_ended { process.ended.load(Relaxed).min(now) } else { now };
            if is_in_window && time >= self.window.start && (has_ended || process.is_running()) {
                let changes = changes(table, place, &mut self.written, is_full || has_ended);
                write(log, table, process, time, has_ended, &changes);
            }
            if has_ended {
                table.pages_of(place).for_each(|page| _ = self.written.remove(&page));
                table.release(place);
            }
        }
        let processes = table.head.unwatched.swap(0, Relaxed).into();
        if processes > 0 {
            log.put(Record::HeapLoss { processes, blocks: 0 });
        }
    }
}

/// The totals to write for the process at `place`, which are then taken to be `written`.
fn changes(
    table: Table,
    place: usize,
    written: &mut HashMap<usize, [PathTotals; PATHS_PER_PAGE]>,
    is_full: bool,
) -> Vec<PathTotals> {
    let (peak, mut changes) = (table.head.peak.load(Relaxed), Vec::new());
    let least = (peak / NOTABLE_PARTS).max(LEAST_NOTABLE_BYTES);
    for page in table.pages_of(place) {
        let written = written.entry(page).or_insert([PathTotals::default(); PATHS_PER_PAGE]);
        for (path, before) in table.pages[page].iter().zip(written) {
            let Some(totals) = path.read().filter(|totals| totals != before) else { continue };
            let known = if totals.key == before.key { *before } else { PathTotals::default() };
            let moved =
                totals.live.abs_diff(known.live).max(totals.part_of(peak).abs_diff(known.part_of(peak)));
            if is_full || moved >= least {
                *before = totals;
                path.note_logged(&totals);
                changes.push(totals);
            }
        }
    }
    changes
}

fn write(log: &mut Log, table: Table, process: &Process, time: u64, has_ended: bool, changes: &[PathTotals]) {
    if has_ended || !changes.is_empty() {
        let peak = if has_ended { &process.last_peak } else { &table.head.peak }.load(Relaxed);
        let (key, pid) = (process.key.load(Relaxed), process.pid.load(Relaxed).into());
        log.put(Record::HeapProcess { key, pid, time, peak, has_ended: has_ended.into() });
    }
    for &PathTotals { key, allocated, allocations, live, at_peak, peak } in changes {
        log.put(Record::HeapPath { key, allocated, allocations, live, at_peak, peak });
    }
    let blocks = process.lost.swap(0, Relaxed);
    if blocks > 0 {
        log.put(Record::HeapLoss { processes: 0, blocks });
    }
}
