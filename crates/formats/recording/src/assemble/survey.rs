//! What must be known of all jobs before the first is put into a profile.
//!
//! A job's logs take several times the size of its files. So those of a run with very many ranks are not kept
//! from the survey, but read again when their turn comes.

use std::path::PathBuf;

use perfloom_input::stream::source_name;
use perfloom_input::{Progress, ReadError, ReadOptions};
use perfloom_model::Losses;

use super::job_files::JobFiles;
use super::summary::JobSummary;
use crate::defects;
use crate::file::File;
use crate::openmp::WantedPlaces;

/// Reading twice takes time, so the logs of a run of up to this many ranks are kept.
const MOST_KEPT_RANKS: usize = 2048;

/// The jobs of a stretch of ranks.
pub enum Batch {
    Kept(Vec<JobFiles>),
    Dropped(Vec<PathBuf>),
}

impl Batch {
    pub fn into_jobs(self, options: &ReadOptions) -> Result<Vec<JobFiles>, ReadError> {
        match self {
            Self::Kept(jobs) => Ok(jobs),
            Self::Dropped(paths) => {
                let options = ReadOptions { progress: Progress::default(), ..options.clone() };
                Ok(JobFiles::group(File::read_all(&Vec::from_iter(&paths), &options)?).0)
            }
        }
    }
}

#[derive(Default)]
pub struct Survey {
    pub batches: Vec<Batch>,
    /// One for each job, in the order of the batches.
    pub summaries: Vec<JobSummary>,
    /// The name of each file of which no chunk could be read.
    pub unreadable: Vec<(String, Losses)>,
    pub openmp_places: WantedPlaces,
    drops_logs: bool,
}

impl Survey {
    pub fn of_ranks(count: usize) -> Self {
        Self { drops_logs: count > MOST_KEPT_RANKS, ..Self::default() }
    }

    /// `files` are all those of some ranks, which come after the ranks that were added before.
    pub fn add(&mut self, files: Vec<File>) {
        let (jobs, unreadable) = JobFiles::group(files);
        for mut file in unreadable {
            file.losses.note(defects::UNFINISHED_RECORDING);
            self.unreadable.push((source_name(&file.path), file.losses));
        }
        let files = || jobs.iter().flat_map(|job| &job.files).map(|(_, file)| file);
        files().for_each(|file| self.openmp_places.add_tallies(&file.openmp.tallies));
        files().for_each(|file| self.openmp_places.add_names(&file.samples));
        let dropped =
            self.drops_logs.then(|| Batch::Dropped(files().map(|file| file.path.clone()).collect()));
        self.summaries.extend(jobs.iter().map(JobFiles::summary));
        self.batches.push(dropped.unwrap_or(Batch::Kept(jobs)));
    }
}
