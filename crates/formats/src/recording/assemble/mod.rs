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
use crate::stream::source_name;
use job::Job;
use sampled::Sampled;

/// The files of one rank on one host, the monitor's first.
pub struct JobFiles {
    /// The first file's.
    writer: Writer,
    files: Vec<(Writer, File)>,
}

/// What the other jobs need to know of one, which another rank of the team may have read.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Head {
    writer: Writer,
    origin: Nanos,
    launch_size: Option<u64>,
    cpu_affinity: Option<String>,
    cpu_limit_cores: Option<f64>,
    wall_clock_error: Option<Nanos>,
}

impl Head {
    /// How far its times can be off those of `first`. Across hosts, each time service vouches for its own.
    fn error_against(&self, first: &Self) -> Option<Nanos> {
        let own = |job: &Self| job.wall_clock_error.filter(|error| (0..TIME_LIMIT / 2).contains(error));
        if self.writer.host == first.writer.host { Some(0) } else { Some(own(self)? + own(first)?) }
    }
}

impl JobFiles {
    fn head(&self) -> Head {
        Head {
            writer: self.writer.clone(),
            origin: self.origin(),
            launch_size: self.fact("launch_size").and_then(|size| size.parse().ok()),
            cpu_affinity: self.fact("cpu_affinity").map(str::to_owned),
            cpu_limit_cores: self.fact("cpu_limit_cores").and_then(|cores| cores.parse().ok()),
            wall_clock_error: self
                .fact(vocabulary::fact::WALL_CLOCK_ERROR)
                .and_then(|error| error.parse().ok()),
        }
    }

    fn fact(&self, key: &str) -> Option<&str> {
        self.files[0].1.monitor.facts.get(key).map(String::as_str)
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

/// In a team, each rank has the `files` of jobs that follow those of the rank before, and gets a part.
pub fn profile(files: Vec<File>, mut losses: Losses, options: &ReadOptions) -> Profile {
    let (team, mut builder, mut unreadable) = (&options.team, Builder::new(FORMAT.name), Vec::new());
    let mut grouped: BTreeMap<(u32, String, u64), Vec<(Writer, File)>> = BTreeMap::new();
    for mut file in files {
        match file.writer.take() {
            Some(writer) => grouped
                .entry((writer.rank, writer.host.clone(), writer.run))
                .or_default()
                .push((writer, file)),
            None => {
                file.losses.note(defects::UNFINISHED_RECORDING);
                unreadable.push((source_name(&file.path), file.losses));
            }
        }
    }
    let mut unreadable = team.gather(unreadable);
    unreadable.sort_by(|a, b| a.0.cmp(&b.0));
    unreadable.iter().for_each(|(source, losses)| builder.report(source, losses));
    let own: Vec<JobFiles> = (grouped.into_values())
        .map(|mut files| {
            files.sort_by_key(|(writer, file)| (file.monitor.is_empty(), writer.started, writer.pid));
            JobFiles { writer: files[0].0.clone(), files }
        })
        .collect();
    let (jobs, first) =
        (team.concatenate(own.iter().map(JobFiles::head).collect()), team.offset(own.len() as u64).0);

    if jobs.iter().any(|job| job.writer.run != jobs[0].writer.run) {
        let note =
            "these recordings are of separate runs, and the figures add them up as if they were ranks of one";
        builder.frame.notes.push(note.to_owned());
    }
    let launched: Option<u64> = jobs.iter().filter_map(|job| job.launch_size).max();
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
            (job.origin, boot + i128::from(job.origin))
        })
        .collect();
    let epoch = origins.iter().map(|origin| origin.1).min();
    builder.frame.epoch_ns = epoch.and_then(|epoch| epoch.try_into().ok());

    let (shares, is_alone) = (cores::shares(&jobs), jobs.len() == 1);
    let (mut hosts, mut labels, mut sampled) = (HashMap::default(), HashMap::default(), Sampled::default());
    // A host's track is made by the rank that has its first job.
    hosts.extend(jobs[..first as usize].iter().map(|job| (job.writer.host.clone(), None)));
    let placed = jobs.iter().zip(origins).zip(shares).skip(first as usize);
    for (files, ((job, (origin, wall)), cores)) in own.into_iter().zip(placed) {
        let clock = builder.clocks.push(Clock {
            offset: (wall - epoch.unwrap_or(wall)).min(TIME_LIMIT.into()) as Nanos,
            error: job.error_against(&jobs[0]).unwrap_or(-1),
            method: if is_alone { ClockMethod::AS_LOGGED } else { ClockMethod::WALL_CLOCK },
            ..Clock::as_logged(Rank(files.writer.rank))
        });
        let host = *hosts
            .entry(files.writer.host.clone())
            .or_insert_with(|| Some(builder.host(&files.writer.host, clock)));
        let track = builder.job(host, files.fact("command").unwrap_or("job"), clock);
        if let Some(cores) = cores {
            builder.fact(track, vocabulary::fact::CORES, Value::Float(cores));
        }
        Job::new(&mut builder, &mut labels, track, origin).fill(files.files, &mut sampled);
    }
    if team.is_alone() {
        sampled.finish(&mut builder, options);
        builder.report("the recording", &losses);
        return builder.finish();
    }

    let (mut names, rows, map) = builder.finish().join_names(team);
    let sampled = sampled.finish_together(names.as_mut(), &map, options);
    let names = names.map(|mut names| {
        put_jobs_on_hosts(&mut names, &jobs);
        names.report("the recording", &losses);
        names.finish()
    });
    team.broadcast(names).with_rows_of(Profile { costs: sampled.costs, samples: sampled.samples, ..rows })
}

/// A job that lacks its host has that of an earlier job, which another rank read.
fn put_jobs_on_hosts(builder: &mut Builder, jobs: &[Head]) {
    let (tracks, mut hosts) = (&mut builder.tracks, HashMap::default());
    let of_jobs = tracks.parent.iter_mut().zip(&tracks.kind).filter(|(_, kind)| **kind == TrackKind::JOB);
    for ((parent, _), job) in of_jobs.zip(jobs) {
        *parent = *hosts.entry(&job.writer.host).or_insert(*parent);
    }
}
