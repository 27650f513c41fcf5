//! Directories that last only as long as the work in them, however the program ends.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::unfinished;

/// Only the owner can enter it, so an output has no other reader until its modes are final.
#[derive(Debug)]
pub struct Scratch(pub(crate) PathBuf);

impl Scratch {
    pub(crate) fn beside(path: &Path) -> io::Result<Self> {
        Self::make(path.parent().unwrap_or(path), unfinished::PREFIX)
    }

    /// For files that are no output. `prefix` must start as every scratch directory's name does, or a signal would leave the directory behind.
    pub fn within(parent: &Path, prefix: &str) -> io::Result<Self> {
        debug_assert!(prefix.starts_with(unfinished::PREFIX));
        unfinished::prepare();
        Self::make(parent, prefix)
    }

    fn make(parent: &Path, prefix: &str) -> io::Result<Self> {
        let mut unfinished = unfinished::lock();
        let mut builder = tempfile::Builder::new();
        builder.prefix(prefix).permissions(Permissions::from_mode(0o700));
        // The error would name the scratch directory, which the user never heard of.
        let made = builder.tempdir_in(parent).map_err(|cause| cause.kind())?;
        let directory = made.keep();
        unfinished.add(&directory);
        Ok(Self(directory))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
        unfinished::lock().forget(&self.0);
    }
}
