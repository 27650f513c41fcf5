//! What the monitor wrote, turned from running totals into curves.

use std::collections::BTreeMap;

use perfloom_model::vocabulary::counter::*;
use perfloom_model::{Nanos, Shape};
use perfloom_recording_codec::{Record, exit};

use crate::fields::{Writer, text, time};
use crate::mapped_memory::{MappedLog, OtherRanks};

/// Points in order of time. Of a run of equal values only the first and the last are kept.
#[derive(Clone, Default)]
pub struct Curve(pub Vec<(Nanos, f64)>);

impl Curve {
    pub fn push(&mut self, time: Nanos, value: f64) {
        match self.0.as_mut_slice() {
            [.., before, last] if before.1 == value && last.1 == value => last.0 = time,
            _ => self.0.push((time, value)),
        }
    }
}

/// The share of a core, from readings of CPU time that are left out while it stands still.
#[derive(Default)]
pub struct CpuCurve {
    pub curve: Curve,
    total: u64,
}

impl CpuCurve {
    /// `since` is the time of the sample before; without one, this reading is only the baseline.
    fn read(&mut self, since: Option<Nanos>, now: Nanos, total: u64) {
        // A total that falls belongs to a new owner of the same id.
        let used = total.checked_sub(self.total).unwrap_or(total);
        self.total = total;
        let Some(since) = since.filter(|&since| since < now) else { return };
        if self.curve.0.last().is_none_or(|last| last.0 < since) {
            self.curve.push(since, 0.0);
        }
        self.curve.push(now, 100.0 * used as f64 / (now - since) as f64);
    }
}

#[derive(Default)]
pub struct ThreadLog {
    pub name: String,
    pub cpu: CpuCurve,
}

#[derive(Clone, Copy)]
pub enum Exit {
    Code(u64),
    Signal(u64),
    Unknown,
}

/// Recordings of the first release have no start, arguments, peak or exit.
#[derive(Default)]
pub struct ProcessLog {
    pub started: Option<Nanos>,
    /// Those of the last program that it ran.
    pub arguments: Vec<String>,
    pub peak_rss: u64,
    pub exit: Option<Exit>,
    pub name: String,
    pub parent: Option<u64>,
    pub cpu: CpuCurve,
    pub rss: Curve,
    pub ended: Option<Nanos>,
    pub threads: BTreeMap<u64, ThreadLog>,
}

/// The job's counters besides CPU, in the order of [`MonitorLog::job`].
pub const JOB_COUNTERS: [(&str, &str, Shape); 14] = [
    (RSS, "bytes", Shape::SAMPLED),
    (VIRTUAL, "bytes", Shape::SAMPLED),
    (PROCESSES, "count", Shape::LEVEL),
    (THREADS, "count", Shape::LEVEL),
    (ACTIVE_THREADS, "count", Shape::RATE),
    (PEAK_RSS, "bytes", Shape::LEVEL),
    (MINOR_FAULTS, "count", Shape::TOTAL),
    (MAJOR_FAULTS, "count", Shape::TOTAL),
    (CONTEXT_SWITCHES, "count", Shape::TOTAL),
    (QUEUED, "ns", Shape::TOTAL),
    (READ, "bytes", Shape::TOTAL),
    (WRITTEN, "bytes", Shape::TOTAL),
    (STORAGE_READ, "bytes", Shape::TOTAL),
    (STORAGE_WRITTEN, "bytes", Shape::TOTAL),
];

/// The first of those are sizes of live processes, and mean nothing once there are none.
const SIZE_COUNTERS: usize = 2;

/// The last of them are of I/O.
pub const IO_COUNTERS: usize = 4;

#[derive(Default)]
pub struct MonitorLog {
    pub facts: BTreeMap<String, String>,
    pub cpu: CpuCurve,
    pub job: [Curve; JOB_COUNTERS.len()],
    pub processes: BTreeMap<u64, ProcessLog>,
    /// Processes whose pid has gone to a later one.
    pub superseded: Vec<(u64, ProcessLog)>,
    pub mapped: MappedLog,
    /// The times of the last sample, and of the one before.
    pub now: Option<Nanos>,
    before: Option<Nanos>,
}

impl MonitorLog {
    pub fn is_empty(&self) -> bool {
        self.facts.is_empty() && self.now.is_none()
    }

