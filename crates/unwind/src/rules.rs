//! One step from a frame to its caller, by a row of the unwind tables.

use gimli::{EndianSlice, EvaluationResult, Expression, Location, NativeEndian, Value};

use crate::frame::{Frame, IS_ARM, RETURN_ADDRESS, Register, STACK_POINTER};
use crate::memory::Stack;

/// An expression may loop.
const MOST_OPERATIONS: u32 = 256;

/// Where the kernel has put each register, in words above the stack pointer that the trampoline starts with.
/// The program counter comes last. On AArch64 they follow each other from the first.
const X86_SIGNAL_SLOTS: [u64; 17] = [18, 17, 19, 16, 14, 13, 15, 20, 5, 6, 7, 8, 9, 10, 11, 12, 21];
const ARM_FIRST_SIGNAL_SLOT: u64 = 39;

/// Why a frame led to no caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The tables say that there is none.
    Outermost,
    /// Its address is 0, which marks the end of some stacks.
    NullCaller,
    NoTable,
    /// The rule reckons from this register, whose value is not known.
    Lacks(Register),
    Unreadable,
}

pub enum Rule {
    Row(Row),
    Outermost,
    /// The code that a signal's handler returns to, where no table describes it.
    Trampoline,
    NoTable,
}

pub struct Row {
    pub cfa: Cfa,
    pub return_address: Recovery,
    /// Of the general registers, those that the function has changed.
    pub changed: Box<[(Register, Recovery)]>,
    pub is_signal_frame: bool,
}

/// The canonical frame address, which is the caller's stack pointer.
pub enum Cfa {
    Register { base: Register, offset: i64 },
    Expression(Box<[u8]>),
}

/// How to get the value that a register has in the caller.
pub enum Recovery {
    Lost,
    /// At this distance from the canonical frame address.
    SavedAt(i64),
    CfaPlus(i64),
    InRegister(Register),
    SavedAtExpression(Box<[u8]>),
    Expression(Box<[u8]>),
}

fn register(frame: &Frame, register: Register, stack: &mut Stack) -> Result<u64, Stop> {
    let stop = || if frame.is_known(register) { Stop::Unreadable } else { Stop::Lacks(register) };
    frame.get(register, stack).ok_or_else(stop)
}

fn word(stack: &mut Stack, address: u64) -> Result<u64, Stop> {
    stack.word(address).ok_or(Stop::Unreadable)
}

/// The expression of a register starts with `cfa` on its stack.
fn evaluate(bytes: &[u8], cfa: Option<u64>, frame: &Frame, stack: &mut Stack) -> Result<u64, Stop> {
    let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
    let mut evaluation = Expression(EndianSlice::new(bytes, NativeEndian)).evaluation(encoding);
    evaluation.set_max_iterations(MOST_OPERATIONS);
    cfa.into_iter().for_each(|cfa| evaluation.set_initial_value(cfa));
    let mut state = evaluation.evaluate();
    loop {
        state = match state {
            Ok(EvaluationResult::Complete) => break,
            Ok(EvaluationResult::RequiresRegister { register: wanted, .. }) => {
                evaluation.resume_with_register(Value::Generic(register(frame, wanted.0, stack)?))
            }
            Ok(EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. }) => {
                let value = word(stack, address)? & (u64::MAX >> (64 - 8 * size));
                evaluation.resume_with_memory(Value::Generic(value))
            }
            _ => return Err(Stop::Unreadable),
        };
    }
    match evaluation.as_result().last().map(|piece| piece.location) {
        Some(Location::Address { address }) => Ok(address),
        _ => Err(Stop::Unreadable),
    }
}

