//! Tells a signal that was sent to us alone from one that the job got too.
//!
//! A terminal, `mpirun`, `timeout` and Slurm signal a whole process group or control group, and
//! nothing in the signal says so. Passing such a one on would deliver it twice. So a small
//! process stands beside the job, and is asked whether it got the signal as well.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::SigSet;

use crate::signals::{set_of, take_pending};

/// The name under which the program acts as a witness. `pkill perfloom` must not match it.
pub const NAME: &str = "signal-witness";

/// Slurm signals a job's processes one by one.
const PATIENCE: Duration = Duration::from_millis(100);

/// The witness's own `main`. It ends when the recorder does.
pub fn serve() {
    let _ = nix::sys::prctl::set_name(c"signal-witness");
    let mut asked = [0];
    while io::stdin().read_exact(&mut asked).is_ok() {
        let got = take_pending(&set_of([asked[0].into()]), PATIENCE).is_some();
        if io::stdout().write_all(&[got.into()]).and_then(|()| io::stdout().flush()).is_err() {
            return;
        }
    }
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

    pub fn also_got(&mut self, number: i32) -> bool {
        let (Some(questions), Some(answers)) = (&mut self.0.stdin, &mut self.0.stdout) else { return false };
        let mut got = [0];
        questions.write_all(&[number as u8]).and_then(|()| answers.read_exact(&mut got)).is_ok() && got == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        let _ = self.0.wait();
    }
}
