//! Signals are blocked and waited for, so that none interrupts or ends the recording.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::SigSet;
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::time::TimeSpec;

/// The standard signals that end no process, or cannot be caught. We leave them as they are.
const LEFT_ALONE: [i32; 8] = [
    libc::SIGKILL,
    libc::SIGSTOP,
    libc::SIGCONT,
    libc::SIGTSTP,
    libc::SIGTTIN,
    libc::SIGTTOU,
    libc::SIGURG,
    libc::SIGWINCH,
];

const LAST_STANDARD_SIGNAL: i32 = 31;

/// By number, as `nix` has no names for the real-time signals.
pub(crate) fn set_of(numbers: impl IntoIterator<Item = i32>) -> libc::sigset_t {
    let mut set = *SigSet::empty().as_ref();
    for number in numbers {
        // SAFETY: the pointer is to a live set.
        unsafe { libc::sigaddset(&mut set, number) };
    }
    set
}

/// Takes one of the blocked signals in `set`, if one is pending or comes within `patience`.
pub(crate) fn take_pending(set: &libc::sigset_t, patience: Duration) -> Option<libc::siginfo_t> {
    // SAFETY: zeros are a valid `siginfo_t`, and all three pointers are to live values.
    unsafe {
        let mut info = std::mem::zeroed();
        (libc::sigtimedwait(set, &mut info, TimeSpec::from(patience).as_ref()) > 0).then_some(info)
    }
}

/// A signal that has come.
#[derive(Clone, Copy)]
pub struct Received(libc::siginfo_t);

impl Received {
    pub fn number(&self) -> i32 {
        self.0.si_signo
    }

    /// Several of one real-time signal are kept, where those of a standard signal merge.
    pub(crate) fn is_real_time(&self) -> bool {
        self.number() > LAST_STANDARD_SIGNAL
    }

    /// The process that sent it, unless the kernel did.
    pub(crate) fn sender(&self) -> Option<u32> {
        let is_from_process = [libc::SI_USER, libc::SI_QUEUE, libc::SI_TKILL].contains(&self.0.si_code);
        // SAFETY: a signal with one of those codes has a sender.
        is_from_process.then(|| unsafe { self.0.si_pid() } as u32)
    }

    /// Whether we brought it on ourselves: by a write to a closed pipe, or by passing a limit of our own.
    fn is_our_own_doing(&self) -> bool {
        self.sender().map_or(self.number() == libc::SIGXCPU, |sender| sender == std::process::id())
    }

    /// Sends it to process `pid`, with the value that it carries.
    pub(crate) fn pass_to(&self, pid: u32) {
        // SAFETY: the calls take no pointers, and a queued signal has a value.
        unsafe {
            match self.0.si_code {
                libc::SI_QUEUE => libc::sigqueue(pid as i32, self.number(), self.0.si_value()),
                _ => libc::kill(pid as i32, self.number()),
            }
        };
    }
}

/// What we were started with, and change for our own sake. The job must start with it too.
#[derive(Clone, Copy)]
pub(crate) struct Inherited {
    mask: libc::sigset_t,
    on_child: libc::sighandler_t,
    /// The soft and the hard limit.
    descriptors: Option<(u64, u64)>,
}

impl Inherited {
    fn restore_signals(&self) {
        // SAFETY: the handler is the one that we started with, so it is "default" or "ignore". The set is live.
        unsafe {
            libc::signal(libc::SIGCHLD, self.on_child);
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, std::ptr::null_mut());
        }
    }

    /// For a process that is about to become another program. Safe between fork and exec.
    pub(crate) fn restore_for_exec(&self) {
        if let Some((soft, hard)) = self.descriptors {
            let _ = setrlimit(Resource::RLIMIT_NOFILE, soft, hard);
        }
        let on_pipe = if SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed) { libc::SIG_IGN } else { libc::SIG_DFL };
        // SAFETY: neither disposition runs code.
        unsafe { libc::signal(libc::SIGPIPE, on_pipe) };
        self.restore_signals();
    }
}

/// While this lives, every signal that would end us and can be caught is held back, as is SIGCHLD. A fault
/// of our own still ends us, as the kernel lets no process block those.
pub struct Signals {
    held: libc::sigset_t,
    pub(crate) inherited: Inherited,
}

impl Signals {
    /// Call it while this is the only thread.
    pub fn hold() -> Self {
        let standard = (1..=LAST_STANDARD_SIGNAL).filter(|number| !LEFT_ALONE.contains(number));
        let held = set_of(standard.chain(libc::SIGRTMIN()..=libc::SIGRTMAX()));
        let mut mask = set_of([]);
        // SAFETY: the sets are live, and the default disposition runs no code. Were SIGCHLD ignored, exit
        // statuses would be lost.
        let on_child = unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, &held, &mut mask);
            libc::signal(libc::SIGCHLD, libc::SIG_DFL)
        };
        Self {
            held,
            inherited: Inherited { mask, on_child, descriptors: getrlimit(Resource::RLIMIT_NOFILE).ok() },
        }
    }

    /// Makes `command` start with the signals and the limits that we were started with.
    pub fn keep_from(&self, command: &mut Command) {
        let inherited = self.inherited;
        let restore = move || {
            inherited.restore_for_exec();
            Ok(())
        };
        // SAFETY: it only makes system calls that are safe between fork and exec.
        unsafe { command.pre_exec(restore) };
    }

    /// A descriptor that can be read while a signal is pending.
    pub(crate) fn descriptor(&self) -> io::Result<SignalFd> {
        // SAFETY: the set was built by the C library's own calls.
        let held = unsafe { SigSet::from_sigset_t_unchecked(self.held) };
        Ok(SignalFd::with_flags(&held, SfdFlags::SFD_CLOEXEC)?)
    }

    /// The next signal, if one comes within `patience`. It may return early with none.
    pub fn next(&self, patience: Duration) -> Option<Received> {
        let mut signal = Received(take_pending(&self.held, patience)?);
        while signal.is_our_own_doing() {
            signal = Received(take_pending(&self.held, Duration::ZERO)?);
        }
        Some(signal)
    }

    pub fn discard_pending(&self) {
        while self.next(Duration::ZERO).is_some() {}
    }

    /// Whether the signal would have ended us. One that is blocked comes even if it is ignored, as a hangup
    /// is under `nohup`.
    pub fn asks_to_stop(signal: &Received) -> bool {
        signal.number() != libc::SIGCHLD && !(signal.number() == libc::SIGHUP && is_ignored(libc::SIGHUP))
    }
}

impl Drop for Signals {
    /// From here on, Ctrl-C ends us as it would any program.
    fn drop(&mut self) {
        self.discard_pending();
        self.inherited.restore_signals();
    }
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
