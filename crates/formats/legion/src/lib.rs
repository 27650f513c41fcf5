//! Profile logs of Legion and PRealm, in every version, binary or text.
//!
//! `wire` turns bytes into records, `gather` keeps what one rank's records say, and `assemble`
//! joins the ranks into a profile.
//!
//! The ranks of a team each read a stretch of the files. Where only times are wanted they keep their
//! logs, and share the names. Causes lead from any log to any other, so for those
//! all logs go to the first rank.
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

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use perfloom_input::stream::{Stream, source_name};
use perfloom_input::{Division, Format, ReadError, ReadOptions};
use perfloom_model::{Detail, Losses, Profile};
use perfloom_team::Team;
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

    fn division(&self, detail: Detail) -> Division {
        if detail == Detail::Full { Division::Gathered } else { Division::Parts }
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
    let is_kept = |&(position, _): &(usize, Log)| kept.contains(&LogId { team_rank: team.rank(), position });
    let logs: Vec<Log> = (0..).zip(logs).filter(is_kept).map(|(_, log)| log).collect();

    let stay_apart = !team.is_alone() && options.detail == Detail::Times && calls_lie_with_tasks(&logs, team);
    let (mut logs, assembling_team) =
        if stay_apart { (logs, team.clone()) } else { (team.gather(logs), Team::default()) };
    // Sorting keeps the result from depending on the order of the arguments.
    logs.sort_by_key(|log| log.machine.rank);
    let mut profile = assemble::profile(logs, &file_losses, options.detail, &assembling_team)?;
    if !team.is_alone() && options.detail == Detail::Times && !stay_apart {
        let note = "some calls are not in the logs of their tasks, so rank 0 has joined all the logs";
        profile.frame.notes.push(note.to_owned());
    }
    Ok(profile)
}

/// Whether no processor has calls in the logs of one rank of the team, and tasks in those of another.
fn calls_lie_with_tasks(logs: &[Log], team: &Team) -> bool {
    let mut with_calls = BTreeSet::new();
    let mut with_tasks = BTreeSet::new();
    for activity in logs.iter().map(|log| &log.activity) {
        // There are many items and few places, so the sets are asked only once for each place and kind.
        let mut seen = vec![[false; 2]; activity.places.values.len()];
        for item in &activity.items {
            let is_call = activity.subjects.values[item.subject as usize].is_call();
            let is_seen = &mut seen[item.place as usize][usize::from(is_call)];
            if !*is_seen {
                *is_seen = true;
                let processors = if is_call { &mut with_calls } else { &mut with_tasks };
                processors.insert(activity.places.values[item.place as usize].processor);
            }
        }
    }
    let own_callers = with_calls.into_iter().map(|processor| (processor, team.rank()));
    let all_callers = team.concatenate(own_callers.collect());
    let is_split = |(processor, rank)| rank != team.rank() && with_tasks.contains(&processor);
    team.every(!all_callers.into_iter().any(is_split))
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

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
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

/// The logs to keep. Of several logs of one rank, that is the longest.
fn one_log_per_rank(
    mut logs: Vec<LogSummary>,
    file_losses: &mut Vec<(String, Losses)>,
) -> Result<BTreeSet<LogId>, ReadError> {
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
