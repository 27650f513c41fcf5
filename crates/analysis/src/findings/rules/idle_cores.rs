//! The job did not use the cores that it was given, or the workers or processors that it started.
//!
//! Nothing says how far a program would scale, so the cost is the gain from twice its cores at most.

use std::collections::BTreeMap;

use perfloom_model::TrackId;
use perfloom_model::vocabulary::fact;

use crate::findings::cores::Slice;
use crate::findings::finding::{Finding, Fitted, Place, Setting};
use crate::findings::run::Run;
use crate::ledger::Worker;

/// Cores that are this full count as used.
const FULL: f64 = 0.8;

const GIVEN_ADVICE: &str = "Start more threads or ranks, or cut the work into more pieces. If the program cannot use them, \
    ask for fewer cores: the job will queue less and cost less.";
const GIVEN_FITTED: Fitted = &[
    (
        Setting::Python,
        "Python code runs on one core unless it starts processes, as \
        concurrent.futures.ProcessPoolExecutor does. Share the work out so, or ask for fewer cores: the \
        job will queue less and cost less.",
    ),
    (
        Setting::OpenMp,
        "Set OMP_NUM_THREADS to the number of cores that the job asks for, or ask for fewer: the job will \
        queue less and cost less.",
    ),
];
const STARTED_ADVICE: &str = "The workers mostly wait for each other or for work. Give each larger pieces that do not depend \
    on the others', or start fewer.";
const PROCESSOR_ADVICE: &str = "Cut the work into more tasks, or start the runtime with fewer processors.";

pub fn check(run: &Run) -> Vec<Finding> {
    // Cores beside a GPU are there to feed it.
    if run.ledger.devices.iter().any(|device| device.useful() > 0.0)
        || run.gpus.iter().any(|gpu| gpu.is_used())
    {
        return Vec::new();
    }
    unused_processors(run).or_else(|| unused_cores(run)).into_iter().collect()
}

/// The share of the time that would be saved on all `available` cores, but on no more than twice those `used`.
fn gain(used: f64, available: f64) -> f64 {
    (1.0 - used / available.min(2.0 * used)).max(0.0)
}

fn unused_cores(run: &Run) -> Option<Finding> {
    let cores = run.cores.as_ref()?;
    let is_underused = |slice: &Slice| {
        slice.claimed > 1.0 && slice.occupied() < FULL * slice.claimed && !slice.is_contended()
    };
    // This sums a figure over the time in which work ran and cores were left over.
    let integral = |figure: &dyn Fn(&Slice) -> f64| {
        cores.total(&cores.slices, |slice| {
            if is_underused(slice) { slice.busy().min(1.0) * figure(slice) } else { 0.0 }
        })
    };
    let time = integral(&|_| 1.0);
    let cost = integral(&|slice| gain(slice.occupied().max(1.0), slice.claimed));
    let is_given = run.ledger.jobs.iter().any(|job| job.number(fact::GIVEN_CORES).is_some());
    let message = format!(
        "For {} the job kept {:.1} of its {:.1} {} busy.",
        run.share(time),
        integral(&|slice| slice.occupied().max(1.0)) / time,
        integral(&|slice| slice.claimed) / time,
        if is_given { "cores" } else { "workers" }
    );
    let place = Place::at(cores.hosts[0].first_job, None).during(cores.longest(&cores.slices, is_underused));
    let causes = [
        "small-io",
        "text-output",
        "blocked-on-io",
        "serial-phase",
        "load-imbalance",
        "slow-imports",
        "gil",
        "spinning-threads",
        "slow-stage",
    ];
    let cost = cost - run.explained_by(&causes);
    let (advice, fitted) =
        if is_given { (GIVEN_ADVICE, GIVEN_FITTED) } else { (STARTED_ADVICE, Fitted::default()) };
    Some(Finding::new("idle-cores", cost, place, message, advice).fitted(fitted))
}

fn unused_processors(run: &Run) -> Option<Finding> {
    let mut groups: BTreeMap<_, Vec<&Worker>> = BTreeMap::new();
    for processor in &run.ledger.processors {
        groups.entry(run.profile.tracks.group[processor.track()]).or_default().push(processor);
    }
    let useful = |group: &[&Worker]| group.iter().map(|processor| processor.useful()).sum::<f64>();
    let (&name, group) = groups.iter().max_by(|(_, a), (_, b)| useful(a).total_cmp(&useful(b)))?;
    let unused: Vec<TrackId> = group
        .iter()
        .filter(|processor| processor.useful() == 0.0)
        .map(|processor| processor.track())
        .collect();
    let all = group.len() as f64;
    let used = (group.len() - unused.len()).max(1) as f64;
    let mean_useful = useful(group) / used;
    let cost = mean_useful * gain(used, all) - run.explained_by(&["load-imbalance"]);
    let message =
        format!("{} of the {all} {} processors never ran a task.", unused.len(), &run.profile.strings[name]);
    Some(Finding::new("idle-cores", cost, Place::at(*unused.first()?, None), message, PROCESSOR_ADVICE))
}
