//! Makes the directory of a recording ready, with no lock between ranks.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use perfloom_recording::naming;

/// The viewer's page, which is made from the recording beside it.
pub const PAGE: &str = "report.html";

/// The other files that may be made from a recording.
pub const PERFETTO: &str = "perfetto-trace.proto";
pub const ROCPD: &str = "rocpd.db";
pub const TABLES: [&str; 4] =
    ["profile-names.txt", "profile-names.json", "profile-contexts.txt", "profile-contexts.json"];

/// The name of one of those files, for a rank that has siblings.
pub fn of_rank(name: &str, rank: u32) -> String {
    name.replace('.', &format!("-{rank}."))
}

/// Whether `path` was made from the recording of one of `ranks`, whatever its prefix.
fn is_made_from(path: &Path, ranks: &BTreeSet<u32>) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let rank =
        name.rsplit(['-', '.']).nth(1).and_then(|rank| rank.parse().ok()).filter(|rank| ranks.contains(rank));
    let is_it =
        |made: &&str| name.ends_with(made) || rank.is_some_and(|rank| name.ends_with(&of_rank(made, rank)));
    !ranks.is_empty() && [PERFETTO, ROCPD].iter().chain(&TABLES).any(is_it)
}

#[derive(Debug, thiserror::Error)]
pub enum DirectoryError {
    #[error("{}: it holds an earlier recording; choose another name, or add --force to replace that", .0.display())]
    Occupied(PathBuf),
    #[error("{}: this directory holds other files and no recording; choose a new or empty one", .0.display())]
    Foreign(PathBuf),
    #[error("{}: cannot record there: {cause}; choose a directory that you may write to", path.display())]
    Unusable { path: PathBuf, cause: io::Error },
}

impl DirectoryError {
    /// A full disk must not keep the job from running.
    pub fn is_full_disk(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        matches!(self, Self::Unusable { cause, .. } if matches!(cause.kind(), StorageFull | QuotaExceeded))
    }
}

fn unusable(path: &Path) -> impl Fn(io::Error) -> DirectoryError {
    move |cause| DirectoryError::Unusable { path: path.to_owned(), cause }
}

/// Makes `directory` hold no files but those of other ranks of `run`. `force` deletes earlier
/// recordings with what `record` made from them, and nothing else.
pub fn claim(
    directory: &Path,
    (run, rank): (u64, u32),
    has_siblings: bool,
    force: bool,
) -> Result<(), DirectoryError> {
    let list = || fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
    let paths = fs::create_dir_all(directory).and_then(|()| list()).map_err(unusable(directory))?;
    nix::unistd::access(directory, nix::unistd::AccessFlags::W_OK)
        .map_err(io::Error::from)
        .map_err(unusable(directory))?;
    let owned: Vec<(&PathBuf, (u64, u32))> =
        paths.iter().filter_map(|path| Some((path, naming::owner(path)?))).collect();
    // Siblings may have deleted the earlier recording, and not yet begun their own.
    if owned.is_empty() && !paths.is_empty() && !(force && has_siblings) {
        return Err(DirectoryError::Foreign(directory.to_owned()));
    }
    let mut replaced = BTreeSet::new();
    // Some launchers give two launches the same id. A file of our own rank then gives it away.
    for (earlier, (_, rank)) in owned.into_iter().filter(|(_, owner)| owner.0 != run || owner.1 == rank) {
        if !force {
            return Err(DirectoryError::Occupied(directory.to_owned()));
        }
        match fs::remove_file(earlier) {
            // Another rank was faster.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            removed => removed.map_err(unusable(earlier))?,
        }
        // It shows the earlier recording, and not every run writes a new one.
        let _ = fs::remove_file(directory.join(PAGE));
        replaced.insert(rank);
    }
    paths.iter().filter(|path| is_made_from(path, &replaced)).for_each(|path| drop(fs::remove_file(path)));
    Ok(())
}

/// `path`, then `path.1`, `path.2` and so on.
pub fn numbered(path: &Path) -> impl Iterator<Item = PathBuf> {
    let path: PathBuf = path.components().collect();
    (0u32..).map(move |number| {
        let mut name = OsString::from(&path);
        name.push(if number == 0 { String::new() } else { format!(".{number}") });
        name.into()
    })
}

/// Makes a new directory: `path` if that is free, else the first free numbered name.
pub fn fresh(path: &Path) -> Result<PathBuf, DirectoryError> {
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(unusable(path))?;
    let made = numbered(path).map(|candidate| fs::create_dir(&candidate).map(|()| candidate));
    let mut made =
        made.filter(|made| !made.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::AlreadyExists));
    made.next().unwrap_or_else(|| Err(io::ErrorKind::AlreadyExists.into())).map_err(unusable(path))
}

/// Like [`fresh`], for a rank: the first numbered name that [`claim`] accepts. Every rank's
/// second recording then goes to the same second directory.
pub fn fresh_for_rank(path: &Path, owner: (u64, u32)) -> Result<PathBuf, DirectoryError> {
    let claims = numbered(path).map(|candidate| claim(&candidate, owner, true, false).map(|()| candidate));
    let mut settled = claims
        .filter(|claim| !matches!(claim, Err(DirectoryError::Occupied(_) | DirectoryError::Foreign(_))));
    settled.next().unwrap_or_else(|| Err(DirectoryError::Occupied(path.to_owned())))
}
