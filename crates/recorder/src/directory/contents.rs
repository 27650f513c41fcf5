//! What lies in a directory, sorted by what it is to a recorder.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use perfloom_recording_codec::naming::{self, Owner};

use super::marker::generation_of;
use super::products::{PAGE, is_our_page, made_from};

pub struct RecordingFile {
    pub path: PathBuf,
    pub owner: Owner,
}

#[derive(Default)]
pub struct Contents {
    /// The generations of its markers, in order.
    pub markers: Vec<u32>,
    pub recording: Vec<RecordingFile>,
    /// What else it holds, each with whether it is a plain file.
    others: Vec<(PathBuf, bool)>,
}

impl Contents {
    pub fn of(directory: &Path) -> io::Result<Self> {
        let mut contents = Self::default();
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            let (path, is_file) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_file()));
            match (generation_of(&path), naming::owner(&path)) {
                (Some(generation), _) => contents.markers.push(generation),
                (_, Some(owner)) if is_file => contents.recording.push(RecordingFile { path, owner }),
                _ => contents.others.push((path, is_file)),
            }
        }
        contents.markers.sort_unstable();
        Ok(contents)
    }

    /// Whether it has files, and none of a recording.
    pub fn is_foreign(&self) -> bool {
        self.recording.is_empty() && !self.others.is_empty()
    }

    /// Deletes `files`, which are among the recording's, and what `record` made from them.
    pub fn delete(&self, files: &[&RecordingFile]) -> io::Result<()> {
        let products: HashSet<PathBuf> =
            files.iter().flat_map(|file| made_from(&file.path, &file.owner)).collect();
        let is_product = |path: &PathBuf| {
            products.contains(path) || (!files.is_empty() && path.ends_with(PAGE) && is_our_page(path))
        };
        let products = self.others.iter().filter(|(path, is_file)| *is_file && is_product(path));
        for path in files.iter().map(|file| &file.path).chain(products.map(|(path, _)| path)) {
            match keep_readers_out(path).and_then(|()| fs::remove_file(path)) {
                // Another rank was faster.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                removed => removed?,
            }
        }
        Ok(())
    }
}

/// Closes a file's directory to those who may not read the file, so that they cannot read what replaces it.
/// Many processes write that, each under the job's own umask.
fn keep_readers_out(file: &Path) -> io::Result<()> {
    let directory = file.parent().unwrap_or(file);
    let (of_file, of_directory) =
        (file.metadata()?.permissions().mode(), directory.metadata()?.permissions().mode());
    let shut_out: u32 = [0o070, 0o007].into_iter().filter(|class| of_file & class & 0o444 == 0).sum();
    if of_directory & shut_out == 0 {
        return Ok(());
    }
    match fs::set_permissions(directory, fs::Permissions::from_mode(of_directory & !shut_out)) {
        // The directory is another user's to decide on.
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        outcome => outcome,
    }
}

pub fn holds_run(directory: &Path, run: u64) -> bool {
    Contents::of(directory).is_ok_and(|contents| contents.recording.iter().any(|file| file.owner.run == run))
}

pub fn holds_recording(directory: &Path) -> bool {
    fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| naming::owner(&entry.path()).is_some())
}
