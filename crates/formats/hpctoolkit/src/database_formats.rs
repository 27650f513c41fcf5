//! The two generations of database, as formats that are read.

use std::path::{Path, PathBuf};

use perfloom_input::{Claim, Companion, Format, ReadError, ReadOptions};
use perfloom_model::{Profile, merge};

use crate::companions::THREAD_FILE;
use crate::own_files::own_files;
use crate::{database, experiment};

pub struct Database;

impl Format for Database {
    fn name(&self) -> &'static str {
        database::FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        database::recognises(head)
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        database::read(files, options)
    }

    fn owns(&self, directory: &Path, inside: &Path) -> bool {
        own_files(directory).is_some_and(|is_own| is_own(inside))
    }
}

pub struct Experiment;

impl Format for Experiment {
    fn name(&self) -> &'static str {
        experiment::FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        experiment::recognises(head)
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        let profiles = files.iter().map(|path| experiment::read(path, options));
        Ok(merge(profiles.collect::<Result<_, _>>()?)?)
    }

    fn claim_by_name(&self, path: &Path) -> Option<Claim> {
        let is_companion =
            path.extension()? == experiment::METRIC_DB_ENDING || path.ends_with(experiment::MERGED_TRACES);
        is_companion.then_some(Claim::Companion(THREAD_FILE))
    }

    fn companion(&self, head: &[u8]) -> Option<Companion> {
        head.starts_with(experiment::METRIC_DB_MAGIC).then_some(THREAD_FILE)
    }

    fn owns(&self, directory: &Path, inside: &Path) -> bool {
        own_files(directory).is_some_and(|is_own| is_own(inside))
    }
}
