//! File names: `<prefix><run>.r<rank>.<host>.<pid>.<number>.<ending>`.
//!
//! A name alone says whose file it is, so writers never read each other's files.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use arrayvec::ArrayVec;

use crate::host::Identity;

/// The ending of a file of chunks.
pub const CHUNKS: &str = "rec";

/// The ending of a Mantid timing log that was taken into the recording.
pub const TIMING_LOG: &str = "timing";

/// A path that needs no allocator.
pub type PathBytes = ArrayVec<u8, { libc::PATH_MAX as usize }>;

/// Opens a file for reading and writing. `path` ends in NUL, so `File::open`'s copy of it is not needed.
pub fn open_in_place(path: &[u8], more_flags: libc::c_int) -> io::Result<File> {
    let path = CStr::from_bytes_with_nul(path).map_err(|_| io::ErrorKind::InvalidFilename)?;
    // SAFETY: the path ends in NUL.
    let descriptor = unsafe { libc::open(path.as_ptr(), libc::O_RDWR | libc::O_CLOEXEC | more_flags, 0o666) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

/// A host's name as file names spell it.
pub fn spelt_host(host: &str) -> impl Iterator<Item = char> {
    host.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '-' })
}

/// Like [`create`], with no allocation. It leaves the file's path and a NUL in `path`.
pub fn create_in_place(
    stem: &Path,
    writer: &Identity,
    ending: &str,
    path: &mut PathBytes,
) -> io::Result<File> {
    let spell = |number: u32, path: &mut PathBytes| {
        path.clear();
        path.write_all(stem.as_os_str().as_bytes())?;
        write!(path, "{:016x}.r{}.", writer.run, writer.rank)?;
        spelt_host(&writer.host).try_for_each(|letter| write!(path, "{letter}"))?;
        write!(path, ".{}.{number}.{ending}\0", writer.pid)
    };
    let mut number = 0;
    loop {
        spell(number, path).map_err(|_| io::ErrorKind::InvalidFilename)?;
        match open_in_place(path, libc::O_CREAT | libc::O_EXCL) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            created => return created,
        }
    }
}

/// Makes a new file for `writer`. `stem` is the directory, a slash and any prefix.
pub fn create(stem: &Path, writer: &Identity, ending: &str) -> io::Result<(File, PathBuf)> {
    let mut path = PathBytes::new();
    let file = create_in_place(stem, writer, ending, &mut path)?;
    path.pop();
    Ok((file, OsStr::from_bytes(&path).into()))
}

/// What a file's name says of its writer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub run: u64,
    pub rank: u32,
    /// As [`spelt_host`] gives it.
    pub host: String,
    pub pid: u32,
}

/// `None` unless [`create`] could have named the file.
pub fn owner(path: &Path) -> Option<Owner> {
    let name = path.file_name()?.to_string_lossy();
    let parts: Vec<&str> = name.rsplitn(6, '.').collect();
    let &[CHUNKS | TIMING_LOG, _, pid, host, rank, prefixed_run] = parts.as_slice() else { return None };
    let run = prefixed_run.get(prefixed_run.len().checked_sub(16)?..)?;
    Some(Owner {
        run: u64::from_str_radix(run, 16).ok()?,
        rank: rank.strip_prefix('r')?.parse().ok()?,
        host: host.to_owned(),
        pid: pid.parse().ok()?,
    })
}
