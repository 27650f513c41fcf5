//! Joins a recording's files into a tree of hosts, jobs, processes and threads.

mod cores;
mod files;
mod heap;
mod job;
mod mpi;
mod openmp;
mod process_names;
mod sampled;
mod stamped;
mod summary;

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_input::ReadOptions;
use perfloom_input::stream::source_name;
use perfloom_model::*;

use crate::defects;
use crate::fields::Writer;
use crate::file::File;
use crate::mapped_memory::{Growth, GrowthSums, OtherRanks};
use crate::mpi::SharedGaps;
use crate::openmp::SourcePlaces;
use job::Job;
use mpi::MpiCalls;
use sampled::Sampled;
use summary::JobSummary;

pub const FORMAT_NAME: &str = "Recording";

/// The files of one rank on one host, the monitor's first.
pub struct JobFiles {
    /// The writer of the first file.
    writer: Writer,
    files: Vec<(Writer, File)>,
}

impl JobFiles {
    fn summary(&self) -> JobSummary {
        JobSummary {
            writer: self.writer.clone(),
            origin: self.origin(),
            launch_size: self.fact("launch_size").and_then(|size| size.parse().ok()),
            cpu_affinity: self.fact("cpu_affinity").map(str::to_owned),
            cpu_limit_cores: self.fact("cpu_limit_cores").and_then(|cores| cores.parse().ok()),
            wall_clock_error: self
                .fact(vocabulary::fact::WALL_CLOCK_ERROR)
                .and_then(|error| error.parse().ok()),
            call_gaps: self.files.iter().flat_map(|(_, file)| file.mpi.gaps.iter().cloned()).collect(),
            mapped_growth: self.files[0].1.monitor.mapped.growth.clone(),
        }
    }

    /// Ends the MPI calls that were open when their processes ended.
    fn close_calls(&mut self) {
        let (_, first) = &self.files[0];
        let ends: Vec<Nanos> =
            self.files.iter().map(|(writer, file)| file.end(&first.monitor, writer.pid)).collect();
        for ((_, file), end) in self.files.iter_mut().zip(ends) {
            file.mpi.close(end);
        }
    }

    fn fact(&self, key: &str) -> Option<&str> {
        let (_, first) = &self.files[0];
        first.monitor.facts.get(key).map(String::as_str)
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
            .chain(self.files.iter().filter_map(|(_, file)| file.stamps.earliest_own_time))
            .min()
            .unwrap_or(0)
    }
}

