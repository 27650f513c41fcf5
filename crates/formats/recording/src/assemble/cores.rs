//! Each job's share of the cores. Ranks that may use the same core split it between them, so the
//! shares of a host add up to what it really gave.

use foldhash::HashMap;

use super::summary::JobSummary;

/// Linux can be built for no more CPUs.
const CPU_LIMIT: u32 = 8192;

/// Reads a list such as `0-3,8`.
fn cpus(list: &str) -> Option<Vec<u32>> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<u32>().ok()?..=last.parse::<u32>().ok()?.min(CPU_LIMIT))
    };
    let ranges: Vec<_> = list.split(',').map(range).collect::<Option<_>>()?;
    Some(ranges.into_iter().flatten().take(CPU_LIMIT as usize).collect())
}

pub fn shares(jobs: &[JobSummary]) -> Vec<Option<f64>> {
    let allowed: Vec<Option<Vec<u32>>> = jobs.iter().map(|job| cpus(job.cpu_affinity.as_ref()?)).collect();
    let place = |job: &JobSummary| (job.writer.host.clone(), job.writer.run);
    let mut hosts: HashMap<(String, u64), (f64, HashMap<u32, f64>)> = HashMap::default();
    for (job, cpus) in jobs.iter().zip(&allowed) {
        let (ranks, users) = hosts.entry(place(job)).or_default();
        *ranks += 1.0;
        cpus.iter().flatten().for_each(|&cpu| *users.entry(cpu).or_default() += 1.0);
    }
    let share = |(job, cpus): (&JobSummary, Option<Vec<u32>>)| {
        let (ranks, users) = &hosts[&place(job)];
        let by_affinity: f64 = cpus?.iter().map(|cpu| 1.0 / users[cpu]).sum();
        // Ranks on one host are taken to share the control group that sets the quota.
        Some(job.cpu_limit_cores.map_or(by_affinity, |quota| by_affinity.min(quota / ranks)))
    };
    jobs.iter().zip(allowed).map(share).collect()
}
