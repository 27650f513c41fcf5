//! Writes what the monitor sees as sealed chunks, at least twice a second.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use perfloom_recording::host::{Identity, monotonic_ns};
use perfloom_recording::{Record, chunk, file_header, naming, stop};

use crate::cgroup::Cgroups;
use crate::limits::{address_space_limit, wall_clock_error_ns};
use crate::monitor::{CpuSet, Monitor, Sample, keyed_number};
use crate::{Ending, Observer};

const FLUSH_PERIOD_NS: u64 = 500_000_000;

/// The job's facts are repeated after this many chunks, so that one damaged chunk does not lose them.
const FACT_PERIOD_CHUNKS: u64 = 64;

/// The kernel counts a kill just before its victim dies, which takes a while if that is large.
const OOM_RECENT_NS: u64 = 10_000_000_000;

pub struct Recorder {
    identity: Identity,
    /// `None` once writing has failed.
    file: Option<File>,
    on_failure: fn(&io::Error),
    records: Vec<u8>,
    flushed: u64,
    chunks: u64,
    facts: BTreeMap<&'static str, String>,
    /// The processes that lived at the last sample, sorted.
    living: Vec<u32>,
    cgroups: Cgroups,
    oom_kills_before: Option<u64>,
    oom_kills: u64,
    last_oom_kill: Option<u64>,
}

impl Recorder {
    /// If a write fails, now or later, `on_failure` is called once and the recording stops.
    pub fn new(stem: &Path, identity: Identity, on_failure: fn(&io::Error)) -> Self {
        let file = naming::create(stem, &identity, naming::CHUNKS).and_then(|(mut file, _)| {
            file.write_all(&file_header())?;
            Ok(file)
        });
        let cgroups = Cgroups::of(identity.pid);
        let mut recorder = Self {
            file: file.inspect_err(on_failure).ok(),
            on_failure,
            records: Vec::new(),
            flushed: 0,
            chunks: 0,
            facts: BTreeMap::new(),
            living: Vec::new(),
            oom_kills_before: cgroups.oom_kills(),
            oom_kills: 0,
            last_oom_kill: None,
            cgroups,
            identity,
        };
        recorder.describe_limits();
        recorder
    }

    fn describe_limits(&mut self) {
        let host_memory =
            fs::read_to_string("/proc/meminfo").ok().and_then(|text| keyed_number(&text, "MemTotal:"));
        let facts = [
            (
                "cpu_affinity",
                CpuSet::of(self.identity.pid).or_else(|| CpuSet::of(0)).map(|cpus| cpus.to_string()),
            ),
            ("cpu_limit_cores", self.cgroups.cpu_limit().map(|cores| cores.to_string())),
            ("memory_limit_bytes", self.cgroups.memory_limit().map(|bytes| bytes.to_string())),
            ("wall_clock_error_ns", wall_clock_error_ns().map(|error| error.to_string())),
            ("host_memory_bytes", host_memory.map(|kib| (kib << 10).to_string())),
        ];
        for (key, value) in facts {
            value.into_iter().for_each(|value| self.fact(key, value));
        }
    }

    pub fn fact(&mut self, key: &'static str, value: impl ToString) {
        let value = value.to_string();
        if self.facts.get(key) != Some(&value) {
            Record::Fact { key: key.as_bytes(), value: value.as_bytes() }.encode(&mut self.records);
            self.facts.insert(key, value);
        }
    }

    /// Whether everything so far was written.
    pub fn is_writing(&self) -> bool {
        self.file.is_some()
    }

