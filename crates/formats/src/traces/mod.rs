//! Timelines in other tools' formats: Chrome trace JSON, Perfetto protobuf and rocpd.
//!
//! The three say much the same in different bytes. So each reader only decodes, into a
//! [`capture::Capture`], and `assemble` makes the model of that. Likewise `export` lays a profile out
//! once, and each writer only encodes.

mod assemble;
mod capture;
pub mod chrome;
mod defects;
mod export;
mod kinds;
mod manifest;
pub mod perfetto;
pub mod rocpd;

use std::path::{Path, PathBuf};

pub use export::{Curve, Layout};
use perfloom_model::Profile;
use rayon::prelude::*;

use crate::{ReadError, ReadOptions};
use capture::Capture;

/// Whether a file that starts so was written by one of our writers.
pub(crate) fn is_export(head: &[u8]) -> bool {
    chrome::is_export(head) || perfetto::is_export(head) || rocpd::is_export(head)
}

/// Reads `files` in parallel, as the ranks of one run. A file may hold several captures.
fn read_all(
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
    Ok(assemble::run(captures, &options.team))
}
