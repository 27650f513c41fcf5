//! The job had cores or processors that it did not use.
//!
//! Nothing says how far a program would scale, so the cost is the gain from twice its cores at most.

use std::collections::BTreeMap;

use perfloom_model::TrackId;

use crate::findings::cores::Slice;
use crate::findings::finding::{Finding, Place};
use crate::findings::run::Run;
use crate::work::Worker;

/// Cores that are this full count as used.
const FULL: f64 = 0.8;

const ADVICE: &str = "Start more threads or ranks, or cut the work into more pieces. If it cannot use them, ask for \
    fewer cores: the job will queue less and cost less.";

pub fn check(run: &Run) -> Vec<Finding> {
    // Cores beside a GPU are there to feed it.
    if run.work.devices.iter().any(|device| device.useful() > 0.0) || run.gpus.iter().any(|gpu| gpu.is_used())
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
    let is_underused =
        |slice: &Slice| slice.cores > 1.0 && slice.occupied() < FULL * slice.cores && !slice.is_contended();
    // This sums a figure over the time in which work ran and cores were left over.
    let integral = |figure: &dyn Fn(&Slice) -> f64| {
        cores.total(&cores.slices, |slice| {
            if is_underused(slice) { slice.busy().min(1.0) * figure(slice) } else { 0.0 }
        })
    };
    let time = integral(&|_| 1.0);
    let cost = integral(&|slice| gain(slice.occupied().max(1.0), slice.cores));
    let message = format!(
        "For {} the job kept {:.1} of its {:.1} cores busy.",
        run.share(time),
        integral(&|slice| slice.occupied().max(1.0)) / time,
        integral(&|slice| slice.cores) / time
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
    Some(Finding::new("idle-cores", cost, place, message, ADVICE))
}

fn unused_processors(run: &Run) -> Option<Finding> {
    let mut groups: BTreeMap<_, Vec<&Worker>> = BTreeMap::new();
    for processor in &run.work.processors {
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
    Some(Finding::new("idle-cores", cost, Place::at(*unused.first()?, None), message, ADVICE))
}
