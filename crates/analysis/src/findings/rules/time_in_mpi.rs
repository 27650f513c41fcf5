//! Every rank spent time in MPI. What only some ranks spend there is imbalance, and not counted here.

use std::collections::BTreeMap;

use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, format_time, short_name};
use crate::ledger::{TimeUse, Worker, working};

const ADVICE: &str = "Send fewer and larger messages, overlap them with work by non-blocking calls, and drop barriers \
    that are not needed. If ranks take turns to wait for each other, balance each step.";

/// A helper thread gets a sample in MPI now and then. A thread spins there if it uses this share of a core for it.
const LEAST_SPINNING: f64 = 0.02;

pub fn check(run: &Run) -> Vec<Finding> {
    if run.mpi_between_ranks().is_some() {
        return Vec::new();
    }
    let in_mpi = |worker: &Worker| worker.times[TimeUse::Mpi];
    let on_devices = run.ledger.devices.iter().any(|device| in_mpi(device) > 0.0);
    let all = if on_devices { &run.ledger.devices } else { &run.ledger.threads };
    // A process is judged by its busiest thread: MPI's own helper threads wait all the time.
    let is_spinning = |worker: &Worker| worker.on_cpu[TimeUse::Mpi] > LEAST_SPINNING * run.length();
    let mut by_process: BTreeMap<_, &Worker> = BTreeMap::new();
    let spinning_in_mpi = all.iter().filter(|worker| worker.on_cpu[TimeUse::Mpi] > 0.0);
    for worker in working(all).into_iter().chain(spinning_in_mpi) {
        let busiest = by_process.entry(run.profile.tracks.parent[worker.track()]).or_insert(worker);
        let weight = |worker: &Worker| (is_spinning(worker), worker.on_cpu.total());
        if weight(worker) > weight(busiest) {
            *busiest = worker;
        }
    }
    let mut ranks: Vec<&Worker> = by_process.into_values().collect();
    ranks.sort_by(|a, b| in_mpi(a).total_cmp(&in_mpi(b)));
    let Some((least, most)) = ranks.first().zip(ranks.last()) else { return Vec::new() };

    let sites = run.ledger.sites(least, TimeUse::Mpi);
    let mut message = match ranks.len() {
        1 => format!("It spent {} communicating", run.share(in_mpi(least))),
        _ => format!(
            "Every rank spent at least {} communicating, and one {}",
            run.share(in_mpi(least)),
            format_time(in_mpi(most))
        ),
    };
    if let Some(site) = sites.first() {
        message += &format!(". Most of it{} was in {}", run.on_rank(least.track()), short_name(&site.name));
    }
    let cost = in_mpi(least) - run.most_queued();
    vec![Finding::new("blocked-on-mpi", cost, Place::at(least.track(), sites.first()), message + ".", ADVICE)]
}
