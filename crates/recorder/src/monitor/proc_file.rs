//! Small files under `/proc`, kept open because opening one costs more than reading it.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::limits::descriptor_limit;

/// The upper half of the descriptors is left to what needs them more.
pub fn may_stay_open(descriptor: &impl AsRawFd) -> bool {
    (descriptor.as_raw_fd() as u64) < descriptor_limit() / 2
}

pub struct ProcFile {
    path: PathBuf,
    file: Option<File>,
}

impl ProcFile {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), file: None }
    }

    /// Calls `parse` on the file's present text. `None` if its process is gone or not ours.
    pub fn read<T>(&mut self, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let file = self.file.take().or_else(|| File::open(&self.path).ok())?;
        let mut bytes = [0; 1536];
        let length = file.read_at(&mut bytes, 0);
        // An open file stays tied to its process, even if the pid is used again.
        self.file = Some(file).filter(may_stay_open);
        parse(&String::from_utf8_lossy(&bytes[..length.ok()?]))
    }
}
