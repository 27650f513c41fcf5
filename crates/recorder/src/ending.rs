//! How a job ended, and ending likewise.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::resource::{Resource, setrlimit};

use crate::signals::set_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Killed(i32),
    /// An attached job ended, and its parent took its status before we could see it.
    Vanished,
    /// We stopped watching an attached job, which runs on.
    Detached,
}

impl Ending {
    /// `status` is as `wait` gives it.
    pub(crate) fn of(status: i32) -> Self {
        let status = ExitStatus::from_raw(status);
        status.code().map(Self::Exited).or(status.signal().map(Self::Killed)).unwrap_or(Self::Vanished)
    }

    /// Ends this process so that its parent sees what it would have seen of the job. It allocates nothing.
    pub fn imitate(self) -> ! {
        let code = match self {
            Self::Exited(code) => code,
            Self::Killed(number) => {
                // Our core file must not replace the job's.
                let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
                let _ = nix::sys::prctl::set_dumpable(false);
                // SAFETY: the default disposition runs no code, and the set is a live value.
                unsafe {
                    libc::signal(number, libc::SIG_DFL);
                    libc::pthread_sigmask(libc::SIG_UNBLOCK, &set_of([number]), std::ptr::null_mut());
                    libc::raise(number);
                }
                128 + number
            }
            Self::Vanished | Self::Detached => 0,
        };
        // SAFETY: the call takes no pointers. Nothing of ours is buffered.
        unsafe { libc::_exit(code) }
    }
}
