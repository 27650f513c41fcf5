//! Finding writers of a recording that hold no lock that we can see: a job that stamps on after its recorder
//! has gone, and recorders on a file system whose locks are missing or end at the host.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use perfloom_recording_codec::{host, naming};

use super::contents::RecordingFile;
use super::marker::Marker;
use crate::procfs;

/// How many files are watched. Each rank has a few, and any living rank gives the run away.
const WATCHED_FILES: usize = 64;

/// A file that has not changed for this long is not watched. It allows for clocks that differ a little.
const RECENT: Duration = Duration::from_secs(30);

/// A recorder writes at least once a second.
const WATCHING_TIME: Duration = Duration::from_millis(1500);

/// A recorder on another host is taken to be at work for this long after its last write.
const JUST_WRITTEN: Duration = Duration::from_secs(5);

/// The agent keeps the file that it writes mapped.
fn is_mapped_by_its_writer(file: &RecordingFile) -> bool {
    let name = file.path.file_name().unwrap_or_default().as_bytes();
    // A main thread that has left shows no mappings.
    let maps_of =
        |tid| fs::read(format!("{}/maps", procfs::directory(tid))).ok().filter(|maps| !maps.is_empty());
    let of_another_thread = || procfs::threads(file.owner.pid).into_iter().find_map(maps_of);
    let maps = maps_of(file.owner.pid).or_else(of_another_thread).unwrap_or_default();
    maps.split(|&byte| byte == b'\n').any(|line| line.ends_with(name))
}

/// Opening the file makes NFS ask its server.
fn size_and_time(file: &RecordingFile) -> Option<(u64, SystemTime)> {
    let facts = File::open(&file.path).and_then(|file| file.metadata()).ok()?;
    Some((facts.len(), facts.modified().ok()?))
}

/// `has_locks` says that recorders on this host would have been found by their locks.
pub fn is_being_written(files: &[&RecordingFile], has_locks: bool) -> bool {
    let this_host: String = naming::spelt_host(&host::name()).collect();
    let is_local = |file: &RecordingFile| file.owner.host == this_host;
    if files.iter().any(|file| is_local(file) && is_mapped_by_its_writer(file)) {
        return true;
    }
    let unseen = files.iter().filter(|file| !has_locks || !is_local(file)).take(WATCHED_FILES);
    let is_recent = |time: SystemTime| !time.elapsed().is_ok_and(|age| age > RECENT);
    let watched: Vec<_> = unseen
        .filter_map(|file| Some((file, size_and_time(file).filter(|(_, time)| is_recent(*time))?)))
        .collect();
    if !watched.is_empty() {
        std::thread::sleep(WATCHING_TIME);
    }
    watched.iter().any(|(file, before)| size_and_time(file).is_some_and(|now| now != *before))
}

/// Whether any recorder has its lock in `directory`. One that has a lock there must not ask, as it would lose it.
pub fn has_recorders(directory: &Path) -> bool {
    Marker::latest_for_reading(directory).is_some_and(|marker| marker.is_locked() == Some(true))
}

/// Whether a file of a recording still has its writer. So far it had `bytes_read` and no end, and its last record
/// was of `last_record`. This does not wait. A recorder must not ask about its own directory, as it would lose its lock.
pub fn has_writer(path: &Path, bytes_read: u64, last_record: SystemTime) -> bool {
    let Some(owner) = naming::owner(path) else { return false };
    let file = RecordingFile { path: path.to_owned(), owner };
    let is_local = naming::spelt_host(&host::name()).eq(file.owner.host.chars());
    if is_local && is_mapped_by_its_writer(&file) {
        return true;
    }
    let directory = Path::new(".").join(path.parent().unwrap_or(path));
    let marker = Marker::latest_for_reading(&directory).filter(|marker| marker.run() == Some(file.owner.run));
    let is_locked = marker.as_ref().map(|marker| marker.is_locked_by(file.owner.rank));
    // The size is taken last, to catch a recorder that has ended since the file was read.
    let Some((size, written)) = size_and_time(&file) else { return false };
    let is_fresh = |time: SystemTime| time.elapsed().unwrap_or_else(|ahead| ahead.duration()) <= JUST_WRITTEN;
    // A copy has a fresh time too, so that counts only beside a marker.
    let is_just_written = (marker.is_some() && is_fresh(written)) || (!is_local && is_fresh(last_record));
    size > bytes_read
        || match is_locked {
            Some(Some(true)) => true,
            Some(Some(false)) if is_local => false,
            // Locks may be missing, or end at the host. There a rank that leaves also removes the marker.
            _ => is_just_written,
        }
}
