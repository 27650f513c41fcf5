//! Asking Slurm when the job's time is up, without making the job wait for the answer.

use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, ppoll};
use perfloom_launcher::slurm_limits::{Answer, Question};
use perfloom_recording_codec::host;

use crate::signals::set_of;

pub struct Inquiry {
    question: Question<'static>,
    /// `None` once it has ended.
    output: Option<ChildStdout>,
    text: Vec<u8>,
}

impl Inquiry {
    /// `None` outside Slurm's jobs. Before a job, call it before [`crate::Job::launch`]: the command then
    /// becomes no child of ours, so it is neither counted nor sampled as a part of the job.
    pub fn start() -> Option<Self> {
        let question = Question::new(|name| host::variable(name)?.to_str())?;
        let [program, arguments @ ..] = question.words();
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let filters = std::env::vars_os().map(|(name, _)| name);
        for name in filters.filter(|name| name.as_encoded_bytes().starts_with(Question::FILTERS.as_bytes())) {
            command.env_remove(name);
        }
        command.envs([Question::TIME_FORMAT]);
        // SAFETY: the calls are safe in a forked child, and the set is a live value.
        unsafe {
            command.pre_exec(|| match libc::fork() {
                0 => {
                    libc::pthread_sigmask(libc::SIG_SETMASK, &set_of([]), std::ptr::null_mut());
                    Ok(())
                }
                _ => libc::_exit(0),
            })
        };
        let mut go_between = command.spawn().ok()?;
        let output = go_between.stdout.take();
        let _ = go_between.wait();
        Some(Self { question, output, text: Vec::new() })
    }

    pub(crate) fn is_over(&self) -> bool {
        self.output.is_none()
    }

    /// Waits for `time` at most.
    pub(crate) fn answer(&mut self, time: Duration) -> Option<Answer> {
        let deadline = Instant::now() + time;
        while let Some(output) = &mut self.output {
            let left = deadline.saturating_duration_since(Instant::now());
            if ppoll(&mut [PollFd::new(output.as_fd(), PollFlags::POLLIN)], Some(left.into()), None) != Ok(1)
            {
                return None;
            }
            let mut bytes = [0; 4096];
            match output.read(&mut bytes) {
                Ok(length @ 1..) => self.text.extend_from_slice(&bytes[..length]),
                _ => self.output = None,
            }
        }
        self.question.answer(&String::from_utf8_lossy(&self.text))
    }
}
