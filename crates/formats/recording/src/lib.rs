//! perfloom's own recordings: a file per writer, any prefix of which loads.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod assemble;
mod defects;
mod details;
mod fields;
mod file;
mod file_totals;
mod gpus;
mod heap;
mod mapped_memory;
mod monitor;
mod mpi;
mod openmp;
mod samples;
mod stamps;
mod unplaced;

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use perfloom_input::{Claim, Division, Format, ReadError, ReadOptions};
use perfloom_model::{Detail, Losses, Profile};
use perfloom_recording_codec::{naming, version_of};
use rayon::prelude::*;

use assemble::FORMAT_NAME;
use file::File;

pub struct Recording;

impl Format for Recording {
    fn name(&self) -> &'static str {
        FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        version_of(head).is_some()
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        read(files, options)
    }

    fn claim_by_name(&self, path: &Path) -> Option<Claim> {
        let has_our_ending = path.extension().is_some_and(|ending| ending == naming::CHUNKS);
        (has_our_ending && naming::owner(path).is_some()).then_some(Claim::Profile)
    }

    fn division(&self, _: Detail) -> Division {
        Division::Parts
    }

    fn names_addresses(&self) -> bool {
        true
    }
}

fn read_files(paths: &[&PathBuf], options: &ReadOptions) -> Result<Vec<File>, ReadError> {
    let files: Vec<_> = paths.par_iter().map(|path| File::read(path, options)).collect();
    files.into_iter().collect()
}

/// The files of this rank of the team: those of a stretch of the recorded ranks, by their names.
/// `None` on all ranks if any name proves to be wrong, or if there are MPI calls, which are matched in one place.
fn read_share(paths: &[PathBuf], options: &ReadOptions) -> Result<Option<Vec<File>>, ReadError> {
    let rank_of = |path: &Path| naming::owner(path).map(|owner| owner.rank);
    let ranks = Vec::from_iter(paths.iter().map(|path| rank_of(path)).collect::<BTreeSet<_>>());
    let own = &ranks[options.team.share(ranks.len())];
    let own = Vec::from_iter(paths.iter().filter(|path| own.binary_search(&rank_of(path)).is_ok()));
    let files = read_files(&own, options)?;
    let is_named_right =
        |file: &File| file.writer.as_ref().is_none_or(|it| rank_of(&file.path) == Some(it.rank));
    Ok(options
        .team
        .every(files.iter().all(|file| is_named_right(file) && file.mpi.is_empty()))
        .then_some(files))
}

fn read(paths: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
    let team = &options.team;
    let share = if team.is_alone() { None } else { read_share(paths, options)? };
    let mut files = match share {
        Some(files) => files,
        None => read_files(&Vec::from_iter(paths.iter().filter(|_| team.is_first())), options)?,
    };

    // A directory is one run. Of several in one, which only stamping alone leaves, the last is meant.
    let directory = |file: &File| file.path.parent().map(|parent| parent.as_os_str().to_owned());
    let latest = |mut runs: Vec<(Option<OsString>, (u64, u64))>| {
        runs.sort();
        HashMap::<_, _>::from_iter(runs)
    };
    let run = |file: &File| file.writer.as_ref().map(|it| (directory(file), (it.started_wall, it.run)));
    let own = latest(files.iter().filter_map(run).collect());
    let latest = latest(team.concatenate(own.into_iter().collect()));
    let before = files.len();
    files.retain(|file| file.writer.as_ref().is_none_or(|writer| latest[&directory(file)].1 == writer.run));
    let mut losses = Losses::default();
    losses.add(defects::EARLIER_RUNS, team.sum((before - files.len()) as u64), String::new);
    Ok(assemble::profile(files, losses, options)?)
}
