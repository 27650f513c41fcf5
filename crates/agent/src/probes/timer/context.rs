//! The registers of the code that a signal has interrupted, or of the agent itself.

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

/// `message` with the registers of the calling function that an unwinder needs, and the stack pointer.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn with_own_registers(mut message: Message) -> (Message, u64) {
    // SAFETY: the instructions only copy registers into the array, each to its number in DWARF.
    unsafe {
        std::arch::asm!(
            "mov [rdi + 24], rbx; mov [rdi + 48], rbp; mov [rdi + 56], rsp",
            "mov [rdi + 96], r12; mov [rdi + 104], r13; mov [rdi + 112], r14; mov [rdi + 120], r15",
            "2: lea rax, [rip + 2b]",
            in("rdi") message.registers.as_mut_ptr(),
            out("rax") message.pc,
        );
    }
    (message, message.registers[7])
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
pub fn with_own_registers(mut message: Message) -> (Message, u64) {
    // SAFETY: the instructions only copy registers into the array, each to its number in DWARF.
    unsafe {
        std::arch::asm!(
            "stp x19, x20, [x0, #152]; stp x21, x22, [x0, #168]; stp x23, x24, [x0, #184]",
            "stp x25, x26, [x0, #200]; stp x27, x28, [x0, #216]; stp x29, x30, [x0, #232]",
            "mov x1, sp; str x1, [x0, #248]",
            "2: adr x1, 2b",
            in("x0") message.registers.as_mut_ptr(),
            out("x1") message.pc,
        );
    }
    (message, message.registers[31])
}
