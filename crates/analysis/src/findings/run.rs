//! What several rules need to know of a run, worked out once, and the words that they share.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use perfloom_model::vocabulary::counter;
use perfloom_model::*;

use super::cores::Cores;
use super::exposure::Overhead;
use super::file_use::FileUse;
use super::finding::{Finding, LEAST_SHARE};
use crate::Options;
use crate::critical_path::{self, Step};
use crate::gpus::{self, Gpu};
use crate::graph::Graph;
use crate::mpi::Communication;
use crate::mpi::call_sites::Site;
use crate::resources::{self, Job};
use crate::units::{duration, fitted, percent};
use crate::work::{TimeUse, Work, Worker};

/// Samples and the monitor cannot tell a cost below this from the start of a process.
const LEAST_SAMPLED_COST: f64 = 1e8;

/// A longer name is cut, so that a message stays a few lines.
const NAME_WIDTH: usize = 100;

/// The analysis of a run's measured MPI calls.
pub struct MpiRun {
    pub graph: Graph,
    pub communication: Communication,
}

pub struct Run<'a> {
    pub profile: &'a Profile,
    pub options: &'a Options,
    pub work: Work<'a>,
    pub jobs: Vec<Job<'a>>,
    pub cores: Option<Cores>,
    /// Those that the monitor watched, each once.
    pub gpus: Vec<Gpu<'a>>,
    /// The critical path, which is empty unless the profile says what its spans waited for.
    pub path: Vec<Step>,
    /// What a task-based runtime's own work cost, if the run has such a runtime.
    pub overhead: Option<Overhead>,
    pub mpi: Option<MpiRun>,
    /// What earlier rules found.
    pub found: Vec<Finding>,
    has_ranks: bool,
    files: OnceLock<FileUse>,
}

impl<'a> Run<'a> {
    pub fn of(profile: &'a Profile, options: &'a Options) -> Self {
        let work = Work::of(profile);
        let jobs = resources::jobs(profile);
        let mpi = Graph::of_mpi_run(profile)
            .map(|graph| MpiRun { communication: Communication::of(profile, &graph), graph });
        let path = || match &mpi {
            Some(mpi) => critical_path::steps_in_graph(profile, &mpi.graph),
            None if profile.edges.is_empty() => Vec::new(),
            None => critical_path::steps(profile),
        };
        let (path, overhead) = rayon::join(path, || Overhead::of(&work));
        let cores = Cores::of(&work, &jobs);
        let has_ranks = profile.ranks().len() > 1;
        Self {
            profile,
            options,
            work,
            jobs,
            cores,
            gpus: gpus::distinct(profile),
            path,
            overhead,
            mpi,
            found: Vec::new(),
            has_ranks,
            files: OnceLock::new(),
        }
    }

    pub fn files(&self) -> &FileUse {
        self.files.get_or_init(|| FileUse::of(self.profile))
    }

    pub fn length(&self) -> f64 {
        self.work.length as f64
    }

    /// The measured MPI calls, if several ranks made them. The rules that guess at waits between ranks are then silent.
    pub fn mpi_between_ranks(&self) -> Option<&MpiRun> {
        self.mpi.as_ref().filter(|mpi| mpi.communication.rank_count > 1)
    }

    /// The longest that any rank queued for a core. Meanwhile the others wait for it through no fault of the program.
    pub fn most_queued(&self) -> f64 {
        resources::most(&self.jobs, |job| job.amount(counter::QUEUED)).unwrap_or(0.0)
    }

    /// Whether a cost is large enough to be a finding.
    pub fn matters(&self, cost: f64) -> bool {
        let is_sampled = self.work.sampling.is_some() || self.cores.is_some();
        cost > 0.0 && cost >= LEAST_SHARE * self.length() && (!is_sampled || cost >= LEAST_SAMPLED_COST)
    }

    /// Names a function and its caller, as in `solve (called from step)`.
    pub fn function(&self, context: ContextId) -> String {
        let name = |context| short_name(&self.profile.scope_title(self.profile.contexts.scope[context]));
        let caller = self.work.sampling.as_ref().and_then(|sampling| sampling.caller(self.profile, context));
        // What started an interpreter says nothing about its script.
        let is_native = |context| self.profile.scope_of(context).code == CodeKind::NATIVE;
        let caller = caller.filter(|&caller| is_native(context) || !is_native(caller));
        let callee = name(context);
        match caller.map(name) {
            Some(caller) if caller != callee => format!("{callee} (called from {caller})"),
            _ => callee,
        }
    }

    /// The function of the user's own in which `threads` worked longest.
    pub fn main_function(&self, threads: impl Iterator<Item = TrackId>) -> Option<(ContextId, MetricId)> {
        let sampling = self.work.sampling.as_ref()?;
        let mut times: BTreeMap<(ContextId, MetricId), f64> = BTreeMap::new();
        for cost in threads.flat_map(|thread| sampling.costs(self.profile, thread)) {
            let path = sampling.path_to(cost.context);
            let is_busy = matches!(sampling.time_use(&cost), TimeUse::Work | TimeUse::Io);
            if let Some(frame) = path.users_frame.or(path.own_frame).filter(|_| is_busy) {
                *times.entry((frame, cost.metric)).or_default() += cost.nanos;
            }
        }
        times.into_iter().max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(function, _)| function)
    }

    /// Names an MPI call and what is known of its site, as in `MPI_Recv (called from halo at mesh.c:40)`.
    pub fn call_site(&self, site: &Site) -> String {
        let strings = &self.profile.strings;
        let call = short_name(&strings[site.call]);
        let function =
            (site.function != StrId::EMPTY).then(|| format!(" from {}", short_name(&strings[site.function])));
        let line = (site.line > 0)
            .then(|| format!(" at {}:{}", short_name(self.profile.base_name(site.file)), site.line));
        match function.unwrap_or_default() + &line.unwrap_or_default() {
            place if place.is_empty() => call,
            place => format!("{call} (called{place})"),
        }
    }

    /// The cost that these rules have found.
    pub fn explained_by(&self, rules: &[&str]) -> f64 {
        self.found.iter().filter(|finding| rules.contains(&finding.rule)).map(|finding| finding.cost).sum()
    }

    /// Words a time with its share of the run, as in `1.20 s (40% of the run)`.
    pub fn share(&self, time: f64) -> String {
        format!("{} ({:.0}% of the run)", format_time(time), percent(time, self.length()).min(100.0))
    }

    /// Names a track's rank, as in ` on rank 3`. The text is empty if the run has only one rank.
    pub fn on_rank(&self, track: TrackId) -> String {
        let rank = self.profile.tracks.rank[track].get().filter(|_| self.has_ranks);
        rank.map(|rank| format!(" on rank {rank}")).unwrap_or_default()
    }

    pub fn title(&self, worker: &Worker) -> String {
        let Track { kind, name, group, .. } = self.profile.tracks.get(worker.track());
        let is_device = kind == TrackKind::GPU_STREAM && group != StrId::EMPTY;
        short_name(&self.profile.strings[if is_device { group } else { name }])
            + &self.on_rank(worker.track())
    }
}

pub fn format_time(time: f64) -> String {
    duration(time as Nanos)
}

pub fn short_name(name: &str) -> String {
    fitted(name, NAME_WIDTH)
}
