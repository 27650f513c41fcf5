//! Copying the totals of the job's files from the agent's table into the recording.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering;

use perfloom_recording_codec::counter::{self, Pairing};
use perfloom_recording_codec::file_table::{FileTable, NameId};
use perfloom_recording_codec::files::{CallClass, Sums};
use perfloom_recording_codec::{Record, naming};

use super::log::Log;

/// At first a stack is taken for about each millisecond in calls.
const FIRST_PERIOD_BITS_OF_COUNTER: u8 = 21;
const FIRST_PERIOD_BITS_OF_CLOCK: u8 = 20;

/// After so many stacks the period doubles, so their number grows with the logarithm of the time in calls.
const STACKS_FOR_PERIOD: u64 = 1024;

/// Totals that have changed are written again once this long has passed for each byte of the last time...
const NANOS_FOR_BYTE: u64 = 10_000_000;

/// ...or this part of the job's age, which is the most that a recorder's death can cost.
const AGE_SHARE: u64 = 8;

/// What the recording says of one name.
#[derive(Clone, Default)]
struct Written {
    kind: Option<u8>,
    totals: Vec<u8>,
}

pub struct FileTotals {
    /// `None` if the agent counts in nanoseconds.
    origin: Option<Pairing>,
    /// When to start counting.
    start: u64,
    /// By id.
    written: Vec<Written>,
    due: u64,
}

impl FileTotals {
    /// Call it before the job starts.
    pub fn prepare(table: &FileTable, start: u64, now: u64) -> Self {
        let origin = counter::is_trusted().then(Pairing::now);
        table.uses_counter.store(origin.is_some().into(), Ordering::Relaxed);
        table.prepare();
        let totals = Self { origin, start, written: Vec::new(), due: 0 };
        totals.pace(table, now, 0);
        totals
    }

    /// Tells the agent whether to count, and how often to send a stack now that it has sent `stacks`.
    pub fn pace(&self, table: &FileTable, now: u64, stacks: u64) {
        let first =
            if self.origin.is_some() { FIRST_PERIOD_BITS_OF_COUNTER } else { FIRST_PERIOD_BITS_OF_CLOCK };
        let bits = first + (stacks / STACKS_FOR_PERIOD).min(40) as u8;
        table.period_bits.store(if now < self.start { 0 } else { bits }, Ordering::Relaxed);
    }

    pub fn write_if_due(&mut self, table: &FileTable, log: &mut Log, now: u64) {
        if now >= self.due {
            let bytes = self.write(table, log) as u64;
            self.due = now + (bytes * NANOS_FOR_BYTE).min(now.saturating_sub(self.start) / AGE_SHARE);
        }
    }

    /// Writes the totals that have changed, and returns about how many bytes those took.
    pub fn write(&mut self, table: &FileTable, log: &mut Log) -> usize {
        let (mut totals, mut bytes) = (Vec::new(), 0);
        for id in table.ids() {
            self.written.resize(self.written.len().max(usize::from(id) + 1), Written::default());
            totals.clear();
            let all = CallClass::all().map(|class| (class, table.tally(id, class).get()));
            all.filter(|(_, sums)| *sums != Sums::default())
                .for_each(|(class, sums)| sums.encode(class, &mut totals));
            if totals != self.written[usize::from(id)].totals && !is_of_recording(table, id) {
                self.write_name(table, id, log);
                log.put(Record::FileTotals { id: id.into(), totals: &totals });
                bytes += totals.len() + 4;
                self.written[usize::from(id)].totals.clone_from(&totals);
            }
        }
        if let programs @ 1.. = table.unseen_streams.swap(0, Ordering::Relaxed) {
            log.put(Record::UnseenStreams { programs: programs.into() });
        }
        if bytes > 0 {
            log.put(Record::FileClock {
                tick_ns: self.origin.map_or(1.0, |it| Pairing::now().tick_ns_since(it)),
            });
        }
        bytes
    }

    /// Writes the name and those of its directories, where the recording lacks them.
    fn write_name(&mut self, table: &FileTable, mut id: NameId, log: &mut Log) {
        while id != 0 {
            let (parent, kind) = (table.parent(id), table.kind(id));
            if self.written[usize::from(id)].kind.replace(kind) == Some(kind) {
                return;
            }
            let text = Vec::from_iter(table.text(id));
            log.put(Record::FileName { id: id.into(), parent: parent.into(), kind, text: &text });
            id = parent;
        }
    }
}

/// A program that has the stamps linked into itself writes them by calls that the agent takes for the job's.
fn is_of_recording(table: &FileTable, id: NameId) -> bool {
    naming::owner(OsStr::from_bytes(&Vec::from_iter(table.text(id))).as_ref()).is_some()
}
