//! Tells a signal that was sent to us alone from one that the job got too.
//!
//! A terminal, `mpirun`, `timeout` and Slurm signal a whole process group or control group, and
//! nothing in the signal says so. Passing such a one on would deliver it twice. So a small
//! process stands beside the job, and is asked whether it got the signal as well.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SigSet, Signal};

/// The name under which the program acts as a witness. `pkill perfloom` must not match it.
pub const NAME: &str = "signal-witness";

/// Slurm signals a job's processes one by one.
const PATIENCE_NS: libc::c_long = 100_000_000;

/// The witness's own `main`. It ends when the recorder does.
pub fn serve() {
    let _ = nix::sys::prctl::set_name(c"signal-witness");
    let mut asked = [0];
    while io::stdin().read_exact(&mut asked).is_ok() {
        let got = Signal::try_from(i32::from(asked[0])).is_ok_and(|signal| take_pending(signal, PATIENCE_NS));
        if io::stdout().write_all(&[got.into()]).and_then(|()| io::stdout().flush()).is_err() {
            return;
        }
    }
}

/// Consumes a blocked signal if it is pending or comes within `patience_ns`.
pub(crate) fn take_pending(signal: Signal, patience_ns: libc::c_long) -> bool {
    let patience = libc::timespec { tv_sec: 0, tv_nsec: patience_ns };
    // SAFETY: the set and the time-out are live values, and a null `info` is allowed.
    unsafe { libc::sigtimedwait(SigSet::from(signal).as_ref(), std::ptr::null_mut(), &patience) > 0 }
}

pub(crate) struct Witness(Child);

impl Witness {
    /// The caller must have blocked the signals in question; the witness inherits that.
    pub fn start() -> io::Result<Self> {
        let blocked = SigSet::thread_get_mask()?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0(NAME).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // SAFETY: setting the signal mask is safe between fork and exec.
        unsafe { command.pre_exec(move || Ok(blocked.thread_set_mask()?)) };
        command.spawn().map(Self)
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn also_got(&mut self, signal: Signal) -> bool {
        let mut got = [0];
        let pipes = self.0.stdin.as_mut().zip(self.0.stdout.as_mut());
        let answered = pipes
            .map(|(ask, answer)| ask.write_all(&[signal as u8]).and_then(|()| answer.read_exact(&mut got)));
        matches!(answered, Some(Ok(()))) && got == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        let _ = self.0.wait();
    }
}
