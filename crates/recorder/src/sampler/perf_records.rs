//! The records that the kernel writes into a perf ring.

use foldhash::HashMap;
use perf_event_open_sys::bindings::*;
use perfloom_unwind::{Mapping, Registers};

use super::event::{Event, Missed, Sample};
use crate::hardware::Rate;

const IS_ARM: bool = cfg!(target_arch = "aarch64");

/// The general registers and the program counter. An unwind table may reckon from any of them.
pub const REGISTER_MASK: u64 = if IS_ARM { (1 << 33) - 1 } else { 0xff_01ff };

/// What every sample has, in this order. One that is taken by frequency has its period after its time.
pub const SAMPLE_FIELDS: u32 = PERF_SAMPLE_IDENTIFIER
    | PERF_SAMPLE_TID
    | PERF_SAMPLE_TIME
    | PERF_SAMPLE_REGS_USER
    | PERF_SAMPLE_STACK_USER;

/// What one of the kernel's events samples.
#[derive(Clone, Copy)]
pub struct Sampled {
    /// As [`Sample::event`].
    pub event: usize,
    pub rate: Rate,
}

/// A record's first word.
pub struct Header {
    kind: u32,
    pub bytes: u64,
}

impl Header {
    pub fn of(word: u64) -> Self {
        Self { kind: word as u32, bytes: (word >> 48).max(8) }
    }

    /// A sample has its time after its id and its thread. Other records end in time and id.
    pub fn offset_of_time(&self) -> u64 {
        if self.kind == PERF_RECORD_SAMPLE { 24 } else { self.bytes.saturating_sub(16) }
    }
}

/// Hands `take` what a record tells, with its process, and adds what the kernel dropped to `missed`. `events` are
/// by the kernel's id. `None` if the record is cut short or of no interest.
pub fn decode<'a>(
    record: &'a [u8],
    events: &HashMap<u64, Sampled>,
    missed: &mut Missed,
    mut take: impl FnMut(u32, Event<'a>),
) -> Option<()> {
    let mut fields = Fields(record);
    let (kind, misc) = (fields.half()?, fields.half()? as u16);
    match kind {
        PERF_RECORD_SAMPLE => {
            let Sampled { event, rate } = *events.get(&fields.word()?)?;
            let (pid, tid, _time) = (fields.half()?, fields.half()?, fields.word()?);
            let amount = if let Rate::Period(period) = rate { period } else { fields.word()? };
            fields.word().filter(|&abi| abi != u64::from(PERF_SAMPLE_REGS_ABI_NONE))?;
            let registers = fields.registers()?;
            let room = fields.word()?;
            let stack = fields.0.split_off(..room as usize)?;
            let copied = if room == 0 { 0 } else { fields.word()? };
            take(
                pid,
                Event::Sample(Sample {
                    tid,
                    event,
                    amount,
                    registers,
                    stack: stack.get(..copied as usize)?,
                    python: &[],
                }),
            );
        }
        PERF_RECORD_MMAP2 => {
            let (pid, _tid) = (fields.half()?, fields.half()?);
            let (start, length, offset) = (fields.word()?, fields.word()?, fields.word()?);
            let (_device, inode, _generation, _rights) =
                (fields.word()?, fields.word()?, fields.word()?, fields.word()?);
            let end = start.checked_add(length)?;
            take(pid, Event::Mapped(Mapping { start, end, offset, inode, path: fields.text().to_vec() }));
        }
        PERF_RECORD_COMM => {
            let (pid, tid) = (fields.half()?, fields.half()?);
            if u32::from(misc) & PERF_RECORD_MISC_COMM_EXEC != 0 {
                take(pid, Event::Exec);
            }
            take(pid, Event::Named { tid, name: fields.text() });
        }
        PERF_RECORD_FORK => {
            let (pid, origin, tid) = (fields.half()?, fields.half()?, fields.half()?);
            take(pid, Event::Thread { tid, origin });
        }
        PERF_RECORD_EXIT => {
            let (pid, _parent, tid) = (fields.half()?, fields.half()?, fields.half()?);
            take(pid, Event::Left { tid });
        }
        PERF_RECORD_THROTTLE => missed.throttles += 1,
        PERF_RECORD_LOST => missed.samples += fields.word().and_then(|_id| fields.word())?,
        _ => return None,
    }
    Some(())
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn word(&mut self) -> Option<u64> {
        Some(u64::from_ne_bytes(self.0.split_off(..8)?.try_into().ok()?))
    }

    fn half(&mut self) -> Option<u32> {
        Some(u32::from_ne_bytes(self.0.split_off(..4)?.try_into().ok()?))
    }

    fn registers(&mut self) -> Option<Registers> {
        Registers::of_perf(REGISTER_MASK, self.0.split_off(..8 * REGISTER_MASK.count_ones() as usize)?)
    }

    fn text(&self) -> &'a [u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A record as `perf_event_open(2)` lays it out, from its words after the header.
    fn record(kind: u32, misc: u32, words: &[u64]) -> Vec<u8> {
        let header = u64::from(kind) | u64::from(misc) << 32 | (8 * (words.len() as u64 + 1)) << 48;
        [&[header], words].concat().iter().flat_map(|word| word.to_ne_bytes()).collect()
    }

    fn told(record: &[u8]) -> (Vec<String>, Missed) {
        let events = HashMap::from_iter([(77, Sampled { event: 0, rate: Rate::Period(500) })]);
        let (mut all, mut missed) = (Vec::new(), Missed::default());
        decode(record, &events, &mut missed, |pid, event| {
            all.push(match event {
                Event::Sample(it) => {
                    format!("{pid}/{} {} at {:x} {:?}", it.tid, it.amount, it.registers.pc, it.stack)
                }
                Event::Named { tid, name } => format!("{pid}/{tid} is {}", name.escape_ascii()),
                Event::Exec => format!("{pid} exec"),
                _ => unreachable!(),
            })
        });
        (all, missed)
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn a_sample_has_only_the_stack_that_was_copied_and_a_cut_one_tells_nothing() {
        let mut registers = [0; 17];
        registers[8] = 0xc0;
        let words = [&[77, 4 | 5 << 32, 999, 2][..], &registers, &[16, 0x0201, 0, 2]].concat();
        let sample = record(PERF_RECORD_SAMPLE, 0, &words);
        assert_eq!(told(&sample).0, ["4/5 500 at c0 [1, 2]"]);
        assert!((0..sample.len()).all(|cut| told(&sample[..cut]).0.is_empty()));
    }

    #[test]
    fn an_exec_comes_before_its_name_and_losses_are_counted() {
        let name = u64::from_ne_bytes(*b"app\0\0\0\0\0");
        let exec = record(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, &[4 | 4 << 32, name]);
        assert_eq!(told(&exec).0, ["4 exec", "4/4 is app"]);
        assert_eq!(told(&record(PERF_RECORD_LOST, 0, &[77, 12])).1.samples, 12);
        assert_eq!(told(&record(PERF_RECORD_THROTTLE, 0, &[999, 77, 77])).1.throttles, 1);
    }
}
