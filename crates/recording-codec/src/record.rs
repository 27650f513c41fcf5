//! The records inside a chunk: a tag, a length, and fields. From tag 128 on there is no
//! length, and the fields take three bytes.
//!
//! A reader skips tags that it does not know, and bytes after the fields that it knows. A field that is
//! added to a released record goes last, with a default for the files that lack it. So the format grows
//! without a new version. Times are `CLOCK_MONOTONIC` nanoseconds.

/// Declares an enum of records with their encoder and decoder. `field: type = default` is a field that
/// earlier writers left out.
#[macro_export]
macro_rules! records {
    (
        $records:ident:
        $($(#[$doc:meta])* $tag:literal $name:ident {
            $($(#[$field_doc:meta])* $field:ident: $type:ty $(= $default:expr)?),* $(,)?
        })*
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum $records<'a> {
            $($(#[$doc])* $name { $($(#[$field_doc])* $field: $type),* },)*
            /// Like `Begin` and `End`, with `ticks` since the last begin, end or anchor.
            ShortBegin { ticks: u16, slot: u8 },
            ShortEnd { ticks: u16 },
            /// A record from a later writer.
            Unknown,
        }

        impl<'a> $records<'a> {
            #[inline]
            pub fn encode(&self, out: &mut impl $crate::wire::Sink) {
                use $crate::wire::{Length, Wire};
                match self {
                    $(Self::$name { $($field),* } => {
                        let mut length = Length::default();
                        $($field.put(&mut length);)*
                        out.put_bytes(&[$tag]);
                        (length.0 as u64).put(out);
                        $($field.put(out);)*
                    })*
                    Self::ShortBegin { ticks, slot } => out.put_bytes(&$crate::short_begin(*ticks, *slot)),
                    Self::ShortEnd { ticks } => out.put_bytes(&$crate::short_end(*ticks)),
                    Self::Unknown => {}
                }
            }

            /// Takes one record from the front of `bytes`; `None` if it is cut or malformed.
            #[inline]
            pub fn decode(bytes: &mut &'a [u8]) -> Option<Self> {
                use $crate::wire::Wire;
                let tag = u8::take(bytes)?;
                if tag >= $crate::SHORT_BEGIN {
                    let &[slot, low, high] = bytes.split_off(..3)? else { return None };
                    let ticks = u16::from_le_bytes([low, high]);
                    return Some(match tag {
                        $crate::SHORT_BEGIN => Self::ShortBegin { ticks, slot },
                        $crate::SHORT_END => Self::ShortEnd { ticks },
                        _ => Self::Unknown,
                    });
                }
                let fields = &mut <&[u8]>::take(bytes)?;
                Some(match tag {
                    0 => return None,
                    $($tag => Self::$name {
                        $($field: $(if fields.is_empty() { $default } else)? { Wire::take(fields)? }),*
                    },)*
                    _ => Self::Unknown,
                })
            }
        }
    };
}

records! {
    Record:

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
    /// A process was seen for the first time, or with another program. A NUL ends each argument.
    16 Command { pid: u64, started: u64, arguments: &'a [u8] }
    /// The most of the job's memory that a process has been charged so far.
    17 ProcessPeak { pid: u64, rss: u64 }
    /// How a process ended, with the CPU time that it had used. `how` is one of [`exit`].
    18 ProcessExit { pid: u64, cpu: u64, how: u8, number: u64 }
    /// The files and shared memory of a rank with others on its host, at the last `JobSample`. They have `grown`
    /// since the sample before. From now on `rss` has `excess` beyond an equal part, by a reading at `read_at`.
    19 MappedMemory { grown: u64, excess: u64, read_at: u64 }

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
    /// The next event happened at this time, and not when it was written.
    30 At { time: u64 }
    /// A detail of the next event. `kind` is one of [`argument`], and says which of the last two holds it.
    31 Argument { key: &'a [u8], kind: u8, number: u64, text: &'a [u8] }
    /// The binary of the callers that follow.
    32 Binary { path: &'a [u8], build_id: &'a [u8] }
    /// One frame of the next event's call stack, innermost first. The address is as in `Frame`.
    33 Caller { address: u64 }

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
    46 NotSampled {
        samples: u64,
        threads: u64,
        /// CPUs that the job has moved to, and on which it cannot be sampled.
        cpus: u64 = 0,
        /// Times that the kernel held an event back for taking too long.
        throttles: u64 = 0,
    }
    /// What `id` stands for, until the chunk ends.
    47 Text { id: u64, text: &'a [u8] }
    /// What an address lies in follows as that many links, outermost first.
    48 Place { module: u64, address: u64, links: u64 }
    /// A function, an inlined function, a loop or a line, for `kind` 0 to 3.
    49 Link { kind: u8, name: u64, file: u64, line: u64, address: u64 }
    /// Some of this module's DWARF could not be read, so its places lack lines.
    50 UnreadableDwarf { module: u64 }
    /// This module's places have only symbols, as reading its lines was left to the reader.
    51 LinesLeftOut { module: u64 }
    /// Opens every chunk of a sampler whose samples should add up to the job's CPU time between these times.
    52 SampledWindow { from: u64, until: u64 }
    /// Why some of that time may have no samples, and what to do.
    53 Gap { cause: &'a [u8] }
    /// A thread was about to die of `signal`, in the stack that ends in `frame`.
    54 Crash { pid: u64, tid: u64, time: u64, frame: u64, signal: u8 }

    /// A place that calls MPI, by an address as in `Frame`. Its totals are [`crate::mpi::Words`]: calls, bytes and time.
    60 MpiSite { number: u64, call: &'a [u8], binary: &'a [u8], build_id: &'a [u8], address: u64, totals: &'a [u8] }
    /// Its state is [`crate::mpi::Words`]: the site of the call that a thread is in or 0, when that began, and when its
    /// last poll returned, if the thread is between polls.
    61 MpiOpenCall { tid: u64, state: &'a [u8] }
    /// What this process calls a communicator, the id that all its ranks give it, and the process's place in it.
    62 MpiCommunicator { number: u64, id: u64, rank: u64, side: u8 }
    /// The calls that follow are this thread's, from `time` on.
    63 MpiThread { tid: u64, time: u64 }
    /// It began this long `after` the one before had ended. `parts` is a list of [`crate::mpi::Part`].
    64 MpiCall { site: u64, after: u64, duration: u64, parts: &'a [u8] }
    /// The calls that ended between these times are only in the totals.
    65 MpiGap { from: u64, until: u64 }

    /// The binary at these addresses of the process, until the chunk ends or another is said to be there.
    70 OpenMpBinary { start: u64, end: u64, bias: u64, path: &'a [u8], build_id: &'a [u8] }
    /// A thread's [`crate::openmp::Totals`] of one [`crate::openmp::kind`], for the call at `site` in `region`.
    /// Both are addresses in the process, or 0. An interval that is still open counts no further than `until`.
    71 OpenMpTally { tid: u64, kind: u8, site: u64, region: u64, until: u64, totals: &'a [u8] }
    /// Some of the process's OpenMP is not measured. `cause` is one of [`crate::openmp::loss`].
    72 OpenMpLoss { cause: u8 }

    /// A module that is one Python function. The address of a frame in it is the line.
    80 PythonFunction { id: u64, name: &'a [u8], file: &'a [u8], first_line: u64 }
    /// The name that Python's `threading` has for a thread. The last one holds.
    81 PythonThread { pid: u64, tid: u64, name: &'a [u8] }
    /// More stacks have only their native frames, because their Python frames could not be right.
    82 TornPythonFrames { stacks: u64 }
    /// This binary is a Python whose frames cannot be read.
    83 UnknownInterpreter { path: &'a [u8] }
    /// The Python code that made the calls of the `MpiSite` with this number, which comes before.
    84 MpiPythonSite { number: u64, function: &'a [u8], file: &'a [u8], line: u64 }

    /// In place of `Module`, for the code that one process compiled while it ran. `process` differs between all
    /// such modules of a run. The addresses of its frames mean nothing but what `Place` says of them.
    88 JitModule { id: u64, process: u64 }
    /// What was not used of the files in which runtimes name their code.
    89 JitLoss { skipped_entries: u64, refused_files: u64 }
    /// A thread was found waiting on a pipe whose other end the process `peer` had. `is_writing` is 1 if it was full.
    90 PipePeer { pid: u64, tid: u64, peer: u64, is_writing: u8 }
    /// At `time` a thread had long been waiting for another thread or for a child, without a time limit.
    91 EndlessWait { pid: u64, tid: u64, time: u64 }

    /// The stack of a call that one of [`probe`] has intercepted. The key and the weight are that probe's own.
    96 CallPath { pid: u64, tid: u64, time: u64, probe: u8, key: u64, weight: u64, frame: u64 }
    /// The heap's paths that follow are this process's, at `time`. The job's heap has had this `peak` by then.
    97 HeapProcess { key: u64, pid: u64, time: u64, peak: u64, has_ended: u8 }
    /// The [`crate::heap_table::PathTotals`] of the `CallPath` with this key. The last of a key holds.
    98 HeapPath { key: u64, allocated: u64, allocations: u64, live: u64, at_peak: u64, peak: u64 }
    /// The heaps of more processes are not watched, and more sampled blocks were left out.
    99 HeapLoss { processes: u64, blocks: u64 }

    /// One part of a path, below the name `parent` or below none for 0. `kind` is one of [`crate::files::kind`].
    108 FileName { id: u64, parent: u64, kind: u8, text: &'a [u8] }
    /// All calls so far on a name, as a list of [`crate::files::Sums`]. The last of a name holds.
    109 FileTotals { id: u64, totals: &'a [u8] }
    /// The length of the ticks in which calls on files are timed. The last holds.
    110 FileClock { tick_ns: f64 }
    /// In this many more programs, the calls that stdio makes cannot be seen.
    111 UnseenStreams { programs: u64 }

    /// One of the job's GPUs, or a part of one. `index` is that of the vendor's tools. `is_granted` is set if a
    /// scheduler set it aside for the job.
    120 Gpu { number: u64, index: u64, is_granted: u8, capacity: u64, uuid: &'a [u8], name: &'a [u8] }
    /// `is_held` is set if a process of the job was on it. The figures are [`gpu::optional`], and all but `own_bytes`
    /// are of the whole device.
    121 GpuSample { number: u64, time: u64, is_held: u8, busy_percent: u64, own_bytes: u64, used_bytes: u64, milliwatts: u64 }
    /// Why the GPUs have no samples for some of the run.
    122 GpuLoss { cause: &'a [u8] }
}

/// A figure that a driver may not tell is written as 0 if it does not, and else as one more than it is.
pub mod gpu {
    pub fn optional(value: Option<u64>) -> u64 {
        value.map_or(0, |value| value.saturating_add(1))
    }

    pub fn value(field: u64) -> Option<u64> {
        field.checked_sub(1)
    }
}

/// The probes that ask for the call paths of what they intercept.
pub mod probe {
    pub const HEAP: u8 = 0;
    pub const FILES: u8 = 1;
    /// Its weight is the size that was asked for.
    pub const FAILED_ALLOCATION: u8 = 2;
}

/// The frames that stacks start from.
pub mod stack {
    pub const MAIN_THREAD: u32 = 0;
    pub const OTHER_THREAD: u32 = 1;
    /// The outer frames are missing.
    pub const CUT: u32 = 2;
    pub const FIRST_FRAME: u32 = 3;
}

pub const SHORT_BEGIN: u8 = 128;
pub const SHORT_END: u8 = 129;

/// The hot path's records are one word each, as every byte costs it a share of a page fault.
#[inline]
pub fn short_begin(ticks: u16, slot: u8) -> [u8; 4] {
    (u32::from(SHORT_BEGIN) | u32::from(slot) << 8 | u32::from(ticks) << 16).to_le_bytes()
}

#[inline]
pub fn short_end(ticks: u16) -> [u8; 4] {
    (u32::from(SHORT_END) | u32::from(ticks) << 16).to_le_bytes()
}

/// The kinds of an event's arguments.
pub mod argument {
    pub const TEXT: u8 = 0;
    /// In two's complement.
    pub const SIGNED: u8 = 1;
    pub const UNSIGNED: u8 = 2;
    /// The bits of an `f64`.
    pub const FLOAT: u8 = 3;
    pub const BYTES: u8 = 4;
}

/// What the number of a process's exit is.
pub mod exit {
    /// Its parent took its status before the recorder could see it.
    pub const UNKNOWN: u8 = 0;
    pub const CODE: u8 = 1;
    pub const SIGNAL: u8 = 2;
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
    fn a_field_that_an_earlier_writer_left_out_has_its_default_and_one_that_it_had_is_required() {
        let read = |mut bytes: &'static [u8]| Record::decode(&mut bytes);
        assert_eq!(
            read(&[46, 2, 5, 6]),
            Some(Record::NotSampled { samples: 5, threads: 6, cpus: 0, throttles: 0 })
        );
        assert_eq!(
            read(&[46, 3, 5, 6, 7]),
            Some(Record::NotSampled { samples: 5, threads: 6, cpus: 7, throttles: 0 })
        );
        assert_eq!(read(&[46, 1, 5]), None);
    }

    #[test]
    fn later_writers_may_add_records_and_fields() {
        let mut bytes = &[127, 2, 1, 1, 200, 7, 7, 7, 3, 4, 5, 0, 9, 9][..];
        assert_eq!(Record::decode(&mut bytes), Some(Record::Unknown));
        assert_eq!(Record::decode(&mut bytes), Some(Record::Unknown));
        assert_eq!(Record::decode(&mut bytes), Some(Record::Stop { time: 5, reason: 0 }));
        assert!(bytes.is_empty());
    }
}
