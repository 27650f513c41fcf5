//! How long the host's cores have stood idle. That tells whether a job's threads queue behind other processes, or
//! behind each other.

use crate::monitor::CpuSet;

/// The kernel's ticks for each core since the host started.
pub struct CoreTicks(Vec<Ticks>);

#[derive(Clone, Copy)]
struct Ticks {
    core: usize,
    idle: u64,
    all: u64,
}

impl CoreTicks {
    pub fn now() -> Self {
        Self::parse(&std::fs::read_to_string("/proc/stat").unwrap_or_default())
    }

    fn parse(text: &str) -> Self {
        let of_line = |line: &str| {
            let (core, numbers) = line.strip_prefix("cpu")?.split_once(' ')?;
            // The two columns after these eight repeat time that the first two have.
            let ticks: Vec<u64> =
                numbers.split(' ').take(8).map_while(|number| number.parse().ok()).collect();
            let idle = ticks.get(3)? + ticks.get(4)?;
            Some(Ticks { core: core.parse().ok()?, idle, all: ticks.iter().sum() })
        };
        Self(text.lines().filter_map(of_line).collect())
    }

    /// The percentage of the time since `earlier` in which `cores` were idle. `None` if the kernel has counted none.
    pub fn idle_percent(&self, earlier: &Self, cores: &CpuSet) -> Option<u64> {
        let pairs =
            self.0.iter().zip(&earlier.0).filter(|(now, then)| now.core == then.core && cores.has(now.core));
        let (idle, all) = pairs.fold((0, 0), |(idle, all), (now, then)| {
            (idle + now.idle.saturating_sub(then.idle), all + now.all.saturating_sub(then.all))
        });
        (100 * idle).checked_div(all)
    }
}

#[test]
fn idle_time_has_the_wait_for_disks_and_not_what_a_hypervisor_took() {
    let (cores, core) = (CpuSet::of(0).unwrap(), CpuSet::of(0).unwrap().cpus().next().unwrap());
    let ticks = |numbers| CoreTicks::parse(&format!("cpu  9 9 9 9 9 9 9 9 0 0\ncpu{core} {numbers}\nintr 5"));
    let (before, after) = (ticks("10 0 10 10 0 0 0 0 0 0"), ticks("50 0 20 30 10 0 0 20 40 0"));
    assert_eq!([after.idle_percent(&before, &cores), after.idle_percent(&after, &cores)], [Some(30), None]);
}