    pub fn is_deleted(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.metadata().is_ok_and(|file| file.nlink() == 0))
    }

    pub fn flush(&mut self) {
        let mut records = Vec::new();
        self.identity.record().encode(&mut records);
        if self.chunks % FACT_PERIOD_CHUNKS == 1 {
            for (key, value) in &self.facts {
                Record::Fact { key: key.as_bytes(), value: value.as_bytes() }.encode(&mut records);
            }
        }
        records.append(&mut self.records);
        let mut bytes = Vec::new();
        chunk::write_sealed(&records, &mut bytes);
        self.file.take_if(|file| file.write_all(&bytes).inspect_err(self.on_failure).is_err());
        (self.flushed, self.chunks) = (monotonic_ns(), self.chunks + 1);
    }

    fn count_oom_kills(&mut self) {
        let kills = self
            .oom_kills_before
            .zip(self.cgroups.oom_kills())
            .map(|(before, now)| now.saturating_sub(before));
        if let Some(kills) = kills.filter(|&kills| kills > self.oom_kills) {
            (self.oom_kills, self.last_oom_kill) = (kills, Some(monotonic_ns()));
            self.fact("oom_kills", kills);
        }
    }

    pub fn finish(&mut self, ending: Ending) {
        let time = monotonic_ns();
        match ending {
            Ending::Exited(code) => self.fact("exit_code", code),
            Ending::Killed(signal) => self.fact("exit_signal", signal),
            Ending::Vanished => self.fact("exit_unknown", 1),
            Ending::Detached => {}
        }
        self.count_oom_kills();
        // A shell reports a killed child as 128 + the signal.
        let may_be_oom =
            matches!(ending, Ending::Killed(libc::SIGKILL) | Ending::Exited(137) | Ending::Vanished);
        if may_be_oom && self.oom_kills_before.is_some() {
            self.fact(
                "oom_killed",
                u8::from(self.last_oom_kill.is_some_and(|kill| time.saturating_sub(kill) < OOM_RECENT_NS)),
            );
        }
        let reason = if ending == Ending::Detached { stop::ASKED } else { stop::ENDED };
        Record::Stop { time, reason }.encode(&mut self.records);
        self.flush();
    }
}

impl Observer for Recorder {
    fn observe(&mut self, sample: &Sample, monitor: &Monitor, next: u64) {
        let Sample {
            time,
            totals,
            context_switches,
            queued,
            rss,
            virtual_size,
            peak_rss,
            processes,
            threads,
            active_threads,
        } = *sample;
        let out = &mut self.records;
        Record::JobSample {
            time,
            cpu: totals.cpu,
            rss,
            virtual_size,
            peak_rss,
            processes,
            threads,
            active_threads,
            minor_faults: totals.minor_faults,
            major_faults: totals.major_faults,
            context_switches,
            queued,
            read: totals.read,
            written: totals.written,
            storage_read: totals.storage_read,
            storage_written: totals.storage_written,
        }
        .encode(out);
        for process in monitor.processes() {
            let pid = process.pid.into();
            if process.is_renamed {
                Record::Process {
                    pid,
                    parent: process.stat.parent.into(),
                    name: process.stat.name.as_bytes(),
                }
                .encode(out);
            }
            if process.is_changed {
                Record::ProcessSample { pid, cpu: process.cpu, rss: process.stat.rss }.encode(out);
            }
            for (&tid, thread) in &process.threads {
                if thread.is_renamed {
                    Record::ThreadName { pid, tid: tid.into(), name: thread.stat.name.as_bytes() }
                        .encode(out);
                }
                if thread.ran {
                    Record::ThreadSample { pid, tid: tid.into(), cpu: thread.cpu }.encode(out);
                }
            }
        }
        let mut living: Vec<u32> = monitor
            .processes()
            .filter(|process| !process.stat.has_exited())
            .map(|process| process.pid)
            .collect();
        living.sort_unstable();
        for &pid in self.living.iter().filter(|pid| living.binary_search(pid).is_err()) {
            Record::ProcessEnd { pid: pid.into() }.encode(out);
        }
        self.living = living;

        if next.saturating_sub(self.flushed) > FLUSH_PERIOD_NS || self.chunks < 2 {
            let affinity = monitor.affinity();
            if !affinity.is_empty() {
                self.fact("cpu_affinity", affinity);
            }
            if let Some(limit) = self.living.iter().filter_map(|&pid| address_space_limit(pid)).min() {
                self.fact("address_space_limit_bytes", limit);
            }
            self.count_oom_kills();
            self.flush();
        }
    }
}
