//! Workers waited for I/O or for locks.

use crate::findings::cores::waiters;
use crate::findings::run::{Run, lasting, short};
use crate::findings::{Finding, Place};
use crate::units::counted;
use crate::work::{Activity, Worker};

const IO_ADVICE: &str = "Read and write in larger pieces, sync less often, overlap I/O with work, or use a faster file \
    system such as the node's own disk.";
const LOCK_ADVICE: &str = "Do less while holding the lock, split it into several, or give each thread data of its own \
    and combine them at the end.";

pub fn check(run: &Run) -> Vec<Finding> {
    let threads = waiters(&run.work);
    let kinds = [
        ("blocked-on-io", Activity::Io, "I/O", IO_ADVICE),
        ("blocked-on-locks", Activity::Lock, "locks", LOCK_ADVICE),
    ];
    let finding = |(rule, activity, what, advice)| {
        let waiting: Vec<&Worker> =
            threads.iter().copied().filter(|thread| thread.times[activity] > 0.0).collect();
        let worst = waiting.iter().max_by(|a, b| a.times[activity].total_cmp(&b.times[activity]))?;
        let total: f64 = waiting.iter().map(|thread| thread.times[activity]).sum();
        // Threads wait side by side, and a wait costs nothing while others keep every core busy.
        let lives: f64 = threads.iter().map(|thread| (thread.life.1 - thread.life.0) as f64).sum();
        let cost = (total / (lives / run.length()).max(1.0))
            .min(run.cores.as_ref().map_or(total, |cores| cores.unused()));

        let sites = run.work.sites(worst, activity);
        let mut message =
            format!("{} waited {} for {what}", counted(waiting.len() as u64, "thread"), lasting(total));
        if let Some(site) = sites.first() {
            message += &format!(
                ". {} waited longest: {} in {}",
                run.title(worst),
                lasting(site.time),
                short(&site.name)
            );
        }
        Some(Finding::new(rule, cost, Place::at(worst.track(), sites.first()), message + ".", advice))
    };
    kinds.into_iter().filter_map(finding).collect()
}
