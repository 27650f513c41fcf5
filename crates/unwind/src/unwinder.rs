//! Walking a whole stack, and judging which of its frames can be trusted.

use std::sync::Arc;

use foldhash::HashMap;
use perfloom_symbols::calls::{self, Call};

use crate::address_space::{AddressSpace, Place};
use crate::binaries::Binaries;
use crate::frame::{CALLEE_SAVED, Frame, GENERAL, IS_ARM, Registers};
use crate::memory::Stack;
use crate::prologue::Prologue;
use crate::rules::{Rule, Stop};

pub(crate) const MOST_FRAMES: usize = 4096;

/// It bounds the memory of the rules that are kept. Past it they are read anew.
const MOST_RULES: usize = 1 << 18;

pub struct Unwinder {
    pub binaries: Binaries,
    /// All processes share what was learnt of a binary.
    rules: HashMap<Place, Rule>,
    calls: HashMap<Place, Option<Call>>,
    /// Of functions without tables, by their starts.
    pub(crate) prologues: HashMap<Place, Arc<Prologue>>,
    /// Of the last stack, innermost first. A caller's place lies within its call instruction, and that of
    /// a function which a signal interrupted is the instruction that comes next.
    pub places: Vec<Place>,
    /// The registers of each of those, as they were found.
    frames: Vec<Frame>,
}

/// The known values of the registers that a call leaves as they are, each with its number.
pub type PreservedRegisters = Vec<(usize, u64)>;

/// One thread at one instant.
pub struct Subject<'a, 'stack> {
    /// The process, if it still lives.
    pub pid: Option<u32>,
    pub space: &'a mut AddressSpace,
    pub stack: &'a mut Stack<'stack>,
    pub now: u64,
}

impl Unwinder {
    pub fn new(binaries: Binaries) -> Self {
        Self {
            binaries,
            rules: HashMap::default(),
            calls: HashMap::default(),
            prologues: HashMap::default(),
            places: Vec::new(),
            frames: Vec::new(),
        }
    }

    /// `None` if no code is at `address`.
    pub fn locate(&mut self, subject: &mut Subject, address: u64) -> Option<Place> {
        let Subject { pid, space, now, .. } = subject;
        let found = space.locate(*pid, address, &mut self.binaries);
        found.or_else(|| {
            space.reread((*pid)?, *now).then(|| space.locate(*pid, address, &mut self.binaries))?
        })
    }

    pub(crate) fn has_no_file(&self, place: Place) -> bool {
        self.binaries.all[place.binary as usize].has_no_file()
    }

    pub(crate) fn rule(&mut self, place: Place) -> &Rule {
        let binary = &self.binaries.all[place.binary as usize];
        self.rules.entry(place).or_insert_with(|| binary.rule_at(place.address))
    }

    /// Fills `places`, and returns whether they reach the start of the thread.
    pub fn unwind(&mut self, subject: &mut Subject, registers: Registers) -> bool {
        if self.rules.len() > MOST_RULES {
            self.rules.clear();
        }
        let is_blocked = registers.general.is_none();
        let mut frame = Frame::innermost(&registers);
        let mut place = self.locate(subject, frame.pc).unwrap_or(Place::UNKNOWN);
        // How many frames are sure, if the rest was read from a thread that has run on.
        let mut sure = None;
        self.places.clear();
        self.frames.clear();
        let is_whole = loop {
            self.frames.push(frame.clone());
            let rule = self.rule(place);
            // A handler returns to the trampoline's first instruction, before which there is no call.
            let is_returned_to = rule.is_signal_frame() && !frame.is_interrupted;
            let mut outcome = rule.step(&mut frame, subject.stack);
            self.places.push(Place { address: place.address + u64::from(is_returned_to), ..place });
            if let Err(stop) = outcome {
                outcome = self.search(subject, &mut frame, place, stop);
            }
            match outcome {
                Ok(()) if self.places.len() < MOST_FRAMES => {}
                Err(Stop::Outermost | Stop::NullCaller) => break !self.has_no_file(place),
                _ => break false,
            }
            // A signal may come because the program has jumped to where there is no code.
            let nowhere = frame.is_interrupted.then_some(Place::UNKNOWN);
            let Some(next) = self.locate(subject, frame.instruction()).or(nowhere) else { break false };
            if subject.stack.is_live && !is_blocked {
                let is_first_live = sure.is_none();
                sure.get_or_insert(self.places.len());
                // A call through a pointer fits any function. It is trusted only where no copy could do better.
                let is_doubtful =
                    is_first_live && subject.stack.has_gap() && self.call_at(next) == Some(Call::Indirect);
                let fits = frame.is_interrupted
                    || self.may_have_called(next, is_first_live.then_some(place))
                    || self.rule(next).is_signal_frame()
                    // An interpreter that a JIT compiler made pushes return addresses that follow no call.
                    || self.binaries.all[next.binary as usize].jit().is_some();
                if is_doubtful || !fits {
                    break false;
                }
            }
            place = next;
        };
        self.places.truncate(sure.filter(|_| !is_whole).unwrap_or(usize::MAX));
        is_whole
    }

