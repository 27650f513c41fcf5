//! The frame of an x86-64 function that has no unwind table, as its first instructions set it up.
//!
//! OpenBLAS's kernels are written in assembly, have no tables, and use the frame pointer for their own ends. What
//! is read here is a proposal, since later instructions may move the stack pointer again.

use crate::frame::{CALLEE_SAVED, Register, STACK_POINTER};
use crate::rules::{Cfa, Recovery, Row, Rule};

/// How many of a function's bytes are looked at.
pub const BYTES: usize = 64;

const RBX: Register = 3;
const RBP: Register = 6;

pub struct Prologue {
    /// How many bytes were understood. The rules hold from there on.
    pub length: u64,
    /// The likeliest first.
    pub rules: Vec<Rule>,
    /// The function was seen to keep its stack pointer in rbx, which it has no other reason to do.
    pub is_firm: bool,
}

enum Instruction {
    /// It changes neither the stack pointer nor the stack.
    Harmless,
    Push(Register),
    Reserve(i64),
    /// Stores a register this far above the stack pointer.
    Store(Register, i64),
    /// Copies the stack pointer, so that the function may move it freely.
    Anchor(Register),
}

/// From the number that instructions have for a register.
fn dwarf_number(low_bits: u8, is_extended: bool) -> Register {
    let number = usize::from(low_bits & 7);
    if is_extended { 8 + number as Register } else { [0, 2, 1, 3, 7, 6, 4, 5][number] }
}

/// The first instruction of `code` and its length, if it is one that prologues are made of.
fn decode(code: &[u8]) -> Option<(Instruction, usize)> {
    let stored = |prefix: u8, operands: u8| dwarf_number(operands >> 3, prefix == 0x4c);
    Some(match *code {
        // These are `endbr64`, `vzeroupper`, and a load from the stack.
        [0xf3, 0x0f, 0x1e, 0xfa, ..] => (Instruction::Harmless, 4),
        [0xc5, 0xf8, 0x77, ..] => (Instruction::Harmless, 3),
        [0x48 | 0x4c, 0x8b, operands, 0x24, _, ..] if operands & 0xc7 == 0x44 => (Instruction::Harmless, 5),
        [push @ 0x50..=0x57, ..] => (Instruction::Push(dwarf_number(push, false)), 1),
        [0x41, push @ 0x50..=0x57, ..] => (Instruction::Push(dwarf_number(push, true)), 2),
        [0x48, 0x83, 0xec, bytes, ..] => (Instruction::Reserve((bytes as i8).into()), 4),
        [0x48, 0x81, 0xec, a, b, c, d, ..] => {
            (Instruction::Reserve(i32::from_le_bytes([a, b, c, d]).into()), 7)
        }
        [prefix @ (0x48 | 0x4c), 0x89, operands, 0x24, ..] if operands & 0xc7 == 0x04 => {
            (Instruction::Store(stored(prefix, operands), 0), 4)
        }
        [prefix @ (0x48 | 0x4c), 0x89, operands, 0x24, distance, ..] if operands & 0xc7 == 0x44 => {
            (Instruction::Store(stored(prefix, operands), (distance as i8).into()), 5)
        }
        [0x48, 0x89, 0xe3, ..] => (Instruction::Anchor(RBX), 3),
        [0x48, 0x89, 0xe5, ..] => (Instruction::Anchor(RBP), 3),
        _ => return None,
    })
}

impl Prologue {
    pub fn read(code: &[u8]) -> Self {
        // `depth` is how far the stack pointer is below the canonical frame address.
        let (mut length, mut depth, mut anchor) = (0, 8, None);
        let mut saved: Vec<(Register, i64)> = Vec::new();
        while let (None, Some((instruction, bytes))) = (anchor, decode(&code[length..])) {
            length += bytes;
            match instruction {
                Instruction::Harmless => {}
                Instruction::Push(register) => {
                    depth += 8;
                    saved.push((register, -depth));
                }
                Instruction::Reserve(bytes) => depth += bytes,
                Instruction::Store(register, distance) => saved.push((register, distance - depth)),
                Instruction::Anchor(register) => anchor = Some(register),
            }
        }
        saved.retain(|(register, _)| CALLEE_SAVED >> register & 1 == 1);
        // A register's first store is the one of the caller's value, so that one is applied last.
        let changed =
            || saved.iter().rev().map(|&(register, at)| (register, Recovery::SavedAt(at))).collect();
        let rule = |base| {
            let cfa = Cfa::Register { base, offset: depth };
            Rule::Row(Row {
                cfa,
                return_address: Recovery::SavedAt(-8),
                changed: changed(),
                is_signal_frame: false,
            })
        };
        // The anchor may be set after an instruction that is not known here.
        let bases = anchor.map_or(vec![STACK_POINTER, RBX], |anchor| vec![anchor]);
        Self {
            length: length as u64,
            rules: bases.into_iter().map(rule).collect(),
            is_firm: anchor == Some(RBX),
        }
    }
}

