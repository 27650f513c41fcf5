//! Samples from the kernel's perf events. Only user space is asked for, which needs no privilege.
//!
//! Events that new threads and processes inherit need a buffer for each CPU.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use foldhash::HashMap;
use perf_event_open_sys::bindings::*;
use perf_event_open_sys::ioctls;

use super::Plan;
use super::event::{Event, Mapping, Registers, Sample, Source};
use super::perf_ring::Ring;
use crate::hardware::{self, Rate};
use crate::monitor::{CpuSet, descriptor_budget, numbered_entries};

const IS_ARM: bool = cfg!(target_arch = "aarch64");

/// On x86-64 the frame pointer, stack pointer and program counter. AArch64 has the link register second.
const REGISTER_MASK: u64 = if IS_ARM { 0b1111 << 29 } else { 0b111 << 6 };

/// A user may lock about 512 KiB for each CPU, and often 8 MiB more. The least holds one sample.
const RING_BYTES: [usize; 6] = [4 << 20, 2 << 20, 1 << 20, 512 << 10, 256 << 10, 128 << 10];
const USUAL_RING_BYTES: usize = 512 << 10;
const SPARE_LOCKED_BYTES: usize = 8 << 20;

/// The shortest and the longest time that we sleep between two drains.
const PATIENCE_NS: (u64, u64) = (2_000_000, 100_000_000);
/// What a sample has besides its stack, rounded up.
const SAMPLE_FIELD_BYTES: u64 = 128;

pub struct Perf {
    /// Each with its CPU.
    rings: Vec<(i32, Ring)>,
    events: Vec<File>,
    /// The position in the plan and the rate of each event, by the kernel's id.
    positions: HashMap<u64, (usize, Rate)>,
    pace: Pace,
}

/// When buffers of one size are drained: each time that a busy CPU has filled a quarter.
///
/// The kernel interrupts the job to raise its alarm after every so many bytes, however many of them
/// we have read since. So where the clock alone tells when to come, the alarm is set as rare as it
/// can be, and is not listened to.
#[derive(Clone, Copy)]
struct Pace {
    quarter_ns: u64,
    needs_alarm: bool,
}

impl Pace {
    fn of(plan: &Plan, ring_bytes: usize) -> Self {
        let sample_bytes = u64::from(plan.stack_bytes) + SAMPLE_FIELD_BYTES;
        let quarter_ns = plan.period_ns().saturating_mul(ring_bytes as u64 / 4) / sample_bytes;
        Self { quarter_ns, needs_alarm: !plan.events.is_empty() || quarter_ns < PATIENCE_NS.0 }
    }
}

fn attributes(mut attributes: perf_event_attr) -> perf_event_attr {
    attributes.set_use_clockid(1);
    attributes.clockid = libc::CLOCK_MONOTONIC;
    attributes
}

