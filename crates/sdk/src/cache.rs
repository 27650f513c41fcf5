//! A private copy of the agent, for `record` to put into a job.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use perfloom_recording_codec::timer_ring::{LIBRARY_NAME, MPI_LIBRARY_NAME};
use perfloom_recording_codec::{host, stable_hash};

/// One build of the agent.
pub struct Agent {
    name: &'static str,
    bytes: &'static [u8],
}

pub static AGENT: Agent =
    Agent { name: LIBRARY_NAME, bytes: include_bytes!(concat!(env!("OUT_DIR"), "/libperfloom_agent.so")) };

/// The same with the probe for MPI.
pub static MPI_AGENT: Agent = Agent {
    name: MPI_LIBRARY_NAME,
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/libperfloom_agent_mpi.so")),
};

fn user() -> u32 {
    // SAFETY: the call takes no arguments.
    unsafe { libc::geteuid() }
}

/// The path of the agent in the user's cache, or else in a directory of theirs among the temporary files.
/// The error says what is wrong with each.
pub fn cached_agent(agent: &Agent) -> Result<PathBuf, String> {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache =
        cache.or_else(|| Some(std::env::home_dir()?.join(".cache"))).filter(|cache| cache.is_absolute());
    let temporary = std::path::absolute(std::env::temp_dir()).ok();
    let directories = [
        cache.map(|cache| cache.join("perfloom")),
        temporary.map(|it| it.join(format!("perfloom-{}", user()))),
    ];
    let mut faults = Vec::new();
    for directory in directories.into_iter().flatten() {
        match unpack(agent, &directory) {
            Ok(path) => return Ok(path),
            Err(cause) => faults.push(format!("{}: {cause}", directory.display())),
        }
    }
    Err(faults.join("; "))
}

fn unpack(agent: &Agent, directory: &Path) -> io::Result<PathBuf> {
    // These separate the entries of LD_PRELOAD, and those of Kokkos's list of tools.
    if directory.as_os_str().as_bytes().iter().any(|byte| b": ;".contains(byte)) {
        return Err(io::Error::other("a library's path cannot hold a space, a colon or a semicolon"));
    }
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    // Jobs will run this code, so nobody else may be able to swap it.
    let found = fs::symlink_metadata(directory)?;
    if !found.is_dir() || found.uid() != user() || found.mode() & 0o022 != 0 {
        return Err(io::Error::other("it is not a directory that only you can write to"));
    }
    let path = directory.join(format!("{}-{:016x}.so", agent.name, stable_hash(agent.bytes)));
    if !fs::metadata(&path).is_ok_and(|file| file.len() == agent.bytes.len() as u64) {
        // Ranks on many hosts may do this at once.
        let scratch = directory.join(format!(".{}-{}", host::name(), std::process::id()));
        let written = fs::write(&scratch, agent.bytes).and_then(|()| fs::rename(&scratch, &path));
        written.inspect_err(|_| drop(fs::remove_file(&scratch)))?;
    }
    // The job's loader would fail in the same way, and complain in the job's own output.
    // SAFETY: the mapping is dropped unread.
    match unsafe { memmap2::MmapOptions::new().map_exec(&File::open(&path)?) } {
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
            Err(io::Error::other("its file system does not allow programs to run (noexec)"))
        }
        mapped => mapped.map(|_| path),
    }
}
