//! Joins a recording's files into a tree of hosts, jobs, processes and threads.

mod cores;
mod job;
mod sampled;
mod stamped;

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_model::*;

use super::file::{File, Writer};
use super::{FORMAT, defects};
use crate::ReadOptions;
use crate::input::source_name;
use job::Job;
use sampled::Sampled;

/// The files of one rank on one host, the monitor's first.
pub struct JobFiles {
    /// The first file's.
    writer: Writer,
    files: Vec<(Writer, File)>,
}

impl JobFiles {
    fn fact(&self, key: &str) -> Option<&str> {
        self.files[0].1.monitor.facts.get(key).map(String::as_str)
    }

    /// How far its times can be off those of `first`. Across hosts, each time service vouches for its own.
    fn error_against(&self, first: &Self) -> Option<Nanos> {
        let own = |job: &Self| -> Option<Nanos> {
            job.fact(vocabulary::fact::WALL_CLOCK_ERROR)?
                .parse()
                .ok()
                .filter(|error| (0..TIME_LIMIT / 2).contains(error))
        };
        if self.writer.host == first.writer.host { Some(0) } else { Some(own(self)? + own(first)?) }
    }

    /// The time from which its logged times count.
    fn origin(&self) -> Nanos {
        let marks = self
            .files
            .iter()
            .flat_map(|(_, file)| file.stamps.threads.values())
            .flat_map(|thread| &thread.marks);
        self.files
            .iter()
            .map(|(writer, _)| writer.started)
            .chain(marks.map(|mark| mark.time))
            .min()
            .unwrap_or(0)
    }
}

pub fn profile(files: Vec<File>, mut losses: Losses, options: &ReadOptions) -> Profile {
    let mut builder = Builder::new(FORMAT.name);
    let mut grouped: BTreeMap<(u32, String, u64), Vec<(Writer, File)>> = BTreeMap::new();
    for mut file in files {
        match file.writer.take() {
            Some(writer) => grouped
                .entry((writer.rank, writer.host.clone(), writer.run))
                .or_default()
                .push((writer, file)),
            None => {
                file.losses.note(defects::UNFINISHED_RECORDING);
                builder.report(&source_name(&file.path), &file.losses);
            }
        }
    }
    let jobs: Vec<JobFiles> = (grouped.into_values())
        .map(|mut files| {
            files.sort_by_key(|(writer, file)| (file.monitor.is_empty(), writer.started, writer.pid));
            JobFiles { writer: files[0].0.clone(), files }
        })
        .collect();

    if jobs.iter().any(|job| job.writer.run != jobs[0].writer.run) {
        let note =
            "these recordings are of separate runs, and the figures add them up as if they were ranks of one";
        builder.frame.notes.push(note.to_owned());
    }
    let launched: Option<u64> = jobs.iter().filter_map(|job| job.fact("launch_size")?.parse().ok()).max();
    let missing = launched.unwrap_or(0).saturating_sub(jobs.len() as u64);
    losses
        .add(defects::MISSING_RANKS, missing, || format!("{} of {} are", jobs.len(), launched.unwrap_or(0)));

    // Jobs of one host share its monotonic clock. One anchor for all keeps them exactly in step.
    let mut boots: HashMap<(String, u64), i128> = HashMap::default();
    let origins: Vec<(Nanos, i128)> = (jobs.iter())
        .map(|job| {
            let Writer { host, run, started, started_wall, .. } = &job.writer;
            let boot = *boots
                .entry((host.clone(), *run))
                .or_insert(i128::from(*started_wall) - i128::from(*started));
            let origin = job.origin();
            (origin, boot + i128::from(origin))
        })
        .collect();
    let epoch = origins.iter().map(|origin| origin.1).min();
    builder.frame.epoch_ns = epoch.and_then(|epoch| epoch.try_into().ok());

    let (shares, is_alone) = (cores::shares(&jobs), jobs.len() == 1);
    let errors: Vec<Option<Nanos>> = jobs.iter().map(|job| job.error_against(&jobs[0])).collect();
    let (mut hosts, mut labels, mut sampled) = (HashMap::default(), HashMap::default(), Sampled::default());
    for (((files, (origin, wall)), cores), error) in jobs.into_iter().zip(origins).zip(shares).zip(errors) {
        let clock = builder.clocks.push(Clock {
            offset: (wall - epoch.unwrap_or(wall)).min(TIME_LIMIT.into()) as Nanos,
            error: error.unwrap_or(-1),
            method: if is_alone { ClockMethod::AS_LOGGED } else { ClockMethod::WALL_CLOCK },
            ..Clock::as_logged(Rank(files.writer.rank))
        });
        let host = *hosts
            .entry(files.writer.host.clone())
            .or_insert_with(|| builder.host(&files.writer.host, clock));
        let track = builder.job(Some(host), files.fact("command").unwrap_or("job"), clock);
        if let Some(cores) = cores {
            builder.fact(track, vocabulary::fact::CORES, Value::Float(cores));
        }
        Job::new(&mut builder, &mut labels, track, origin).fill(files.files, &mut sampled);
    }
    sampled.finish(&mut builder, options);
    builder.report("the recording", &losses);
    builder.finish()
}
