//! The run came close to the scheduler's time limit. If that ended it, the cost is the whole run.

use perfloom_model::*;

use crate::findings::finding::{Finding, Place};
use crate::findings::run::Run;
use crate::limits::time_limit;
use crate::units::{duration, percent};

/// A run is close to its limit from this share of it on.
const CLOSE: f64 = 0.9;

const ADVICE: &str = "Ask for more time, as with sbatch --time, or write checkpoints. A slightly longer run will not \
    finish.";

fn finding(run: &Run) -> Option<Finding> {
    let limit = time_limit(&run.ledger.jobs)?;
    let length = run.length() as Nanos;
    let close_from = (CLOSE * limit.at as f64) as Nanos;
    let allowed = duration(limit.at);
    let (cost, message) = if limit.was_reached {
        (length, format!("Slurm's time limit ended the run, which had {allowed} when it started."))
    } else if (close_from..=limit.at).contains(&length) {
        let used = percent(length as f64, limit.at as f64);
        (
            length - close_from,
            format!("The run took {used:.0}% of the {allowed} that Slurm's time limit left it."),
        )
    } else {
        // A run that went on beyond its limit was given more time.
        return None;
    };
    let place = Place::at(run.ledger.jobs.first()?.track, None).during(close_from.min(length)..length);
    Some(Finding { is_danger: true, ..Finding::new("time-near-limit", cost as f64, place, message, ADVICE) })
}

pub fn check(run: &Run) -> Vec<Finding> {
    finding(run).into_iter().collect()
}
