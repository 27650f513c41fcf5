//! Reading several trace files as the ranks of one run.

use std::path::{Path, PathBuf};

use perfloom_input::{ReadError, ReadOptions};
use perfloom_model::Profile;
use rayon::prelude::*;

use crate::assemble;
use crate::capture::Capture;

/// Reads `files` in parallel, as the ranks of one run. A file may hold several captures.
pub fn read_all(
    files: &[PathBuf],
    options: &ReadOptions,
    read: impl Fn(&Path, &ReadOptions) -> Result<Vec<Capture>, ReadError> + Sync,
) -> Result<Profile, ReadError> {
    // Files that do not tell their rank are numbered in this order, in which `9` comes before `10`.
    let mut files: Vec<&PathBuf> = files.iter().collect();
    files.sort_by_key(|path| (path.as_os_str().len(), *path));
    let own = &files[options.team.share(files.len())];
    let captures: Vec<_> = own.par_iter().map(|path| read(path, options)).collect();
    let captures = captures.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
    Ok(assemble::run(captures, &options.team)?)
}
