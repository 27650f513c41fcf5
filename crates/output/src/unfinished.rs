//! The scratch directories of outputs that are being written, for a program that must end early.

use std::ffi::{CString, OsStr};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use nix::sys::signal::{SigSet, SigmaskHow};

/// They are C strings, so that a process with no memory left can still pass them to `exec`. The lock is
/// also held while one is made, and while an output is swapped in, which takes two renames.
static DIRECTORIES: Mutex<Vec<CString>> = Mutex::new(Vec::new());

/// How the name of every scratch directory starts.
pub(crate) const PREFIX: &str = ".perfloom-";

static PREPARATION: OnceLock<fn()> = OnceLock::new();

/// Has `prepare` run before a scratch directory is made that is not an output's. So a command that writes
/// nothing catches signals only once it has something to remove.
pub fn prepare_with(prepare: fn()) {
    let _ = PREPARATION.set(prepare);
}

pub(crate) fn prepare() {
    PREPARATION.get().into_iter().for_each(|prepare| prepare());
}

/// While this is held, no output is begun or put in place.
pub struct Unfinished {
    directories: MutexGuard<'static, Vec<CString>>,
    /// A signal's handler would wait in vain for a lock that its own thread holds. Fields are dropped in
    /// order, so signals are let in only after the lock is free.
    _blocked: Option<BlockedSignals>,
}

/// The mask that the thread had before.
struct BlockedSignals(SigSet);

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        let _ = self.0.thread_set_mask();
    }
}

pub fn lock() -> Unfinished {
    let blocked = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK).ok().map(BlockedSignals);
    let directories = DIRECTORIES.lock().unwrap_or_else(PoisonError::into_inner);
    Unfinished { directories, _blocked: blocked }
}

/// It neither waits nor allocates, so a signal handler may call it.
pub fn try_lock() -> Option<Unfinished> {
    Some(Unfinished { directories: DIRECTORIES.try_lock().ok()?, _blocked: None })
}

impl Unfinished {
    pub fn directories(&self) -> &[CString] {
        &self.directories
    }

    pub fn add(&mut self, directory: &Path) {
        self.directories.extend(CString::new(directory.as_os_str().as_bytes()));
    }

    pub fn forget(&mut self, directory: &Path) {
        self.directories.retain(|listed| listed.as_bytes() != directory.as_os_str().as_bytes());
    }

    pub fn remove_all(&self) {
        for directory in self.directories() {
            remove(Path::new(OsStr::from_bytes(directory.as_bytes())));
        }
    }
}

/// Removes a scratch directory that other ranks may still be adding files to. Any other path is left alone.
pub fn remove(directory: &Path) {
    if !directory.file_name().is_some_and(|name| name.as_bytes().starts_with(PREFIX.as_bytes())) {
        return;
    }
    // The rename takes the directory from them.
    let doomed = directory.with_extension("gone");
    let _ = fs::rename(directory, &doomed);
    // Another rank may have renamed it, and be killed before it is done.
    let _ = fs::remove_dir_all(&doomed);
}
