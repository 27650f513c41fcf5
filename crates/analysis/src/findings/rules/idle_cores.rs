//! The job had cores or processors that it did not use.
//!
//! Nothing says how far a program would scale, so the cost is the gain from twice its cores at most.

use std::collections::BTreeMap;

use perfloom_model::TrackId;

use crate::findings::cores::Slice;
use crate::findings::run::Run;
use crate::findings::{Finding, Place};
use crate::work::Worker;

/// Cores that are this full count as used.
const FULL: f64 = 0.8;

const ADVICE: &str = "Start more threads or ranks, or cut the work into more pieces. If it cannot use them, ask for \
    fewer cores: the job will queue less and cost less.";

pub fn check(run: &Run) -> Vec<Finding> {
    // Cores beside a GPU are there to feed it.
    if run.work.devices.iter().any(|device| device.useful() > 0.0) {
        return Vec::new();
    }
    unused_processors(run).or_else(|| unused_cores(run)).into_iter().collect()
}

fn gain(used: f64, available: f64) -> f64 {
    (1.0 - used / available.min(2.0 * used)).max(0.0)
}

fn unused_cores(run: &Run) -> Option<Finding> {
    let cores = run.cores.as_ref()?;
    let is_slack =
        |slice: &Slice| slice.cores > 1.0 && slice.occupied() < FULL * slice.cores && !slice.is_contended();
    let over = |figure: &dyn Fn(&Slice) -> f64| {
        cores.total(
            &cores.all,
            |slice| if is_slack(slice) { slice.busy().min(1.0) * figure(slice) } else { 0.0 },
        )
    };
    let time = over(&|_| 1.0);
    let cost = over(&|slice| gain(slice.occupied().max(1.0), slice.cores));
    let message = format!(
        "For {} the job kept {:.1} of its {:.1} cores busy.",
        run.share(time),
        over(&|slice| slice.occupied().max(1.0)) / time,
        over(&|slice| slice.cores) / time
    );
    let place = Place::at(cores.hosts[0].0, None).during(cores.longest(&cores.all, is_slack));
    let cost = cost - run.explained_by(&["serial-phase", "load-imbalance"]);
    Some(Finding::new("idle-cores", cost, place, message, ADVICE))
}

fn unused_processors(run: &Run) -> Option<Finding> {
    let mut groups: BTreeMap<_, Vec<&Worker>> = BTreeMap::new();
    for processor in &run.work.processors {
        groups.entry(run.profile.tracks.group[processor.track()]).or_default().push(processor);
    }
    let useful = |group: &[&Worker]| group.iter().map(|processor| processor.useful()).sum::<f64>();
    let (&name, group) = groups.iter().max_by(|a, b| useful(a.1).total_cmp(&useful(b.1)))?;
    let unused: Vec<TrackId> = group
        .iter()
        .filter(|processor| processor.useful() == 0.0)
        .map(|processor| processor.track())
        .collect();
    let (used, all) = ((group.len() - unused.len()) as f64, group.len() as f64);
    let cost =
        useful(group) / used.max(1.0) * gain(used.max(1.0), all) - run.explained_by(&["load-imbalance"]);
    let message =
        format!("{} of the {all} {} processors never ran a task.", unused.len(), &run.profile.strings[name]);
    Some(Finding::new("idle-cores", cost, Place::at(*unused.first()?, None), message, ADVICE))
}