    /// Lowers `rss` where it has pages that the `other_ranks` of the host may have counted too.
    pub fn count_shared_pages_once(&mut self, other_ranks: &OtherRanks) {
        let [rss, ..] = &mut self.job;
        self.mapped.take_off_overcounts(&mut rss.0, other_ranks);
    }

    fn sample(&mut self, now: Nanos, cpu: u64, values: [u64; JOB_COUNTERS.len()], has_processes: bool) {
        self.before = self.now.replace(now);
        self.cpu.read(self.before, now, cpu);
        let curves = self.job.iter_mut().zip(values).skip(if has_processes { 0 } else { SIZE_COUNTERS });
        curves.for_each(|(curve, value)| curve.push(now, value as f64));
    }

    /// `None` if the record cannot be right.
    pub fn add(&mut self, record: Record, writer: &Writer) -> Option<()> {
        match record {
            Record::Fact { key, value } => drop(self.facts.insert(text(key), text(value))),
            Record::JobSample {
                time: at,
                cpu,
                rss,
                virtual_size,
                peak_rss,
                processes,
                threads,
                active_threads,
                minor_faults,
                major_faults,
                context_switches,
                queued,
                read,
                written,
                storage_read,
                storage_written,
            } => {
                let now = time(at).filter(|&now| Some(now) >= self.now)?;
                // Totals start at zero, so the sample that said so was lost.
                if self.now.is_none() && cpu > 0 && writer.started < now {
                    self.sample(writer.started, 0, Default::default(), false);
                }
                let values = [
                    rss,
                    virtual_size,
                    processes,
                    threads,
                    active_threads,
                    peak_rss,
                    minor_faults,
                    major_faults,
                    context_switches,
                    queued,
                    read,
                    written,
                    storage_read,
                    storage_written,
                ];
                // A process that is dying is still listed for a moment after its memory has gone.
                self.sample(now, cpu, values, processes > 0 && rss > 0);
            }
            Record::Process { pid, parent, name } => {
                let process = self.processes.entry(pid).or_default();
                (process.name, process.parent) = (text(name), Some(parent));
            }
            Record::ProcessSample { pid, cpu, rss } => {
                let (process, now) = (self.processes.entry(pid).or_default(), self.now?);
                process.cpu.read(self.before, now, cpu);
                // The size stood still while there were no records.
                if let Some((&(last, value), before)) = process.rss.0.last().zip(self.before)
                    && last < before
                    && rss > 0
                {
                    process.rss.push(before, value);
                }
                if rss > 0 {
                    process.rss.push(now, rss as f64);
                }
            }
            Record::Command { pid, started, arguments } => {
                if self.processes.get(&pid).is_some_and(|process| process.ended.is_some()) {
                    self.superseded.extend(self.processes.remove_entry(&pid));
                }
                let process = self.processes.entry(pid).or_default();
                process.started.get_or_insert(time(started)?.max(writer.started));
                // A program that has rewritten its title pads it with NULs.
                let arguments = text(arguments);
                let arguments = arguments.trim_end_matches('\0');
                if !arguments.is_empty() {
                    process.arguments = arguments.split('\0').map(str::to_owned).collect();
                }
            }
            Record::ProcessPeak { pid, rss } => {
                let process = self.processes.entry(pid).or_default();
                process.peak_rss = process.peak_rss.max(rss);
            }
            Record::ProcessExit { pid, cpu, how, number } => {
                let (process, now) = (self.processes.entry(pid).or_default(), self.now?);
                if cpu > process.cpu.total {
                    process.cpu.read(self.before, now, cpu);
                }
                process.exit = Some(match how {
                    exit::CODE => Exit::Code(number),
                    exit::SIGNAL => Exit::Signal(number),
                    _ => Exit::Unknown,
                });
            }
            Record::MappedMemory { grown, excess, read_at } => {
                let now = self.now?;
                self.mapped.add_growth(self.before.unwrap_or(now), now, grown);
                self.mapped.add_excess(now, excess, time(read_at)?);
            }
            Record::ProcessEnd { pid } => self.processes.entry(pid).or_default().ended = self.now,
            Record::ThreadName { pid, tid, name } => self.thread(pid, tid).name = text(name),
            Record::ThreadSample { pid, tid, cpu } => {
                let (before, now) = (self.before, self.now?);
                self.thread(pid, tid).cpu.read(before, now, cpu);
            }
            _ => {}
        }
        Some(())
    }

    fn thread(&mut self, pid: u64, tid: u64) -> &mut ThreadLog {
        self.processes.entry(pid).or_default().threads.entry(tid).or_default()
    }
}
