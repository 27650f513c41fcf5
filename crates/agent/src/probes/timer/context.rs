//! The registers of the code that a signal has interrupted.

use libc::ucontext_t;
use perfloom_recording_codec::timer_ring::Message;

/// Puts the registers into `sample`, and returns the stack pointer.
#[cfg(target_arch = "x86_64")]
pub fn copy_registers(context: &ucontext_t, sample: &mut Message) -> u64 {
    use libc::*;
    const IN_DWARF_ORDER: [c_int; 16] = [
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9, REG_R10,
        REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    let value = |register: c_int| context.uc_mcontext.gregs[register as usize] as u64;
    sample.pc = value(REG_RIP);
    sample.registers = IN_DWARF_ORDER.map(value);
    value(REG_RSP)
}

#[cfg(target_arch = "aarch64")]
pub fn copy_registers(context: &ucontext_t, sample: &mut Message) -> u64 {
    let machine = &context.uc_mcontext;
    sample.pc = machine.pc;
    sample.registers = std::array::from_fn(|number| *machine.regs.get(number).unwrap_or(&machine.sp));
    machine.sp
}
