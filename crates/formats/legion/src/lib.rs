//! Profile logs of Legion and PRealm, in every version, binary or text.
//!
//! `wire` turns bytes into records, `gather` keeps what one rank's records say, and `assemble`
//! joins the ranks into a profile.
//!
//! The ranks of a team each read a stretch of the files. Causes lead from any log into any other, so each rank then
//! gets excerpts of the others' logs, and assembles its own tracks with their help.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod assemble;
mod defects;
mod dump;
mod gather;
mod operations;
mod portable_path;
mod realm;
pub mod viewer;
mod wire;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use perfloom_input::stream::{Stream, source_name};
use perfloom_input::{Division, Format, ReadError, ReadOptions};
use perfloom_model::{Detail, Losses, Profile};
use rayon::prelude::*;

use assemble::FORMAT_NAME;
pub use dump::{DumpError, dump};
use gather::{Log, Machine};
pub use operations::{Operation, operations};

pub struct LegionLog;

impl Format for LegionLog {
    fn name(&self) -> &'static str {
        FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        wire::recognises(head)
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        read(files, options)
    }

    fn division(&self, _: Detail) -> Division {
        Division::Parts
    }

    fn is_kept_in_stores(&self) -> bool {
        true
    }
}

fn read(files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
    let team = &options.team;
    let own = &files[team.share(files.len())];
    let has_spare_threads = own.len() < rayon::current_num_threads();
    let read: Vec<_> =
        own.par_iter().with_max_len(1).map(|file| read_file(file, options, has_spare_threads)).collect();

    let mut logs = Vec::new();
    let mut file_losses = Vec::new();
    for (file, read) in own.iter().zip(read) {
        let (of_file, losses) = read?;
        logs.extend(of_file);
        file_losses.push((source_name(file), losses));
    }
    let summary = |(position, log): (usize, &Log)| LogSummary {
        id: LogId { team_rank: team.rank(), position },
        path: log.path.clone(),
        records: log.records,
        machine: log.machine.clone(),
    };
    let summaries = team.gather(logs.iter().enumerate().map(summary).collect());
    let mut file_losses = team.gather(file_losses);
    if team.is_first() && summaries.is_empty() {
        return Err(no_records(&files[0]));
    }
    let kept = team.broadcast(Some(one_log_per_rank(summaries, &mut file_losses)?));
    file_losses.sort_by(|(a, _), (b, _)| a.cmp(b));

    // The logs are dealt out again by their ranks, so that the result does not depend on the order of the arguments.
    let mut logs = Vec::from_iter(logs.into_iter().map(Some));
    let stretches =
        (0..team.size()).flat_map(|to| kept[team.share_of(to, kept.len())].iter().map(move |id| (to, id)));
    let own = stretches.filter(|(_, id)| id.team_rank == team.rank());
    let mut logs = team.deliver(own.filter_map(move |(to, id)| Some((to, logs[id.position].take()?))));
    logs.sort_by_key(|log| log.machine.rank);
    Ok(assemble::profile(logs, &file_losses, options.detail, team)?)
}

fn no_records(path: &Path) -> ReadError {
    let advice = "copy it again, in binary mode, or run the job again";
    ReadError::invalid(path, "this Legion log is cut or damaged before its first record", advice)
}

/// A binary file holds one rank. A text file may hold several, if they shared their stderr.
fn read_file(path: &Path, options: &ReadOptions, read_ahead: bool) -> Result<(Vec<Log>, Losses), ReadError> {
    let mut stream = Stream::open(path, &options.progress).map_err(ReadError::unreadable(path))?;
    if read_ahead {
        stream = stream.with_read_ahead();
    }
    let mut logs = BTreeMap::new();
    let losses = wire::read(stream, |writer, record| {
        logs.entry(writer).or_insert_with(|| Box::new(Log::new(path, writer, options))).add(record);
        true
    });
    Ok((logs.into_values().map(|log| Log { is_cut: !losses.is_empty(), ..*log }).collect(), losses))
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
struct LogId {
    /// The rank of the team that has the log.
    team_rank: usize,
    /// The log's position among that rank's logs.
    position: usize,
}

/// What the first rank must know of a log in order to choose among duplicates.
#[derive(serde::Serialize, serde::Deserialize)]
struct LogSummary {
    id: LogId,
    #[serde(with = "crate::portable_path")]
    path: PathBuf,
    records: u64,
    machine: Machine,
}

/// The logs to keep, in the order of their ranks. Of several logs of one rank, that is the longest.
fn one_log_per_rank(
    mut logs: Vec<LogSummary>,
    file_losses: &mut Vec<(String, Losses)>,
) -> Result<Vec<LogId>, ReadError> {
    logs.sort_by_key(|log| (log.machine.rank, std::cmp::Reverse(log.records)));
    let mut kept: Vec<LogSummary> = Vec::new();
    for log in logs {
        if let Some(other) = kept.last().filter(|other| other.machine.is_of_another_run(&log.machine)) {
            let problem = format!("this log and {} come from different runs", other.path.display());
            return Err(ReadError::invalid(&log.path, problem, "give the logs of one run at a time"));
        }
        match kept.last() {
            Some(last) if last.machine.rank == log.machine.rank => {
                let mut losses = Losses::default();
                losses.add(defects::DUPLICATE_LOG, 1, || format!("same as {}", last.path.display()));
                file_losses.push((source_name(&log.path), losses));
            }
            _ => kept.push(log),
        }
    }
    Ok(kept.iter().map(|log| log.id).collect())
}
