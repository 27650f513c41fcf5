//! What a parallel launcher tells its ranks through the environment.

/// The variables for a rank and for the number of ranks. MPI launchers come first: inside a
/// Slurm job, their ranks inherit Slurm's numbers for the daemon that started them.
const RANKS: [(&str, &str); 7] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PALS_RANKID", "PMI_SIZE"),
    ("FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
    ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

/// Variables that are the same for all ranks of one launch. The first that is set names the job.
const JOB_IDS: [&str; 11] = [
    "SLURM_JOB_ID",
    "PBS_JOBID",
    "LSB_JOBID",
    "FLUX_JOB_ID",
    "PALS_APID",
    "PMIX_NAMESPACE",
    "OMPI_MCA_ess_base_jobid",
    "OMPI_MCA_orte_precondition_transports",
    "I_MPI_HYDRA_UUID",
    "PMI_JOBID",
    "SLURM_RESTART_COUNT",
];

/// One rank of a parallel launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub rank: u32,
    pub size: Option<u32>,
    /// The scheduler's or the launcher's own name for the job.
    pub job: Option<String>,
    /// The same for every rank of this launch.
    pub run: u64,
}

impl Launch {
    pub fn from_environment() -> Option<Self> {
        Self::from(|name| std::env::var(name).ok())
    }

    pub fn from(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name: &str| variable(name)?.trim().parse::<u32>().ok();
        let (source, rank, size) =
            RANKS.iter().find_map(|&(rank, size)| Some((rank, number(rank)?, number(size))))?;
        let step = variable("SLURM_STEP_ID").or_else(|| variable("SLURM_STEPID"));
        let size =
            size.or_else(|| number("SLURM_NTASKS").filter(|_| source == "SLURM_PROCID" && step.is_some()));
        // A batch script has SLURM_PROCID too, but is no step of its job.
        if source == "SLURM_PROCID"
            && step.is_none()
            && rank == 0
            && variable("SLURM_JOB_NODELIST").or_else(|| variable("SLURM_NODELIST")).is_some()
        {
            return None;
        }
        // Under mpirun only the ranks on other hosts have a step: that of mpirun's daemons.
        let is_by_slurm = ["SLURM_PROCID", "PMIX_RANK"].contains(&source)
            || (source == "PMI_RANK" && variable("MPI_LOCALNRANKS").is_none());
        let step = step.filter(|_| is_by_slurm);
        let ids = JOB_IDS.map(&variable);
        let run = crate::stable_hash(format!("{ids:?} {step:?} {size:?}").as_bytes());
        let job = ids
            .into_iter()
            .flatten()
            .next()
            .map(|job| step.iter().fold(job, |job, step| format!("{job}.{step}")));
        Some(Self { rank, size, job, run })
    }

    /// Whether other ranks may be writing to the same place.
    pub fn has_siblings(&self) -> bool {
        self.size != Some(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(variables: &str) -> Option<Launch> {
        let lookup =
            |name: &str| variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        Launch::from(|name| lookup(name).map(str::to_owned))
    }

    #[test]
    fn ranks_of_one_step_share_a_run_and_steps_do_not() {
        let srun = |step, rank| {
            launch(&format!("SLURM_JOB_ID=7 SLURM_STEP_ID={step} SLURM_PROCID={rank} SLURM_NTASKS=2"))
                .unwrap()
        };
        assert_eq!((srun(0, 1).rank, srun(0, 1).size, srun(0, 1).job.as_deref()), (1, Some(2), Some("7.0")));
        assert_eq!(srun(0, 0).run, srun(0, 1).run);
        assert_ne!(srun(0, 0).run, srun(1, 0).run);
    }

    #[test]
    fn mpirun_inside_slurm_has_one_run_on_all_hosts() {
        let mpi = "SLURM_JOB_ID=7 PMIX_NAMESPACE=55 OMPI_COMM_WORLD_SIZE=8";
        let first = launch(&format!("{mpi} OMPI_COMM_WORLD_RANK=0 SLURM_PROCID=0")).unwrap();
        let remote = launch(&format!("{mpi} OMPI_COMM_WORLD_RANK=5 SLURM_PROCID=0 SLURM_STEP_ID=3")).unwrap();
        assert_eq!((remote.rank, remote.run), (5, first.run));
    }

    #[test]
    fn a_batch_script_is_no_rank() {
        assert_eq!(launch("SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=64 SLURM_NODELIST=n[1-2]"), None);
        assert_eq!(launch("HOME=/h"), None);
    }
}
