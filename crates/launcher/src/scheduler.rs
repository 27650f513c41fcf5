//! Batch schedulers.

/// The variable that says that a process runs in an allocation, for Slurm, PBS, LSF, Flux (in a job and in
/// a batch script), Grid Engine, Cobalt, OAR, Fujitsu's scheduler and HTCondor.
pub(crate) const MARKS: [&str; 10] = [
    SLURM_JOB,
    "PBS_JOBID",
    "LSB_JOBID",
    "FLUX_JOB_ID",
    "FLUX_URI",
    "SGE_JOB_SPOOL_DIR",
    "COBALT_JOBID",
    "OAR_JOB_ID",
    "PJM_JOBID",
    "_CONDOR_JOB_AD",
];

/// It holds the id of Slurm's job.
pub const SLURM_JOB: &str = "SLURM_JOB_ID";

/// It holds the login node from which the allocation was made.
pub const SUBMIT_HOST: &str = "SLURM_SUBMIT_HOST";

pub fn is_in_allocation() -> bool {
    MARKS.iter().any(|name| perfloom_recording_codec::host::variable(name).is_some())
}

/// The cores that a scheduler has set aside for a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GivenCores {
    /// So many for each rank.
    PerRank(u32),
    /// So many for all that the job runs on this host, as its user asked.
    PerHost(u32),
    /// So many hardware threads on this host. Slurm rounds a request up to whole cores.
    HardwareThreads(u32),
    /// Those that the job is bound to.
    Bound,
}

impl GivenCores {
    /// `None` on a laptop or a login node, and under a scheduler that does not tell.
    pub fn from<T: AsRef<str>>(variable: impl Fn(&str) -> Option<T>, is_rank: bool) -> Option<Self> {
        let is_set = |name: &str| variable(name).is_some();
        let number =
            |name: &str| variable(name)?.as_ref().trim().parse::<u32>().ok().filter(|&count| count > 0);
        if !is_set(SLURM_JOB) {
            let counts = [
                ("PBS_JOBID", "NCPUS"),
                ("PBS_JOBID", "PBS_NUM_PPN"),
                ("LSB_JOBID", "LSB_DJOB_NUMPROC"),
                ("SGE_JOB_SPOOL_DIR", "NSLOTS"),
            ];
            let count =
                counts.into_iter().filter(|(mark, _)| is_set(mark)).find_map(|(_, count)| number(count));
            return count.map(Self::PerHost).or(is_set("FLUX_JOB_ID").then_some(Self::Bound));
        }
        let (per_task, on_node) = (number("SLURM_CPUS_PER_TASK"), number("SLURM_CPUS_ON_NODE"));
        // The shell of `salloc` knows its allocation, and runs outside of it.
        if is_set("SLURM_JOB_NODELIST") && on_node.is_none() {
            return None;
        }
        match (per_task, on_node) {
            (Some(count), _) if is_rank => Some(Self::PerRank(count)),
            (Some(count), _) => Some(Self::PerHost(on_node.unwrap_or(count))),
            (None, count) => count.map(Self::HardwareThreads),
        }
    }
}

#[test]
fn cores_are_given_only_where_a_scheduler_runs_the_job() {
    let given = |variables: &str, is_rank| {
        let value =
            |name: &str| variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        GivenCores::from(value, is_rank)
    };
    let batch = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n1 SLURM_CPUS_PER_TASK=4 SLURM_CPUS_ON_NODE=8";
    assert_eq!(
        [given(batch, true), given(batch, false)],
        [GivenCores::PerRank(4), GivenCores::PerHost(8)].map(Some)
    );
    assert_eq!(given("SLURM_JOB_ID=1 SLURM_CPUS_ON_NODE=2", true), Some(GivenCores::HardwareThreads(2)));
    assert_eq!(given("SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n1 SLURM_CPUS_PER_TASK=4", false), None);
    assert_eq!(given("PBS_JOBID=1 NCPUS=16", false), Some(GivenCores::PerHost(16)));
    assert_eq!(given("NCPUS=16 NSLOTS=4", false), None);
}
