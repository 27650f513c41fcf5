//! Whether this process is one of several ranks, and how many cores are its own.

use std::io::{self, IsTerminal};

use perfloom_recording::launcher::Launch;

/// Slurm numbers its own steps from here on: a batch script, or the shell of `salloc`.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

/// The variables for the number of ranks on this host. Slurm has none, and binds its tasks to cores.
const RANKS_ON_HOST: [&str; 4] =
    ["OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE"];

pub fn of_several() -> Option<Launch> {
    judged(|name| std::env::var(name).ok(), io::stdin().is_terminal() || io::stderr().is_terminal())
}

/// Scripts and shells in an allocation have the variables of a first rank, but nothing runs beside them.
fn judged(variable: impl Fn(&str) -> Option<String>, has_terminal: bool) -> Option<Launch> {
    if has_terminal && variable("SLURM_PTY_PORT").is_some() {
        return None;
    }
    let step = variable("SLURM_STEP_ID").or_else(|| variable("SLURM_STEPID"));
    let is_step = step.and_then(|step| step.parse::<u32>().ok()).is_some_and(|id| id < FIRST_SPECIAL_STEP);
    let of_launcher =
        |name: &str| variable(name).filter(|value| is_step || name != "SLURM_PROCID" || value != "0");
    Launch::from(of_launcher).filter(Launch::has_siblings)
}

/// Ranks that are not bound to cores would each start a thread for every core of the host.
#[cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only ranks ask"))]
pub fn threads_per_rank() -> Option<usize> {
    let ranks: usize = RANKS_ON_HOST.iter().find_map(|name| std::env::var(name).ok()?.parse().ok())?;
    // SAFETY: the call takes no pointers.
    let cores = usize::try_from(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }).ok()?;
    Some(cores.checked_div(ranks)?.clamp(1, std::thread::available_parallelism().ok()?.get()))
}

#[test]
fn only_ranks_are_ranks() {
    let rank = |variables: &str, has_terminal| {
        let variables = format!("SLURM_JOB_ID=7 SLURM_NTASKS=64 {variables}");
        let value =
            |name: &str| variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        judged(|name| value(name).map(str::to_owned), has_terminal).map(|launch| launch.rank)
    };
    assert_eq!(rank("SLURM_PROCID=0 SLURM_NODELIST=n[1-2]", false), None);
    assert_eq!(rank("SLURM_PROCID=0", false), None);
    assert_eq!(rank("SLURM_PROCID=0 SLURM_STEP_ID=4294967290", false), None);
    assert_eq!(rank("SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_PTY_PORT=1", true), None);
    assert_eq!(rank("SLURM_PROCID=0 SLURM_STEP_ID=1 SLURM_STEP_NUM_TASKS=1", false), None);
    assert_eq!(rank("SLURM_PROCID=0 SLURM_STEP_ID=1 SLURM_PTY_PORT=1", false), Some(0));
    assert_eq!(rank("SLURM_PROCID=0 OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4", false), Some(3));
}
