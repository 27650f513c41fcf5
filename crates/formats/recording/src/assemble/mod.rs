//! Joins a recording's files into a tree of hosts, jobs, processes and threads.

mod cores;
mod files;
mod heap;
mod job;
mod job_files;
mod mpi;
mod openmp;
mod process_names;
mod sampled;
mod stamped;
mod summary;
mod survey;

use std::mem::take;

use foldhash::HashMap;
use perfloom_input::{ReadError, ReadOptions};
use perfloom_model::*;

use crate::defects;
use crate::fields::Writer;
use crate::mapped_memory::{Growth, GrowthSums, OtherRanks};
use crate::mpi::SharedGaps;
use job::Job;
use job_files::JobFiles;
use mpi::MpiCalls;
use sampled::Sampled;
use summary::JobSummary;
pub use survey::Survey;

pub const FORMAT_NAME: &str = "Recording";

/// In a team, each rank has surveyed jobs that follow those of the rank before, and gets a part.
pub fn profile(survey: Survey, mut losses: Losses, options: &ReadOptions) -> Result<Profile, ReadError> {
    let team = &options.team;
    let mut builder = Builder::new(FORMAT_NAME);
    let mut unreadable = team.gather(survey.unreadable);
    unreadable.sort_by(|a, b| a.0.cmp(&b.0));
    unreadable.iter().for_each(|(source, losses)| builder.report(source, losses));
    let own_count = survey.summaries.len();
    let jobs = team.concatenate(survey.summaries);
    let first = team.prefix_sum(own_count as u64) as usize;
    let shared_pages = SharedPages::of(&jobs);
    let openmp_places = survey.openmp_places.find(&options.symbols);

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
    let gaps = SharedGaps::of(gaps);
    let are_all_calls_there = gaps.length() == 0;
    let mut calls = MpiCalls::new(gaps, &options.symbols);

    let (shares, is_alone) = (cores::shares(&jobs), jobs.len() == 1);
    let (mut hosts, mut labels, mut sampled) = (HashMap::default(), HashMap::default(), Sampled::default());
    // A host's track is made by the rank that has its first job.
    hosts.extend(jobs[..first].iter().map(|job| (job.writer.host.clone(), None)));
    let own: HashMap<_, usize> = (first..first + own_count).map(|at| (jobs[at].writer.job(), at)).collect();
    let mut add_job = |mut files: JobFiles| {
        // A file that is still being written may have changed since the survey.
        let Some(&position) = own.get(&files.writer.job()) else { return };
        let (job, (origin, wall), cores) = (&jobs[position], origins[position], shares[position]);
        shared_pages.count_once(&mut files);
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
    };
    for batch in survey.batches {
        batch.into_jobs(options)?.into_iter().for_each(&mut add_job);
    }
    let channels = calls.finish(&mut builder, team);
    if team.is_alone() {
        take(&mut sampled).finish(&mut builder, options);
        builder.report("the recording", &losses);
    }
    let (mut part, final_id) = builder.finish_with_span_ids()?;
    if !team.is_alone() {
        part = join_names(part, sampled, &jobs, &losses, options)?;
    }
    channels.add_messages(&mut part, final_id, are_all_calls_there, team)?;
    Ok(part)
}

/// Makes a part of what this rank of a team has read.
fn join_names(
    own: Profile,
    sampled: Sampled,
    jobs: &[JobSummary],
    losses: &Losses,
    options: &ReadOptions,
) -> Result<Profile, ReadError> {
    let team = &options.team;
    let JoinedNames { mut names, rows, map } = own.join_names(team)?;
    let sampled = sampled.finish_together(names.as_mut(), &map, options)?;
    let names = names.map(|mut names| {
        put_jobs_on_hosts(&mut names, jobs);
        names.report("the recording", losses);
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

/// How the mapped memory of each host's jobs grew, by the host and the run.
struct SharedPages(HashMap<(String, u64), GrowthSums>);

impl SharedPages {
    fn of(jobs: &[JobSummary]) -> Self {
        let mut of_hosts: HashMap<(String, u64), Vec<Growth>> = HashMap::default();
        for JobSummary { writer, mapped_growth, .. } in jobs {
            of_hosts.entry((writer.host.clone(), writer.run)).or_default().extend(mapped_growth);
        }
        Self(of_hosts.into_iter().map(|(host, all)| (host, GrowthSums::of(&all))).collect())
    }

    fn count_once(&self, JobFiles { writer, files }: &mut JobFiles) {
        let (_, first) = &mut files[0];
        if let Some(host) = self.0.get(&(writer.host.clone(), writer.run)) {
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
