//! Signals are blocked and read from a descriptor, so that none interrupts the recording.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, raise, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

/// The signals that are meant for the job.
pub const RELAYED: [Signal; 6] =
    [Signal::SIGINT, Signal::SIGTERM, Signal::SIGUSR1, Signal::SIGUSR2, Signal::SIGHUP, Signal::SIGQUIT];

pub struct Signals {
    pub descriptor: SignalFd,
    /// What the job must start with.
    pub inherited: Inherited,
}

#[derive(Clone, Copy)]
pub struct Inherited {
    mask: SigSet,
    on_child: SigHandler,
}

impl Inherited {
    /// Safe between fork and exec.
    pub fn restore(self) -> io::Result<()> {
        // SAFETY: the handler is the one that we started with, so it is "default" or "ignore".
        unsafe { signal(Signal::SIGCHLD, self.on_child) }?;
        Ok(self.mask.thread_set_mask()?)
    }
}

impl Signals {
    /// Call it while this is the only thread.
    pub fn block() -> io::Result<Self> {
        let read: SigSet = RELAYED.into_iter().chain([Signal::SIGCHLD]).collect();
        // With SIGXFSZ blocked, a limit on file size is an error like a full disk.
        let mask = (read | Signal::SIGXFSZ).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // SAFETY: the default disposition runs no code. Were it ignored, exit statuses would be lost.
        let on_child = unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        let descriptor = SignalFd::with_flags(&read, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        Ok(Self { descriptor, inherited: Inherited { mask, on_child } })
    }

    /// A signal that has come, and the process that sent it.
    pub fn next(&self) -> Option<(Signal, u32)> {
        let info = self.descriptor.read_signal().ok()??;
        Some((Signal::try_from(info.ssi_signo as i32).ok()?, info.ssi_pid))
    }
}

/// Ends this process by signal `number`, so that its parent sees what it would have seen of the job.
pub fn die_of(number: i32) -> ! {
    if let Ok(fatal) = Signal::try_from(number) {
        // Our core file must not replace the job's.
        let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
        let _ = nix::sys::prctl::set_dumpable(false);
        // SAFETY: the default disposition runs no code.
        let _ = unsafe { signal(fatal, SigHandler::SigDfl) };
        let _ = SigSet::from(fatal).thread_unblock().and_then(|()| raise(fatal));
    }
    std::process::exit(128 + number)
}

/// Whether this process ignores signal `number`, as it does SIGHUP under `nohup`.
pub fn is_ignored(number: i32) -> bool {
    // SAFETY: `sigaction` is plain data, for which zero is valid.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: with no new action, the call only fills in the old one.
    unsafe { libc::sigaction(number, std::ptr::null(), &mut action) };
    action.sa_sigaction == libc::SIG_IGN
}

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Runs before `main`, because Rust's start-up ignores SIGPIPE and forgets how it was.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        SIGPIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), Ordering::Relaxed);
    }
    note
};

/// A `Command` resets SIGPIPE, which would kill a job that was started with it ignored.
pub fn keep_inherited_sigpipe(command: &mut Command) {
    if SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed) {
        // SAFETY: ignoring a signal runs no code, and is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(signal(Signal::SIGPIPE, SigHandler::SigIgn).map(drop)?)) };
    }
}
