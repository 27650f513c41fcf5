//! What each job used of its machine, and how well it filled its cores.

use arrow_array::RecordBatch;
use perfloom_model::vocabulary::{counter, fact, process};
use perfloom_model::*;

use crate::curves::Curve;
use crate::table::Table;

#[derive(Clone)]
pub struct Job<'a> {
    pub profile: &'a Profile,
    pub track: TrackId,
    /// The threads below it, hidden ones too.
    pub threads: Vec<TrackId>,
    pub processes: Vec<TrackId>,
    /// The most RSS that a mark below the job saw.
    marked_rss: Option<i64>,
}

/// The job that a track belongs to.
pub fn job_of(profile: &Profile, track: TrackId) -> Option<TrackId> {
    let mut lineage = profile.track_lineage(track);
    lineage.find(|&track| profile.tracks.kind[track] == TrackKind::JOB)
}

pub fn jobs(profile: &Profile) -> Vec<Job<'_>> {
    let tracks = profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::JOB);
    let mut jobs: Vec<Job> = tracks
        .map(|track| Job { profile, track, threads: Vec::new(), processes: Vec::new(), marked_rss: None })
        .collect();
    // By track, the position of its job. A parent precedes its children.
    let mut owners: Vec<Option<usize>> = Vec::with_capacity(profile.tracks.len());
    for track in profile.tracks.ids() {
        let owner = match profile.tracks.kind[track] {
            TrackKind::JOB => jobs.binary_search_by_key(&track, |job| job.track).ok(),
            _ => profile.tracks.parent[track].get().and_then(|parent| owners[parent.index()]),
        };
        owners.push(owner);
        let Some(job) = owner.map(|at| &mut jobs[at]) else { continue };
        let marked = profile.marks_of(track).map(|mark| mark.rss_bytes).max().filter(|&bytes| bytes >= 0);
        job.marked_rss = job.marked_rss.max(marked);
        job.processes.extend((profile.tracks.kind[track] == TrackKind::PROCESS).then_some(track));
        job.threads.extend((profile.tracks.kind[track] == TrackKind::THREAD).then_some(track));
    }
    jobs
}

impl<'a> Job<'a> {
    pub fn curve(&self, name: &str) -> Option<Curve<'a>> {
        Curve::of(self.profile, self.track, name)
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.profile.fact(self.track, key)?.as_f64()
    }

    pub fn rank(&self) -> Rank {
        self.profile.tracks.rank[self.track].get().unwrap_or_default()
    }

    pub fn host(&self) -> Option<TrackId> {
        self.profile.tracks.parent[self.track].get()
    }

    /// The placed time of the monitor's last sample.
    pub fn end(&self) -> Option<Nanos> {
        let last = self.curve(counter::CPU)?.points().next_back()?;
        Some(self.profile.time_map(self.track).place(last.time))
    }

    pub fn amount(&self, name: &str) -> Option<f64> {
        self.curve(name).map(Curve::amount)
    }

    pub fn cpu_seconds(&self) -> Option<f64> {
        Some(self.curve(counter::CPU)?.integral() / 100.0)
    }

    /// The CPU time that its cores could have given while it was watched.
    pub fn core_seconds(&self) -> Option<f64> {
        Some(self.curve(counter::CPU)?.seconds() * self.number(fact::CORES)?).filter(|&seconds| seconds > 0.0)
    }

    pub fn peak_rss(&self) -> Option<f64> {
        // A peak that was reached before a trimmed window does not belong to it.
        let rose = |peak: &Curve| {
            let highest = peak.max();
            self.profile.frame.window_ns.is_none() || peak.points().any(|point| point.value < highest)
        };
        let sampled = [self.curve(counter::RSS), self.curve(counter::PEAK_RSS).filter(rose)]
            .map(|curve| curve.map(Curve::max));
        // A mark counts all that its process shares, also with other ranks.
        let is_one_of_several = self.number(fact::LAUNCH_SIZE) > Some(1.0);
        let is_charged = |&process: &TrackId| self.profile.fact(process, process::PEAK_RSS).is_some();
        let marked = self.marked_rss.filter(|_| !is_one_of_several || !self.processes.iter().any(is_charged));
        sampled
            .into_iter()
            .chain([marked.map(|bytes| bytes as f64)])
            .flatten()
            .reduce(f64::max)
            .filter(|&bytes| bytes > 0.0)
    }
}

/// `None` if no job has the figure.
pub fn sum<'a>(jobs: &[Job<'a>], figure: impl Fn(&Job<'a>) -> Option<f64>) -> Option<f64> {
    jobs.iter().filter_map(figure).reduce(|sum, value| sum + value)
}

pub fn most<'a>(jobs: &[Job<'a>], figure: impl Fn(&Job<'a>) -> Option<f64>) -> Option<f64> {
    jobs.iter().filter_map(figure).reduce(f64::max)
}

/// CPU time as a percentage of what the jobs' cores could have given.
pub fn fill_factor(jobs: &[Job]) -> Option<f64> {
    // A job whose cores are not known counts on neither side.
    let used = sum(jobs, |job| job.core_seconds().and(job.cpu_seconds()))?;
    let available = sum(jobs, Job::core_seconds)?;
    Some(100.0 * used / available)
}

pub fn table(profile: &Profile) -> RecordBatch {
    let whole = |value: Option<f64>| value.map(|value| value.round() as i64);
    Table::of(&jobs(profile))
        .id("track", |job| job.track)
        .id("rank", Job::rank)
        .text("host", |job| job.host().map_or("", |host| profile.track_name(host)))
        .text("command", |job| profile.track_name(job.track))
        .float("cpu_seconds", Job::cpu_seconds)
        .float("cores", |job| job.number(fact::CORES))
        .float("fill_factor_percent", |job| fill_factor(std::slice::from_ref(job)))
        .int("peak_rss_bytes", |job| whole(job.peak_rss()))
        .int("read_bytes", |job| whole(job.amount(counter::READ)))
        .int("write_bytes", |job| whole(job.amount(counter::WRITTEN)))
        .int("exit_code", |job| whole(job.number(fact::EXIT_CODE)))
        .int("exit_signal", |job| whole(job.number(fact::EXIT_SIGNAL)))
        .finish()
}
