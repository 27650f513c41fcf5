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
