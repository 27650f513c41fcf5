//! Getting a directory for one run. Its ranks do not talk to each other, and must all arrive at the same.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use perfloom_recording_codec::host::monotonic_ns;
use perfloom_recording_codec::stable_hash;

use super::contents::{Contents, RecordingFile};
use super::marker::Marker;
use super::writers::is_being_written;

/// The maker of a marker that stays empty for this long has been killed.
const LONGEST_DECISION: Duration = Duration::from_secs(10);

/// A rank's lock that stays taken for this long is not that of a recorder which is just leaving.
const LONGEST_LEAVING: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum DirectoryError {
    #[error("{}: it holds an earlier recording", .0.display())]
    Occupied(PathBuf),
    #[error("{}: it holds a recording that is still being written", .0.display())]
    InUse(PathBuf),
    #[error("{}: this directory holds other files and no recording", .0.display())]
    Foreign(PathBuf),
    #[error("{}: cannot record there: {cause}", path.display())]
    Unusable { path: PathBuf, cause: io::Error },
}

impl DirectoryError {
    pub fn advice(&self) -> &'static str {
        match self {
            Self::Occupied(_) => "choose another name, or add --force to replace that",
            Self::InUse(_) => "choose another name, or wait for that job to end",
            Self::Foreign(_) => "choose a new or empty one",
            Self::Unusable { .. } => "choose a directory that you may write to",
        }
    }

    /// Whether the machine lacks space or descriptors, which is no mistake of the user's.
    pub fn is_shortage(&self) -> bool {
        let shortages = [libc::ENOSPC, libc::EDQUOT, libc::EFBIG, libc::EMFILE, libc::ENFILE, libc::ENOMEM];
        matches!(self, Self::Unusable { cause, .. } if cause.raw_os_error().is_some_and(|it| shortages.contains(&it)))
    }
}

fn unusable(path: &Path) -> impl Fn(io::Error) -> DirectoryError {
    move |cause| DirectoryError::Unusable { path: path.to_owned(), cause }
}

/// `path`, then `path.1`, `path.2` and so on.
pub fn numbered(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let first: PathBuf = path.components().collect();
    // A path such as `.` has no name of its own to add to.
    let named = if first.file_name().is_some() {
        first.clone()
    } else {
        first.canonicalize().unwrap_or(first.clone())
    };
    let later = (1u32..).map(move |number| {
        let mut name = OsString::from(&named);
        name.push(format!(".{number}"));
        name.into()
    });
    std::iter::once(first).chain(later)
}

/// A directory that holds no recording but this run's. No other recorder gets it while this lives.
pub struct Claim {
    pub directory: PathBuf,
    marker: Marker,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.marker.leave();
    }
}

/// One recorder.
#[derive(Clone, Copy)]
pub struct Claimant {
    pub run: u64,
    pub rank: u32,
    pub has_siblings: bool,
}

impl Claimant {
    /// `force` deletes an earlier recording with what `record` made from it, and nothing else.
    pub fn claim(self, directory: &Path, force: bool) -> Result<Claim, DirectoryError> {
        fs::create_dir_all(directory).map_err(unusable(directory))?;
        let started = Instant::now();
        loop {
            if let Some(claim) = self.try_claim(directory, force, started.elapsed())? {
                return Ok(claim);
            }
            if started.elapsed() > 2 * LONGEST_DECISION {
                return Err(DirectoryError::InUse(directory.to_owned()));
            }
            // Uneven pauses keep two that got in each other's way from doing so again.
            let pause = 2 + stable_hash(&monotonic_ns().to_le_bytes()) % 20;
            std::thread::sleep(Duration::from_millis(pause));
        }
    }

