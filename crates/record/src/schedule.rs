//! The loop that waits on a job and samples it at the right times.

use std::ops::Range;
use std::time::Duration;

use perfloom_recording::host::monotonic_ns;

use crate::monitor::{Monitor, Sample};
use crate::{Ending, Job};

const SECOND: u64 = 1_000_000_000;

/// Until a job is this old, the automatic rate samples this often. A week then takes 650,000
/// samples instead of 12 million.
const AUTOMATIC_PERIODS: [(u64, u64); 3] =
    [(600 * SECOND, SECOND / 20), (7200 * SECOND, SECOND / 4), (u64::MAX, SECOND)];

/// How often everything is read, also of what has not run.
const THOROUGH_PERIOD: u64 = SECOND;

/// Times are monotonic nanoseconds.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// When the job was launched or found.
    pub started: u64,
    /// When to measure. There is always a sample at each end.
    pub window: Range<u64>,
    /// Between those two, sample only before this time.
    pub periodic_until: u64,
    /// `None` for the automatic rate.
    pub period: Option<u64>,
    /// Read everything at every sample.
    pub always_thorough: bool,
}

impl Schedule {
    fn next_after(&self, due: u64, now: u64) -> u64 {
        let automatic = || {
            AUTOMATIC_PERIODS.iter().find(|(age, _)| now - self.started < *age).map_or(SECOND, |step| step.1)
        };
        let period = self.period.unwrap_or_else(automatic);
        // A sample that came late is not made up for, and we never spend most of our time sampling.
        let next = due.saturating_add(period).max(now + period / 2);
        if next < self.periodic_until { next.min(self.window.end) } else { self.window.end }
    }
}

pub trait Observer {
    /// `monitor` has the processes and threads behind `sample`. The next is due at `next`.
    fn observe(&mut self, sample: &Sample, monitor: &Monitor, next: u64);
}

/// Returns when a launched job has ended. An attached one is also left when the window ends or
/// we get a signal.
pub fn watch(job: &mut Job, schedule: &Schedule, observer: &mut impl Observer) -> Ending {
    if let Some(ending) = wait_until(job, schedule.window.start) {
        return ending;
    }
    let mut monitor = job.monitor();
    let mut due = schedule.window.start;
    // A launched job has used nothing at its start. Of any other, the past is left out.
    let first = if job.is_launched() && due == schedule.started {
        Sample { time: due, ..Sample::default() }
    } else {
        let sample = monitor.sample(job.reaped, true);
        monitor.start_from_here(sample)
    };
    let mut last_thorough = first.time;
    let mut ending = None;
    let mut sample = first;
    loop {
        let is_last = ending.is_some() || sample.time >= schedule.window.end;
        due = if is_last { u64::MAX } else { schedule.next_after(due, monotonic_ns()) };
        observer.observe(&sample, &monitor, due);
        if is_last {
            break;
        }
        ending = wait_until(job, due);
        let thorough = schedule.always_thorough
            || ending.is_some()
            || due.saturating_sub(last_thorough) >= THOROUGH_PERIOD;
        sample = monitor.sample(job.reaped, thorough);
        if thorough {
            last_thorough = sample.time;
        }
    }
    let until_the_end = || job.is_launched().then(|| wait_until(job, u64::MAX))?;
    ending.or_else(until_the_end).unwrap_or(Ending::Detached)
}

fn wait_until(job: &mut Job, time: u64) -> Option<Ending> {
    loop {
        let left = time.checked_sub(monotonic_ns()).filter(|&left| left > 0)?;
        if let Some(ending) = job.wait(Duration::from_nanos(left.min(3600 * SECOND))) {
            return Some(ending);
        }
    }
}
