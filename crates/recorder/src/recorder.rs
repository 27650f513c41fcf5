//! Writes what the monitor sees as sealed chunks, at least twice a second.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use perfloom_launcher::scheduler::GivenCores;
use perfloom_launcher::slurm_limits::Limits;
use perfloom_recording_codec::host::{Identity, monotonic_ns};
use perfloom_recording_codec::{Record, chunk, exit, file_header, naming, stop};

use crate::cgroup::Cgroups;
use crate::ending::Ending;
use crate::gpus::GpuHelper;
use crate::idle_cores::CoreTicks;
use crate::limits::{address_space_limit, wall_clock_error_ns};
use crate::monitor::{CpuSet, Departure, Monitor, Process, Sample};
use crate::procfs::keyed_number;
use crate::schedule::Observer;
use crate::slurm_inquiry::Inquiry;

const FLUSH_PERIOD_NS: u64 = 500_000_000;

/// The job's facts are repeated after this many chunks, so that one damaged chunk does not lose them.
const FACT_PERIOD_CHUNKS: u64 = 64;

/// The kernel counts a kill just before its victim dies, which takes a while if that is large.
const OOM_RECENT_NS: u64 = 10_000_000_000;

/// At its time limit a job is given 30 s to end, unless the site says otherwise.
const LAST_INQUIRY_TIME: Duration = Duration::from_secs(2);

pub struct Recorder {
    identity: Identity,
    /// `None` once writing has failed.
    file: Option<File>,
    on_failure: fn(&io::Error),
    records: Vec<u8>,
    flushed: u64,
    chunks: u64,
    facts: BTreeMap<&'static str, String>,
    /// Whether the job has done anything since its affinity was last worked out.
    has_run: bool,
    /// Those at the start. Under a quota there are none, as the job may then queue while cores are idle.
    first_ticks: Option<CoreTicks>,
    /// The sum of the processes' resident sizes at the last sample.
    counted_memory: u64,
    /// This rank's even share of a memory limit that only Slurm knows.
    slurm_memory_share: Option<u64>,
    inquiry: Option<Inquiry>,
    gpus: Option<GpuHelper>,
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
            has_run: false,
            first_ticks: cgroups.cpu_limit().is_none().then(CoreTicks::now),
            counted_memory: 0,
            slurm_memory_share: None,
            inquiry: None,
            gpus: None,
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

    /// Adds what Slurm has granted. An `inquiry` may yet tell the time limit.
    pub fn describe_allocation(&mut self, limits: Limits, ranks_on_host: u32, inquiry: Option<Inquiry>) {
        let is_unknown_to_kernel =
            |&bytes: &u64| self.cgroups.memory_limit().is_none_or(|limit| bytes < limit);
        if let Some(bytes) = limits.memory_bytes.filter(is_unknown_to_kernel) {
            self.fact("memory_limit_bytes", bytes);
            self.fact("memory_limit_by_slurm", 1);
            self.slurm_memory_share = Some(bytes / u64::from(ranks_on_host.max(1)));
        }
        limits.end_time.into_iter().for_each(|end| self.describe_time_limit(end));
        self.inquiry = inquiry;
    }

    /// Adds the rank's part of the cores that a scheduler has given.
    pub fn describe_cores(&mut self, given: GivenCores, ranks_on_host: u32) {
        let ranks = f64::from(ranks_on_host.max(1));
        let cores = match given {
            GivenCores::PerRank(count) => Some(count.into()),
            GivenCores::PerHost(count) => Some(f64::from(count) / ranks),
            GivenCores::HardwareThreads(count) => Some(f64::from(count) / threads_per_core() / ranks),
            GivenCores::Bound => CpuSet::of(self.identity.pid).map(|cpus| cpus.cpus().count() as f64),
        };
        cores.into_iter().for_each(|cores| self.fact("given_cores", cores));
    }

    /// From now on the GPUs are looked at with the monitor's samples.
    pub fn watch_gpus(&mut self, helper: io::Result<GpuHelper>) {
        match helper {
            Ok(helper) => self.gpus = Some(helper),
            Err(cause) => {
                let cause = format!("no process could be started to ask the driver: {cause}");
                Record::GpuLoss { cause: cause.as_bytes() }.encode(&mut self.records);
            }
        }
    }

    /// `end` is in seconds since 1970.
    fn describe_time_limit(&mut self, end: u64) {
        self.fact(
            "time_limit_ns",
            end.saturating_mul(1_000_000_000).saturating_sub(self.identity.started_wall),
        );
    }

    fn take_slurms_answer(&mut self) {
        let answer = self.inquiry.as_mut().and_then(|inquiry| inquiry.answer(Duration::ZERO));
        self.inquiry.take_if(|inquiry| inquiry.is_over());
        answer.and_then(|answer| answer.end_time).into_iter().for_each(|end| self.describe_time_limit(end));
    }