    /// Takes the first of the [`numbered`] names that is free. `force` holds only for `path` itself. Also
    /// returns why that was not to be had, if it was not.
    pub fn claim_first_free(
        self,
        path: &Path,
        force: bool,
    ) -> Result<(Claim, Option<DirectoryError>), DirectoryError> {
        // The directory that a sibling was refused may have become free since.
        let existing = numbered(path).take_while(|directory| self.has_siblings && directory.exists());
        let siblings_choice = existing.enumerate().find(|(_, directory)| self.is_expected_in(directory));
        let first_to_try = siblings_choice.map_or(0, |(number, _)| number);
        let mut refusal = (first_to_try > 0).then(|| DirectoryError::Occupied(path.to_owned()));
        for (number, directory) in numbered(path).enumerate().skip(first_to_try) {
            match self.claim(&directory, force && number == 0) {
                Ok(claim) => return Ok((claim, refusal)),
                Err(error) if error.is_shortage() || directory.symlink_metadata().is_err() => {
                    return Err(error);
                }
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        Err(DirectoryError::Occupied(path.to_owned()))
    }

    /// Whether siblings have taken `directory`, and this rank has not yet recorded there.
    fn is_expected_in(self, directory: &Path) -> bool {
        let Ok(contents) = Contents::of(directory) else { return false };
        let marker = contents.markers.last().and_then(|&newest| Marker::open(directory, newest).ok()?);
        let own_run = || contents.recording.iter().filter(|file| file.owner.run == self.run);
        (marker.is_some_and(|marker| marker.run() == Some(self.run)) || own_run().next().is_some())
            && own_run().all(|file| file.owner.rank != self.rank)
    }

    /// `None` if others are changing the directory, so that it must be looked at again.
    fn try_claim(
        self,
        directory: &Path,
        force: bool,
        waited: Duration,
    ) -> Result<Option<Claim>, DirectoryError> {
        let (fail, in_use) = (unusable(directory), || DirectoryError::InUse(directory.to_owned()));
        let contents = Contents::of(directory).map_err(&fail)?;
        let newest = contents.markers.last().copied();
        if let Some(generation) = newest {
            let Some(marker) = Marker::open(directory, generation).map_err(&fail)? else { return Ok(None) };
            match marker.run() {
                None if waited < LONGEST_DECISION => return Ok(None),
                Some(run) if run == self.run && marker.lock_for(self.rank) => {
                    return self
                        .join(Claim { directory: directory.to_owned(), marker }, &contents, force)
                        .map(Some);
                }
                Some(run) if run == self.run && waited < LONGEST_LEAVING => return Ok(None),
                _ if marker.is_locked() == Some(true) => return Err(in_use()),
                _ => {}
            }
        }
        // A refusal that needs no marker spares thousands of ranks from making one in turn. With `force`, a
        // sibling may have emptied the directory while it was listed.
        if !force {
            self.earlier_files(directory, &contents, force)?;
        }
        let generation = newest.map_or(0, |newest| newest.saturating_add(1));
        let Some(marker) = Marker::create(directory, generation).map_err(&fail)? else { return Ok(None) };
        let claim = Claim { directory: directory.to_owned(), marker };
        if !claim.marker.lock_for(self.rank) {
            return Ok(None);
        }
        self.take_over(claim, generation, &contents.markers, force)
    }

    /// The files that are in the way. Some launchers give two launches the same id, and a rank may record
    /// twice. A file of our own rank then gives that away.
    fn earlier_files<'a>(
        self,
        directory: &Path,
        contents: &'a Contents,
        force: bool,
    ) -> Result<Vec<&'a RecordingFile>, DirectoryError> {
        let is_earlier = |file: &&RecordingFile| file.owner.run != self.run || file.owner.rank == self.rank;
        let earlier: Vec<_> = contents.recording.iter().filter(is_earlier).collect();
        match (contents.is_foreign(), earlier.is_empty() || force) {
            (true, _) => Err(DirectoryError::Foreign(directory.to_owned())),
            (_, false) => Err(DirectoryError::Occupied(directory.to_owned())),
            _ => Ok(earlier),
        }
    }

    /// For a rank whose sibling has made the marker, and deletes what other runs have left.
    fn join(self, claim: Claim, contents: &Contents, force: bool) -> Result<Claim, DirectoryError> {
        let is_own = |file: &&RecordingFile| (file.owner.run, file.owner.rank) == (self.run, self.rank);
        let earlier: Vec<_> = contents.recording.iter().filter(is_own).collect();
        if !earlier.is_empty() && !force {
            return Err(DirectoryError::Occupied(claim.directory.clone()));
        }
        if is_being_written(&earlier, true) {
            return Err(DirectoryError::InUse(claim.directory.clone()));
        }
        contents.delete(&earlier).map_err(unusable(&claim.directory))?;
        Ok(claim)
    }

    /// For the maker of a new marker. What was seen before it was made may be out of date.
    fn take_over(
        self,
        claim: Claim,
        generation: u32,
        dead_markers: &[u32],
        force: bool,
    ) -> Result<Option<Claim>, DirectoryError> {
        let directory = claim.directory.clone();
        let fail = unusable(&directory);
        let contents = Contents::of(&directory).map_err(&fail)?;
        let mut dead = Vec::new();
        for &other in contents.markers.iter().filter(|&&other| other != generation) {
            let marker = Marker::open(&directory, other).map_err(&fail)?;
            if !dead_markers.contains(&other)
                || marker.as_ref().is_some_and(|it| it.is_locked() == Some(true))
            {
                return Ok(None);
            }
            dead.extend(marker);
        }
        let earlier = self.earlier_files(&directory, &contents, force)?;
        if is_being_written(&earlier, claim.marker.is_locked().is_some()) {
            return Err(DirectoryError::InUse(directory.clone()));
        }
        claim.marker.set_run(self.run).map_err(&fail)?;
        dead.iter().for_each(Marker::leave);
        contents.delete(&earlier).map_err(&fail)?;
        Ok(Some(claim))
    }
}
