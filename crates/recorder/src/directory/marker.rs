//! The file that says which run is recording into a directory. The last recorder to leave removes it.
//!
//! Making it is the one step that is atomic on every cluster file system. It is empty while its maker checks
//! the directory, and then holds the run. Each rank locks the byte of its own number, so a marker without
//! locks was left by recorders that were killed. Such a one is never reused: the next has a higher
//! generation in its name, so that of several who find it dead only one can follow it.
//!
//! A process loses its locks when it closes any descriptor of the file, so it opens its own marker once.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};

const NAME: &str = ".recording-in-progress.";

/// A reader looks for no later generation. Each takes a run whose recorders were killed, and a `--force`.
const GENERATIONS_TRIED: u32 = 16;

pub fn generation_of(path: &Path) -> Option<u32> {
    path.file_name()?.to_str()?.strip_prefix(NAME)?.parse().ok()
}

pub struct Marker {
    path: PathBuf,
    file: File,
}

/// A lock for writing on `length` bytes, or with 0 on all from `start` on.
fn lock_on(start: u32, length: u32) -> libc::flock {
    let (l_type, l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
    libc::flock { l_type, l_whence, l_start: start.into(), l_len: length.into(), l_pid: 0 }
}

impl Marker {
    /// `None` if it is gone, or with `is_new` if it is there already.
    fn at(directory: &Path, generation: u32, is_new: bool) -> io::Result<Option<Self>> {
        let path = directory.join(format!("{NAME}{generation}"));
        let lost_race = if is_new { io::ErrorKind::AlreadyExists } else { io::ErrorKind::NotFound };
        match File::options().read(true).write(true).create_new(is_new).open(&path) {
            Ok(file) => Ok(Some(Self { path, file })),
            Err(cause)
                if cause.kind() == lost_race || cause.kind() == io::ErrorKind::StaleNetworkFileHandle =>
            {
                Ok(None)
            }
            Err(cause) => Err(cause),
        }
    }

    /// `None` if it is gone.
    pub fn open(directory: &Path, generation: u32) -> io::Result<Option<Self>> {
        Self::at(directory, generation, false)
    }

    /// The newest marker of a directory, which may be another user's.
    pub fn latest_for_reading(directory: &Path) -> Option<Self> {
        // Generations are few, and count up from the start, so trying them beats listing a large directory.
        let paths =
            (0..GENERATIONS_TRIED).rev().map(|generation| directory.join(format!("{NAME}{generation}")));
        paths.into_iter().find_map(|path| Some(Self { file: File::open(&path).ok()?, path }))
    }

    /// `None` if another process was faster.
    pub fn create(directory: &Path, generation: u32) -> io::Result<Option<Self>> {
        Self::at(directory, generation, true)
    }

    /// `None` while its maker has not decided.
    pub fn run(&self) -> Option<u64> {
        let mut digits = [0; 16];
        self.file.read_exact_at(&mut digits, 0).ok()?;
        u64::from_str_radix(str::from_utf8(&digits).ok()?, 16).ok()
    }

    pub fn set_run(&self, run: u64) -> io::Result<()> {
        self.file.write_all_at(format!("{run:016x}\n").as_bytes(), 0)?;
        // On NFS, other hosts would otherwise see it only when it is closed.
        self.file
            .sync_data()
            .or_else(|cause| if cause.kind() == io::ErrorKind::InvalidInput { Ok(()) } else { Err(cause) })
    }

    /// Whether a living process has a lock on it. `None` on a file system without locks.
    pub fn is_locked(&self) -> Option<bool> {
        self.would_block(lock_on(0, 0))
    }

    /// Whether the recorder of `rank` has its lock. `None` on a file system without locks.
    pub fn is_locked_by(&self, rank: u32) -> Option<bool> {
        self.would_block(lock_on(rank, 1))
    }

    fn would_block(&self, mut lock: libc::flock) -> Option<bool> {
        fcntl(&self.file, FcntlArg::F_GETLK(&mut lock)).ok()?;
        Some(i32::from(lock.l_type) != libc::F_UNLCK)
    }

    /// False if another process holds that lock, or has removed the marker. Without locks it is true.
    pub fn lock_for(&self, rank: u32) -> bool {
        self.try_lock(lock_on(rank, 1)) && self.is_in_place()
    }

    fn try_lock(&self, lock: libc::flock) -> bool {
        !matches!(fcntl(&self.file, FcntlArg::F_SETLK(&lock)), Err(Errno::EACCES | Errno::EAGAIN))
    }

    fn is_in_place(&self) -> bool {
        let inode = |file: io::Result<fs::Metadata>| file.ok().map(|file| file.ino());
        inode(self.path.metadata()).is_some_and(|in_place| Some(in_place) == inode(self.file.metadata()))
    }

    /// Gives up our own lock, and removes the marker if no other process has one.
    pub fn leave(&self) {
        // Unlocking first keeps two ranks that leave together from each deferring to the other.
        self.try_lock(libc::flock { l_type: libc::F_UNLCK as _, ..lock_on(0, 0) });
        if self.try_lock(lock_on(0, 0)) && self.is_in_place() {
            let _ = fs::remove_file(&self.path);
        }
    }
}
