//! The limits that a job's control groups set, in either version of the interface.

use std::fs;
use std::path::{Path, PathBuf};

use crate::procfs::{self, keyed_number};

/// Version 1 writes "no limit" as a number near 2^63.
const UNLIMITED: u64 = 1 << 60;

fn read(path: impl AsRef<Path>) -> Option<String> {
    fs::read_to_string(path).ok()
}

/// For each controller, the job's own group and then every group above it.
#[derive(Default)]
pub struct Cgroups {
    memory: Vec<PathBuf>,
    cpu: Vec<PathBuf>,
}

impl Cgroups {
    pub fn of(pid: u32) -> Self {
        let texts = read(format!("{}/cgroup", procfs::directory(pid))).zip(read("/proc/self/mountinfo"));
        texts.map(|(groups, mounts)| Self::parse(&groups, &mounts)).unwrap_or_default()
    }

    fn parse(groups: &str, mounts: &str) -> Self {
        let find = |controller| lineage(groups, mounts, controller).or_else(|| lineage(groups, mounts, ""));
        Self { memory: find("memory").unwrap_or_default(), cpu: find("cpu").unwrap_or_default() }
    }

    pub fn memory_limit(&self) -> Option<u64> {
        let limit = |group: &PathBuf| {
            read(group.join("memory.max")).or_else(|| read(group.join("memory.limit_in_bytes")))
        };
        self.memory
            .iter()
            .filter_map(|group| limit(group)?.trim().parse().ok())
            .filter(|&bytes| bytes < UNLIMITED)
            .min()
    }

    /// In cores.
    pub fn cpu_limit(&self) -> Option<f64> {
        let limit = |group: &PathBuf| {
            let version_1 =
                || Some(read(group.join("cpu.cfs_quota_us"))? + &read(group.join("cpu.cfs_period_us"))?);
            let text = read(group.join("cpu.max")).or_else(version_1)?;
            let mut numbers = text.split_ascii_whitespace().map(|number| number.parse::<u64>().ok());
            Some(numbers.next()?? as f64 / numbers.next()??.max(1) as f64)
        };
        self.cpu.iter().filter_map(limit).reduce(f64::min)
    }

    /// How many processes the out-of-memory killer has ended: in the job's group if that is
    /// counted, else on the host.
    pub fn oom_kills(&self) -> Option<u64> {
        let of_group = self
            .memory
            .iter()
            .flat_map(|group| ["memory.events", "memory.oom_control"].map(|file| group.join(file)));
        of_group.chain(["/proc/vmstat".into()]).find_map(|file| keyed_number(&read(file)?, "oom_kill "))
    }
}

/// The directories from a group up to the root of its mount. The empty controller is version 2.
fn lineage(groups: &str, mounts: &str, controller: &str) -> Option<Vec<PathBuf>> {
    let has_controller = |list: &str| list.split(',').any(|name| name == controller);
    let mut memberships = groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let (_, group) = memberships.find(|(controllers, _)| has_controller(controllers))?;
    mounts.lines().find_map(|line| {
        let (mount, source) = line.split_once(" - ")?;
        let is_its_mount = match source.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => controller.is_empty(),
            ["cgroup", _, options] => has_controller(options),
            _ => false,
        };
        let mut fields = mount.split(' ').skip(3).filter(|_| is_its_mount);
        let (root, point) = (fields.next()?, Path::new(fields.next()?));
        Some(Path::new(group).strip_prefix(root).ok()?.ancestors().map(|below| point.join(below)).collect())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        }
        root
    }

    #[test]
    fn version_2_takes_the_tightest_limit_above_the_job() {
        let root = tree(&[
            ("job/memory.max", "4096\n"),
            ("job/cpu.max", "150000 100000\n"),
            ("job/step/memory.max", "max\n"),
            ("job/step/cpu.max", "max 100000\n"),
            ("job/step/memory.events", "oom 3\noom_kill 2\noom_group_kill 0\n"),
        ]);
        let groups = Cgroups::parse(
            "0::/job/step\n",
            &format!("1 1 0:1 / {} rw - cgroup2 none rw\n", root.path().display()),
        );
        assert_eq!(
            (groups.memory_limit(), groups.cpu_limit(), groups.oom_kills()),
            (Some(4096), Some(1.5), Some(2))
        );
    }

    #[test]
    fn version_1_in_a_container_sees_its_group_as_the_root() {
        let root = tree(&[
            ("m/memory.limit_in_bytes", "9223372036854771712\n"),
            ("m/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n"),
            ("c/cpu.cfs_quota_us", "50000\n"),
            ("c/cpu.cfs_period_us", "100000\n"),
        ]);
        let at = root.path().display();
        let mounts = format!(
            "1 1 0:1 /box {at}/m rw - cgroup cgroup rw,memory\n2 1 0:2 /box {at}/c rw - cgroup cgroup rw,cpu,cpuacct\n"
        );
        let groups = Cgroups::parse("4:memory:/box\n3:cpu,cpuacct:/box\n0::/\n", &mounts);
        assert_eq!(
            (groups.memory_limit(), groups.cpu_limit(), groups.oom_kills()),
            (None, Some(0.5), Some(1))
        );
    }
}
