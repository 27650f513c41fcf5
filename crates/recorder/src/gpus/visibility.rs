//! Which devices a process's environment names, by the rules of CUDA and of ROCm.

use perfloom_launcher::gpus::Grant;

use super::driver::Device;
use super::vendor::Vendor;
use crate::procfs;

/// The variables of one process, each ended by a NUL.
#[derive(Default)]
pub struct Environment(String);

impl Environment {
    /// As it was when the process began its program. `None` if it has ended, or is another user's.
    pub fn of(pid: u32) -> Option<Self> {
        let bytes =
            std::fs::read(procfs::directory(pid) + "/environ").ok().filter(|bytes| !bytes.is_empty())?;
        Some(Self(String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.split('\0').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
    }

    /// Whether a scheduler may have given the process any GPU, as far as can be told without a driver.
    pub fn may_have_grant(&self, vendor: Vendor) -> bool {
        let names_any = || self.named(vendor, &[]).is_some();
        Grant::from(|name| self.get(name)).is_some_and(|grant| grant != Grant::Unstated || names_any())
    }

    /// The positions of the devices that the runtime's variables name. `None` if none of those is set.
    fn named(&self, vendor: Vendor, devices: &[Device]) -> Option<Vec<usize>> {
        let all: Vec<usize> = (0..devices.len()).collect();
        if vendor == Vendor::Nvidia {
            let chosen = choose(self.get("CUDA_VISIBLE_DEVICES")?, &all, devices);
            // CUDA puts the fastest GPU first unless it is told otherwise, so among unlike ones a number says little.
            let are_alike = devices.iter().all(|device| device.is_part() || device.name == devices[0].name);
            let is_by_number =
                self.get("CUDA_VISIBLE_DEVICES")?.starts_with(|first: char| first.is_ascii_digit());
            let is_sure = are_alike || !is_by_number || self.get("CUDA_DEVICE_ORDER") == Some("PCI_BUS_ID");
            return Some(if is_sure || chosen.len() == all.len() { chosen } else { Vec::new() });
        }
        // HIP chooses among what the layer below it has left. Slurm sets both to the same list.
        let lower = self.get("ROCR_VISIBLE_DEVICES");
        let of_hip = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];
        let upper = of_hip.iter().find_map(|name| self.get(name)).filter(|&list| Some(list) != lower);
        lower.or(upper)?;
        Some([lower, upper].into_iter().flatten().fold(all, |left, list| choose(list, &left, devices)))
    }

    /// The devices that the user or a container's engine has picked for the process.
    pub fn picked(&self, vendor: Vendor, devices: &[Device]) -> Vec<usize> {
        // An engine lets a container see only the GPUs of this list, and CUDA's images set it to `all`.
        let list = self.get("NVIDIA_VISIBLE_DEVICES").filter(|_| vendor == Vendor::Nvidia);
        let is_of_container =
            list.is_some_and(|list| list.split(',').count() == devices.len() && list != "all");
        self.named(vendor, devices)
            .unwrap_or_else(|| (0..devices.len()).filter(|_| is_of_container).collect())
    }

    /// The devices that a scheduler has set aside for the process.
    pub fn granted(&self, vendor: Vendor, devices: &[Device]) -> Vec<usize> {
        let all: Vec<usize> = (0..devices.len()).collect();
        // Where a control group hides the other GPUs, the host's numbers are not those that the driver shows.
        match (Grant::from(|name| self.get(name)), self.named(vendor, devices)) {
            (Some(_), Some(named)) => named,
            (Some(Grant::Numbers(list)), None) if list.split(',').count() != all.len() => {
                choose(list, &all, devices)
            }
            (Some(Grant::Numbers(_)), None) => all,
            (Some(Grant::Count(count)), None) if count == all.len() => all,
            _ => Vec::new(),
        }
    }
}

/// Those of `among` that `list` names by number, or by the start of a UUID. Runtimes stop at the first entry that
/// names nothing. The number of a GPU that is cut into parts stands for its first part.
fn choose(list: &str, among: &[usize], devices: &[Device]) -> Vec<usize> {
    let mut gpus = among.to_vec();
    gpus.dedup_by_key(|&mut position| devices[position].index);
    let find = |entry: &str| {
        if let Ok(number) = entry.parse::<usize>() {
            return gpus.get(number).copied();
        }
        let is_meant = |&&position: &&usize| {
            let Device { uuid, older_id, .. } = &devices[position];
            (entry.len() > "GPU-".len() && uuid.starts_with(entry)) || older_id.as_deref() == Some(entry)
        };
        let mut meant = among.iter().filter(is_meant);
        meant.next().copied().filter(|_| meant.next().is_none())
    };
    let mut chosen = Vec::new();
    for position in list.split(',').map(str::trim).map_while(find) {
        chosen.extend((!chosen.contains(&position)).then_some(position));
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpus(names: &str) -> Vec<Device> {
        let gpu = |(index, name): (usize, &str)| Device {
            index,
            uuid: format!("GPU-a{index}ff"),
            older_id: None,
            name: name.into(),
        };
        names.split(' ').enumerate().map(gpu).collect()
    }

    fn environment(variables: &str) -> Environment {
        Environment(variables.replace(' ', "\0"))
    }

    #[test]
    fn cuda_takes_numbers_and_uuids_up_to_the_first_that_is_wrong() {
        let cases: [(&str, &[usize]); 10] = [
            ("CUDA_VISIBLE_DEVICES=3,1", &[3, 1]),
            ("CUDA_VISIBLE_DEVICES=0,2,-1,1", &[0, 2]),
            ("CUDA_VISIBLE_DEVICES=GPU-a2ff,GPU-a0", &[2, 0]),
            ("CUDA_VISIBLE_DEVICES=GPU-a", &[]),
            ("CUDA_VISIBLE_DEVICES=", &[]),
            ("CUDA_VISIBLE_DEVICES=NoDevFiles", &[]),
            ("HOME=/", &[]),
            ("NVIDIA_VISIBLE_DEVICES=all", &[]),
            ("NVIDIA_VISIBLE_DEVICES=4,5,6,7", &[0, 1, 2, 3]),
            ("NVIDIA_VISIBLE_DEVICES=4,5,6,7 CUDA_VISIBLE_DEVICES=1", &[1]),
        ];
        for (variables, expected) in cases {
            assert_eq!(
                environment(variables).picked(Vendor::Nvidia, &gpus("A A A A")),
                expected,
                "{variables}"
            );
        }
        let of_unlike = |variables| environment(variables).picked(Vendor::Nvidia, &gpus("slow fast"));
        assert_eq!(of_unlike("CUDA_VISIBLE_DEVICES=0"), [0; 0]);
        assert_eq!(of_unlike("CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID"), [0]);
    }

    #[test]
    fn hip_chooses_among_what_rocr_has_left() {
        let picked = |variables| environment(variables).picked(Vendor::Amd, &gpus("A A A A"));
        assert_eq!(picked("ROCR_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=1"), [3]);
        assert_eq!(
            picked("ROCR_VISIBLE_DEVICES=2,3 CUDA_VISIBLE_DEVICES=2,3 GPU_DEVICE_ORDINAL=2,3"),
            [2, 3]
        );
        assert_eq!(picked("GPU_DEVICE_ORDINAL=1"), [1]);
    }

    #[test]
    fn only_a_scheduler_grants() {
        let cases: [(&str, &[usize]); 8] = [
            ("CUDA_VISIBLE_DEVICES=0,1", &[]),
            ("SLURM_JOB_ID=1 CUDA_VISIBLE_DEVICES=0,1", &[]),
            ("SLURM_JOB_ID=1 SLURM_JOB_GPUS=2", &[2]),
            ("SLURM_JOB_ID=1 SLURM_JOB_GPUS=4,5,6,7", &[0, 1, 2, 3]),
            ("SLURM_JOB_ID=1 SLURM_JOB_GPUS=4,5,6,7 CUDA_VISIBLE_DEVICES=1", &[1]),
            ("SLURM_JOB_ID=1 SLURM_GPUS_ON_NODE=2", &[]),
            ("PBS_JOBID=1 CUDA_VISIBLE_DEVICES=GPU-a3ff", &[3]),
            ("PBS_JOBID=1", &[]),
        ];
        for (variables, expected) in cases {
            assert_eq!(
                environment(variables).granted(Vendor::Nvidia, &gpus("A A A A")),
                expected,
                "{variables}"
            );
        }
    }
}