impl Recovery {
    fn value(&self, cfa: u64, frame: &Frame, stack: &mut Stack) -> Result<u64, Stop> {
        match self {
            Self::Lost => Err(Stop::Unreadable),
            Self::SavedAt(offset) => word(stack, cfa.wrapping_add_signed(*offset)),
            Self::CfaPlus(offset) => Ok(cfa.wrapping_add_signed(*offset)),
            Self::InRegister(other) => register(frame, *other, stack),
            Self::SavedAtExpression(bytes) => {
                let address = evaluate(bytes, Some(cfa), frame, stack)?;
                word(stack, address)
            }
            Self::Expression(bytes) => evaluate(bytes, Some(cfa), frame, stack),
        }
    }
}

impl Row {
    fn step(&self, frame: &mut Frame, stack: &mut Stack) -> Result<(), Stop> {
        let cfa = match &self.cfa {
            Cfa::Register { base, offset } => register(frame, *base, stack)?.wrapping_add_signed(*offset),
            Cfa::Expression(bytes) => evaluate(bytes, None, frame, stack)?,
        };
        // Only a handler may have a stack of its own, and only an interrupted function an empty frame.
        let (sp, is_interrupted) = (frame.sp(), frame.is_interrupted);
        if !self.is_signal_frame && (cfa < sp || (cfa == sp && !is_interrupted)) {
            return Err(Stop::Unreadable);
        }
        let pc = self.return_address.value(cfa, frame, stack)?;
        if pc == 0 && !self.is_signal_frame {
            return Err(Stop::NullCaller);
        }
        // Compilers leave a rule in force after the epilogue has restored its register. The place that
        // the rule gives then lies outside the frame.
        let may_be_restored = is_interrupted && !self.is_signal_frame;

        let is_plain = self.changed.iter().all(|(_, recovery)| matches!(recovery, Recovery::SavedAt(_)));
        let callee = (!is_plain).then(|| frame.clone());
        frame.return_to(pc, cfa);
        frame.is_interrupted = self.is_signal_frame;
        for (changed, recovery) in &self.changed {
            match (recovery, &callee) {
                (Recovery::SavedAt(offset), _) => {
                    let address = cfa.wrapping_add_signed(*offset);
                    if !may_be_restored || address >= sp {
                        frame.set_saved_at(*changed, address);
                    }
                }
                (Recovery::SavedAtExpression(bytes), Some(callee)) if *changed != STACK_POINTER => {
                    match evaluate(bytes, Some(cfa), callee, stack) {
                        Ok(address) if may_be_restored && !(sp..cfa).contains(&address) => {}
                        Ok(address) => frame.set_saved_at(*changed, address),
                        Err(_) => frame.forget(*changed),
                    }
                }
                (_, Some(callee)) => match recovery.value(cfa, callee, stack) {
                    Ok(value) => frame.set(*changed, value),
                    Err(_) => frame.forget(*changed),
                },
                (_, None) => {}
            }
        }
        Ok(())
    }
}

/// Takes all registers from the context that the kernel saved for a signal's handler.
fn leave_handler(frame: &mut Frame, stack: &mut Stack) -> Result<(), Stop> {
    let sp = frame.sp();
    let slot = |number: usize| {
        let words = if IS_ARM { ARM_FIRST_SIGNAL_SLOT + number as u64 } else { X86_SIGNAL_SLOTS[number] };
        sp.wrapping_add(8 * words)
    };
    let pc = word(stack, slot(crate::frame::GENERAL))?;
    let interrupted_sp = word(stack, slot(STACK_POINTER.into()))?;
    for number in 0..crate::frame::GENERAL {
        frame.set_saved_at(number as Register, slot(number));
    }
    frame.set(STACK_POINTER, interrupted_sp);
    (frame.pc, frame.is_interrupted) = (pc, true);
    Ok(())
}

impl Rule {
    /// The rule of an x86-64 stub that keeps no frame pointer, as those of `python -X perf`. `code` must be a call
    /// through a register, `add $N, %rsp` and `ret`.
    pub fn in_stub(code: [u8; 7]) -> Option<Self> {
        let [0xff, 0xd0..=0xd7, 0x48, 0x83, 0xc4, bytes @ ..0x80, 0xc3] = code else { return None };
        let cfa = Cfa::Register { base: STACK_POINTER, offset: i64::from(bytes) + 8 };
        let row =
            Row { cfa, return_address: Recovery::SavedAt(-8), changed: [].into(), is_signal_frame: false };
        (!IS_ARM).then_some(Self::Row(row))
    }

