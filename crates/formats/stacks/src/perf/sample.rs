//! The fields of a sample, in the order of `perf_event_open(2)`.

use perfloom_unwind::Registers;

use super::bytes::{Bytes, words};
use super::events::{Event, field};
use super::records::Record;

/// The bits of `read_format`.
const READS_TIMES: u64 = 0b11;
const READS_ID: u64 = 1 << 2;
const READS_GROUP: u64 = 1 << 3;
const READS_LOST: u64 = 1 << 4;

/// The bits of `branch_sample_type`.
const BRANCHES_ARE_CALL_STACK: u64 = 1 << 11;
const BRANCHES_HAVE_INDEX: u64 = 1 << 17;
const BRANCHES_HAVE_COUNTERS: u64 = 1 << 19;

/// A branch is its source, its target and its flags.
const BRANCH_WORDS: usize = 3;

const REGISTERS_OF_64_BITS: u64 = 2;

/// The numbers in a call chain from this one on say whose addresses follow.
const FIRST_MARKER: u64 = -4095i64 as u64;
const KERNEL_MARKER: u64 = -128i64 as u64;
const USER_MARKER: u64 = -512i64 as u64;
const DEFERRED_MARKER: u64 = -640i64 as u64;

/// Where the processor was, by the low bits of a record's flags.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Kernel,
    User,
    /// In a hypervisor or a guest.
    Elsewhere,
}

impl Mode {
    pub fn of(record: Record) -> Self {
        match record.flags & 7 {
            1 => Self::Kernel,
            0 | 2 => Self::User,
            _ => Self::Elsewhere,
        }
    }
}

pub struct Sample<'a> {
    pub mode: Mode,
    pub ip: u64,
    pub pid: u32,
    pub tid: u32,
    pub period: u64,
    /// The id and the total so far of each event that was read with this one.
    pub counters: Vec<(u64, u64)>,
    /// `None` if no call chain was asked for.
    pub chain: Option<&'a [u8]>,
    /// The calls that the processor had recorded as open, for `--call-graph lbr`.
    branches: &'a [u8],
    /// `None` for a thread of the kernel, a program of 32 bits, or if they were not asked for.
    pub registers: Option<Registers>,
    /// Whether it has any, also of a program of 32 bits.
    pub has_user_registers: bool,
    pub stack: &'a [u8],
}

fn counters(bytes: &mut Bytes, format: u64) -> Option<Vec<(u64, u64)>> {
    let is_group = format & READS_GROUP != 0;
    let count_or_total = bytes.u64()?;
    bytes.array((format & READS_TIMES).count_ones().into(), 8)?;
    let counter = |_| {
        let total = if is_group { bytes.u64()? } else { count_or_total };
        let id = bytes.u64_if(format & READS_ID != 0)?;
        bytes.u64_if(format & READS_LOST != 0).map(|_| (id, total))
    };
    let counters = (0..if is_group { count_or_total } else { 1 }).map(counter).collect::<Option<_>>()?;
    Some(if format & READS_ID == 0 { Vec::new() } else { counters })
}

impl<'a> Sample<'a> {
    pub fn of(record: Record<'a>, event: &Event) -> Option<Self> {
        let mut bytes = Bytes(record.body);
        let mut word = |field| bytes.u64_if(event.has(field));
        let (_id, ip, thread) = (word(field::IDENTIFIER)?, word(field::IP)?, word(field::TID)?);
        for skipped in [field::TIME, field::ADDRESS, field::ID, field::STREAM_ID, field::CPU] {
            word(skipped)?;
        }
        let period = if event.has(field::PERIOD) { bytes.u64()? } else { event.default_period() };
        let counters =
            if event.has(field::COUNTERS) { counters(&mut bytes, event.read_format)? } else { Vec::new() };
        let depth = bytes.u64_if(event.has(field::CALL_CHAIN))?;
        let chain = Some(bytes.array(depth, 8)?).filter(|_| event.has(field::CALL_CHAIN));
        if event.has(field::RAW) {
            let size = bytes.u32()?;
            bytes.take(size.into())?;
        }
        let mut branches: &[u8] = &[];
        if event.has(field::BRANCHES) {
            let count = bytes.u64()?;
            bytes.u64_if(event.branch_format & BRANCHES_HAVE_INDEX != 0)?;
            let all = bytes.array(count, 8 * BRANCH_WORDS as u64)?;
            bytes.array(count, if event.branch_format & BRANCHES_HAVE_COUNTERS != 0 { 8 } else { 0 })?;
            if event.branch_format & BRANCHES_ARE_CALL_STACK != 0 {
                branches = all;
            }
        }
        let abi = bytes.u64_if(event.has(field::USER_REGISTERS))?;
        let values = bytes.array(if abi == 0 { 0 } else { event.register_mask.count_ones().into() }, 8)?;
        let registers =
            Registers::of_perf(event.register_mask, values).filter(|_| abi == REGISTERS_OF_64_BITS);
        let room = bytes.u64_if(event.has(field::USER_STACK))?;
        let stack = Bytes(bytes.take(room)?).take(bytes.u64_if(room > 0)?)?;
        let (pid, tid) = (thread as u32, (thread >> 32) as u32);
        Some(Self {
            mode: Mode::of(record),
            ip,
            pid,
            tid,
            period,
            counters,
            chain,
            branches,
            registers,
            has_user_registers: abi != 0,
            stack,
        })
    }

    /// Whether the program's part of the chain was left to a later record.
    pub fn is_deferred(&self) -> bool {
        words(self.chain.unwrap_or_default()).any(|word| word == DEFERRED_MARKER)
    }

    /// The part of the chain that follows `marker`. A caller's address is moved back into its call.
    fn chain_after(&self, marker: u64) -> impl Iterator<Item = u64> {
        let after = words(self.chain.unwrap_or_default()).skip_while(move |&word| word != marker).skip(1);
        let addresses = after.take_while(|&word| word < FIRST_MARKER);
        addresses.enumerate().map(|(depth, address)| address.wrapping_sub((depth > 0).into()))
    }

    /// Innermost first, here and in the next.
    pub fn kernel_addresses(&self) -> impl Iterator<Item = u64> {
        // The sample's own address is the more exact, where the processor can tell it.
        let own = (self.mode == Mode::Kernel).then_some(self.ip);
        own.into_iter().chain(self.chain_after(KERNEL_MARKER).skip(own.iter().len()))
    }

    pub fn user_addresses(&self) -> impl Iterator<Item = u64> {
        let own = (self.mode == Mode::User).then_some(self.ip);
        let by_frame_pointers =
            self.chain_after(USER_MARKER).take(if self.branches.is_empty() { usize::MAX } else { 1 });
        let calls = words(self.branches).step_by(BRANCH_WORDS);
        own.into_iter().chain(by_frame_pointers.skip(own.iter().len())).chain(calls)
    }
}
