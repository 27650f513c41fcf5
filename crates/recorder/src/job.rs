//! The job: launched as our child, or found by its pid.

use std::fs;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signalfd::SignalFd;
use nix::time::clock_getcpuclockid;
use nix::unistd::{Pid, getpgid, getpgrp};

use crate::ending::Ending;
use crate::last_resort;
use crate::monitor::{Departure, Monitor, Reaped, Stat, Totals, exit_status, parse_io};
use crate::procfs::{self, keyed_number};
use crate::signals::{Received, Signals, set_of, take_pending};
use crate::witness::Witness;

/// A child's I/O is told by the step in our own when we wait for it. Other threads hold this while
/// they read or write.
pub(crate) static OWN_IO: Mutex<()> = Mutex::new(());

/// The ends of no more children are kept for the next sample, which may never come.
const MOST_DEPARTURES: usize = 4096;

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
        /// Wakes us when the job ends. Kernels before 5.3 have none.
        pidfd: Option<OwnedFd>,
        /// Wakes us when we get a signal.
        signal_alarm: SignalFd,
        started: u64,
    },
}

pub struct Job<'signals> {
    pid: u32,
    hold: Hold,
    signals: &'signals Signals,
    pub(crate) reaped: Reaped,
    /// How many ranks of its launch share the host, each with a recorder of its own.
    pub ranks_on_host: u32,
    /// A child of ours, besides the witness, that is no part of the job.
    pub helper: Option<u32>,
    /// Whether SIGTERM has come, as it does at a scheduler's time limit.
    pub was_told_to_end: bool,
}

/// A job that has just been started.
pub struct Launched<'signals, T> {
    pub job: Job<'signals>,
    /// What was prepared for it, or why that had to make room for the job.
    pub prepared: io::Result<T>,
    /// Why there is no witness, if there is none.
    pub no_witness: Option<io::Error>,
}

impl<'signals> Job<'signals> {
    /// Whether the system is short of processes, descriptors or memory.
    pub fn is_shortage(cause: &io::Error) -> bool {
        matches!(cause.raw_os_error(), Some(libc::EAGAIN | libc::EMFILE | libc::ENFILE | libc::ENOMEM))
    }

