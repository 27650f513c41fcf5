//! The variables of each launcher.

pub struct Launcher {
    pub rank: &'static str,
    /// This must be set too, as other launchers set the same variable for the rank.
    pub mark: Option<&'static str>,
    /// The first that is set gives the number of ranks.
    pub size: &'static [&'static str],
    pub ranks_on_host: Option<&'static str>,
    pub hosts: Option<&'static str>,
    /// What tells one launch from another; the first that is set names the launch. Only what the launcher
    /// itself gives to every rank belongs here. A scheduler's job id does not, as ssh leaves it behind.
    pub ids: &'static [&'static str],
}

const PLAIN: Launcher =
    Launcher { rank: "", mark: None, size: &[], ranks_on_host: None, hosts: None, ids: &[] };

/// `mpiexec` of MPICH, Intel MPI and MVAPICH. Only Intel's gives an id.
pub const HYDRA: Launcher = Launcher {
    rank: "PMI_RANK",
    mark: Some("MPI_LOCALNRANKS"),
    size: &["PMI_SIZE"],
    ranks_on_host: Some("MPI_LOCALNRANKS"),
    ids: &["I_MPI_HYDRA_UUID"],
    ..PLAIN
};

/// Those that may run inside an allocation or a step of Slurm, whose numbers their ranks then inherit from
/// the daemon that started them. So they are asked first, and in this order.
pub const MPI_LAUNCHERS: [Launcher; 5] = [
    // Open MPI's mpirun. Version 4 has 16 bits of id, and a random key besides.
    Launcher {
        rank: "OMPI_COMM_WORLD_RANK",
        size: &["OMPI_COMM_WORLD_SIZE"],
        ranks_on_host: Some("OMPI_COMM_WORLD_LOCAL_SIZE"),
        ids: &["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"],
        ..PLAIN
    },
    HYDRA,
    // MVAPICH's mpirun_rsh.
    Launcher {
        rank: "MV2_COMM_WORLD_RANK",
        size: &["MV2_COMM_WORLD_SIZE"],
        ranks_on_host: Some("MV2_COMM_WORLD_LOCAL_SIZE"),
        ids: &["MPIRUN_ID"],
        ..PLAIN
    },
    // IBM's jsrun.
    Launcher {
        rank: "JSM_NAMESPACE_RANK",
        size: &["JSM_NAMESPACE_SIZE"],
        ranks_on_host: Some("JSM_NAMESPACE_LOCAL_SIZE"),
        ids: &["PMIX_NAMESPACE"],
        ..PLAIN
    },
    // Flux clears these for a batch script.
    Launcher {
        rank: "FLUX_TASK_RANK",
        size: &["FLUX_JOB_SIZE"],
        hosts: Some("FLUX_JOB_NNODES"),
        ids: &["FLUX_JOB_ID"],
        ..PLAIN
    },
];

/// A step of a requeued job has the ids of the first attempt, but for the count of restarts.
pub const SRUN: Launcher = Launcher {
    rank: "SLURM_PROCID",
    size: &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"],
    hosts: Some("SLURM_STEP_NUM_NODES"),
    ids: &["SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_STEPID", "SLURM_RESTART_COUNT"],
    ..PLAIN
};

/// HPE's PALS, and any other launcher that speaks one of the two process management interfaces. srun sets
/// the same variables, as its `--mpi` says.
pub const OTHER_LAUNCHERS: [Launcher; 3] = [
    Launcher {
        rank: "PALS_RANKID",
        size: &["PMI_SIZE"],
        ranks_on_host: Some("PALS_LOCAL_SIZE"),
        ids: &["PALS_APID"],
        ..PLAIN
    },
    Launcher { rank: "PMI_RANK", size: &["PMI_SIZE"], ids: &["PMI_JOBID"], ..PLAIN },
    Launcher { rank: "PMIX_RANK", ids: &["PMIX_NAMESPACE"], ..PLAIN },
];
