//! Tells whether a job wrote a Mantid timing log, or one is only left from an earlier run.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub struct TimingLog {
    path: PathBuf,
    /// Its time and size before the job could write to it.
    before: Option<(SystemTime, u64)>,
}

fn state(path: &Path) -> Option<(SystemTime, u64)> {
    let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some((file.modified().ok()?, file.len()))
}

impl TimingLog {
    /// `running_since` is the start of a job that we did not launch.
    pub fn watch(path: PathBuf, running_since: Option<SystemTime>) -> Self {
        let before = state(&path).filter(|(written, _)| running_since.is_none_or(|since| *written < since));
        Self { path, before }
    }

    /// Its path, if the job has written it.
    pub fn written(&self) -> Option<&Path> {
        state(&self.path).is_some_and(|now| Some(now) != self.before).then_some(&self.path)
    }
}

/// The file that the user's Mantid properties name.
pub fn configured() -> Option<PathBuf> {
    let properties = fs::read_to_string(std::env::home_dir()?.join(".mantid/Mantid.user.properties")).ok()?;
    let values = properties
        .lines()
        .filter_map(|line| line.trim().strip_prefix("performancelog.filename")?.trim().strip_prefix('='));
    values.map(str::trim).rfind(|value| !value.is_empty()).map(PathBuf::from)
}