    /// The job keeps our streams, terminal and process group. Call it while this is the only thread.
    /// After `prepare`, no other process is started before the job.
    pub fn launch<T>(
        signals: &'signals Signals,
        command: &mut Command,
        prepare: impl FnOnce(&mut Command) -> T,
    ) -> io::Result<Launched<'signals, T>> {
        // Orphans then come to us instead of init, and their use of the machine is still counted.
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let mut witness = Witness::start();
        let mut prepared = Ok(prepare(command));
        // What we hold for our own sake may be just what the job lacks, and is given up bit by bit.
        let pid = loop {
            match command.spawn() {
                Ok(child) => break child.id(),
                Err(cause) if Self::is_shortage(&cause) && witness.is_ok() => witness = Err(cause),
                Err(cause) if Self::is_shortage(&cause) && prepared.is_ok() => prepared = Err(cause),
                Err(cause) => {
                    let _ = nix::sys::prctl::set_child_subreaper(false);
                    return Err(cause);
                }
            }
        };
        last_resort::note_launch(pid);
        let (witness, no_witness) = witness.map_or_else(|cause| (None, Some(cause)), |it| (Some(it), None));
        Ok(Launched { job: Self::of_child(signals, pid, witness), prepared, no_witness })
    }

    fn of_child(signals: &'signals Signals, pid: u32, witness: Option<Witness>) -> Self {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let hold =
            Hold::Launched { witness, own_peak_rss: keyed_number(&status, "VmHWM:").unwrap_or(0) << 10 };
        Self {
            pid,
            hold,
            signals,
            reaped: Reaped::default(),
            ranks_on_host: 1,
            helper: None,
            was_told_to_end: false,
        }
    }

    /// The `main` of [`last_resort::WAITER`]: passes signals on to our child `pid`, and ends as it does.
    pub fn only_wait_for(pid: u32) -> ! {
        let signals = Signals::hold();
        Job::of_child(&signals, pid, Witness::start().ok()).wait_to_end().imitate()
    }

    /// Passes signals on until a launched job has ended, and measures nothing.
    pub fn wait_to_end(mut self) -> Ending {
        let mut ending = self.reap();
        loop {
            match ending {
                Some(ending) => return ending,
                None => ending = self.wait(Duration::from_secs(3600)),
            }
        }
    }

    pub fn attach(signals: &'signals Signals, pid: u32) -> Result<Self, AttachError> {
        // The id of a thread stands for its process.
        let status = fs::read(format!("{}/status", procfs::directory(pid))).unwrap_or_default();
        let process = keyed_number(&String::from_utf8_lossy(&status), "Tgid:")
            .and_then(|listed| procfs::own_id(listed as u32));
        let found = process.and_then(|pid| Some((pid, Stat::of(pid).filter(|stat| !stat.has_exited())?)));
        let (pid, stat) = found.ok_or(AttachError::NoProcess(pid))?;
        let pidfd = procfs::pidfd(pid);
        let hold = Hold::Attached { pidfd, signal_alarm: signals.descriptor()?, started: stat.started };
        Ok(Self {
            pid,
            hold,
            signals,
            reaped: Reaped::default(),
            ranks_on_host: 1,
            helper: None,
            was_told_to_end: false,
        })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn is_launched(&self) -> bool {
        matches!(self.hold, Hold::Launched { .. })
    }

    /// How long an attached job has been running.
    pub fn age(&self) -> Option<Duration> {
        Stat::of(self.pid).filter(|_| !self.is_launched())?.age()
    }

    pub(crate) fn monitor(&self) -> Monitor {
        let strangers = match &self.hold {
            Hold::Launched { witness, .. } => {
                Some(witness.iter().map(Witness::pid).chain(self.helper).collect())
            }
            Hold::Attached { .. } => None,
        };
        Monitor::new(self.pid, strangers, self.ranks_on_host)
    }

    /// Sleeps for `time` at most, and passes signals on. Returns how the job ended, if it has.
    pub(crate) fn wait(&mut self, time: Duration) -> Option<Ending> {
        if let Hold::Attached { pidfd, signal_alarm, started } = &self.hold {
            let descriptors = [Some(signal_alarm.as_fd()), pidfd.as_ref().map(OwnedFd::as_fd)];
            let mut polled: Vec<_> =
                descriptors.into_iter().flatten().map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
            let time = if pidfd.is_none() { time.min(Duration::from_millis(100)) } else { time };
            if ppoll(&mut polled, Some(time.into()), None) == Ok(0) && pidfd.is_some() {
                return None;
            }
            let is_stopped = self.signals.next(Duration::ZERO).as_ref().is_some_and(Signals::asks_to_stop);
            return self.attached_ending(*started, pidfd.as_ref()).or(is_stopped.then_some(Ending::Detached));
        }
        let signal = self.signals.next(time)?;
        if signal.number() == libc::SIGCHLD {
            return self.reap();
        }
        self.was_told_to_end |= signal.number() == libc::SIGTERM;
        self.relay(signal);
        None
    }

    fn attached_ending(&self, started: u64, pidfd: Option<&OwnedFd>) -> Option<Ending> {
        let directory = procfs::directory(self.pid);
        let of_zombie = match Stat::at(&directory).filter(|stat| stat.started == started) {
            Some(stat) if !stat.has_exited() => return None,
            Some(stat) => exit_status::of_zombie(&stat, &directory),
            None => None,
        };
        Some(of_zombie.or_else(|| exit_status::after_reaping(pidfd?)).unwrap_or(Ending::Vanished))
    }

    fn relay(&mut self, signal: Received) {
        let Hold::Launched { witness, .. } = &mut self.hold else { return };
        let went_to_the_group = witness.as_mut().is_some_and(|witness| witness.also_got(signal.number()));
        if went_to_the_group && !signal.is_real_time() {
            // `timeout` signals its child and then the group, and means one signal.
            take_pending(&set_of([signal.number()]), Duration::ZERO);
        }
        let job_got_it = went_to_the_group && getpgid(Some(Pid::from_raw(self.pid as i32))) == Ok(getpgrp());
        if !job_got_it && signal.sender() != Some(self.pid) {
            signal.pass_to(self.pid);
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
            let Some((child, its_ending)) = ended_child() else { return ending };
            if child == self.pid {
                last_resort::note_ending(its_ending);
                ending = Some(its_ending);
            }
            let zombie = Zombie::of(child);
            let before = own_io();
            // SAFETY: `rusage` is plain integers, for which zero is valid.
            let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
            // SAFETY: both pointers are to live locals.
            unsafe { libc::wait4(child as i32, &mut status, 0, &mut usage) };
            if witness.as_ref().is_some_and(|witness| witness.pid() == child) || self.helper == Some(child) {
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
                system_cpu: nanoseconds(usage.ru_stime),
                minor_faults: usage.ru_minflt as u64,
                major_faults: usage.ru_majflt as u64,
                ..io.unwrap_or_default()
            });
            self.reaped.context_switches += (usage.ru_nvcsw + usage.ru_nivcsw) as u64;
            let peak_rss = Some((usage.ru_maxrss as u64) << 10).filter(|peak| peak > own_peak_rss);
            self.reaped.peak_rss = self.reaped.peak_rss.max(peak_rss.unwrap_or(0));
            if self.reaped.departures.len() < MOST_DEPARTURES || child == self.pid {
                let peak_rss = peak_rss.filter(|_| !zombie.has_waited_for_children).unwrap_or(0);
                self.reaped.departures.push(Departure {
                    pid: child,
                    ending: its_ending,
                    cpu: zombie.cpu,
                    peak_rss,
                });
            }
        }
    }
}

/// A child that has ended, which is left to be waited for.
fn ended_child() -> Option<(u32, Ending)> {
    // SAFETY: zeros are a valid `siginfo_t`, which the call leaves or fills in for a child.
    let (child, status, code) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_ALL, 0, &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
        (info.si_pid(), info.si_status(), info.si_code)
    };
    let ending = if code == libc::CLD_EXITED { Ending::Exited(status) } else { Ending::Killed(status) };
    (child > 0).then_some((child as u32, ending))
}

/// What can be learnt of a child only until it is waited for.
struct Zombie {
    cpu: u64,
    /// The kernel's figures for it then include theirs.
    has_waited_for_children: bool,
}

impl Zombie {
    fn of(pid: u32) -> Self {
        let cpu = clock_getcpuclockid(Pid::from_raw(pid as i32)).and_then(|clock| clock.now());
        let has_only_own_faults = |stat: Stat| stat.own_faults == stat.minor_faults + stat.major_faults;
        Self {
            cpu: cpu.map_or(0, |time| Duration::from(time).as_nanos() as u64),
            has_waited_for_children: !Stat::of(pid).is_some_and(has_only_own_faults),
        }
    }
}
