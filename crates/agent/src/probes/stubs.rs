//! The machine code of a function that takes the place of another library's, whatever its integer arguments.
//!
//! Only assembly can learn its caller, and can pass a call on so that the library sees that same caller. The
//! stub's own frame also names the call in samples, where a stripped library's would not.

/// What a stub does once it has asked.
#[repr(C)]
pub struct Decision {
    /// The function to run with the stub's arguments.
    pub target: usize,
    /// If this is 0 the stub jumps there. Otherwise it calls it, with eight arguments at most, and then reports.
    pub report_return: usize,
}

/// Exports `$name`. It calls `$before(number, &mut arguments, return_address) -> Decision`, and if that
/// asks for it, returns `$after(number, result)`.
#[cfg(target_arch = "x86_64")]
macro_rules! stub {
    ($name:ident, $number:expr, $before:path, $after:path) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "sub rsp, 56",
                ".cfi_def_cfa_offset 64",
                "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
                "mov edi, {number}; mov rsi, rsp; mov rdx, [rsp + 56]",
                "call {before}",
                "test rdx, rdx",
                "mov rdi, [rsp]; mov rsi, [rsp + 8]; mov rdx, [rsp + 16]",
                "mov rcx, [rsp + 24]; mov r8, [rsp + 32]; mov r9, [rsp + 40]",
                "jz 2f",
                // The seventh and eighth arguments lie on the caller's stack.
                "mov r11, [rsp + 64]; mov [rsp], r11; mov r11, [rsp + 72]; mov [rsp + 8], r11",
                "call rax",
                "mov edi, {number}; mov rsi, rax",
                "call {after}",
                "add rsp, 56",
                ".cfi_def_cfa_offset 8",
                "ret",
                ".cfi_def_cfa_offset 64",
                "2: add rsp, 56",
                ".cfi_def_cfa_offset 8",
                "jmp rax",
                ".cfi_endproc",
                number = const $number,
                before = sym $before,
                after = sym $after,
            )
        }
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! stub {
    ($name:ident, $number:expr, $before:path, $after:path) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "stp x29, x30, [sp, #-80]!",
                ".cfi_def_cfa_offset 80; .cfi_offset x29, -80; .cfi_offset x30, -72",
                "mov x29, sp",
                "stp x0, x1, [sp, #16]; stp x2, x3, [sp, #32]; stp x4, x5, [sp, #48]; stp x6, x7, [sp, #64]",
                "mov w0, #{number}; add x1, sp, #16; mov x2, x30",
                "bl {before}",
                "mov x16, x0; mov x17, x1",
                "ldp x0, x1, [sp, #16]; ldp x2, x3, [sp, #32]; ldp x4, x5, [sp, #48]; ldp x6, x7, [sp, #64]",
                "cbz x17, 2f",
                "blr x16",
                "mov x1, x0; mov w0, #{number}",
                "bl {after}",
                "adr x16, 3f",
                "2: ldp x29, x30, [sp], #80",
                ".cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
                "br x16",
                "3: ret",
                ".cfi_endproc",
                number = const $number,
                before = sym $before,
                after = sym $after,
            )
        }
    };
}

pub(super) use stub;
