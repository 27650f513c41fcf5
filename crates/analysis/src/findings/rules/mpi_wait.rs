//! Every rank spent time in MPI. What only some ranks spend there is imbalance, and not counted here.

use std::collections::BTreeMap;

use perfloom_model::vocabulary::counter;

use crate::findings::run::{Run, lasting, short};
use crate::findings::{Finding, Place};
use crate::resources;
use crate::work::{Activity, Worker, working};

const ADVICE: &str = "Send fewer and larger messages, overlap them with work by non-blocking calls, and drop barriers \
    that are not needed. If ranks take turns to wait for each other, balance each step.";

pub fn check(run: &Run) -> Vec<Finding> {
    let in_mpi = |worker: &Worker| worker.times[Activity::Mpi];
    let on_devices = run.work.devices.iter().any(|device| in_mpi(device) > 0.0);
    let all = if on_devices { &run.work.devices } else { &run.work.threads };
    // A process is judged by its busiest thread: MPI's own helper threads wait all the time.
    let mut by_process: BTreeMap<_, &Worker> = BTreeMap::new();
    for worker in
        working(all).into_iter().chain(all.iter().filter(|worker| worker.on_cpu[Activity::Mpi] > 0.0))
    {
        let known = by_process.entry(run.profile.tracks.parent[worker.track()]).or_insert(worker);
        let weight = |worker: &Worker| (worker.on_cpu[Activity::Mpi] > 0.0, worker.on_cpu.total());
        if weight(worker) > weight(known) {
            *known = worker;
        }
    }
    let mut ranks: Vec<&Worker> = by_process.into_values().collect();
    ranks.sort_by(|a, b| in_mpi(a).total_cmp(&in_mpi(b)));
    let Some((least, most)) = ranks.first().zip(ranks.last()) else { return Vec::new() };

    let sites = run.work.sites(least, Activity::Mpi);
    let mut message = match ranks.len() {
        1 => format!("It spent {} communicating", run.share(in_mpi(least))),
        _ => format!(
            "Every rank spent at least {} communicating, and one {}",
            run.share(in_mpi(least)),
            lasting(in_mpi(most))
        ),
    };
    if let Some(site) = sites.first() {
        message += &format!(". Most of it{} was in {}", run.on_rank(least.track()), short(&site.name));
    }
    // While one rank queues for a core, the others wait for it through no fault of the program.
    let cost = in_mpi(least) - resources::most(&run.jobs, |job| job.amount(counter::QUEUED)).unwrap_or(0.0);
    vec![Finding::new("blocked-on-mpi", cost, Place::at(least.track(), sites.first()), message + ".", ADVICE)]
}
