//! Stopping one running thread for a moment, where perf events cannot show its registers.
//!
//! No signal is sent, and its parent is not told. If we die meanwhile, the kernel lets the thread go on.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use perfloom_unwind::Registers;

/// A thread stops when it next leaves the kernel, for which it needs a core.
const PATIENCE: Duration = Duration::from_secs(1);
const POLL_PERIOD: Duration = Duration::from_micros(100);

/// Where the kernel's `user_regs_struct` of x86-64 has each register, in DWARF's order, and then the program counter.
const X86_POSITIONS: [usize; 17] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16];

/// The thread runs on when this is dropped.
struct Pause {
    tid: libc::pid_t,
    /// A signal that was on its way to the thread, and must still reach it.
    signal: usize,
}

/// For the requests that take no pointer.
fn request(request: libc::c_long, tid: libc::pid_t, data: usize) -> bool {
    // SAFETY: the kernel reads and writes none of our memory for such a request.
    unsafe { libc::syscall(libc::SYS_ptrace, request, tid, 0usize, data) == 0 }
}

impl Pause {
    /// `None` if we may not, if a debugger has the thread, or if it has ended.
    fn of(tid: u32) -> Option<Self> {
        let tid = tid as libc::pid_t;
        let mut pause = request(libc::PTRACE_SEIZE.into(), tid, 0).then(|| Self { tid, signal: 0 })?;
        request(libc::PTRACE_INTERRUPT.into(), tid, 0).then_some(())?;
        let (asked, mut status) = (Instant::now(), 0);
        // SAFETY: the pointer is to a live local.
        while unsafe { libc::waitpid(tid, &mut status, libc::__WALL | libc::WNOHANG) } == 0 {
            (asked.elapsed() < PATIENCE).then(|| std::thread::sleep(POLL_PERIOD))?;
        }
        let is_event = status >> 16 != 0;
        if libc::WIFSTOPPED(status) && !is_event {
            pause.signal = libc::WSTOPSIG(status) as usize;
        }
        libc::WIFSTOPPED(status).then_some(pause)
    }

    fn registers(&self) -> Option<Registers> {
        let mut words = [0u64; 34];
        let mut buffer = libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(&words) };
        let (request, set) = (libc::c_long::from(libc::PTRACE_GETREGSET), libc::NT_PRSTATUS as usize);
        // SAFETY: the kernel writes no more than the buffer's length into it, and both live through the call.
        (unsafe { libc::syscall(libc::SYS_ptrace, request, self.tid, set, &mut buffer) } == 0)
            .then_some(())?;
        Some(if cfg!(target_arch = "aarch64") {
            Registers::all(words[32], std::array::from_fn(|number| words[number]))
        } else {
            Registers::all(
                words[X86_POSITIONS[16]],
                std::array::from_fn(|number| words[X86_POSITIONS[number]]),
            )
        })
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        request(libc::PTRACE_DETACH.into(), self.tid, self.signal);
    }
}

/// Calls `look` while the thread `tid` holds still, and returns whether it could be stopped.
///
/// A thread that is slow to stop cannot be let go of. The kernel does that when its tracer ends, so each pause has a
/// tracing thread of its own.
pub fn while_paused(tid: u32, look: impl FnOnce(Registers)) -> bool {
    let (tell, told) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();
    let trace = move || {
        let Some(pause) = Pause::of(tid) else { return };
        if pause.registers().is_some_and(|registers| tell.send(registers).is_ok()) {
            let _ = released.recv();
        }
    };
    let Ok(tracer) = std::thread::Builder::new().spawn(trace) else { return false };
    let has_looked = told.recv().map(look).is_ok();
    drop(release);
    let _ = tracer.join();
    has_looked
}
