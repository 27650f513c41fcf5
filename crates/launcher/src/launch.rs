//! Which rank of which launch a process is.

use std::fmt::Write;
use std::io::{self, IsTerminal};

use arrayvec::ArrayString;
use perfloom_recording_codec::{StableHash, host};

use crate::launchers::{HYDRA, Launcher, MPI_LAUNCHERS, OTHER_LAUNCHERS, SRUN};
use crate::{hydra, slurm};

/// One rank of a parallel launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub rank: u32,
    pub size: Option<u32>,
    /// How many ranks run on this host. Where only the number of hosts is told, it is their mean.
    pub ranks_on_host: Option<u32>,
    /// The start of the launcher's own name for the launch. It is empty if the launcher gives none.
    pub name: ArrayString<64>,
    /// The same for every rank of this launch, on every host.
    pub run: u64,
}

fn number<T: AsRef<str>>(variable: &impl Fn(&str) -> Option<T>, name: &str) -> Option<u32> {
    variable(name)?.as_ref().trim().parse().ok()
}

impl Launch {
    /// The launch that this very process is a rank of.
    pub fn of_this_process() -> Option<Self> {
        let variable = |name: &str| host::variable(name)?.to_str();
        // The shell of `srun --pty` is task 0 of its step, and what is typed there runs alone.
        let is_typed =
            variable("SLURM_PTY_PORT").is_some() && (io::stdin().is_terminal() || io::stderr().is_terminal());
        let mut launch = Self::from(|name| variable(name).filter(|_| !is_typed || name != SRUN.rank))?;
        if launch.name.is_empty()
            && Self::by(&HYDRA, &variable).is_some()
            && let Some(address) = hydra::control_address()
        {
            launch.run = StableHash::new().with(&launch.run.to_le_bytes()).with(address.as_bytes()).value();
        }
        Some(launch)
    }

    /// The launch that an environment tells of.
    pub fn from<T: AsRef<str>>(variable: impl Fn(&str) -> Option<T>) -> Option<Self> {
        let first_of = |launchers: &[Launcher]| launchers.iter().find_map(|it| Self::by(it, &variable));
        first_of(&MPI_LAUNCHERS).or_else(|| match (Self::by_srun(&variable), first_of(&OTHER_LAUNCHERS)) {
            // Another launcher runs inside the step. Where the ranks agree, srun has set both.
            (Some(task), Some(other)) if task.rank != other.rank => Some(other),
            (task, other) => task.or(other),
        })
    }

    fn by<T: AsRef<str>>(launcher: &Launcher, variable: &impl Fn(&str) -> Option<T>) -> Option<Self> {
        let rank = number(variable, launcher.rank)?;
        if launcher.mark.is_some_and(|mark| variable(mark).is_none()) {
            return None;
        }
        let size = launcher.size.iter().find_map(|name| number(variable, name));
        let hosts = launcher.hosts.and_then(|name| number(variable, name)).filter(|&hosts| hosts > 0);
        let mean_on_host = size.zip(hosts).map(|(size, hosts)| size.div_ceil(hosts));
        let ranks_on_host = launcher.ranks_on_host.and_then(|name| number(variable, name)).or(mean_on_host);

        let mut name = ArrayString::new();
        let mut run = StableHash::new().with(launcher.rank.as_bytes());
        for id in launcher.ids.iter().filter_map(|id| variable(id)) {
            run = run.with(id.as_ref().as_bytes()).with(b"\0");
            if name.is_empty() {
                id.as_ref().chars().take_while(|&letter| name.try_push(letter).is_ok()).for_each(drop);
            }
        }
        if name.is_empty() {
            run = run.with(&size.unwrap_or(0).to_le_bytes());
        }
        Some(Self { rank, size, ranks_on_host, name, run: run.value() })
    }

    fn by_srun<T: AsRef<str>>(variable: &impl Fn(&str) -> Option<T>) -> Option<Self> {
        let mut task = Self::by(&SRUN, variable)?;
        match slurm::step(variable) {
            Some(step) => _ = write!(task.name, ".{step}"),
            // A batch script and the shell of salloc have the numbers of a first task, and no siblings.
            None if task.rank == 0 => return None,
            None => {}
        }
        let listed = variable("SLURM_STEP_TASKS_PER_NODE").zip(number(variable, "SLURM_NODEID"));
        let on_host = listed.and_then(|(list, host)| slurm::tasks_on_host(list.as_ref(), host));
        task.ranks_on_host = on_host.or(task.ranks_on_host);
        Some(task)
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
        Launch::from(|name| variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')))
    }

    #[test]
    fn ranks_of_one_step_share_a_run_and_steps_and_attempts_do_not() {
        let srun = |step, rank, more| {
            let step = format!("SLURM_JOB_ID=7 SLURM_STEP_ID={step} SLURM_PROCID={rank} SLURM_NTASKS=2");
            launch(&format!("{step} {more}")).unwrap()
        };
        let second = srun(0, 1, "SLURM_NODEID=1 SLURM_STEP_TASKS_PER_NODE=1(x2)");
        assert_eq!((second.rank, second.size, second.ranks_on_host), (1, Some(2), Some(1)));
        assert_eq!(second.name.as_str(), "7.0");
        assert_eq!(srun(0, 0, "").run, second.run);
        assert_ne!(srun(1, 0, "").run, second.run);
        assert_ne!(srun(0, 0, "SLURM_RESTART_COUNT=1").run, second.run);
        for interface in
            ["PMI_RANK=1 PMI_SIZE=2 PMI_JOBID=7.0", "PMIX_RANK=1 PMIX_NAMESPACE=x", "PALS_RANKID=1"]
        {
            assert_eq!(srun(0, 1, interface), srun(0, 1, ""));
        }
    }

    #[test]
    fn a_schedulers_ids_that_reach_only_some_hosts_do_not_split_a_launch() {
        for mpi in [
            "PMIX_NAMESPACE=55 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_RANK",
            "I_MPI_HYDRA_UUID=9d MPI_LOCALNRANKS=4 PMI_SIZE=8 PMI_RANK",
            "MPIRUN_ID=41 MV2_COMM_WORLD_SIZE=8 MV2_COMM_WORLD_RANK",
            "FLUX_JOB_ID=f3 FLUX_JOB_SIZE=8 FLUX_TASK_RANK",
        ] {
            let first = launch(&format!("{mpi}=0 PBS_JOBID=3.head SLURM_JOB_ID=7 SLURM_PROCID=0")).unwrap();
            let by_ssh = launch(&format!("{mpi}=5")).unwrap();
            let by_srun = launch(&format!("{mpi}=1 SLURM_JOB_ID=7 SLURM_PROCID=1 SLURM_STEP_ID=3")).unwrap();
            assert_eq!((by_ssh.rank, by_ssh.run, by_ssh.name), (5, first.run, first.name), "{mpi}");
            assert_eq!((by_srun.rank, by_srun.run, by_srun.size), (1, first.run, Some(8)), "{mpi}");
        }
    }

    #[test]
    fn scripts_and_shells_in_an_allocation_are_no_ranks() {
        for step in
            ["", "SLURM_STEP_ID=-5", "SLURM_STEP_ID=-6", "SLURM_STEP_ID=4294967290", "SLURM_STEPID=-5"]
        {
            assert_eq!(
                launch(&format!("SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=64 {step}")),
                None,
                "{step}"
            );
        }
        assert_eq!(launch("HOME=/h"), None);
    }
}
