//! Whether a scheduler has given GPUs to a job.

use crate::scheduler::{MARKS, SLURM_JOB};

/// What a scheduler says of the GPUs that it has set aside. All of them also set the variable by which the GPU's
/// runtime picks its devices, unless the site has turned that off.
#[derive(Debug, PartialEq)]
pub enum Grant<T> {
    /// The host's numbers of the GPUs, with commas between them.
    Numbers(T),
    /// How many there are on this host.
    Count(usize),
    /// They are those that the runtime's variable names, if it is set.
    Unstated,
}

impl<T: AsRef<str>> Grant<T> {
    /// `None` outside an allocation, and in one of Slurm's that has no GPUs.
    pub fn from(variable: impl Fn(&str) -> Option<T>) -> Option<Self> {
        if variable(SLURM_JOB).is_none() {
            return MARKS.iter().any(|name| variable(name).is_some()).then_some(Self::Unstated);
        }
        let count = variable("SLURM_GPUS_ON_NODE").and_then(|count| count.as_ref().parse().ok());
        // A step inherits the job's list, also if it has no GPUs itself.
        let is_step = crate::slurm::step(&variable).is_some();
        let numbers = variable(if is_step { "SLURM_STEP_GPUS" } else { "SLURM_JOB_GPUS" });
        let numbers = numbers.filter(|numbers| !numbers.as_ref().is_empty());
        numbers.map(Self::Numbers).or(count.filter(|&count| count > 0).map(Self::Count))
    }
}

#[test]
fn slurm_says_whether_there_are_gpus_and_other_schedulers_do_not() {
    let grant = |variables: &'static str| {
        Grant::from(|name| variables.split(' ').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')))
    };
    assert_eq!(grant("SLURM_JOB_ID=1 SLURM_JOB_GPUS=2,3"), Some(Grant::Numbers("2,3")));
    assert_eq!(
        grant("SLURM_JOB_ID=1 SLURM_JOB_GPUS=2,3 SLURM_STEP_ID=0 SLURM_STEP_GPUS=3"),
        Some(Grant::Numbers("3"))
    );
    assert_eq!(grant("SLURM_JOB_ID=1 SLURM_JOB_GPUS=2,3 SLURM_STEP_ID=0"), None);
    assert_eq!(grant("SLURM_JOB_ID=1 SLURM_GPUS_ON_NODE=4"), Some(Grant::Count(4)));
    assert_eq!(grant("SLURM_JOB_ID=1"), None);
    assert_eq!(grant("PBS_JOBID=1"), Some(Grant::Unstated));
    assert_eq!(grant("SLURM_JOB_GPUS=0"), None);
}