/// The buffers belong to idle events of our own, which outlast every thread of the job.
fn rings(plan: &Plan) -> io::Result<Vec<(i32, Ring)>> {
    let own = CpuSet::of(0).ok_or_else(io::Error::last_os_error)?;
    let cpus: Vec<usize> = if plan.shares_host { own.cpus().collect() } else { own.possible().collect() };
    let ring = |cpu: usize, size: usize| {
        let mut idle = attributes(hardware::attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY.into()));
        idle.set_watermark(1);
        idle.__bindgen_anon_2.wakeup_watermark =
            if Pace::of(plan, size).needs_alarm { size / 2 } else { size } as u32;
        match hardware::open(idle, 0, cpu as i32) {
            // There is no such CPU, or it is offline.
            Err(cause)
                if matches!(cause.raw_os_error(), Some(libc::EINVAL | libc::ENODEV)) && !own.has(cpu) =>
            {
                None
            }
            event => Some(event.and_then(|event| Ok((cpu as i32, Ring::map(event, size)?)))),
        }
    };
    let largest = USUAL_RING_BYTES.max(SPARE_LOCKED_BYTES / own.cpus().count().max(1));
    // Locked memory is taken from the job's host, so we take none that would not let us sleep longer.
    let is_of_use = |size: usize| {
        let pace = Pace::of(plan, size);
        size < RING_BYTES[0] || pace.needs_alarm || pace.quarter_ns <= PATIENCE_NS.1
    };
    let mut outcome = Ok(Vec::new());
    for size in RING_BYTES.into_iter().filter(|&size| size <= largest && is_of_use(size)) {
        outcome = cpus.iter().filter_map(|&cpu| ring(cpu, size)).collect();
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

impl Perf {
    fn new(plan: &Plan) -> io::Result<Self> {
        let rings = rings(plan)?;
        let pace = Pace::of(plan, rings.first().map_or(0, |(_, ring)| ring.size));
        Ok(Self { rings, events: Vec::new(), positions: HashMap::default(), pace })
    }

    /// The events lie idle on this thread. A child inherits them, and they start at its exec.
    pub fn for_next_child(plan: &Plan) -> io::Result<Self> {
        let mut perf = Self::new(plan)?;
        perf.add_thread(plan, 0).map(|()| perf)
    }

    pub fn for_processes(plan: &Plan, pids: &[u32]) -> io::Result<Self> {
        // It takes a descriptor for each thread on each CPU.
        descriptor_budget();
        let mut perf = Self::new(plan)?;
        let threads: Vec<(u32, u32)> = pids
            .iter()
            .flat_map(|&pid| {
                numbered_entries(&format!("/proc/{pid}/task")).into_iter().map(move |tid| (pid, tid))
            })
            .collect();
        for (pid, tid) in threads {
            match perf.add_thread(plan, tid as i32) {
                // The thread has ended, or a child runs as another user.
                Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => {}
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied && pid != pids[0] => {}
                added => added?,
            }
        }
        Ok(perf)
    }

    fn add_thread(&mut self, plan: &Plan, tid: i32) -> io::Result<()> {
        let clock = (
            hardware::attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK.into()),
            Rate::Period(plan.period_ns()),
        );
        let others = plan.events.iter().map(|choice| {
            (
                choice.event.attributes(),
                choice.rate.unwrap_or(Rate::Frequency(plan.frequency().ceil() as u64)),
            )
        });
        for (position, (event, rate)) in [clock].into_iter().chain(others).enumerate() {
            let mut event = attributes(event);
            let (Rate::Period(number) | Rate::Frequency(number)) = rate;
            event.__bindgen_anon_1.sample_period = number;
            event.set_freq(matches!(rate, Rate::Frequency(_)).into());
            let fields = PERF_SAMPLE_IDENTIFIER
                | PERF_SAMPLE_TID
                | PERF_SAMPLE_TIME
                | PERF_SAMPLE_REGS_USER
                | PERF_SAMPLE_STACK_USER;
            // Asked for the period, the kernel samples every single software event.
            event.sample_type = u64::from(fields | if event.freq() == 1 { PERF_SAMPLE_PERIOD } else { 0 });
            (event.sample_regs_user, event.sample_stack_user) = (REGISTER_MASK, plan.stack_bytes);
            event.set_inherit(1);
            event.set_sample_id_all(1);
            event.set_enable_on_exec((tid == 0).into());
            for news in [
                perf_event_attr::set_mmap,
                perf_event_attr::set_mmap2,
                perf_event_attr::set_comm,
                perf_event_attr::set_task,
            ] {
                news(&mut event, (position == 0).into());
            }
            for (cpu, ring) in &self.rings {
                let (file, mut id) = (hardware::open(event, tid, *cpu)?, 0);
                // SAFETY: both descriptors are open, and `id` is a live local.
                let failed = unsafe {
                    ioctls::SET_OUTPUT(file.as_raw_fd(), ring.event.as_raw_fd()) < 0
                        || ioctls::ID(file.as_raw_fd(), &mut id) < 0
                        || (tid != 0 && ioctls::ENABLE(file.as_raw_fd(), 0) < 0)
                };
                if failed {
                    return Err(io::Error::last_os_error());
                }
                self.positions.insert(id, (position, rate));
                self.events.push(file);
            }
        }
        Ok(())
    }

    /// The process and the event of a record, if it is of interest.
    fn decode<'a>(&self, record: &'a [u8], lost: &mut u64) -> Option<[Option<(u32, Event<'a>)>; 2]> {
        let mut fields = Fields(record);
        let (kind, misc) = (fields.half()?, fields.half()? as u16);
        let one = |pid, event| Some([Some((pid, event)), None]);
        match kind {
            PERF_RECORD_SAMPLE => {
                let (&(event, rate), pid, tid, _time) =
                    (self.positions.get(&fields.word()?)?, fields.half()?, fields.half()?, fields.word()?);
                let amount = if let Rate::Period(period) = rate { period } else { fields.word()? };
                fields.word().filter(|&abi| abi != u64::from(PERF_SAMPLE_REGS_ABI_NONE))?;
                let (frame, link) = (fields.word()?, if IS_ARM { fields.word()? } else { 0 });
                let registers =
                    Registers { sp: fields.word()?, pc: fields.word()?, frame_and_link: Some((frame, link)) };
                let size = fields.word()?;
                let stack = fields.0.split_off(..size as usize)?;
                let stack = stack.get(..if size == 0 { 0 } else { fields.word()? as usize })?;
                one(pid, Event::Sample(Sample { tid, event, amount, registers, stack }))
            }
            PERF_RECORD_MMAP2 => {
                let (pid, _tid, start, length, offset) =
                    (fields.half()?, fields.half()?, fields.word()?, fields.word()?, fields.word()?);
                let (_device, inode, _generation, _rights) =
                    (fields.word()?, fields.word()?, fields.word()?, fields.word()?);
                one(
                    pid,
                    Event::Mapped(Mapping {
                        start,
                        end: start.checked_add(length)?,
                        offset,
                        inode,
                        path: fields.text().to_vec(),
                    }),
                )
            }
            PERF_RECORD_COMM => {
                let (pid, tid) = (fields.half()?, fields.half()?);
                let exec = (u32::from(misc) & PERF_RECORD_MISC_COMM_EXEC != 0).then_some((pid, Event::Exec));
                Some([exec, Some((pid, Event::Named { tid, name: fields.text() }))])
            }
            PERF_RECORD_FORK => {
                let (pid, origin, tid) = (fields.half()?, fields.half()?, fields.half()?);
                one(pid, Event::Thread { tid, origin })
            }
            PERF_RECORD_LOST => {
                *lost += fields.word().and_then(|_id| fields.word())?;
                None
            }
            _ => None,
        }
    }
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn word(&mut self) -> Option<u64> {
        Some(u64::from_ne_bytes(self.0.split_off(..8)?.try_into().ok()?))
    }

    fn half(&mut self) -> Option<u32> {
        Some(u32::from_ne_bytes(self.0.split_off(..4)?.try_into().ok()?))
    }

    fn text(&self) -> &'a [u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

impl Source for Perf {
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.rings.iter().filter(|_| self.pace.needs_alarm).map(|(_, ring)| ring.event.as_fd()).collect()
    }

    fn patience_ns(&self) -> u64 {
        self.pace.quarter_ns.clamp(PATIENCE_NS.0, PATIENCE_NS.1)
    }

    fn drain(&mut self, take: &mut dyn FnMut(u64, u32, Event)) -> u64 {
        let (mut records, mut scratch, mut lost) = (Vec::new(), Vec::new(), 0);
        let unread: Vec<_> = self.rings.iter().map(|(_, ring)| ring.unread()).collect();
        for ((_, ring), unread) in self.rings.iter().zip(&unread) {
            let mut word = |position| Fields(ring.bytes(position, 8, &mut scratch)).word().unwrap_or(0);
            let mut position = unread.start;
            while position < unread.end {
                let (kind, size) = (word(position) as u32, (word(position) >> 48).max(8));
                // A sample has its time after its id and its thread. Other records end in time and id.
                let time =
                    word(position + if kind == PERF_RECORD_SAMPLE { 24 } else { size.saturating_sub(16) });
                records.push((time, ring, position, size));
                position += size;
            }
        }
        records.sort_by_key(|record| record.0);
        for (time, ring, position, size) in records {
            let events = self.decode(ring.bytes(position, size as usize, &mut scratch), &mut lost);
            events.into_iter().flatten().flatten().for_each(|(pid, event)| take(time, pid, event));
        }
        self.rings.iter_mut().zip(unread).for_each(|((_, ring), unread)| ring.release(unread.end));
        lost
    }
}
