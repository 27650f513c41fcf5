//! More threads had work to do than there were cores. The cost is how long each queued.

use crate::findings::cores::{HostSlices, Slice};
use crate::findings::finding::{Finding, Fitted, Place, Setting};
use crate::findings::run::{Run, format_time};

/// Threads that hand work to each other overlap a little without harm.
const TOLERANCE: f64 = 1.25;

const ADVICE: &str = "Start no more threads or processes than the job has cores, or ask for more cores.";
const FITTED: Fitted = &[
    (
        Setting::Python,
        "Each Python process starts a thread for every core in NumPy's BLAS, PyTorch and the like. Set \
        OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1 where there are several processes, and give a pool \
        no more workers than len(os.sched_getaffinity(0)).",
    ),
    (
        Setting::OpenMp,
        "Set OMP_NUM_THREADS to the cores of one process, and check that the launcher does not bind all \
        threads of a rank to one core, as mpirun does without --map-by slot:PE=N.",
    ),
    (
        Setting::Ranks,
        "Start no more ranks on a host than it has cores, and check that the launcher does not bind \
        several to the same core.",
    ),
];

/// A thread that only spins counts too, as it takes its turn on a core from one that works.
pub(super) fn is_oversubscribed(slice: &Slice) -> bool {
    slice.cores > 0.0 && slice.runnable() > TOLERANCE * slice.cores
}

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(cores) = &run.cores else { return Vec::new() };
    let finding = |HostSlices { first_job, slices }: &HostSlices| {
        let integral = |figure: fn(&Slice) -> f64| {
            cores.total(slices, |slice| if is_oversubscribed(slice) { figure(slice) } else { 0.0 })
        };
        let time = integral(|_| 1.0);
        let cost = integral(|slice| (1.0 - slice.cores / slice.runnable()) * slice.occupied().min(1.0));
        let host = run.profile.tracks.parent[*first_job].get().filter(|_| cores.hosts.len() > 1);
        let message = format!(
            "For {}, {:.1} busy threads shared {:.1} cores{}, so each waited {} for its turn.",
            run.share(time),
            integral(Slice::runnable) / time,
            integral(|slice| slice.cores) / time,
            host.map(|host| format!(" on {}", run.profile.track_name(host))).unwrap_or_default(),
            format_time(cost)
        );
        let place = Place::at(*first_job, None).during(cores.longest(slices, is_oversubscribed));
        Finding::new("oversubscription", cost, place, message, ADVICE).fitted(FITTED)
    };
    cores.hosts.iter().map(finding).max_by(|a, b| a.cost.total_cmp(&b.cost)).into_iter().collect()
}
