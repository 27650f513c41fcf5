//! perfloom's own recordings: a file per writer, any prefix of which loads.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod assemble;
mod chunk_stream;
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

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use perfloom_input::{Claim, Division, Format, ReadError, ReadOptions};
use perfloom_model::{Detail, Losses, Profile};
use perfloom_recording_codec::{naming, version_of};

use assemble::{FORMAT_NAME, Survey};
use file::File;

/// How many recorded ranks are read at a time.
const RANKS_PER_BATCH: usize = 128;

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

/// Surveys the files of this rank of the team: those of a stretch of the recorded ranks, by their names.
/// `None` on all ranks if any name proves to be wrong.
fn survey_by_names(paths: &[PathBuf], options: &ReadOptions) -> Result<Option<Survey>, ReadError> {
    let team = &options.team;
    let mut by_rank: BTreeMap<u32, Vec<&PathBuf>> = BTreeMap::new();
    let mut run_in: HashMap<Option<&Path>, u64> = HashMap::new();
    for path in paths {
        match naming::owner(path) {
            Some(owner) if *run_in.entry(path.parent()).or_insert(owner.run) == owner.run => {
                by_rank.entry(owner.rank).or_default().push(path)
            }
            _ => return Ok(None),
        }
    }
    let is_named_right = |file: &File| {
        let named = naming::owner(&file.path).map(|owner| (owner.run, owner.rank));
        file.writer.as_ref().is_none_or(|writer| named == Some((writer.run, writer.rank)))
    };
    let ranks = Vec::from_iter(by_rank.into_values());
    let own = &ranks[team.share(ranks.len())];
    let (mut survey, mut is_sound) = (Survey::of_ranks(own.len()), true);
    for batch in own.chunks(RANKS_PER_BATCH) {
        let files = File::read_all(&batch.concat(), options)?;
        is_sound = files.iter().all(is_named_right);
        if !is_sound {
            break;
        }
        survey.add(files);
    }
    Ok(team.every(is_sound).then_some(survey))
}

/// A directory is one run. Of several in one, which only stamping alone leaves, the last is meant.
/// It returns how many files were of earlier ones.
fn keep_latest_runs(files: &mut Vec<File>) -> usize {
    let directory = |file: &File| file.path.parent().map(Path::to_owned);
    let run = |file: &File| file.writer.as_ref().map(|it| (directory(file), (it.started_wall, it.run)));
    let mut runs = Vec::from_iter(files.iter().filter_map(run));
    runs.sort();
    let latest = HashMap::<_, _>::from_iter(runs);
    let before = files.len();
    files.retain(|file| file.writer.as_ref().is_none_or(|writer| latest[&directory(file)].1 == writer.run));
    before - files.len()
}

fn read(paths: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
    let (team, mut losses) = (&options.team, Losses::default());
    let survey = match survey_by_names(paths, options)? {
        Some(survey) => survey,
        None => {
            let mut files =
                File::read_all(&Vec::from_iter(paths.iter().filter(|_| team.is_first())), options)?;
            losses.add(defects::EARLIER_RUNS, team.sum(keep_latest_runs(&mut files) as u64), String::new);
            let mut survey = Survey::default();
            survey.add(files);
            survey
        }
    };
    assemble::profile(survey, losses, options)
}
