//! Samples from the kernel's perf events. Time in the kernel is asked for only where that is allowed.
//!
//! Events that new threads and processes inherit need a ring for each CPU. So they are opened only on the
//! CPUs that the job may use, and on others when it moves there.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use foldhash::{HashMap, HashSet};
use perf_event_open_sys::bindings::*;
use perf_event_open_sys::ioctls;

use super::event::{Missed, News, Source};
use super::perf_memory::{Pace, allowance, ring_sizes};
use super::perf_records::{Header, REGISTER_MASK, SAMPLE_FIELDS, Sampled, decode};
use super::perf_ring::Ring;
use super::perf_sharing::Sharing;
use super::plan::Plan;
use crate::hardware::{self, Rate};
use crate::limits::{SPARE_DESCRIPTORS, free_descriptors, host_cpus};
use crate::monitor::CpuSet;
use crate::procfs;

/// Stands for the next child of the calling thread. Its events lie idle here, and start at the child's exec.
const NEXT_CHILD: u32 = 0;

pub struct Perf {
    plan: Plan,
    pub sees_kernel: bool,
    /// Whether timers sample the threads that run Python. Else the recorder must read their frames, and each sample
    /// wakes a recorder that listens. The samples of the plan's events always do.
    has_timers: bool,
    /// Whether events count the records that they lose, as since Linux 6.0.
    counts_losses: bool,
    /// The lost records that the rings have told of.
    losses_told: u64,
    rings: Vec<Ring>,
    /// The CPU of each ring.
    pub ring_cpus: Vec<usize>,
    /// The CPUs that have a ring, or for which none was to be had.
    tried_cpus: HashSet<usize>,
    host_cpus: usize,
    /// Each with its position, as in [`Sampled::event`].
    events: Vec<(usize, File)>,
    sharing: Sharing,
    /// By the kernel's id.
    sampled: HashMap<u64, Sampled>,
    /// How much more memory may be pinned.
    allowance: usize,
}

fn on_monotonic_clock(mut attributes: perf_event_attr) -> perf_event_attr {
    attributes.set_use_clockid(1);
    attributes.clockid = libc::CLOCK_MONOTONIC;
    attributes
}

/// A ring belongs to an idle event of our own, which outlasts every thread of the job.
fn open_ring(plan: &Plan, cpu: usize, size: usize) -> io::Result<Ring> {
    let mut idle = on_monotonic_clock(hardware::attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY.into()));
    idle.set_watermark(1);
    let alarm_bytes = if Pace::of(plan, size).needs_alarm { size / 2 } else { size };
    idle.__bindgen_anon_2.wakeup_watermark = alarm_bytes as u32;
    Ring::map(hardware::open(idle, 0, cpu as i32)?, size)
}

/// A sample that falls in the kernel has the registers and the stack with which its thread went in.
fn clock(with_kernel: bool) -> perf_event_attr {
    let mut clock = hardware::attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK.into());
    clock.set_exclude_kernel((!with_kernel).into());
    clock
}

fn counting_losses(mut attributes: perf_event_attr) -> perf_event_attr {
    attributes.read_format |= u64::from(PERF_FORMAT_LOST);
    attributes
}

/// What an event has counted so far, with those that have inherited it.
struct Counts {
    running_ns: u64,
    lost: u64,
}

impl Counts {
    /// They are 0 where the kernel does not say.
    fn of(mut event: &File) -> Self {
        let mut words = [[0; 8]; 3];
        let _ = event.read(words.as_flattened_mut());
        let [_count, running_ns, lost] = words.map(u64::from_ne_bytes);
        Self { running_ns, lost }
    }
}

/// The clock and then the plan's events. The clock also brings the news of mappings, names and threads.
fn sampling_events(plan: &Plan, sees_kernel: bool) -> impl Iterator<Item = (Sampled, perf_event_attr)> {
    let clock = clock(sees_kernel);
    let usual_rate = Rate::Frequency(plan.frequency().ceil() as u64);
    let others =
        plan.events.iter().map(move |choice| (choice.event.attributes(), choice.rate.unwrap_or(usual_rate)));
    let all = [(clock, Rate::Period(plan.period_ns()))].into_iter().chain(others);
    all.enumerate().map(|(event, (attributes, rate))| {
        let mut attributes = on_monotonic_clock(attributes);
        let (Rate::Period(number) | Rate::Frequency(number)) = rate;
        let is_by_frequency = matches!(rate, Rate::Frequency(_));
        attributes.__bindgen_anon_1.sample_period = number;
        attributes.set_freq(is_by_frequency.into());
        // Asked for the period, the kernel samples every single software event.
        attributes.sample_type =
            u64::from(SAMPLE_FIELDS | if is_by_frequency { PERF_SAMPLE_PERIOD } else { 0 });
        (attributes.sample_regs_user, attributes.sample_stack_user) = (REGISTER_MASK, plan.stack_bytes);
        attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING.into();
        attributes.set_inherit(1);
        attributes.set_sample_id_all(1);
        if event == 0 {
            attributes.set_mmap(1);
            attributes.set_mmap2(1);
            attributes.set_comm(1);
            attributes.set_task(1);
        }
        (Sampled { event, rate }, attributes)
    })
}

