//! A finished ledger, and the ways to pick workers from it.

use std::collections::BTreeMap;

use perfloom_model::*;

use super::sampled::Sampling;
use super::spanned::LabelUses;
use super::time_use::TimeUse;
use super::worker::{self, Site, Worker};
use crate::mpi::MpiRun;
use crate::resources::Job;

/// What the times of a ledger's threads come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    Samples,
    /// Counts of CPU time, all of which is taken for work.
    Counters,
    /// A span does not say whether its thread had a core.
    Spans,
}

pub struct Ledger<'a> {
    pub profile: &'a Profile,
    /// The length of the run. If call paths have no times, it is the total of the longest thread.
    pub length: Nanos,
    pub jobs: Vec<Job<'a>>,
    pub mpi: Option<MpiRun>,
    pub sampling: Option<Sampling>,
    pub labels: LabelUses,
    /// Helpers are among these.
    pub threads: Vec<Worker>,
    pub evidence: Evidence,
    pub processors: Vec<Worker>,
    pub devices: Vec<Worker>,
}

impl<'a> Ledger<'a> {
    /// The threads whose waits hold the run up. A helper that listens on a pipe for the whole run holds up nothing.
    pub fn working_threads(&self) -> Vec<&Worker> {
        self.threads.iter().filter(|thread| !thread.is_helper).collect()
    }

    pub fn threads_of(&self, job: &Job) -> Vec<&Worker> {
        worker::threads_of(job, &self.threads).into_iter().map(|at| &self.threads[at]).collect()
    }

    /// Whether the run's work was meant for threads, and not for devices or a runtime's processors.
    pub fn is_of_threads(&self) -> bool {
        self.devices.iter().chain(&self.processors).all(|worker| worker.useful() <= 0.0)
    }

    /// The workers that the run's work was meant for: devices, or else a runtime's processors, or else threads.
    pub fn main_workers(&self) -> Vec<&Worker> {
        let has_work = |workers: &&Vec<Worker>| workers.iter().any(|worker| worker.useful() > 0.0);
        let others = [&self.devices, &self.processors].into_iter().find(has_work);
        others.map_or_else(|| self.working_threads(), |workers| workers.iter().collect())
    }

    pub fn by_rank<'w>(&self, workers: Vec<&'w Worker>) -> BTreeMap<Option<Rank>, Vec<&'w Worker>> {
        let mut by_rank: BTreeMap<Option<Rank>, Vec<&Worker>> = BTreeMap::new();
        for worker in workers {
            by_rank.entry(self.profile.tracks.rank[worker.track()].get()).or_default().push(worker);
        }
        by_rank
    }

    /// Whether it is known when a thread did what, and not only for how long.
    pub(super) fn has_times(&self, thread: &Worker) -> bool {
        let sampling = self.sampling.as_ref().filter(|_| self.evidence == Evidence::Samples);
        sampling.is_none_or(|sampling| sampling.samples(self.profile, thread.track()).next().is_some())
    }

    /// The name of a worker's track, or of its device.
    pub fn name_of(&self, worker: &Worker) -> &'a str {
        let Track { kind, name, group, .. } = self.profile.tracks.get(worker.track());
        let is_device = kind == TrackKind::GPU_STREAM && group != StrId::EMPTY;
        &self.profile.strings[if is_device { group } else { name }]
    }

    /// Where the time that `worker` spent in `time_use` went, most first.
    pub fn sites(&self, worker: &Worker, time_use: TimeUse) -> Vec<Site> {
        let sampled = self.sampling.as_ref().map(|sampling| sampling.sites(self.profile, worker, time_use));
        let mut sites = match sampled {
            Some(sites) if !sites.is_empty() => sites,
            _ => self.labels.sites(self.profile, worker, time_use),
        };
        sites.sort_by(|a, b| b.time.total_cmp(&a.time).then_with(|| a.name.cmp(&b.name)));
        sites
    }
}
