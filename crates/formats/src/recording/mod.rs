//! perfloom's own recordings: a file per writer, any prefix of which loads.

mod assemble;
mod defects;
mod file;
mod monitor;
mod samples;
mod stamps;

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use perfloom_model::{Losses, Profile};
use perfloom_recording::{naming, version_of};
use rayon::prelude::*;

use crate::registry::Format;
use crate::{ReadError, ReadOptions};
use file::File;

pub(crate) const FORMAT: Format =
    Format { name: "Recording", recognises: |head| version_of(head).is_some(), read };

pub(crate) fn is_named_as_ours(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == naming::CHUNKS) && naming::owner(path).is_some()
}

fn read_files(paths: &[&PathBuf], options: &ReadOptions) -> Result<Vec<File>, ReadError> {
    let files: Vec<_> = paths.par_iter().map(|path| File::read(path, &options.progress)).collect();
    files.into_iter().collect()
}

/// The files of this rank of the team: those of a stretch of the recorded ranks, by their names.
/// `None` on all ranks if any name proves to be wrong.
fn read_share(paths: &[PathBuf], options: &ReadOptions) -> Result<Option<Vec<File>>, ReadError> {
    let rank_of = |path: &Path| naming::owner(path).map(|(_, rank)| rank);
    let ranks = Vec::from_iter(paths.iter().map(|path| rank_of(path)).collect::<BTreeSet<_>>());
    let own = &ranks[options.team.share(ranks.len())];
    let own = Vec::from_iter(paths.iter().filter(|path| own.binary_search(&rank_of(path)).is_ok()));
    let files = read_files(&own, options)?;
    let is_named_right =
        |file: &File| file.writer.as_ref().is_none_or(|it| rank_of(&file.path) == Some(it.rank));
    Ok(options.team.every(files.iter().all(is_named_right)).then_some(files))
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
    losses.add(defects::EARLIER_RUNS, team.offset((before - files.len()) as u64).1, String::new);
    Ok(assemble::profile(files, losses, options))
}
