//! Running another `perfloom` once the job has ended, so that no fault there can change the exit status.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::time::ClockId;
use nix::unistd::Pid;
use perfloom_recorder::Signals;

/// How often the helper's use of time is looked at.
const CHECK_PERIOD: Duration = Duration::from_millis(50);

/// What a helper may use.
#[derive(Clone, Copy)]
pub struct Budget {
    pub data_bytes: u64,
    pub cpu_time: Duration,
    pub wall_time: Duration,
}

pub enum Outcome {
    Ended(ExitStatus),
    OverBudget,
    /// We got a signal that asks us to stop, so no other helper should follow.
    Interrupted,
}

pub fn perfloom(signals: &Signals) -> Command {
    let mut command = Command::new("/proc/self/exe");
    signals.keep_from(command.arg0("perfloom").stdin(Stdio::null()));
    command
}

/// A place for what a helper prints, which never makes it wait.
pub fn transcript() -> io::Result<File> {
    Ok(perfloom_recorder::memory_file::create(c"perfloom-transcript")?)
}

pub fn text_of(mut transcript: File) -> String {
    let mut bytes = Vec::new();
    let _ = transcript.rewind().and_then(|()| transcript.read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

pub fn run(command: &mut Command, signals: &Signals, budget: Option<Budget>) -> io::Result<Outcome> {
    if let Some(Budget { data_bytes, .. }) = budget {
        let (soft, hard) = getrlimit(Resource::RLIMIT_DATA)?;
        // SAFETY: setting a limit is safe between fork and exec.
        unsafe {
            command.pre_exec(move || Ok(setrlimit(Resource::RLIMIT_DATA, soft.min(data_bytes), hard)?))
        };
    }
    let (mut child, started) = (command.spawn()?, Instant::now());
    let pid = Pid::from_raw(child.id() as i32);
    let cpu_time =
        || ClockId::pid_cpu_clock_id(pid).and_then(ClockId::now).map_or(Duration::ZERO, Duration::from);
    let outcome = loop {
        if signals.next(CHECK_PERIOD).as_ref().is_some_and(Signals::asks_to_stop) {
            break Outcome::Interrupted;
        }
        if let Some(status) = child.try_wait()? {
            return Ok(Outcome::Ended(status));
        }
        if budget.is_some_and(|budget| cpu_time() > budget.cpu_time || started.elapsed() > budget.wall_time) {
            break Outcome::OverBudget;
        }
    };
    // On this signal it removes its unfinished output.
    let _ = kill(pid, Signal::SIGTERM);
    child.wait().map(|_| outcome)
}
