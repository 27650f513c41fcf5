//! The limits on a job's memory and time, and whether the scheduler ended it for one of them.

use perfloom_model::vocabulary::{counter, fact};
use perfloom_model::*;

use crate::curves::Curve;
use crate::resources::{Job, most};

const SIGKILL: f64 = 9.0;
const SIGTERM: f64 = 15.0;

/// A recorder that is killed with its job loses its last moments, and schedulers count in whole seconds.
pub const TIME_LIMIT_SLACK: Nanos = 1_500_000_000;

/// A job that lives this long beyond its limit was given more time.
const MOST_GRACE: Nanos = 600_000_000_000;

/// The last reading of a job that Slurm killed for its memory may be a little below the limit.
const NEARLY_FULL: f64 = 0.95;

/// Slurm looks at a job's memory every 30 s unless the site says otherwise. What it kills is growing or large
/// still, so only the end of the recording is searched.
const LAST_MOMENTS: Nanos = 2_000_000_000;

/// The bytes in use from a placed time on.
pub type Level = (Nanos, f64);

pub fn placed(profile: &Profile, track: TrackId, name: &str) -> Vec<Level> {
    let map = profile.time_map(track);
    let points = Curve::of(profile, track, name).into_iter().flat_map(Curve::points);
    points.map(|point| (map.place(point.time), point.value)).collect()
}

/// The sum of curves, each of which counts from its first level to its last.
fn summed(curves: impl Iterator<Item = Vec<Level>>) -> Vec<Level> {
    let mut changes: Vec<Level> = Vec::new();
    for levels in curves {
        let before = [0.0].into_iter().chain(levels.iter().map(|&(_, bytes)| bytes));
        changes.extend(levels.iter().zip(before).map(|(&(time, level), before)| (time, level - before)));
        changes.extend(levels.last().map(|&(time, level)| (time + 1, -level)));
    }
    // At one instant the falls come first, so that no level in between is too high.
    changes.sort_by(|(a_time, a), (b_time, b)| a_time.cmp(b_time).then(a.total_cmp(b)));
    let add = |sum: &mut f64, (time, change): Level| {
        *sum += change;
        Some((time, *sum))
    };
    changes.into_iter().scan(0.0, add).collect()
}

pub struct MemoryLimit {
    pub bytes: f64,
    /// Words that go before the size.
    pub name: &'static str,
}

/// The ranks of one host, which are taken to share its memory and one limit.
pub struct Host<'a> {
    pub jobs: Vec<&'a Job<'a>>,
}

