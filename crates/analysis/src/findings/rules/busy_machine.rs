//! The job had no more threads running than cores, and they still had to queue. Mostly other processes had those
//! cores. If the cores stood idle instead, the job's own threads were crowded onto a few of them.

use perfloom_model::TrackId;
use perfloom_model::vocabulary::fact;

use super::oversubscription::is_oversubscribed;
use crate::findings::cores::{HostSlices, Slice};
use crate::findings::finding::{Finding, Place};
use crate::findings::run::Run;

/// A burst of other work is a finding from this share of the run. Below that it is only a reason for doubt.
const LEAST_BURST_SHARE: f64 = 0.25;

/// Other work that goes on for this share of the run is no burst.
const LASTING_SHARE: f64 = 0.6;

/// A slice that lost this share is disturbed.
const DISTURBED_SHARE: f64 = 0.1;

const ADVICE: &str = "The program is not at fault. Run it on cores of its own, as in a batch job, or when the machine \
    is quiet; `top` shows what else is running. Then judge its times again.";

const CROWDED_ADVICE: &str = "Check how the threads are pinned: look at OMP_PROC_BIND, OMP_PLACES and KMP_AFFINITY, at the \
    launcher's binding, and for a child process that has inherited one core from its parent.";

/// The mean number of a host's cores, among those of its jobs, that no process at all used.
fn idle_cores(run: &Run, first_job: TrackId) -> Option<f64> {
    let jobs = run.ledger.jobs.iter().filter(|job| job.host() == run.profile.tracks.parent[first_job].get());
    let idle = jobs.map(|job| Some(job.number(fact::CORES)? * job.number(fact::IDLE_PERCENT)? / 100.0));
    // The share is that of the whole run.
    idle.sum::<Option<f64>>().filter(|_| run.profile.frame.window_ns.is_none())
}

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

/// The time that the worst host's threads waited for cores that they should have had.
pub fn time_lost(run: &Run) -> f64 {
    let of_hosts =
        run.cores.iter().flat_map(|cores| cores.hosts.iter().map(|it| cores.total(&it.slices, lost_share)));
    of_hosts.fold(0.0, f64::max)
}

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(cores) = &run.cores else { return Vec::new() };
    let finding = |HostSlices { first_job, slices }: &HostSlices| {
        let cost = cores.total(slices, lost_share);
        let is_disturbed = |slice: &Slice| lost_share(slice) > DISTURBED_SHARE;
        let disturbed_time = cores.total(slices, |slice| f64::from(u8::from(is_disturbed(slice))));
        if cost < LEAST_BURST_SHARE * run.length() && disturbed_time < LASTING_SHARE * run.length() {
            return None;
        }
        let mean = |figure: fn(&Slice) -> f64| cores.total(slices, figure) / run.length();
        let host = run.profile.tracks.parent[*first_job].get().filter(|_| cores.hosts.len() > 1);
        let host = host.map(|host| format!(" on {}", run.profile.track_name(host))).unwrap_or_default();
        let (asked, got) = (mean(wanted), mean(|slice| slice.cpu.min(slice.cores)));
        let taken_by_others = idle_cores(run, *first_job).map(|idle| mean(|slice| slice.cores) - idle - got);
        let is_crowded = taken_by_others.is_some_and(|taken| taken < (asked - got) / 3.0);
        let (rule, cause, advice) = match is_crowded {
            true => {
                ("oversubscription", "The job's threads shared cores while others stood idle", CROWDED_ADVICE)
            }
            false => ("busy-machine", "Other processes took the job's cores", ADVICE),
        };
        let message = format!(
            "{cause}{host}. On average it had work for {asked:.1} cores and got {got:.1}, so its threads stood ready \
             and waited for {}.",
            run.share(cost)
        );
        let place = Place::at(*first_job, None).during(cores.longest(slices, is_disturbed));
        Some(Finding::new(rule, cost, place, message, advice))
    };
    cores.hosts.iter().filter_map(finding).max_by(|a, b| a.cost.total_cmp(&b.cost)).into_iter().collect()
}
