//! Profile logs of Legion and PRealm, in every version, binary or text.
//!
//! `wire` turns bytes into records, `gather` keeps what one rank's records say, and `assemble`
//! joins the ranks into a profile.
//!
//! The ranks of a team each read a stretch of the files. Where only times are wanted they keep their
//! logs, and share the names. Causes lead from any log to any other, so for those all go to the first.

mod assemble;
mod defects;
mod dump;
mod gather;
mod operations;
mod realm;
pub mod viewer;
mod wire;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use perfloom_model::{Detail, Losses, Profile, Team};
use rayon::prelude::*;

pub use dump::{DumpError, dump};
pub use operations::{Operation, operations};

use crate::registry::Format;
use crate::stream::{Stream, source_name};
use crate::{ReadError, ReadOptions};
use gather::{Log, Machine};

pub(crate) const FORMAT: Format = Format { name: "Legion log", recognises: wire::recognises, read };

fn read(files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
    let (team, own) = (&options.team, &files[options.team.share(files.len())]);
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
    let head = |(at, log): (usize, &Log)| Head {
        place: (team.rank(), at),
        path: log.path.clone(),
        records: log.records,
        machine: log.machine.clone(),
    };
    let heads = team.gather(logs.iter().enumerate().map(head).collect());
    let mut file_losses = team.gather(file_losses);
    if team.is_first() && heads.is_empty() {
        return Err(no_records(&files[0]));
    }
    let kept = team.broadcast(Some(one_log_per_rank(heads, &mut file_losses)?));
    file_losses.sort_by(|a, b| a.0.cmp(&b.0));
    let is_kept = |(at, _): &(usize, Log)| kept.contains(&(team.rank(), *at));
    let logs: Vec<Log> = (0..).zip(logs).filter(is_kept).map(|(_, log)| log).collect();

    let stay_apart = !team.is_alone() && options.detail == Detail::Times && calls_lie_with_tasks(&logs, team);
    let (mut logs, joiners) =
        if stay_apart { (logs, team.clone()) } else { (team.gather(logs), Team::default()) };
    // So the result does not depend on the order of the arguments.
    logs.sort_by_key(|log| log.machine.rank);
    let mut profile = assemble::profile(logs, &file_losses, options.detail, &joiners);
    if !team.is_alone() && options.detail == Detail::Times && !stay_apart {
        let note = "some calls are not in the logs of their tasks, so rank 0 has joined all the logs";
        profile.frame.notes.push(note.to_owned());
    }
    Ok(profile)
}

/// Whether no processor has calls in the logs of one rank of the team, and tasks in those of another.
fn calls_lie_with_tasks(logs: &[Log], team: &Team) -> bool {
    let mut uses = BTreeSet::new();
    for activity in logs.iter().map(|log| &log.activity) {
        let mut seen = vec![[false; 2]; activity.places.values.len()];
        for item in &activity.items {
            let is_call = activity.subjects.values[item.subject as usize].is_call();
            if !std::mem::replace(&mut seen[item.place as usize][usize::from(is_call)], true) {
                uses.insert((activity.places.values[item.place as usize].processor, is_call));
            }
        }
    }
    let with_calls =
        uses.iter().filter(|(_, is_call)| *is_call).map(|&(processor, _)| (processor, team.rank()));
    let with_calls = team.concatenate(with_calls.collect());
    team.every(
        with_calls
            .into_iter()
            .all(|(processor, rank)| rank == team.rank() || !uses.contains(&(processor, false))),
    )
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

/// What it takes to choose among logs.
#[derive(serde::Serialize, serde::Deserialize)]
struct Head {
    /// The rank of the team that has the log, and its position there.
    place: (usize, usize),
    #[serde(with = "crate::portable_path")]
    path: PathBuf,
    records: u64,
    machine: Machine,
}

/// The places of the logs to keep.
fn one_log_per_rank(
    mut logs: Vec<Head>,
    file_losses: &mut Vec<(String, Losses)>,
) -> Result<BTreeSet<(usize, usize)>, ReadError> {
    logs.sort_by_key(|log| (log.machine.rank, std::cmp::Reverse(log.records)));
    let mut kept: Vec<Head> = Vec::new();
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
    Ok(kept.iter().map(|log| log.place).collect())
}
