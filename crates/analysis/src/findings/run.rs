//! What several rules need to know of a run, worked out once, and the words that they share.

use perfloom_model::*;

use super::cores::Cores;
use super::exposure::Overhead;
use super::{Finding, LEAST_SHARE};
use crate::Options;
use crate::critical_path::{self, Step};
use crate::resources::{self, Job};
use crate::units::{duration, fitted, percent};
use crate::work::{Work, Worker};

/// Samples and the monitor cannot tell a cost below this from the start of a process.
const LEAST_SAMPLED_COST: f64 = 1e8;

/// A longer name is cut, so that a message stays a few lines.
const NAME_WIDTH: usize = 100;

pub struct Run<'a> {
    pub profile: &'a Profile,
    pub options: &'a Options,
    pub work: Work<'a>,
    pub jobs: Vec<Job<'a>>,
    pub cores: Option<Cores>,
    /// Empty unless the profile says what its spans waited for.
    pub path: Vec<Step>,
    /// Of a task-based runtime.
    pub overhead: Option<Overhead>,
    /// What earlier rules found.
    pub found: Vec<Finding>,
    has_ranks: bool,
}

impl<'a> Run<'a> {
    pub fn of(profile: &'a Profile, options: &'a Options) -> Self {
        let (work, jobs) = (Work::of(profile), resources::jobs(profile));
        let path = || if profile.edges.is_empty() { Vec::new() } else { critical_path::steps(profile) };
        let (path, overhead) = rayon::join(path, || Overhead::of(&work));
        let (cores, has_ranks) = (Cores::of(&work, &jobs), profile.ranks().len() > 1);
        Self { profile, options, work, jobs, cores, path, overhead, found: Vec::new(), has_ranks }
    }

    pub fn length(&self) -> f64 {
        self.work.length as f64
    }

    /// Whether a cost is large enough to be a finding.
    pub fn matters(&self, cost: f64) -> bool {
        let is_sampled = self.work.sampling.is_some() || self.cores.is_some();
        cost > 0.0 && cost >= LEAST_SHARE * self.length() && (!is_sampled || cost >= LEAST_SAMPLED_COST)
    }

    /// For example `solve (called from step)`.
    pub fn function(&self, context: ContextId) -> String {
        let name = |context| short(&self.profile.scope_title(self.profile.contexts.scope[context]));
        let caller = self.work.sampling.as_ref().and_then(|sampling| sampling.caller(self.profile, context));
        let caller = caller.map(name).filter(|caller| *caller != name(context));
        name(context) + &caller.map(|caller| format!(" (called from {caller})")).unwrap_or_default()
    }

    /// The cost that these rules have found.
    pub fn explained_by(&self, rules: &[&str]) -> f64 {
        self.found.iter().filter(|finding| rules.contains(&finding.rule)).map(|finding| finding.cost).sum()
    }

    /// For example `1.20 s (40% of the run)`.
    pub fn share(&self, time: f64) -> String {
        format!("{} ({:.0}% of the run)", lasting(time), percent(time, self.length()).min(100.0))
    }

    /// For example ` on rank 3`, where there are several.
    pub fn on_rank(&self, track: TrackId) -> String {
        let rank = self.profile.tracks.rank[track].get().filter(|_| self.has_ranks);
        rank.map(|rank| format!(" on rank {rank}")).unwrap_or_default()
    }

    pub fn title(&self, worker: &Worker) -> String {
        let Track { kind, name, group, .. } = self.profile.tracks.get(worker.track());
        let is_device = kind == TrackKind::GPU_STREAM && group != StrId::EMPTY;
        short(&self.profile.strings[if is_device { group } else { name }]) + &self.on_rank(worker.track())
    }
}

pub fn lasting(time: f64) -> String {
    duration(time as Nanos)
}

pub fn short(name: &str) -> String {
    fitted(name, NAME_WIDTH)
}