impl<'a> Host<'a> {
    pub fn all(jobs: &'a [Job<'a>]) -> Vec<Self> {
        let mut jobs: Vec<&Job> = jobs.iter().collect();
        jobs.sort_by_key(|job| job.host());
        jobs.chunk_by(|a, b| a.host() == b.host()).map(|jobs| Self { jobs: jobs.to_vec() }).collect()
    }

    pub fn of(job: &Job, jobs: &'a [Job<'a>]) -> Self {
        Self { jobs: jobs.iter().filter(|other| other.host() == job.host()).collect() }
    }

    pub fn most(&self, key: &str) -> Option<f64> {
        self.jobs.iter().filter_map(|job| job.number(key)).reduce(f64::max)
    }

    pub fn levels(&self) -> Vec<Level> {
        summed(self.jobs.iter().map(|job| placed(job.profile, job.track, counter::RSS)))
    }

    /// The most that its ranks held at one time.
    pub fn peak(&self) -> Option<f64> {
        let of_one = self.jobs.iter().filter_map(|job| job.peak_rss()).reduce(f64::max)?;
        let levels = if self.jobs.len() > 1 { self.levels() } else { Vec::new() };
        Some(levels.iter().map(|&(_, bytes)| bytes).fold(of_one, f64::max))
    }

    /// The tighter of the job's limit and the host's memory.
    pub fn memory_limit(&self) -> Option<MemoryLimit> {
        let is_slurms = self.most(fact::MEMORY_LIMIT_BY_SLURM).is_some();
        let whose = if is_slurms { "Slurm's limit of" } else { "the limit of" };
        let limits = [(fact::MEMORY_LIMIT, whose), (fact::HOST_MEMORY, "the host's memory of")];
        let limits =
            limits.into_iter().filter_map(|(key, name)| Some(MemoryLimit { bytes: self.most(key)?, name }));
        limits.min_by(|a, b| a.bytes.total_cmp(&b.bytes))
    }

    /// What Slurm had counted, if it killed these ranks for their memory. It tells nobody but the job's log, so
    /// this is inferred. Unless the site says otherwise, it counts a shared page in every process.
    pub fn count_at_slurms_kill(&self) -> Option<f64> {
        let limit = self.most(fact::MEMORY_LIMIT_BY_SLURM).and(self.most(fact::MEMORY_LIMIT))?;
        let killed = self.jobs.iter().filter(|job| may_be_ended_by_scheduler(job));
        let end = killed.filter_map(|job| job.end()).min()?;
        let of_job = |job: &&'a Job<'a>| {
            let (profile, processes) = (job.profile, job.processes.iter());
            processes.map(move |&process| {
                let mut levels = placed(profile, process, counter::PROCESS_RSS);
                // The size of a process that lives on has no points while it stands still.
                let until = crate::processes::end_of(profile, process).unwrap_or(end);
                if let Some(&(time, bytes)) = levels.last()
                    && time < until
                {
                    levels.push((until, bytes));
                }
                levels
            })
        };
        let levels = summed(self.jobs.iter().flat_map(of_job));
        let recent = levels.partition_point(|&(time, _)| time < end - LAST_MOMENTS).saturating_sub(1);
        let of_recorders: f64 = self.jobs.iter().filter_map(|job| job.number(fact::RECORDER_RSS)).sum();
        let counted = levels[recent..].iter().map(|&(_, bytes)| bytes).fold(0.0, f64::max) + of_recorders;
        (counted >= NEARLY_FULL * limit && self.most(fact::OOM_KILLED) != Some(1.0)).then_some(counted)
    }
}

/// A scheduler sends SIGTERM, and then SIGKILL, which also takes the recorder.
fn may_be_ended_by_scheduler(job: &Job) -> bool {
    let signal = job.number(fact::EXIT_SIGNAL).or(job.number(fact::EXIT_CODE).map(|code| code - 128.0));
    job.number(fact::CUT_SHORT).is_some() || signal == Some(SIGTERM) || signal == Some(SIGKILL)
}

pub struct TimeLimit {
    /// The placed time at which it falls.
    pub at: Nanos,
    /// Whether it ended the run.
    pub was_reached: bool,
}

/// The scheduler's time limit, which one rank may know for all. A trimmed profile has none, as its window
/// says nothing of the run's end.
pub fn time_limit(jobs: &[Job]) -> Option<TimeLimit> {
    let of_job = |job: &Job| {
        let logged = job.number(fact::TIME_LIMIT).filter(|_| job.profile.frame.window_ns.is_none())?;
        Some(job.profile.time_map(job.track).place(Logged((logged as Nanos).clamp(0, TIME_LIMIT))))
    };
    // The scheduler's last word holds over what the others were told at their start.
    let confirmed = jobs.iter().filter(|job| job.number(fact::TIMED_OUT) == Some(1.0)).find_map(of_job);
    let at = confirmed.or_else(|| jobs.iter().filter_map(of_job).min())?;
    let there = at - TIME_LIMIT_SLACK..=at + MOST_GRACE;
    let ended_there =
        |job: &Job| may_be_ended_by_scheduler(job) && job.end().is_some_and(|end| there.contains(&end));
    let was_reached = match most(jobs, |job| job.number(fact::TIMED_OUT)) {
        Some(answer) => answer == 1.0,
        None => jobs.iter().any(ended_there),
    };
    Some(TimeLimit { at, was_reached })
}