    /// Asks Slurm whether the time was up, as a limit can be changed while the job runs. Call it when the job
    /// has ended and is no longer sampled.
    pub fn ask_about_time_limit(&mut self) {
        let answer = Inquiry::start().and_then(|mut inquiry| inquiry.answer(LAST_INQUIRY_TIME));
        let Some(answer) = answer else { return };
        if answer.is_timed_out {
            answer.end_time.into_iter().for_each(|end| self.describe_time_limit(end));
        }
        self.fact("timed_out", u8::from(answer.is_timed_out));
        self.flush();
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
        if let Some(news) = monitor.mapped_news() {
            Record::MappedMemory { grown: news.grown, excess: news.excess, read_at: news.read_at }
                .encode(out);
        }
        monitor.processes().for_each(|process| encode_process(process, out));
        monitor.departures().iter().for_each(|departure| encode_departure(departure, out));
        if let Some(gpus) = &mut self.gpus {
            gpus.collect(time, out);
            if next != u64::MAX {
                gpus.ask(time, monitor.processes().map(|process| process.pid));
            }
        }

        // Slurm counts a shared page in each process, and its kill takes the recorder too.
        let counted: u64 = monitor.processes().map(|process| process.memory.with_agent.resident()).sum();
        let has_grown = counted > std::mem::replace(&mut self.counted_memory, counted);
        let is_kill_near = has_grown && self.slurm_memory_share.is_some_and(|share| counted > share / 2);
        self.has_run |=
            monitor.processes().any(|process| process.is_changed) || !monitor.departures().is_empty();
        self.take_slurms_answer();
        // It is kept to a few percent, so that the fact seldom changes.
        let step = totals.system_cpu.checked_ilog2().map_or(1, |bits| 1 << bits.saturating_sub(5).max(24));
        self.fact("system_cpu_ns", totals.system_cpu / step * step);
        if next.saturating_sub(self.flushed) > FLUSH_PERIOD_NS || self.chunks < 2 {
            let affinity = std::mem::take(&mut self.has_run).then(|| monitor.affinity());
            if let Some(affinity) = affinity.filter(|cpus| !cpus.is_empty()) {
                // Only a job that queues needs the answer, which is costly on a host with many cores.
                let first_ticks =
                    self.first_ticks.as_ref().filter(|_| sample.queued > sample.totals.cpu / 20);
                if let Some(idle) =
                    first_ticks.and_then(|first| CoreTicks::now().idle_percent(first, &affinity))
                {
                    self.fact("cores_idle_percent", idle);
                }
                self.fact("cpu_affinity", affinity);
            }
            if let Some(limit) =
                monitor.processes().filter_map(|process| address_space_limit(process.pid)).min()
            {
                self.fact("address_space_limit_bytes", limit);
            }
            if self.slurm_memory_share.is_some() {
                // It is rounded, so that the fact seldom changes.
                self.fact("recorder_rss_bytes", monitor.own_rss().next_multiple_of(1 << 20));
            }
            self.count_oom_kills();
            self.flush();
        } else if is_kill_near {
            self.flush();
        }
    }
}

/// How many hardware threads share a core. The kernel writes them as a mask, in hexadecimal.
fn threads_per_core() -> f64 {
    let mask =
        fs::read_to_string("/sys/devices/system/cpu/cpu0/topology/thread_siblings").unwrap_or_default();
    mask.chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum::<u32>().max(1).into()
}

fn encode_process(process: &Process, out: &mut Vec<u8>) {
    let pid = process.pid.into();
    if let Some(arguments) = &process.new_command {
        Record::Command { pid, started: process.stat.started_monotonic(), arguments }.encode(out);
    }
    if process.is_renamed {
        Record::Process { pid, parent: process.parent.into(), name: process.stat.name.as_bytes() }
            .encode(out);
    }
    if process.is_changed {
        Record::ProcessSample { pid, cpu: process.cpu, rss: process.memory.sizes.resident() }.encode(out);
    }
    if process.memory.is_at_new_peak {
        Record::ProcessPeak { pid, rss: process.memory.peak }.encode(out);
    }
    for (tid, thread) in process.threads.just_read() {
        if thread.is_renamed {
            Record::ThreadName { pid, tid: tid.into(), name: thread.stat.name.as_bytes() }.encode(out);
        }
        if thread.ran {
            Record::ThreadSample { pid, tid: tid.into(), cpu: thread.cpu }.encode(out);
        }
    }
}

fn encode_departure(departure: &Departure, out: &mut Vec<u8>) {
    let (how, number) = match departure.ending {
        Ending::Exited(code) => (exit::CODE, code as u64),
        Ending::Killed(signal) => (exit::SIGNAL, signal as u64),
        Ending::Vanished | Ending::Detached => (exit::UNKNOWN, 0),
    };
    let pid = departure.pid.into();
    Record::ProcessPeak { pid, rss: departure.peak_rss }.encode(out);
    Record::ProcessExit { pid, cpu: departure.cpu, how, number }.encode(out);
    Record::ProcessEnd { pid }.encode(out);
}