    /// The instruction and the stack pointer of each frame of the last stack, as addresses in the process.
    pub fn frame_addresses(&self) -> impl Iterator<Item = (u64, u64)> {
        self.frames.iter().map(|frame| (frame.instruction(), frame.sp()))
    }

    /// Of the frame at `position` in the last stack, which was found in `stack`.
    pub fn preserved_registers(&self, position: usize, stack: &mut Stack) -> PreservedRegisters {
        let preserved = (0..GENERAL).filter(|register| CALLEE_SAVED >> register & 1 == 1);
        let value = |register| Some((register, self.frames.get(position)?.get(register as u16, stack)?));
        preserved.filter_map(value).collect()
    }

    fn call_at(&mut self, Place { binary, address }: Place) -> Option<Call> {
        let decode = if IS_ARM { calls::on_aarch64 } else { calls::on_x86_64 };
        let read = || decode(self.binaries.all[binary as usize].bytes_before(address + 1)?);
        *self.calls.entry(Place { binary, address }).or_insert_with(read)
    }

    /// Whether `caller` lies in a call, and in one that can lead to `callee` if that is given. Functions
    /// with neither tables nor symbols cannot be told from each other.
    pub(crate) fn may_have_called(&mut self, caller: Place, callee: Option<Place>) -> bool {
        let (call, binary) = (self.call_at(caller), &self.binaries.all[caller.binary as usize]);
        match (call, callee) {
            (Some(Call::Direct(distance)), Some(callee)) => {
                let target = (caller.address + 1).wrapping_add_signed(distance);
                let is_stub = binary.info.text.as_ref().is_none_or(|text| !text.contains(&target));
                is_stub
                    || (callee.binary == caller.binary
                        && binary.function_start(callee.address) == binary.function_start(target))
            }
            (call, _) => call.is_some(),
        }
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    /// The registers here, and the stack above them.
    #[inline(never)]
    fn innermost(copied_bytes: usize, unwind: &mut dyn FnMut(Registers, &[u8])) {
        let (pc, sp, fp): (u64, u64, u64);
        // SAFETY: the instructions only copy registers.
        unsafe {
            std::arch::asm!("lea {}, [rip]", "mov {}, rsp", "mov {}, rbp", out(reg) pc, out(reg) sp, out(reg) fp)
        };
        let mut copy = vec![0; copied_bytes];
        let length = crate::memory::read_process(std::process::id(), sp, &mut copy);
        let mut general = [0; 16];
        general[6..8].copy_from_slice(&[fp, sp]);
        unwind(Registers::all(pc, general), &copy[..length]);
    }

    #[inline(never)]
    fn recurse(depth: u32, copied_bytes: usize, unwind: &mut dyn FnMut(Registers, &[u8])) {
        if depth == 0 {
            innermost(copied_bytes, unwind)
        } else {
            recurse(depth - 1, copied_bytes, unwind)
        }
        std::hint::black_box(depth);
    }

    /// Whether a stack with six frames of `recurse` is found whole, and how many of those are found.
    fn unwound(pid: Option<u32>, copied_bytes: usize) -> (bool, usize) {
        let (mut unwinder, mut space, mut is_whole) =
            (Unwinder::new(Binaries::new(0)), AddressSpace::default(), false);
        space.reread(std::process::id(), 0);
        recurse(5, copied_bytes, &mut |registers, copy| {
            let stack = &mut Stack::new(pid, registers.sp, copy, copy.len());
            is_whole = unwinder.unwind(&mut Subject { pid, space: &mut space, stack, now: 0 }, registers);
        });
        let entry = space.locate(pid, recurse as *const () as u64, &mut unwinder.binaries).unwrap();
        let function =
            |place: &&Place| unwinder.binaries.all[place.binary as usize].function_start(place.address);
        (is_whole, unwinder.places.iter().filter(|place| function(place) == Some(entry.address)).count())
    }

    #[test]
    fn a_copy_alone_is_enough_and_a_living_process_makes_up_for_a_short_one() {
        assert_eq!(unwound(None, 1 << 16), (true, 6));
        assert_eq!(unwound(None, 8), (false, 0));
        assert_eq!(unwound(Some(std::process::id()), 8), (true, 6));
    }
}
