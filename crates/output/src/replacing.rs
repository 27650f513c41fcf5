//! The one rule for what `--force` may delete.
//!
//! A file is replaced by a file, as the user named exactly that one. A directory is replaced only if it is
//! an earlier output of the same kind with nothing added. An input is never replaced.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use perfloom_model::source_files::Audience;
use walkdir::WalkDir;

use crate::OutputError;

/// Tells whether perfloom wrote the file or directory at a path, which counts from the output's top.
pub type OwnFiles = Box<dyn Fn(&Path) -> bool>;

/// A kind of output that is a directory.
#[derive(Clone, Copy)]
pub struct DirectoryKind {
    /// With its article, as in "a store".
    pub name: &'static str,
    /// `None` if the directory is not of this kind.
    pub own_files: fn(&Path) -> Option<OwnFiles>,
}

/// What an output may take the place of.
pub(crate) struct Rule {
    /// The output's path as the user gave it.
    pub shown: PathBuf,
    /// `None` for an output that is one file.
    pub kind: Option<DirectoryKind>,
    pub force: bool,
}

/// Who could read what is replaced, and with which permission bits.
pub(crate) struct Replaced {
    pub audience: Audience,
    pub mode: u32,
}

impl Rule {
    /// Fails if replacing `path` would delete one of `inputs`, by whatever links either is named.
    pub fn spare<'a>(
        &self,
        path: &Path,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<(), OutputError> {
        let Ok(target) = path.canonicalize() else { return Ok(()) };
        for input in inputs {
            let Ok(real) = input.canonicalize() else { continue };
            if real == target {
                return Err(OutputError::IsInput(self.shown.clone()));
            }
            if self.kind.is_some() && real.starts_with(&target) {
                return Err(OutputError::HoldsInput { path: self.shown.clone(), input: input.clone() });
            }
        }
        Ok(())
    }

    /// Fails unless what is at `path` may be deleted. `None` if nothing is there.
    pub fn check(&self, path: &Path) -> Result<Option<Replaced>, OutputError> {
        let Ok(entry) = path.symlink_metadata() else { return Ok(None) };
        // A link that leads nowhere is all that would be lost.
        let metadata = path.metadata().unwrap_or(entry);
        let is_file = metadata.is_file() || metadata.is_symlink();
        if self.kind.is_none() && !is_file {
            return Err(OutputError::NotFile(self.shown.clone()));
        }
        let is_empty_directory = path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        if !self.force && !is_empty_directory {
            return Err(OutputError::Exists(self.shown.clone()));
        }
        let mut replaced = Replaced { audience: Audience::Everyone, mode: metadata.mode() };
        if let Ok(real) = path.canonicalize() {
            replaced.audience = Audience::of_path(&real, Some(path));
        }
        match self.kind {
            None => {}
            Some(_) if is_empty_directory => {}
            // `mktemp` leaves an empty file, whose mode says nothing of who may pass through a directory.
            Some(_) if metadata.is_symlink() || (is_file && metadata.len() == 0) => replaced.mode = 0o777,
            Some(kind) => replaced.audience = replaced.audience.intersect(self.check_contents(path, kind)?),
        }
        Ok(Some(replaced))
    }

    /// Returns those who may read all that the directory holds.
    fn check_contents(&self, directory: &Path, kind: DirectoryKind) -> Result<Audience, OutputError> {
        let path = self.shown.clone();
        let Some(is_own) = directory.is_dir().then(|| (kind.own_files)(directory)).flatten() else {
            return Err(OutputError::OtherKind { path, kind: kind.name });
        };
        let mut audience = Audience::Everyone;
        for entry in WalkDir::new(directory).min_depth(1).contents_first(true) {
            let entry = entry
                .map_err(|cause| OutputError::Unlistable { path: path.clone(), source: cause.into() })?;
            let inside = entry.path().strip_prefix(directory).unwrap_or(entry.path());
            // No output has links or special files.
            let is_plain = entry.file_type().is_file() || entry.file_type().is_dir();
            if !is_plain || !is_own(inside) {
                return Err(OutputError::HoldsOtherFile { path, entry: inside.to_owned() });
            }
            audience = audience.intersect(Audience::of_entry(entry.path()));
        }
        Ok(audience)
    }
}
