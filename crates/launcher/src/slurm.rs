//! Telling a task of `srun` from a script or a shell that only lives in an allocation.

/// Slurm numbers its own steps from here on: the batch script, the shell of `salloc`, and others. Some
/// versions print those numbers as negative ones.
const FIRST_SPECIAL_STEP: i64 = 0xffff_fff0;

/// The number of the step, if `srun` started it.
pub fn step<T: AsRef<str>>(variable: &impl Fn(&str) -> Option<T>) -> Option<i64> {
    let text = variable("SLURM_STEP_ID").or_else(|| variable("SLURM_STEPID"))?;
    text.as_ref().trim().parse().ok().filter(|step| (0..FIRST_SPECIAL_STEP).contains(step))
}

/// The entry for host number `host` in a list such as `4(x2),3`.
pub fn tasks_on_host(list: &str, host: u32) -> Option<u32> {
    let mut hosts_passed = 0u32;
    for entry in list.split(',') {
        let (tasks, hosts) = entry.trim_end_matches(')').split_once("(x").unwrap_or((entry, "1"));
        hosts_passed = hosts_passed.saturating_add(hosts.parse().ok()?);
        if host < hosts_passed {
            return tasks.parse().ok();
        }
    }
    None
}

#[test]
fn repeated_counts_are_spread_over_their_hosts() {
    assert_eq!([0, 1, 2, 3].map(|host| tasks_on_host("4(x2),3", host)), [Some(4), Some(4), Some(3), None]);
}
