//! What the heap probe keeps for each thread.
//!
//! Rust reaches a library's thread-local variables through `__tls_get_addr`, which is slow and may call `malloc` and
//! `free`. So this one is declared in assembly, at a fixed distance from the thread pointer.

use std::arch::{asm, global_asm};
use std::cell::Cell;

use super::schedule::Schedule;

/// All zeros are a thread that has not allocated yet.
#[repr(C)]
pub struct Local {
    pub schedule: Schedule,
    /// Set while the thread is in the real allocator, whose own mappings must not count beside its blocks.
    pub is_in_allocator: Cell<bool>,
    /// Set while the probe works on this thread, so that a signal handler's calls pass it by.
    pub is_busy: Cell<bool>,
}

global_asm!(
    ".pushsection .tbss, \"awT\", %nobits",
    ".balign 16",
    ".globl perfloom_heap_local",
    ".hidden perfloom_heap_local",
    ".type perfloom_heap_local, %object",
    "perfloom_heap_local: .zero {bytes}",
    ".popsection",
    bytes = const size_of::<Local>(),
);

/// The result must not go to another thread, which `Cell` sees to.
#[inline(always)]
pub fn local() -> &'static Local {
    let address: *const Local;
    // SAFETY: the instructions add the variable's offset to the thread pointer. The variable lasts as long as the
    // thread, and zeros are a valid value.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + perfloom_heap_local@GOTTPOFF]",
            out(reg) address,
            options(nostack, pure, nomem),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "adrp {0}, :gottprel:perfloom_heap_local",
            "ldr {0}, [{0}, :gottprel_lo12:perfloom_heap_local]",
            "mrs {1}, tpidr_el0",
            "add {0}, {0}, {1}",
            out(reg) address,
            out(reg) _,
            options(nostack, pure, nomem),
        );
        &*address
    }
}

impl Local {
    #[inline(always)]
    pub fn in_allocator<T>(&self, call: impl FnOnce() -> T) -> T {
        self.is_in_allocator.set(true);
        let result = call();
        self.is_in_allocator.set(false);
        result
    }
}

/// The stack pointer of the calling function.
#[inline(always)]
pub fn stack_pointer() -> usize {
    let sp: usize;
    // SAFETY: the instruction only copies a register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {}, rsp", out(reg) sp, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("mov {}, sp", out(reg) sp, options(nomem, nostack, preserves_flags));
    }
    sp
}
