//! A thread of this process is stopped at arbitrary instructions, and unwound. The judge is glibc's `backtrace`.
//!
//! This needs neither perf events nor a second process, so it also runs under an emulator of another processor.
#![cfg(target_env = "gnu")]

use std::collections::BTreeSet;
use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::os::unix::thread::JoinHandleExt;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use perfloom_unwind::{AddressSpace, Binaries, Registers, Stack, Subject, Unwinder, parse_maps};

struct Stop {
    registers: Registers,
    /// By the judge, from the handler outwards.
    chain: [*mut c_void; 128],
}

/// It points into the frame of the handler, which waits until it is null again.
static STOP: AtomicPtr<Stop> = AtomicPtr::new(null_mut());
static IS_WORKING: AtomicBool = AtomicBool::new(false);

#[cfg(target_arch = "x86_64")]
fn registers_of(machine: &libc::mcontext_t) -> Registers {
    use libc::*;
    let value = |register: c_int| machine.gregs[register as usize] as u64;
    let first = [REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP];
    let by_dwarf = |number: usize| value(*first.get(number).unwrap_or(&(REG_R8 + number as c_int - 8)));
    Registers::all(value(REG_RIP), std::array::from_fn(by_dwarf))
}

#[cfg(target_arch = "aarch64")]
fn registers_of(machine: &libc::mcontext_t) -> Registers {
    Registers::all(machine.pc, std::array::from_fn(|number| *machine.regs.get(number).unwrap_or(&machine.sp)))
}

extern "C" fn stop_here(_: c_int, _: *mut libc::siginfo_t, context: &libc::ucontext_t) {
    let mut stop = Stop { registers: registers_of(&context.uc_mcontext), chain: [null_mut(); 128] };
    // SAFETY: the array has that many entries. The work that is interrupted holds none of the loader's locks.
    unsafe { libc::backtrace(stop.chain.as_mut_ptr(), stop.chain.len() as c_int) };
    STOP.store(&mut stop, SeqCst);
    while !STOP.load(SeqCst).is_null() {
        thread::sleep(Duration::from_micros(50));
    }
}

unsafe extern "C" fn compare(first: *const c_void, second: *const c_void) -> c_int {
    // SAFETY: `qsort` gives pointers into the array of `work`.
    let [first, second] = [first, second].map(|value| unsafe { *value.cast::<f64>() }.sin());
    first.total_cmp(&second) as c_int
}

/// It runs in recursion, in the C library, in a callback from there, and in the library of mathematics.
#[inline(never)]
fn work(depth: u32) {
    let mut values: [f64; 60] = std::array::from_fn(|index| (index * 37 % 60) as f64);
    if depth > 0 {
        work(depth - 1);
    }
    // SAFETY: the count and the size are those of the array.
    unsafe { libc::qsort(values.as_mut_ptr().cast(), values.len(), size_of::<f64>(), Some(compare)) };
    black_box(values);
}

fn top_of_stack(thread: libc::pthread_t) -> u64 {
    let (mut bottom, mut size) = (null_mut(), 0);
    // SAFETY: the thread lives, and the first call fills the attributes that the second reads.
    unsafe {
        let mut attributes = std::mem::zeroed();
        assert_eq!(libc::pthread_getattr_np(thread, &mut attributes), 0);
        assert_eq!(libc::pthread_attr_getstack(&attributes, &mut bottom, &mut size), 0);
    }
    bottom as u64 + size as u64
}

#[test]
fn every_stack_is_whole_and_has_the_frames_that_glibc_finds() {
    // SAFETY: the handler has the form that `SA_SIGINFO` asks for. The first `backtrace` loads a library, which
    // a handler must not do, and is given room for its one entry.
    unsafe {
        libc::backtrace(&mut null_mut(), 1);
        let (sa_sigaction, sa_flags) = (stop_here as *const () as usize, libc::SA_SIGINFO);
        libc::sigaction(
            libc::SIGUSR1,
            &libc::sigaction { sa_sigaction, sa_flags, ..std::mem::zeroed() },
            null_mut(),
        );
    }
    let worker = thread::spawn(|| {
        work(3);
        IS_WORKING.store(true, SeqCst);
        while IS_WORKING.load(SeqCst) {
            work(3);
        }
    });
    while !IS_WORKING.load(SeqCst) {
        thread::yield_now();
    }
    let (top, mut space) = (top_of_stack(worker.as_pthread_t()), AddressSpace::default());
    parse_maps(&std::fs::read("/proc/self/maps").unwrap()).for_each(|mapping| space.add(mapping));
    let (mut unwinder, mut instructions) = (Unwinder::new(Binaries::new(1000)), BTreeSet::new());
    let mut deepest = 0;

    while instructions.len() < 60 {
        // SAFETY: the thread has not been joined.
        unsafe { libc::pthread_kill(worker.as_pthread_t(), libc::SIGUSR1) };
        while STOP.load(SeqCst).is_null() {
            thread::sleep(Duration::from_micros(50));
        }
        // SAFETY: the handler keeps its frame, and with it all of the stack above, until `STOP` is null.
        let Stop { registers, chain } = unsafe { &*STOP.load(SeqCst) };
        // SAFETY: as above.
        let copy =
            unsafe { std::slice::from_raw_parts(registers.sp as *const u8, (top - registers.sp) as usize) };
        let stack = &mut Stack::new(None, registers.sp, copy, copy.len());
        let is_whole =
            unwinder.unwind(&mut Subject { pid: None, space: &mut space, stack, now: 0 }, *registers);

        let found = Vec::from_iter(unwinder.frame_addresses().skip(1).map(|(in_call, _)| in_call + 1));
        let callers =
            chain.iter().map(|&address| address as u64).skip_while(|&it| it != registers.pc).skip(1);
        // The judge gives up in code without tables, such as a stub of the loader.
        let expected = Vec::from_iter(callers.take_while(|&address| address != 0));
        assert!(
            is_whole && found.starts_with(&expected),
            "at {:x}: {found:x?} for {expected:x?}",
            registers.pc
        );
        deepest = deepest.max(expected.len());
        instructions.insert(registers.pc);
        STOP.store(null_mut(), SeqCst);
        thread::sleep(Duration::from_micros(300));
    }
    assert!(deepest > 10, "{deepest}");
    IS_WORKING.store(false, SeqCst);
    worker.join().unwrap();
}
