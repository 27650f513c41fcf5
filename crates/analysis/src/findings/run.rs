//! What several rules need to know of a run, worked out once.

use std::sync::OnceLock;

use perfloom_model::*;

use super::cores::Cores;
use super::exposure::Overhead;
use super::file_use::FileUse;
use super::finding::{Finding, LEAST_SHARE};
use crate::Options;
use crate::critical_path::{self, Step};
use crate::gpus::{self, Gpu};
use crate::ledger::{Ledger, Worker};
use crate::mpi::MpiRun;
use crate::units::{duration, fitted_name};

/// Samples and the monitor cannot tell a cost below this from the start of a process.
pub const LEAST_SAMPLED_COST: f64 = 1e8;

/// A longer name is cut, so that a message stays a few lines.
const NAME_WIDTH: usize = 100;

pub struct Run<'a> {
    pub profile: &'a Profile,
    pub options: &'a Options,
    pub ledger: Ledger<'a>,
    pub cores: Option<Cores>,
    /// Those that the monitor watched, each once.
    pub gpus: Vec<Gpu<'a>>,
    /// The critical path, which is empty unless the profile says what its spans waited for.
    pub path: Vec<Step>,
    /// What a task-based runtime's own work cost, if the run has such a runtime.
    pub overhead: Option<Overhead>,
    /// What earlier rules found.
    pub found: Vec<Finding>,
    pub has_ranks: bool,
    files: OnceLock<FileUse>,
}

impl<'a> Run<'a> {
    pub fn of(profile: &'a Profile, options: &'a Options) -> Self {
        let ledger = Ledger::of(profile);
        let path = || match &ledger.mpi {
            Some(mpi) => critical_path::steps_in_graph(profile, &mpi.graph),
            None if profile.edges.is_empty() => Vec::new(),
            None => critical_path::steps(profile),
        };
        let (path, overhead) = rayon::join(path, || Overhead::of(&ledger));
        Self {
            profile,
            options,
            cores: Cores::of(&ledger),
            ledger,
            gpus: gpus::distinct(profile),
            path,
            overhead,
            found: Vec::new(),
            has_ranks: profile.ranks().len() > 1,
            files: OnceLock::new(),
        }
    }

    pub fn files(&self) -> &FileUse {
        self.files.get_or_init(|| FileUse::of(self.profile))
    }

    pub fn length(&self) -> f64 {
        self.ledger.length as f64
    }

    /// The measured MPI calls, if several ranks made them. The rules that guess at waits between ranks are then silent.
    pub fn mpi_between_ranks(&self) -> Option<&MpiRun> {
        self.ledger.mpi.as_ref().filter(|mpi| mpi.communication.rank_count > 1)
    }

    /// The longest that any rank's workers queued for a core. Meanwhile the others wait through no fault of the program.
    pub fn most_queued(&self) -> f64 {
        let ranks = self.ledger.by_rank(self.ledger.working_threads());
        let queued =
            |workers: &Vec<&Worker>| workers.iter().map(|it| it.activities[Activity::QUEUED]).sum::<f64>();
        ranks.values().map(queued).fold(0.0, f64::max)
    }

    /// Whether the run's figures come from samples or a monitor, which cannot see a very short cost.
    pub fn is_sampled(&self) -> bool {
        self.ledger.sampling.is_some() || self.cores.is_some()
    }

    /// Whether a cost is large enough to be a finding.
    pub fn matters(&self, cost: f64) -> bool {
        cost > 0.0
            && cost >= LEAST_SHARE * self.length()
            && (!self.is_sampled() || cost >= LEAST_SAMPLED_COST)
    }

    /// The cost that these rules have found.
    pub fn explained_by(&self, rules: &[&str]) -> f64 {
        self.found.iter().filter(|finding| rules.contains(&finding.rule)).map(|finding| finding.cost).sum()
    }
}

pub fn format_time(time: f64) -> String {
    duration(time as Nanos)
}

pub fn short_name(name: &str) -> String {
    fitted_name(name, NAME_WIDTH)
}
