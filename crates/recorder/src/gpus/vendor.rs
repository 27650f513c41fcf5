//! The makers of GPUs, and how each one's driver is found.

use std::path::Path;

use super::driver::Driver;
use super::{amd, nvidia};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vendor {
    Nvidia,
    Amd,
}

impl Vendor {
    pub const ALL: [Self; 2] = [Self::Nvidia, Self::Amd];

    /// A process that computes on this vendor's GPUs has one of these open. The second of NVIDIA's is that of WSL.
    pub fn device_files(self) -> &'static [&'static str] {
        match self {
            Self::Nvidia => &["dev/nvidiactl", "dev/dxg"],
            Self::Amd => &["dev/kfd"],
        }
    }

    /// `root` is the directory that has `dev` and `sys`, here and in the next.
    pub fn is_present(self, root: &Path) -> bool {
        self.device_files().iter().any(|file| root.join(file).exists())
    }

    /// The error says why the GPUs cannot be read.
    pub fn connect(self, root: &Path) -> Result<Box<dyn Driver>, String> {
        Ok(match self {
            Self::Nvidia => Box::new(nvidia::Nvml::load()?),
            Self::Amd => Box::new(amd::Sysfs::list(root)),
        })
    }
}
