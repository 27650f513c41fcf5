//! The loop that waits on a job and samples it at the right times.

use std::ops::Range;
use std::time::Duration;

use perfloom_recording_codec::host::monotonic_ns;

use crate::ending::Ending;
use crate::job::Job;
use crate::limits::own_cpu_time;
use crate::monitor::{Monitor, Sample};

const SECOND: u64 = 1_000_000_000;

/// Until a job is this old, the automatic rate samples this often. A week then takes 650,000
/// samples instead of 12 million.
const AUTOMATIC_PERIODS: [(u64, u64); 3] =
    [(600 * SECOND, SECOND / 20), (7200 * SECOND, SECOND / 4), (u64::MAX, SECOND)];

/// The automatic rate falls so that samples take no more than one part in this many of a core, but no further
/// than to this period. The costly readings of memory have a budget of their own.
const BUDGET: u64 = 200;
const LONGEST_AFFORDABLE_PERIOD: u64 = SECOND / 4;

/// A job with no more threads keeps its rate, however slow the machine.
const FEW_THREADS: u64 = 24;

/// The cost of a sample is a mean over about this many.
const COST_SAMPLES: u64 = 16;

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
    /// `cost` is the CPU time that a sample takes.
    fn next_after(&self, due: u64, now: u64, cost: u64) -> u64 {
        let automatic = || {
            let step = AUTOMATIC_PERIODS.iter().find(|(age, _)| now - self.started < *age);
            step.map_or(SECOND, |step| step.1).max((BUDGET * cost).min(LONGEST_AFFORDABLE_PERIOD))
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
        let sample = monitor.sample(&mut job.reaped, true);
        monitor.start_from_here(sample)
    };
    let mut last_thorough = first.time;
    let mut ending = None;
    let mut sample = first;
    let (mut cost, mut used) = (0, own_cpu_time());
    loop {
        let used_before = std::mem::replace(&mut used, own_cpu_time());
        cost = (cost * (COST_SAMPLES - 1) + used.saturating_sub(used_before)) / COST_SAMPLES;
        let counted_cost = if sample.threads > FEW_THREADS { cost } else { 0 };
        let is_last = ending.is_some() || sample.time >= schedule.window.end;
        due = if is_last { u64::MAX } else { schedule.next_after(due, monotonic_ns(), counted_cost) };
        observer.observe(&sample, &monitor, due);
        if is_last {
            break;
        }
        ending = wait_until(job, due);
        let thorough = schedule.always_thorough
            || ending.is_some()
            || due.saturating_sub(last_thorough) >= THOROUGH_PERIOD;
        sample = monitor.sample(&mut job.reaped, thorough);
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

#[test]
fn only_the_automatic_rate_falls_for_samples_that_are_costly() {
    let mut schedule = Schedule {
        started: 0,
        window: 0..u64::MAX,
        periodic_until: u64::MAX,
        period: None,
        always_thorough: false,
    };
    let periods =
        |schedule: &Schedule| [100_000, 500_000, 9_000_000].map(|cost| schedule.next_after(0, 0, cost));
    assert_eq!(periods(&schedule), [SECOND / 20, SECOND / 10, SECOND / 4]);
    schedule.period = Some(SECOND / 100);
    assert_eq!(periods(&schedule), [SECOND / 100; 3]);
}
