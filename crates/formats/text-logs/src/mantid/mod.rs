//! Mantid's timing log, and the monitor and disk logs of mantid-profiler and psrecord.

mod assemble;
mod samples;
mod timing;
mod writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use perfloom_input::{Format, ReadError, ReadOptions, stream, text};
use perfloom_model::{Losses, Profile, Rank, merge};

use assemble::{FORMAT_NAME, Run, Source};
pub use writer::{DiskLogWriter, MonitorLogWriter, ThreadTimes};

pub struct MantidLog;

impl Format for MantidLog {
    fn name(&self) -> &'static str {
        FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        kind(&String::from_utf8_lossy(head)).is_some()
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        read(files, options)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LogKind {
    Timing,
    Monitor,
    Disk,
}

fn kind(text: &str) -> Option<LogKind> {
    let (_, first) = text::lines(text).next()?;
    match first.trim_start_matches(['#', ' ']) {
        title if title.starts_with("Elapsed time") && title.contains("per sec") => Some(LogKind::Disk),
        title if title.starts_with("Elapsed time") || samples::Csv::titled(first).is_some() => {
            Some(LogKind::Monitor)
        }
        _ => (timing::header(first).is_some() || timing::call(first).is_some()).then_some(LogKind::Timing),
    }
}

fn read(paths: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
    let mut sources = Vec::new();
    for path in paths {
        let mut losses = Losses::default();
        let text =
            String::from_utf8_lossy(&stream::whole(path, &options.progress, &mut losses)?).into_owned();
        let kind = kind(&text)
            .ok_or_else(|| ReadError::invalid(path, "the file changed while it was read", "try again"))?;
        sources.push((kind, Source { path: path.clone(), text, losses }));
    }
    // One log of each kind is one run, wherever they lie. Otherwise a run's logs share a directory.
    let count = |kind| sources.iter().filter(|&&(found, _)| found == kind).count();
    let is_one_run =
        [LogKind::Timing, LogKind::Monitor, LogKind::Disk].into_iter().all(|kind| count(kind) <= 1);
    let mut directories: BTreeMap<Option<PathBuf>, Vec<Run>> = BTreeMap::new();
    for (kind, source) in sources {
        let runs =
            directories.entry(source.path.parent().filter(|_| !is_one_run).map(Path::to_owned)).or_default();
        let free = runs.iter().position(|run| run[kind as usize].is_none()).unwrap_or_else(|| {
            runs.push(Run::default());
            runs.len() - 1
        });
        runs[free][kind as usize] = Some(source);
    }
    let runs = (0..).zip(directories.into_values().flatten());
    let profiles = runs.map(|(rank, run)| assemble::profile(run, Rank(rank), options));
    Ok(merge(profiles.collect::<Result<_, _>>()?)?)
}
