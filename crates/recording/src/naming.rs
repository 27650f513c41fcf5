//! File names: `<prefix><run>.r<rank>.<host>.<pid>.<number>.<ending>`.
//!
//! A name alone says whose file it is, so ranks need no lock and never read each other's files.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::host::Identity;

/// The ending of a file of chunks.
pub const CHUNKS: &str = "rec";

/// The ending of a Mantid timing log that was taken into the recording.
pub const TIMING_LOG: &str = "timing";

/// Makes a new file for `writer`. `stem` is the directory, a slash and any prefix.
pub fn create(stem: &Path, writer: &Identity, ending: &str) -> io::Result<(File, PathBuf)> {
    let host = writer.host.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let mut number = 0u32;
    loop {
        let mut path = OsString::from(stem);
        path.push(format!("{:016x}.r{}.{host}.{}.{number}.{ending}", writer.run, writer.rank, writer.pid));
        match File::options().read(true).write(true).create_new(true).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            created => return Ok((created?, path.into())),
        }
    }
}

/// The run and rank of a file that [`create`] named.
pub fn owner(path: &Path) -> Option<(u64, u32)> {
    let name = path.file_name()?.to_string_lossy();
    let parts: Vec<&str> = name.rsplitn(6, '.').collect();
    let &[CHUNKS | TIMING_LOG, _, _, _, rank, prefixed_run] = parts.as_slice() else { return None };
    let run = prefixed_run.get(prefixed_run.len().checked_sub(16)?..)?;
    Some((u64::from_str_radix(run, 16).ok()?, rank.strip_prefix('r')?.parse().ok()?))
}