impl Perf {
    /// The first of `threads` must be open to us.
    fn new(plan: &Plan, cpus: &CpuSet, threads: &[u32], has_timers: bool) -> io::Result<Self> {
        let mut perf = Self {
            plan: plan.clone(),
            sees_kernel: hardware::open(clock(true), 0, -1).is_ok(),
            counts_losses: hardware::open(counting_losses(clock(false)), 0, -1).is_ok(),
            has_timers,
            losses_told: 0,
            rings: Vec::new(),
            ring_cpus: Vec::new(),
            sharing: Sharing::default(),
            tried_cpus: HashSet::default(),
            host_cpus: host_cpus(),
            events: Vec::new(),
            sampled: HashMap::default(),
            allowance: allowance(plan),
        };
        let cpus: Vec<usize> = cpus.cpus().collect();
        perf.add_cpus(&cpus, threads, threads.first().copied()).map(|()| perf)
    }

    pub fn for_next_child(plan: &Plan, has_timers: bool) -> io::Result<Self> {
        Self::new(plan, &CpuSet::of(0).ok_or_else(io::Error::last_os_error)?, &[NEXT_CHILD], has_timers)
    }

    pub fn for_processes(plan: &Plan, pids: &[u32]) -> io::Result<Self> {
        let threads: Vec<u32> = pids.iter().flat_map(|&pid| procfs::threads(pid)).collect();
        let mut cpus = CpuSet::default();
        threads.iter().filter_map(|&tid| CpuSet::of(tid)).for_each(|allowed| cpus.add(&allowed));
        Self::new(plan, &cpus, &threads, false)
    }