/// In a team, each rank has the `files` of jobs that follow those of the rank before, and gets a part.
pub fn profile(files: Vec<File>, mut losses: Losses, options: &ReadOptions) -> Result<Profile, TooManyRows> {
    let team = &options.team;
    let mut builder = Builder::new(FORMAT_NAME);
    let mut unreadable = Vec::new();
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
    let mut own: Vec<JobFiles> = (grouped.into_values())
        .map(|mut files| {
            files.sort_by_key(|(writer, file)| (file.monitor.is_empty(), writer.started, writer.pid));
            JobFiles { writer: files[0].0.clone(), files }
        })
        .collect();
    own.iter_mut().for_each(JobFiles::close_calls);
    let jobs = team.concatenate(own.iter().map(JobFiles::summary).collect());
    let first = team.prefix_sum(own.len() as u64);
    count_shared_pages_once(&mut own, &jobs);
    let all_files = || own.iter().flat_map(|job| &job.files).map(|(_, file)| file);
    let tallies = all_files().flat_map(|file| &file.openmp.tallies);
    let openmp_places = SourcePlaces::find(tallies, all_files().map(|file| &file.samples), &options.symbols);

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

    let offset_of = |wall: i128| (wall - epoch.unwrap_or(wall)).min(TIME_LIMIT.into()) as Nanos;
    let gaps = jobs.iter().zip(&origins).flat_map(|(job, &(origin, wall))| {
        let shift = offset_of(wall) - origin;
        job.call_gaps.iter().map(move |gap| gap.start + shift..gap.end + shift)
    });
    let mut calls = MpiCalls::new(SharedGaps::of(gaps), &options.symbols);

    let (shares, is_alone) = (cores::shares(&jobs), jobs.len() == 1);
    let (mut hosts, mut labels, mut sampled) = (HashMap::default(), HashMap::default(), Sampled::default());
    // A host's track is made by the rank that has its first job.
    hosts.extend(jobs[..first as usize].iter().map(|job| (job.writer.host.clone(), None)));
    let placed = jobs.iter().zip(origins).zip(shares).skip(first as usize);
    for (files, ((job, (origin, wall)), cores)) in own.into_iter().zip(placed) {
        let (offset, rank) = (offset_of(wall), Rank(files.writer.rank));
        let clock = builder.clocks.push(Clock {
            offset,
            origin: offset,
            error: job.error_against(&jobs[0]).unwrap_or(-1),
            method: if is_alone { ClockMethod::AS_LOGGED } else { ClockMethod::WALL_CLOCK },
            ..Clock::as_logged(rank)
        });
        let host = *hosts
            .entry(files.writer.host.clone())
            .or_insert_with(|| Some(builder.host(&files.writer.host, clock)));
        let track = builder.job(host, files.fact("command").unwrap_or("job"), clock);
        if let Some(cores) = cores {
            builder.fact(track, vocabulary::fact::CORES, Value::Float(cores));
        }
        let job = Job::new(&mut builder, &mut labels, track, origin);
        job.fill(
            files.files,
            &openmp_places,
            |job, files| calls.add(job, rank, offset, files.iter().map(|(writer, file)| (writer.pid, file))),
            |job, pid, samples| sampled.add(job, pid, samples),
        );
    }
    calls.finish(&mut builder);
    if team.is_alone() {
        sampled.finish(&mut builder, options);
        builder.report("the recording", &losses);
        return builder.finish();
    }

    let JoinedNames { mut names, rows, map } = builder.finish()?.join_names(team)?;
    let sampled = sampled.finish_together(names.as_mut(), &map, options)?;
    let names = names.map(|mut names| {
        put_jobs_on_hosts(&mut names, &jobs);
        names.report("the recording", &losses);
        names.finish()
    });
    let rows = Profile {
        costs: sampled.costs,
        samples: sampled.samples,
        file_samples: sampled.file_samples,
        heap_changes: sampled.heap_changes,
        failed_allocations: sampled.failed_allocations,
        ..rows
    };
    Ok(team.broadcast(names.transpose()?).with_rows_of(rows))
}

/// `own` are some of `jobs`.
fn count_shared_pages_once(own: &mut [JobFiles], jobs: &[JobSummary]) {
    let mut of_hosts: HashMap<(&str, u64), Vec<Growth>> = HashMap::default();
    for JobSummary { writer, mapped_growth, .. } in jobs {
        of_hosts.entry((&writer.host, writer.run)).or_default().extend(mapped_growth);
    }
    let sums: HashMap<_, _> = of_hosts.into_iter().map(|(host, all)| (host, GrowthSums::of(&all))).collect();
    for JobFiles { writer, files } in own {
        let (_, first) = &mut files[0];
        if let Some(host) = sums.get(&(writer.host.as_str(), writer.run)) {
            let own = GrowthSums::of(&first.monitor.mapped.growth);
            first.monitor.count_shared_pages_once(&OtherRanks { host, own });
        }
    }
}

/// A job that lacks its host has that of an earlier job, which another rank read.
fn put_jobs_on_hosts(builder: &mut Builder, jobs: &[JobSummary]) {
    let (tracks, mut hosts) = (&mut builder.tracks, HashMap::default());
    let of_jobs = tracks.parent.iter_mut().zip(&tracks.kind).filter(|(_, kind)| **kind == TrackKind::JOB);
    for ((parent, _), job) in of_jobs.zip(jobs) {
        *parent = *hosts.entry(&job.writer.host).or_insert(*parent);
    }
}
