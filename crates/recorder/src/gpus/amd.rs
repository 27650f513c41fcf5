//! AMD's GPUs, from what the kernel's drivers `amdgpu` and `amdkfd` show in sysfs.

use std::fs;
use std::path::{Path, PathBuf};

use super::driver::{Device, Driver, Reading, User};
use crate::procfs::{keyed_number, numbered_entries};

struct Files {
    /// The number by which the list of processes knows the GPU.
    id: u64,
    directory: PathBuf,
    sensors: Option<PathBuf>,
}

pub struct Sysfs {
    devices: Vec<Device>,
    files: Vec<Files>,
    /// It has a directory for each process that has opened the driver.
    processes: PathBuf,
}

fn text(path: PathBuf) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
}

fn number(path: PathBuf) -> Option<u64> {
    text(path)?.parse().ok()
}

impl Sysfs {
    /// ROCm numbers the GPUs in the order of their nodes, and leaves out those that it may not use.
    pub fn list(root: &Path) -> Self {
        let driver = root.join("sys/class/kfd/kfd");
        let mut nodes = numbered_entries(&driver.join("topology/nodes").to_string_lossy());
        nodes.sort_unstable();
        let describe = |node| {
            let node = driver.join(format!("topology/nodes/{node}"));
            // A processor has the id 0. A control group that hides a GPU also denies these files.
            let id = number(node.join("gpu_id")).filter(|&id| id != 0)?;
            let properties = text(node.join("properties"))?;
            let render_node = format!("renderD{}", keyed_number(&properties, "drm_render_minor ")?);
            // A container has the device files only of its own GPUs.
            root.join("dev/dri").join(&render_node).metadata().ok()?;
            let directory = root.join("sys/class/drm").join(&render_node).join("device");
            let sensors = directory.join("hwmon").read_dir().into_iter().flatten().flatten().next();
            let unique_id = keyed_number(&properties, "unique_id ").filter(|&id| id != 0);
            let uuid = unique_id.map_or(render_node, |id| format!("GPU-{id:016x}"));
            let architecture = keyed_number(&properties, "gfx_target_version ").map(|version| {
                format!("AMD gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100)
            });
            let name =
                text(directory.join("product_name")).or(architecture).unwrap_or_else(|| "AMD GPU".to_owned());
            Some((uuid, name, Files { id, directory, sensors: sensors.map(|entry| entry.path()) }))
        };
        let numbered = nodes.into_iter().filter_map(describe).enumerate();
        let (devices, files) = numbered
            .map(|(index, (uuid, name, files))| (Device { index, uuid, older_id: None, name }, files))
            .unzip();
        Self { devices, files, processes: driver.join("proc") }
    }
}

impl Driver for Sysfs {
    fn devices(&self) -> &[Device] {
        &self.devices
    }

    fn users(&self, device: usize) -> Vec<User> {
        let user = |pid: u32| {
            let bytes = number(self.processes.join(format!("{pid}/vram_{}", self.files[device].id)))?;
            (bytes > 0).then_some(User { pid, bytes: Some(bytes) })
        };
        numbered_entries(&self.processes.to_string_lossy()).into_iter().filter_map(user).collect()
    }

    fn read(&self, device: usize) -> Reading {
        let Files { directory, sensors, .. } = &self.files[device];
        // Newer GPUs tell the power of the moment in place of a mean.
        let microwatts =
            ["power1_average", "power1_input"].iter().find_map(|name| number(sensors.as_ref()?.join(name)));
        Reading {
            busy_percent: number(directory.join("gpu_busy_percent")),
            used_bytes: number(directory.join("mem_info_vram_used")),
            capacity: number(directory.join("mem_info_vram_total")),
            milliwatts: microwatts.map(|microwatts| microwatts / 1000),
        }
    }
}