/// How many bytes of a function that LLVM compiled are searched for its prologue.
pub const SEARCHED_BYTES: usize = 192;

/// The rule within a function that LLVM compiled without a table, as it does Numba's. Such code moves the stack pointer
/// only in its prologue and its epilogues. `before` is its start, up to the instruction at most, and `ahead` follows that.
pub fn rule_of_compiled(before: &[u8], ahead: &[u8]) -> Rule {
    let mut rest = ahead;
    let mut popped = Vec::new();
    loop {
        let (register, length) = match *rest {
            [pop @ 0x58..=0x5f, ..] => (dwarf_number(pop, false), 1),
            [0x41, pop @ 0x58..=0x5f, ..] => (dwarf_number(pop, true), 2),
            // This is `vzeroupper`.
            [0xc5, 0xf8, 0x77, ref after @ ..] => {
                rest = after;
                continue;
            }
            [0xc3, ..] => return rule_before_return(&popped),
            _ => break,
        };
        popped.push(register);
        rest = &rest[length..];
    }
    // A test for an early exit may come before the prologue.
    let follows_branch =
        |&at: &usize| matches!(before[..at], [] | [.., 0x70..=0x7f, _] | [.., 0x0f, 0x80..=0x8f, _, _, _, _]);
    let moves_stack_pointer = |&at: &usize| match decode(&before[at..]) {
        Some((Instruction::Push(register), _)) => at == 0 || CALLEE_SAVED >> register & 1 == 1,
        instruction => matches!(instruction, Some((Instruction::Reserve(_), _))),
    };
    let start = (0..before.len()).filter(follows_branch).find(moves_stack_pointer).unwrap_or(before.len());
    Prologue::read(&before[start..]).rules.swap_remove(0)
}

/// The rule where only the `popped` registers lie above the return address.
fn rule_before_return(popped: &[Register]) -> Rule {
    let depth = 8 * (popped.len() as i64 + 1);
    let slots =
        popped.iter().zip((-depth..).step_by(8)).filter(|&(register, _)| CALLEE_SAVED >> register & 1 == 1);
    Rule::Row(Row {
        cfa: Cfa::Register { base: STACK_POINTER, offset: depth },
        return_address: Recovery::SavedAt(-8),
        changed: slots.map(|(&register, at)| (register, Recovery::SavedAt(at))).collect(),
        is_signal_frame: false,
    })
}

#[test]
fn compiled_code_has_the_frame_of_its_prologue_until_its_epilogue_takes_that_down() {
    let depth = |before: &[u8], ahead: &[u8]| match rule_of_compiled(before, ahead) {
        Rule::Row(Row { cfa: Cfa::Register { base: STACK_POINTER, offset }, .. }) => offset,
        _ => panic!("the rule does not reckon from the stack pointer"),
    };
    // These are `test %rdx,%rdx`, `jle`, `push %r15`, `push %rbx`, `sub $0x18,%rsp` and `nop`.
    let start = [0x48, 0x85, 0xd2, 0x7e, 0x25, 0x41, 0x57, 0x53, 0x48, 0x83, 0xec, 0x18, 0x90];
    assert_eq!([0, 5, 7, 8, 12, 13].map(|at| depth(&start[..at], &[0x90])), [8, 8, 16, 24, 48, 48]);
    assert_eq!(depth(&start, &[0x5b, 0x41, 0x5f, 0xc5, 0xf8, 0x77, 0xc3]), 24);
    assert_eq!(depth(&start, &[0xc3]), 8);
}
