//! The records inside a chunk: a tag, a length, and fields. From tag 128 on there is no
//! length, and the fields take three bytes.
//!
//! A reader skips tags that it does not know, and bytes after the fields that it knows. So later
//! writers can add both without a new version. Times are `CLOCK_MONOTONIC` nanoseconds.

use crate::wire::Wire;

macro_rules! records {
    ($($(#[$doc:meta])* $tag:literal $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? })*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Record<'a> {
            $($(#[$doc])* $name { $($(#[$field_doc])* $field: $type),* },)*
            /// Like `Begin` and `End`, with `ticks` since the last begin, end or anchor.
            ShortBegin { ticks: u16, slot: u8 },
            ShortEnd { ticks: u16 },
            /// A record from a later writer.
            Unknown,
        }

        impl<'a> Record<'a> {
            pub fn encode(&self, out: &mut Vec<u8>) {
                let start = out.len();
                match self {
                    $(Self::$name { $($field),* } => {
                        out.extend([$tag, 0]);
                        $($field.put(out);)*
                    })*
                    Self::ShortBegin { ticks, slot } => return out.extend(short_begin(*ticks, *slot)),
                    Self::ShortEnd { ticks } => return out.extend(short_end(*ticks)),
                    Self::Unknown => return,
                }
                match out.len() - start - 2 {
                    length @ ..0x80 => out[start + 1] = length as u8,
                    length => {
                        let mut long = Vec::new();
                        (length as u64).put(&mut long);
                        out.splice(start + 1..start + 2, long);
                    }
                }
            }

            /// Takes one record from the front of `bytes`; `None` if it is cut or malformed.
            #[inline]
            pub fn decode(bytes: &mut &'a [u8]) -> Option<Self> {
                let tag = u8::take(bytes)?;
                if tag >= SHORT_BEGIN {
                    let &[slot, low, high] = bytes.split_off(..3)? else { return None };
                    let ticks = u16::from_le_bytes([low, high]);
                    return Some(match tag {
                        SHORT_BEGIN => Self::ShortBegin { ticks, slot },
                        SHORT_END => Self::ShortEnd { ticks },
                        _ => Self::Unknown,
                    });
                }
                let fields = &mut <&[u8]>::take(bytes)?;
                Some(match tag {
                    0 => return None,
                    $($tag => Self::$name { $($field: Wire::take(fields)?),* },)*
                    _ => Self::Unknown,
                })
            }
        }
    };
}

records! {
    /// Opens every chunk, so that each can be read without the others.
    1 Writer {
        run: u64,
        rank: u64,
        host: &'a [u8],
        /// The process that is described; for a monitor, the root of the job.
        pid: u64,
        /// When the writer began, and the wall-clock time of that instant.
        started: u64,
        started_wall: u64,
    }
    /// A detail of the job. The last of a key holds.
    2 Fact { key: &'a [u8], value: &'a [u8] }
    /// The writer wrote no more after this. `reason` is one of [`stop`].
    3 Stop { time: u64, reason: u8 }

    /// The whole process tree. Totals count from the first sample and include what has exited.
    10 JobSample {
        time: u64,
        cpu: u64,
        rss: u64,
        virtual_size: u64,
        peak_rss: u64,
        processes: u64,
        threads: u64,
        active_threads: u64,
        minor_faults: u64,
        major_faults: u64,
        context_switches: u64,
        queued: u64,
        read: u64,
        written: u64,
        storage_read: u64,
        storage_written: u64,
    }
    /// A process was seen for the first time, or under a new name.
    11 Process { pid: u64, parent: u64, name: &'a [u8] }
    /// One process at the time of the last `JobSample`. It is left out while nothing changes.
    12 ProcessSample { pid: u64, cpu: u64, rss: u64 }
    13 ThreadName { pid: u64, tid: u64, name: &'a [u8] }
    /// One thread at the time of the last `JobSample`. It is left out while it does not run.
    14 ThreadSample { pid: u64, tid: u64, cpu: u64 }
    /// A process had ended by the time of the last `JobSample`.
    15 ProcessEnd { pid: u64 }

    /// The records that follow are this thread's, which has `depth` spans open.
    20 Thread { tid: u64, depth: u64 }
    /// The `ticks` of later records count from this instant, at this many nanoseconds each.
    21 Anchor { time: u64, tick_ns: f64 }
    /// What `slot` stands for, until the chunk ends or the slot is named again.
    22 Name { slot: u8, category: &'a [u8], text: &'a [u8] }
    23 Begin { ticks: u32, slot: u8 }
    24 End { ticks: u32 }
    /// Sizes are 0 if they were not measured.
    25 Stamp { ticks: u32, slot: u8, virtual_size: u64, rss: u64, meta: &'a [u8] }
    26 Counter { ticks: u32, slot: u8, value: f64 }
    /// A span that need not nest. Unless `on_thread` is set, it may end on another thread.
    27 RangeBegin { ticks: u32, slot: u8, id: u64, on_thread: u8 }
    28 RangeEnd { ticks: u32, id: u64 }
    /// A stamp that the program took earlier and gave a wall-clock time.
    29 PastStamp { wall: u64, slot: u8, virtual_size: u64, rss: u64, meta: &'a [u8] }

    /// What samples count. An amount of 0 stands for `period`, and one count is `unit` of the metric.
    40 Metric { id: u8, period: u64, unit: f64, name: &'a [u8] }
    /// A binary. Code that has none has an empty path.
    41 Module { id: u64, path: &'a [u8], build_id: &'a [u8] }
    /// A node of the tree of stacks, whose roots are in [`stack`]. The address is as in the symbol
    /// table, and for a caller lies within its call.
    42 Frame { id: u64, parent: u64, module: u64, address: u64 }
    43 SampledThread { pid: u64, tid: u64, name: &'a [u8], program: &'a [u8] }
    /// The samples that follow are this thread's, from `time` on.
    44 Samples { pid: u64, tid: u64, time: u64 }
    /// It was taken this long `after` the one before.
    45 Sample { after: u64, frame: u64, metric: u8, amount: u64 }
    /// More samples were lost, and more threads were found whose waits cannot be seen.
    46 NotSampled { samples: u64, threads: u64 }
    /// What `id` stands for, until the chunk ends.
    47 Text { id: u64, text: &'a [u8] }
    /// What an address lies in follows as that many links, outermost first.
    48 Place { module: u64, address: u64, links: u64 }
    /// A function, an inlined function, a loop or a line, for `kind` 0 to 3.
    49 Link { kind: u8, name: u64, file: u64, line: u64, address: u64 }
    /// Some of this module's DWARF could not be read, so its places lack lines.
    50 UnreadableDwarf { module: u64 }
}

/// The frames that stacks start from.
pub mod stack {
    pub const MAIN_THREAD: u32 = 0;
    pub const OTHER_THREAD: u32 = 1;
    /// The outer frames are missing.
    pub const CUT: u32 = 2;
    pub const FIRST_FRAME: u32 = 3;
}

const SHORT_BEGIN: u8 = 128;
const SHORT_END: u8 = 129;

/// The hot path's records are one word each, as every byte costs it a share of a page fault.
#[inline]
pub fn short_begin(ticks: u16, slot: u8) -> [u8; 4] {
    (u32::from(SHORT_BEGIN) | u32::from(slot) << 8 | u32::from(ticks) << 16).to_le_bytes()
}

#[inline]
pub fn short_end(ticks: u16) -> [u8; 4] {
    (u32::from(SHORT_END) | u32::from(ticks) << 16).to_le_bytes()
}

/// Why a writer stopped.
pub mod stop {
    /// The job, or the process, ended.
    pub const ENDED: u8 = 0;
    /// The time that the settings allow was up, or the user stopped an attached recorder.
    pub const ASKED: u8 = 1;
    /// The disk was full, or the file could not grow.
    pub const NO_SPACE: u8 = 2;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(record: Record) -> Vec<u8> {
        let mut bytes = Vec::new();
        record.encode(&mut bytes);
        bytes
    }

    #[test]
    fn bytes_are_as_documented() {
        assert_eq!(encoded(Record::Stop { time: 300, reason: 2 }), [3, 3, 0xac, 0x02, 2]);
        assert_eq!(encoded(Record::Begin { ticks: 0x0102_0304, slot: 9 }), [23, 5, 4, 3, 2, 1, 9]);
        assert_eq!(encoded(Record::ShortBegin { ticks: 0x0102, slot: 9 }), [128, 9, 2, 1]);
        assert_eq!(Record::decode(&mut &[129, 0, 2, 1][..]), Some(Record::ShortEnd { ticks: 0x0102 }));
    }

    #[test]
    fn long_records_come_back_and_cut_ones_do_not() {
        let record = Record::Fact { key: b"k", value: &[7; 500] };
        let bytes = encoded(record);
        assert_eq!(Record::decode(&mut &bytes[..]), Some(record));
        assert!((0..bytes.len()).all(|cut| Record::decode(&mut &bytes[..cut]).is_none()));
    }

    #[test]
    fn later_writers_may_add_records_and_fields() {
        let mut bytes = &[100, 2, 1, 1, 200, 7, 7, 7, 3, 4, 5, 0, 9, 9][..];
        assert_eq!(Record::decode(&mut bytes), Some(Record::Unknown));
        assert_eq!(Record::decode(&mut bytes), Some(Record::Unknown));
        assert_eq!(Record::decode(&mut bytes), Some(Record::Stop { time: 5, reason: 0 }));
        assert!(bytes.is_empty());
    }
}
