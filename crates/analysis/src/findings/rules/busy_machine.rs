//! The job had no more threads running than cores, and they still had to queue: other processes had those cores.

use super::oversubscription::is_oversubscribed;
use crate::findings::cores::{HostSlices, Slice};
use crate::findings::finding::{Finding, Place};
use crate::findings::run::Run;

const ADVICE: &str = "The program is not at fault. Run it on cores of its own, as in a batch job, or when the machine \
    is quiet; `top` shows what else is running. Then judge its times again.";

/// The cores that the job's threads would have used, had they been free.
fn wanted(slice: &Slice) -> f64 {
    slice.runnable().min(slice.cores)
}

/// The share of a slice that was lost. Threads that also queue behind each other lose only what the cores could give.
fn lost_share(slice: &Slice) -> f64 {
    let withheld = (wanted(slice) - slice.cpu).max(0.0);
    // With more threads than cores, the scheduler itself leaves a core unused now and then.
    let is_own_doing = is_oversubscribed(slice) && withheld < 0.2 * slice.cores;
    if is_own_doing { 0.0 } else { withheld / wanted(slice).max(1.0) }
}

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(cores) = &run.cores else { return Vec::new() };
    let finding = |HostSlices { first_job, slices }: &HostSlices| {
        let cost = cores.total(slices, lost_share);
        let mean = |figure: fn(&Slice) -> f64| cores.total(slices, figure) / run.length();
        let host = run.profile.tracks.parent[*first_job].get().filter(|_| cores.hosts.len() > 1);
        let message = format!(
            "Other processes took the job's cores{}. On average it had work for {:.1} and got {:.1}, so its threads \
             stood ready and waited for {}.",
            host.map(|host| format!(" on {}", run.profile.track_name(host))).unwrap_or_default(),
            mean(wanted),
            mean(|slice| slice.cpu.min(slice.cores)),
            run.share(cost)
        );
        let place =
            Place::at(*first_job, None).during(cores.longest(slices, |slice| lost_share(slice) > 0.1));
        Finding::new("busy-machine", cost, place, message, ADVICE)
    };
    cores.hosts.iter().map(finding).max_by(|a, b| a.cost.total_cmp(&b.cost)).into_iter().collect()
}
