//! The registers of one frame, as far as they are known.
//!
//! Registers go by their numbers in DWARF. Both machines' code is compiled everywhere, and only one's is used.

use crate::memory::Stack;

pub const IS_ARM: bool = cfg!(target_arch = "aarch64");
pub const IS_SUPPORTED: bool = IS_ARM || cfg!(target_arch = "x86_64");

/// How many general registers there are, with the stack pointer.
pub const GENERAL: usize = if IS_ARM { 32 } else { 16 };

pub type Register = u16;
pub const STACK_POINTER: Register = if IS_ARM { 31 } else { 7 };
pub const FRAME_POINTER: Register = if IS_ARM { 29 } else { 6 };
/// The link register on AArch64. On x86-64 it is a number past the registers, which reads as the program counter.
pub const RETURN_ADDRESS: Register = if IS_ARM { 30 } else { 16 };

/// A bit for each register that a function leaves as it found it: x19 to x29, or rbx, rbp and r12 to r15.
pub const CALLEE_SAVED: u32 = if IS_ARM { 0x3ff8_0000 } else { 0xf048 };

#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    /// By their numbers in DWARF. `None` for a blocked thread, of which the kernel does not show them.
    pub general: Option<[u64; GENERAL]>,
}

impl Registers {
    pub fn all(pc: u64, general: [u64; GENERAL]) -> Self {
        Self { pc, sp: general[usize::from(STACK_POINTER)], general: Some(general) }
    }

    /// From a perf sample's `values`, which has a word for each bit of `mask`. `None` without the program counter.
    pub fn of_perf(mask: u64, values: &[u8]) -> Option<Self> {
        /// perf's number of each register on x86-64, in DWARF's order, and then that of the program counter.
        const X86_NUMBERS: [usize; 17] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8];
        let value = |register: usize| {
            let bit = 1 << if IS_ARM { register } else { X86_NUMBERS[register] };
            let word = values.as_chunks().0.get((mask & (bit - 1)).count_ones() as usize)?;
            (mask & bit != 0).then_some(u64::from_ne_bytes(*word))
        };
        Some(Self::all(value(GENERAL)?, std::array::from_fn(|register| value(register).unwrap_or(0))))
    }
}

#[derive(Clone)]
pub struct Frame {
    pub pc: u64,
    /// `pc` is the instruction that a sample or a signal came before, and no return address.
    pub is_interrupted: bool,
    values: [u64; GENERAL],
    /// A bit for each register that has an entry in `values`.
    known: u32,
    /// A bit for each entry that is only the address at which the register was saved. Few are ever read.
    in_memory: u32,
}

impl Frame {
    pub fn innermost(registers: &Registers) -> Self {
        let mut frame = Self {
            pc: registers.pc,
            is_interrupted: true,
            values: registers.general.unwrap_or_default(),
            known: if registers.general.is_some() { u32::MAX } else { 0 },
            in_memory: 0,
        };
        frame.set(STACK_POINTER, registers.sp);
        frame
    }

    pub fn sp(&self) -> u64 {
        self.values[usize::from(STACK_POINTER)]
    }

    /// An address within the instruction that the frame is at.
    pub fn instruction(&self) -> u64 {
        self.pc.wrapping_sub(u64::from(!self.is_interrupted))
    }

    pub fn get(&self, register: Register, stack: &mut Stack) -> Option<u64> {
        let Some(&value) = self.values.get(usize::from(register)) else {
            return (register == RETURN_ADDRESS).then_some(self.pc);
        };
        match (self.known >> register & 1, self.in_memory >> register & 1) {
            (0, _) => None,
            (_, 0) => Some(value),
            _ => stack.word(value),
        }
    }

    pub fn is_known(&self, register: Register) -> bool {
        usize::from(register) >= GENERAL || self.known >> register & 1 == 1
    }

    /// `register` must be below [`GENERAL`], here and in the next two.
    pub fn set(&mut self, register: Register, value: u64) {
        self.values[usize::from(register)] = value;
        self.known |= 1 << register;
        self.in_memory &= !(1 << register);
    }

    pub fn set_saved_at(&mut self, register: Register, address: u64) {
        self.set(register, address);
        self.in_memory |= 1 << register;
    }

    pub fn forget(&mut self, register: Register) {
        self.known &= !(1 << register);
    }

    /// Becomes the caller's frame. The registers that the callee saved are still to be set.
    pub fn return_to(&mut self, pc: u64, sp: u64) {
        // AArch64 may sign a return address in its upper bits.
        self.pc = if IS_ARM { pc & (u64::MAX >> 16) } else { pc };
        self.is_interrupted = false;
        self.known &= CALLEE_SAVED;
        self.set(STACK_POINTER, sp);
    }
}
