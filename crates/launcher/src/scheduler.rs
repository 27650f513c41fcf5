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