    fn open_rings(&self, cpus: &[usize]) -> io::Result<Vec<Ring>> {
        // While there are CPUs that the job may yet move to, some memory is kept back for them.
        let is_all = self.tried_cpus.len() >= self.host_cpus;
        let preferred =
            ring_sizes(&self.plan, cpus.len(), if is_all { self.allowance } else { self.allowance / 2 });
        let least = ring_sizes(&self.plan, cpus.len(), self.allowance).last();
        let mut outcome = Err(io::Error::other(format!(
            "perf events on {} CPUs would pin more than this job's share of the host's memory",
            cpus.len()
        )));
        for size in preferred.chain(least) {
            outcome = cpus.iter().map(|&cpu| open_ring(&self.plan, cpu, size)).collect();
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// A thread that has ended or runs as another user is passed over, unless it is the `required` one.
    fn add_cpus(&mut self, cpus: &[usize], threads: &[u32], required: Option<u32>) -> io::Result<()> {
        self.tried_cpus.extend(cpus);
        self.check_descriptors(cpus.len(), cpus.len() * threads.len())?;
        let rings = self.open_rings(cpus)?;
        let first = self.rings.len();
        self.allowance -= rings.iter().map(|ring| ring.size).sum::<usize>();
        self.rings.extend(rings);
        self.ring_cpus.extend(cpus);
        for &tid in threads {
            match (first..self.rings.len()).try_for_each(|ring| self.add_thread(tid, ring)) {
                Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => {}
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied && Some(tid) != required => {}
                added => added?,
            }
        }
        Ok(())
    }

    /// `places` counts pairs of a thread and a CPU.
    fn check_descriptors(&self, rings: usize, places: usize) -> io::Result<()> {
        let needed = (rings + places * (1 + self.plan.events.len())) as u64 + 2 * SPARE_DESCRIPTORS;
        if needed > free_descriptors() {
            return Err(io::Error::other(format!(
                "perf events need {needed} file descriptors, more than `ulimit -n` allows"
            )));
        }
        Ok(())
    }

    /// Gives events to the threads of one process that has none. If any is refused, none gets them.
    pub fn attach(&mut self, threads: &[u32]) -> io::Result<()> {
        self.check_descriptors(0, self.rings.len() * threads.len())?;
        let before = self.events.len();
        for &tid in threads {
            match (0..self.rings.len()).try_for_each(|ring| self.add_thread(tid, ring)) {
                Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => {}
                added => added.inspect_err(|_| self.events.truncate(before))?,
            }
        }
        Ok(())
    }

    /// For each of the plan's events, the factor that makes up for the time since the last call in which it had
    /// to leave its hardware counter to another.
    pub fn shortfalls(&mut self) -> Vec<f64> {
        if self.plan.events.is_empty() {
            return Vec::new();
        }
        let mut running_ns = vec![0; 1 + self.plan.events.len()];
        for (event, file) in &self.events {
            running_ns[*event] += Counts::of(file).running_ns;
        }
        self.sharing.factors(&running_ns)
    }

    /// A ring tells of lost records only with its next one, and none may come if the job has left that CPU.
    pub fn losses_untold(&self) -> u64 {
        let lost: u64 = self.events.iter().map(|(_, event)| Counts::of(event).lost).sum();
        lost.saturating_sub(self.losses_told)
    }

    fn add_thread(&mut self, tid: u32, ring: usize) -> io::Result<()> {
        let cpu = self.ring_cpus[ring];
        for (sampled, mut attributes) in sampling_events(&self.plan, self.sees_kernel) {
            if self.counts_losses {
                attributes = counting_losses(attributes);
            }
            attributes.__bindgen_anon_2.wakeup_events = (sampled.event > 0 || !self.has_timers).into();
            attributes.set_enable_on_exec((tid == NEXT_CHILD).into());
            let (file, mut id) = (hardware::open(attributes, tid as i32, cpu as i32)?, 0);
            // SAFETY: both descriptors are open, and `id` is a live local.
            let failed = unsafe {
                ioctls::SET_OUTPUT(file.as_raw_fd(), self.rings[ring].event.as_raw_fd()) < 0
                    || ioctls::ID(file.as_raw_fd(), &mut id) < 0
                    || (tid != NEXT_CHILD && ioctls::ENABLE(file.as_raw_fd(), 0) < 0)
            };
            if failed {
                return Err(io::Error::last_os_error());
            }
            self.sampled.insert(id, sampled);
            self.events.push((sampled.event, file));
        }
        Ok(())
    }
}

/// Where a record lies that has not been read.
struct Unread<'a> {
    time: u64,
    ring: &'a Ring,
    position: u64,
    bytes: usize,
}

impl Perf {
    pub fn descriptors(&self, is_hurried: bool) -> impl Iterator<Item = BorrowedFd<'_>> {
        let alarmed =
            self.rings.iter().filter(move |ring| is_hurried || Pace::of(&self.plan, ring.size).needs_alarm);
        alarmed.map(|ring| ring.event.as_fd())
    }

    pub fn patience_ns(&self) -> u64 {
        Pace::of(&self.plan, self.rings.iter().map(|ring| ring.size).min().unwrap_or(usize::MAX)).sleep_ns()
    }

    pub fn drain(&mut self, missed: &mut Missed, take: &mut dyn FnMut(News)) {
        let (mut records, mut scratch) = (Vec::new(), Vec::new());
        let stretches: Vec<_> = self.rings.iter().map(Ring::unread).collect();
        for (ring, stretch) in self.rings.iter().zip(&stretches) {
            let mut position = stretch.start;
            while position < stretch.end {
                let header = Header::of(ring.word(position));
                let time = ring.word(position + header.offset_of_time());
                records.push(Unread { time, ring, position, bytes: header.bytes as usize });
                position += header.bytes;
            }
        }
        records.sort_by_key(|record| record.time);
        let lost_before = missed.samples;
        for Unread { time, ring, position, bytes } in records {
            let record = ring.bytes(position, bytes, &mut scratch);
            decode(record, &self.sampled, missed, |pid, event| {
                take(News { time, pid, source: Source::Perf, event })
            });
        }
        self.losses_told += missed.samples - lost_before;
        self.rings.iter_mut().zip(stretches).for_each(|(ring, stretch)| ring.release(stretch.end));
    }

    /// Whether the job could move to CPUs on which it would be missed.
    pub fn can_miss_cpus(&self) -> bool {
        self.tried_cpus.len() < self.host_cpus
    }

    /// Samples `cpus` too from now on, in the job's present `threads` and all that they start. Those are asked for
    /// only if a CPU is new. Returns how many new CPUs cannot be sampled.
    pub fn cover(&mut self, cpus: &CpuSet, threads: impl FnOnce() -> Vec<u32>) -> u64 {
        let new: Vec<usize> = cpus.cpus().filter(|cpu| !self.tried_cpus.contains(cpu)).collect();
        let is_covered = new.is_empty() || self.add_cpus(&new, &threads(), None).is_ok();
        if is_covered { 0 } else { new.len() as u64 }
    }
}