    /// What holds at any function's first instruction.
    pub fn at_entry() -> Self {
        Self::Row(Row {
            cfa: Cfa::Register { base: STACK_POINTER, offset: if IS_ARM { 0 } else { 8 } },
            return_address: if IS_ARM { Recovery::InRegister(RETURN_ADDRESS) } else { Recovery::SavedAt(-8) },
            changed: Box::default(),
            is_signal_frame: false,
        })
    }

    pub fn is_signal_frame(&self) -> bool {
        matches!(self, Self::Trampoline | Self::Row(Row { is_signal_frame: true, .. }))
    }

    /// Turns `frame` into its caller's. After an error it is unchanged.
    #[inline]
    pub fn step(&self, frame: &mut Frame, stack: &mut Stack) -> Result<(), Stop> {
        match self {
            Self::Row(row) => row.step(frame, stack),
            Self::Trampoline => leave_handler(frame, stack),
            Self::Outermost => Err(Stop::Outermost),
            Self::NoTable => Err(Stop::NoTable),
        }
    }

    /// The value that `lacking` must have, if the return address is at `slot`.
    pub fn base_for(&self, lacking: Register, slot: u64) -> u64 {
        match self {
            Self::Row(Row {
                cfa: Cfa::Register { base, offset },
                return_address: Recovery::SavedAt(at),
                ..
            }) if *base == lacking => slot.wrapping_sub(at.wrapping_add(*offset) as u64),
            // A realigned frame keeps a copy of its return address just above where its frame pointer points.
            _ => slot.wrapping_sub(8),
        }
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::frame::{FRAME_POINTER, Registers};

    const R10: Register = 10;

    /// gcc's rule for a realigned frame. The words from 0x100 up are: r10, rbp, a copy of the return address,
    /// padding, and the return address. The caller's frame pointer is 0x130, and its caller's is 0x999.
    fn caller_of(cfa: Cfa, sp: u64, fp: u64) -> (u64, u64, Option<u64>) {
        let words = [0x128, 0x130, 0xca11, 0, 0xca11, 0, 0x999].map(u64::to_ne_bytes);
        let stack = &mut Stack::new(None, 0x100, words.as_flattened(), 0);
        let at_rbp = Recovery::SavedAtExpression([gimli::DW_OP_breg6.0, 0].into());
        let changed = [(FRAME_POINTER, at_rbp)].into();
        let row = Row { cfa, return_address: Recovery::SavedAt(-8), changed, is_signal_frame: false };
        let mut general = [0; 16];
        (general[6], general[7], general[usize::from(R10)]) = (fp, sp, 0x128);
        let mut frame = Frame::innermost(&Registers::all(1, general));
        row.step(&mut frame, stack).unwrap();
        (frame.pc, frame.sp(), frame.get(FRAME_POINTER, stack))
    }

    #[test]
    fn a_realigned_frame_has_one_caller_in_its_body_and_in_its_epilogue() {
        let below_rbp = Cfa::Expression([gimli::DW_OP_breg6.0, 0x78, gimli::DW_OP_deref.0].into());
        assert_eq!(caller_of(below_rbp, 0x100, 0x108), (0xca11, 0x128, Some(0x130)));
        let after_the_pops = Cfa::Register { base: R10, offset: 0 };
        assert_eq!(caller_of(after_the_pops, 0x110, 0x130), (0xca11, 0x128, Some(0x130)));
    }

    #[test]
    fn an_expression_that_loops_ends() {
        let frame = Frame::innermost(&Registers::default());
        let to_itself = [gimli::DW_OP_skip.0, 0xfd, 0xff];
        assert_eq!(
            evaluate(&to_itself, None, &frame, &mut Stack::new(None, 0, &[], 0)),
            Err(Stop::Unreadable)
        );
    }
}
