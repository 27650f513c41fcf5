//! The job: launched as our child, or found by its pid.

use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::Mutex;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, geteuid, getpgid, getpgrp};

use crate::monitor::{Monitor, Reaped, Stat, Totals, keyed_number, parse_io};
use crate::signals::{Signals, is_ignored};
use crate::witness::{Witness, take_pending};

/// A child's I/O is told by the step in our own when we wait for it. Other threads hold this while
/// they read or write.
pub(crate) static OWN_IO: Mutex<()> = Mutex::new(());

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
    fn of(status: i32) -> Self {
        let status = ExitStatus::from_raw(status);
        status.code().map(Self::Exited).or(status.signal().map(Self::Killed)).unwrap_or(Self::Vanished)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum AttachError {
    #[error("process {0}: there is no such process on this host, or it has ended; check the pid with ps")]
    NoProcess(u32),
    #[error("cannot set up signals")]
    Signals(#[from] io::Error),
}

enum Hold {
    Launched {
        witness: Option<Witness>,
        /// The kernel counts our memory before exec as the job's. Peaks up to this are ours.
        own_peak_rss: u64,
    },
    Attached {
        /// Wakes us when it ends. Kernels before 5.3 have none.
        pidfd: Option<OwnedFd>,
        started: u64,
    },
}

pub struct Job {
    pid: u32,
    hold: Hold,
    signals: Signals,
    pub(crate) reaped: Reaped,
}

impl Job {
    /// The job keeps our streams, terminal and process group. Call it while this is the only thread.
    /// After `prepare`, no other process is started before the job.
    pub fn launch<T>(mut command: Command, prepare: impl FnOnce(&mut Command) -> T) -> io::Result<(Self, T)> {
        let signals = Signals::block()?;
        // Orphans then come to us instead of init, and their use of the machine is still counted.
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let witness = Witness::start().ok();
        let inherited = signals.inherited;
        // SAFETY: `restore` only makes system calls that are safe between fork and exec.
        unsafe { command.pre_exec(move || inherited.restore()) };
        let prepared = prepare(&mut command);
        let pid = command.spawn()?.id();
        let own_peak_rss =
            fs::read_to_string("/proc/self/status").ok().and_then(|text| keyed_number(&text, "VmHWM:"));
        let hold = Hold::Launched { witness, own_peak_rss: own_peak_rss.unwrap_or(0) << 10 };
        Ok((Self { pid, hold, signals, reaped: Reaped::default() }, prepared))
    }

    pub fn attach(pid: u32) -> Result<Self, AttachError> {
        // The id of a thread stands for its process.
        let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        let process = keyed_number(&String::from_utf8_lossy(&status), "Tgid:").map(|process| process as u32);
        let found = process.and_then(|pid| Some((pid, Stat::of(pid).filter(|stat| !stat.has_exited())?)));
        let (pid, stat) = found.ok_or(AttachError::NoProcess(pid))?;
        // SAFETY: the call takes no pointers.
        let pidfd = unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) };
        // SAFETY: a result that is not negative is a new descriptor, which nothing else owns.
        let pidfd = (pidfd >= 0).then(|| unsafe { OwnedFd::from_raw_fd(pidfd as i32) });
        let hold = Hold::Attached { pidfd, started: stat.started };
        Ok(Self { pid, hold, signals: Signals::block()?, reaped: Reaped::default() })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn is_launched(&self) -> bool {
        matches!(self.hold, Hold::Launched { .. })
    }

    /// How long an attached job has been running.
    pub fn age(&self) -> Option<Duration> {
        let Hold::Attached { started, .. } = self.hold else { return None };
        Duration::from(nix::time::ClockId::CLOCK_BOOTTIME.now().ok()?)
            .checked_sub(Duration::from_nanos(started))
    }

    pub(crate) fn monitor(&self) -> Monitor {
        let strangers = match &self.hold {
            Hold::Launched { witness, .. } => Some(witness.iter().map(Witness::pid).collect()),
            Hold::Attached { .. } => None,
        };
        Monitor::new(self.pid, strangers)
    }

    /// Sleeps for `time` at most, and passes signals on. Returns how the job ended, if it has.
    pub(crate) fn wait(&mut self, time: Duration) -> Option<Ending> {
        let pidfd = if let Hold::Attached { pidfd, .. } = &self.hold { pidfd.as_ref() } else { None };
        let descriptors = [Some(self.signals.descriptor.as_fd()), pidfd.map(OwnedFd::as_fd)];
        let mut polled: Vec<_> =
            descriptors.into_iter().flatten().map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let must_look = !self.is_launched() && pidfd.is_none();
        let time = if must_look { time.min(Duration::from_millis(100)) } else { time };
        if ppoll(&mut polled, Some(time.into()), None) == Ok(0) && !must_look {
            return None;
        }
        if let Hold::Attached { started, .. } = self.hold {
            // A blocked signal comes even if it is ignored, as a hangup is under `nohup`.
            let is_stopped = self.signals.next().is_some_and(|(signal, _)| match signal {
                Signal::SIGHUP => !is_ignored(libc::SIGHUP),
                _ => signal != Signal::SIGCHLD,
            });
            return self.attached_ending(started, pidfd).or(is_stopped.then_some(Ending::Detached));
        }
        while let Some((signal, sender)) = self.signals.next() {
            match signal {
                Signal::SIGCHLD => match self.reap() {
                    None => {}
                    ended => return ended,
                },
                _ => self.relay(signal, sender),
            }
        }
        None
    }

    fn attached_ending(&self, started: u64, pidfd: Option<&OwnedFd>) -> Option<Ending> {
        let text = fs::read(format!("/proc/{}/stat", self.pid)).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let status = match Stat::parse(&text).filter(|stat| stat.started == started) {
            Some(stat) if !stat.has_exited() => return None,
            // A zombie's last field is its status, but reads 0 for other users.
            Some(_) => {
                let is_ours = fs::metadata(format!("/proc/{}", self.pid))
                    .is_ok_and(|entry| entry.uid() == geteuid().as_raw());
                let status = text.split_ascii_whitespace().next_back().and_then(|status| status.parse().ok());
                status.filter(|&status| status != 0 || is_ours || geteuid().is_root())
            }
            None => None,
        };
        Some(status.or_else(|| status_after_reaping(pidfd?)).map_or(Ending::Vanished, Ending::of))
    }

    fn relay(&mut self, signal: Signal, sender: u32) {
        let Hold::Launched { witness, .. } = &mut self.hold else { return };
        let job = Pid::from_raw(self.pid as i32);
        let went_to_the_group = witness.as_mut().is_some_and(|witness| witness.also_got(signal));
        if went_to_the_group {
            // `timeout` signals its child and then the group, and means one signal.
            take_pending(signal, 0);
        }
        let job_got_it = went_to_the_group && getpgid(Some(job)) == Ok(getpgrp());
        if !job_got_it && sender != self.pid {
            let _ = kill(job, signal);
        }
    }

    /// Waits for every child that has ended, and adds up what each used.
    fn reap(&mut self) -> Option<Ending> {
        let Hold::Launched { witness, own_peak_rss } = &self.hold else { return None };
        let own_io = || {
            fs::read_to_string("/proc/self/io")
                .ok()
                .and_then(|text| Some((parse_io(&text)?, text.len() as u64)))
        };
        let _alone = OWN_IO.lock();
        let mut ending = None;
        loop {
            let before = own_io();
            // SAFETY: `rusage` is plain integers, for which zero is valid.
            let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
            // SAFETY: both pointers are to live locals.
            let child = unsafe { libc::wait4(-1, &mut status, libc::WNOHANG, &mut usage) };
            if child <= 0 {
                return ending;
            }
            if witness.as_ref().is_some_and(|witness| witness.pid() == child as u32) {
                continue;
            }
            // Waiting added the child's I/O to ours, as did reading our own file.
            let io = before.zip(own_io()).map(|((before, text_bytes), (after, _))| {
                after.minus(before).minus(Totals { read: text_bytes, ..Totals::default() })
            });
            let nanoseconds =
                |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1_000;
            self.reaped.totals = self.reaped.totals.plus(Totals {
                cpu: nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime),
                minor_faults: usage.ru_minflt as u64,
                major_faults: usage.ru_majflt as u64,
                ..io.unwrap_or_default()
            });
            self.reaped.context_switches += (usage.ru_nvcsw + usage.ru_nivcsw) as u64;
            let peak_rss = Some((usage.ru_maxrss as u64) << 10).filter(|peak| peak > own_peak_rss);
            self.reaped.peak_rss = self.reaped.peak_rss.max(peak_rss.unwrap_or(0));
            if child as u32 == self.pid {
                ending = Some(Ending::of(status));
            }
        }
    }
}

/// From Linux 6.15 on, a pidfd keeps the status that the process's parent has taken.
fn status_after_reaping(pidfd: &OwnedFd) -> Option<i32> {
    /// The first version of `struct pidfd_info`.
    #[repr(C)]
    struct Info {
        mask: u64,
        ids: [u32; 13],
        status: i32,
    }
    const EXIT: u64 = 1 << 3;
    let mut info = Info { mask: EXIT, ids: [0; 13], status: 0 };
    // SAFETY: the request says the size of `info`, which is a live local.
    let result = unsafe {
        libc::ioctl(pidfd.as_raw_fd(), nix::request_code_readwrite!(0xff, 11, size_of::<Info>()), &mut info)
    };
    (result == 0 && info.mask & EXIT != 0).then_some(info.status)
}

impl Drop for Job {
    /// From here on, Ctrl-C ends us as it would any program.
    fn drop(&mut self) {
        while self.signals.next().is_some() {}
        take_pending(Signal::SIGXFSZ, 0);
        let _ = self.signals.inherited.restore();
    }
}
