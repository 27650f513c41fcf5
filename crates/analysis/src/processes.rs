//! Each process of a job: what it ran, when, at what cost, and how it ended.

use arrow_array::RecordBatch;
use perfloom_model::vocabulary::{counter, fact, process, thread};
use perfloom_model::*;

use crate::curves::Curve;
use crate::resources::{self, Job};
use crate::table::Table;

pub struct Process<'a> {
    pub job: &'a Job<'a>,
    pub track: TrackId,
}

/// The value of a fact that is a logged time.
pub fn placed_fact(profile: &Profile, track: TrackId, key: &str) -> Option<Nanos> {
    let logged = profile.fact(track, key)?.as_f64()? as Nanos;
    Some(profile.time_map(track).place(Logged(logged.clamp(0, TIME_LIMIT))))
}

/// The placed time by which a process had ended, if its end was recorded.
pub fn end_of(profile: &Profile, process: TrackId) -> Option<Nanos> {
    placed_fact(profile, process, process::ENDED)
}

pub fn is_main_thread(profile: &Profile, track: TrackId) -> bool {
    let pid = profile.tracks.parent[track].get().and_then(|process| profile.fact(process, process::PID));
    pid.is_some() && pid == profile.fact(track, thread::TID)
}

/// The processes of each job, in order of their start.
pub fn processes<'a>(jobs: &'a [Job<'a>]) -> Vec<Process<'a>> {
    let of_job = |job: &'a Job<'a>| {
        let mut processes: Vec<Process> = job.processes.iter().map(|&track| Process { job, track }).collect();
        processes.retain(|process| process.is_in_window());
        processes.sort_by_cached_key(|process| (!process.is_first(), process.start(), process.pid()));
        processes
    };
    jobs.iter().flat_map(of_job).collect()
}

impl Process<'_> {
    fn number(&self, key: &str) -> Option<f64> {
        self.job.profile.fact(self.track, key)?.as_f64()
    }

    fn curve(&self, name: &str) -> Option<Curve<'_>> {
        Curve::of(self.job.profile, self.track, name)
    }

    pub fn pid(&self) -> Option<i64> {
        self.number(process::PID).map(|pid| pid as i64)
    }

    /// Whether this is the process that the job was started as.
    pub fn is_first(&self) -> bool {
        self.job.number(process::PID).is_some_and(|pid| Some(pid) == self.number(process::PID))
    }

    /// The process's name stands in where the command line is not known.
    pub fn command(&self) -> &str {
        let profile = self.job.profile;
        let of_job = || profile.fact(self.job.track, fact::COMMAND).filter(|_| self.is_first());
        let known = profile.fact(self.track, process::COMMAND_LINE).or_else(of_job).and_then(Value::as_text);
        let title = profile.track_name(self.track);
        known.unwrap_or(title.rsplit_once(" (").map_or(title, |(name, _pid)| name))
    }

    fn start(&self) -> Option<Nanos> {
        let first_seen = || {
            let first = self.curve(counter::PROCESS_CPU)?.points().next()?;
            Some(self.job.profile.time_map(self.track).place(first.time))
        };
        placed_fact(self.job.profile, self.track, process::STARTED).or_else(first_seen)
    }

    pub fn end(&self) -> Option<Nanos> {
        let has_ended_with_job = || self.is_first() && self.exit_code().or(self.exit_signal()).is_some();
        end_of(self.job.profile, self.track).or_else(|| self.job.end().filter(|_| has_ended_with_job()))
    }

    /// A trim moves the times of a process that lived outside the window to one of its edges.
    fn is_in_window(&self) -> bool {
        let Some((from, to)) = self.job.profile.frame.window_ns else { return true };
        self.end() != Some(0) && self.start().is_none_or(|start| start < to - from)
    }

    pub fn peak_rss(&self) -> Option<f64> {
        let sampled = self.curve(counter::PROCESS_RSS).map(Curve::max);
        match (self.number(process::PEAK_RSS), sampled) {
            // The peak may lie outside a trimmed window.
            (Some(peak), Some(sampled)) if self.job.profile.frame.window_ns.is_some() => {
                Some(peak.min(sampled))
            }
            (peak, sampled) => peak.or(sampled),
        }
    }

    fn exit_fact(&self, key: &str) -> Option<i64> {
        let number = self.number(key).or_else(|| self.job.number(key).filter(|_| self.is_first()));
        number.map(|number| number as i64)
    }

    fn exit_code(&self) -> Option<i64> {
        self.exit_fact(process::EXIT_CODE)
    }

    pub fn exit_signal(&self) -> Option<i64> {
        self.exit_fact(process::EXIT_SIGNAL)
    }
}

pub fn table(profile: &Profile) -> RecordBatch {
    let jobs = resources::jobs(profile);
    Table::of(&processes(&jobs))
        .id("track", |process| process.track)
        .id("rank", |process| process.job.rank())
        .int("pid", Process::pid)
        .int("parent", |process| {
            process.number(process::PARENT).filter(|&pid| pid > 0.0).map(|pid| pid as i64)
        })
        .text("command", Process::command)
        .int("start_ns", Process::start)
        .int("end_ns", Process::end)
        .float("cpu_seconds", |process| process.curve(counter::PROCESS_CPU).map(|cpu| cpu.integral() / 100.0))
        .int("peak_rss_bytes", |process| process.peak_rss().map(|bytes| bytes as i64))
        .int("exit_code", Process::exit_code)
        .int("exit_signal", Process::exit_signal)
        .finish()
}
