//! For a job that was killed: by what, with how much memory, and where.

use std::collections::BTreeMap;

use perfloom_model::vocabulary::{UNFINISHED, counter, fact};
use perfloom_model::*;

use super::page::{Page, share};
use super::signals::signal;
use super::{heap, last_stacks};
use crate::curves::slope;
use crate::growth::{self, Process, Reading};
use crate::limits::{Host, TIME_LIMIT_SLACK, TimeLimit, time_limit};
use crate::resources::{Job, job_of};
use crate::units::{bytes, counted, duration, percent};

/// When one rank dies its launcher ends the rest, and they have nothing to add.
const JOBS_SHOWN: usize = 3;
const STACKS_SHOWN: usize = 6;

/// How the job ended, if that calls for a post-mortem.
fn death(job: &Job, is_timed_out: bool) -> Option<String> {
    let code = job.number(fact::EXIT_CODE);
    let by_shell = code.filter(|code| (129.0..=159.0).contains(code));
    match (job.number(fact::EXIT_SIGNAL), by_shell) {
        (Some(number), _) => Some(format!("was killed by {}", signal(number as i64))),
        (_, Some(code)) => Some(format!(
            "exited with {code}, as a shell does when its child is killed by {}",
            signal(code as i64 - 128)
        )),
        _ if job.number(fact::OOM_KILLED) == Some(1.0) => Some("was killed".to_owned()),
        _ if job.number(fact::CUT_SHORT).is_some() => {
            Some("has no recorded end: it or its recorder was killed".to_owned())
        }
        _ if heap::ended_by_failure(job) => {
            code.map(|code| format!("exited with {code} after an allocation failed"))
        }
        _ => code
            .filter(|&code| is_timed_out || (code != 0.0 && job.number(fact::OOM_KILLS).is_some()))
            .map(|code| format!("exited with {code}")),
    }
}

fn still_running(jobs: &[Job], page: &mut Page) {
    let running = jobs.iter().filter(|job| job.number(fact::STILL_RUNNING).is_some()).count();
    if running > 0 {
        let who = if running == jobs.len() {
            "The job".to_owned()
        } else {
            format!("{running} of {} ranks", jobs.len())
        };
        page.heading("Still running");
        page.line(&format!("{who} had not ended when this was read, so the figures are of the run so far."));
    }
}

/// Names the first rank that ended itself with an error. The program's own output says why.
fn failure(jobs: &[Job], page: &mut Page) {
    let failed =
        jobs.iter().filter_map(|job| Some((job, job.number(fact::EXIT_CODE).filter(|&code| code != 0.0)?)));
    let Some((job, code)) = failed.min_by_key(|(job, _)| job.end()) else { return };
    let who = if jobs.len() > 1 { format!("rank {}", job.rank()) } else { "the job".to_owned() };
    let when = job.end().map(|end| format!(" after {}", duration(end))).unwrap_or_default();
    page.alarm(&format!("Failed: {who} exited with {code}{when}"));
}

/// Says which limit, if any, ended the job.
fn cause(job: &Job, host: &Host, reached: Option<&TimeLimit>, page: &mut Page) {
    let (oom_killed, oom_kills) = (job.number(fact::OOM_KILLED), job.number(fact::OOM_KILLS));
    // A rank that had ended before the time was up has a cause of its own.
    let reached = reached.filter(|limit| job.end().is_none_or(|end| end >= limit.at - TIME_LIMIT_SLACK));
    if oom_killed == Some(1.0) {
        page.line("The out-of-memory killer did it: ask for more memory, or run fewer ranks on a host.");
    } else if let Some(limit) = reached {
        page.line(&format!(
            "Slurm's time limit, at {}, ended it: ask for more with --time.",
            duration(limit.at)
        ));
    } else if let Some(counted) = host.count_at_slurms_kill() {
        let limit = bytes(host.most(fact::MEMORY_LIMIT).unwrap_or(0.0));
        page.line(&format!("Slurm's memory limit of {limit} most likely ended it: ask for more with --mem."));
        if host.peak().is_some_and(|peak| counted > 1.1 * peak) {
            page.line(&format!(
                "Slurm counts the recorder too, and a shared page in each process, and so saw {}.",
                bytes(counted)
            ));
        }
    } else if let Some(kills) = oom_kills {
        page.line(&format!(
            "The out-of-memory killer ended {} while it ran.",
            counted(kills as u64, "process")
        ));
    } else if oom_killed.is_some() {
        page.line("It was not the kernel's out-of-memory killer.");
    }
}

pub fn write(profile: &Profile, jobs: &[Job], page: &mut Page) {
    still_running(jobs, page);
    // What led up to the end is outside a trimmed window.
    if profile.frame.window_ns.is_some() {
        return;
    }
    let reached = time_limit(jobs).filter(|limit| limit.was_reached);
    let is_timed_out = |job: &Job| job.number(fact::TIMED_OUT) == Some(1.0);
    let mut dead: Vec<(&Job, String)> =
        jobs.iter().filter_map(|job| Some((job, death(job, is_timed_out(job))?))).collect();
    dead.sort_by_cached_key(|(job, _)| (job.number(fact::OOM_KILLED) != Some(1.0), job.end()));
    for (job, death) in dead.iter().take(JOBS_SHOWN) {
        let who = if jobs.iter().any(|other| other.rank() != job.rank()) {
            format!("rank {}", job.rank())
        } else {
            "the job".to_owned()
        };
        page.alarm(&format!("Post-mortem: {who} {death}"));
        let host = Host::of(job, jobs);
        cause(job, &host, reached.as_ref(), page);
        if job.number(fact::END_NOT_WATCHED).is_some() {
            page.line(
                "Its end lies outside the delay and duration that were recorded, so no more is known of it.",
            );
            continue;
        }
        let processes = growth::processes(job);
        memory(job, &host, &processes, page);
        heap::post_mortem(job, page);
        open_spans(profile, job.track, page);
        let threads = processes.iter().flat_map(|process| &process.threads);
        if let Some(mark) =
            threads.filter_map(|&thread| profile.marks_of(thread).next_back()).max_by_key(|mark| mark.time)
        {
            let at = duration(profile.time_map(mark.track).place(mark.time));
            let meta = Some(&profile.strings[mark.meta])
                .filter(|meta| !meta.is_empty())
                .map(|meta| format!(" ({meta})"));
            page.line(&format!(
                "The last stamp was {}{}, at {at}.",
                &profile.strings[mark.name],
                meta.unwrap_or_default()
            ));
        }
        if let Some(growth) = growth::most(profile, &processes) {
            let name = &profile.strings[profile.labels.name[growth.label]];
            page.line(&format!(
                "Memory grew most in {name}: by {} over {}.",
                bytes(growth.bytes),
                duration(growth.time)
            ));
        }
    }
    page.rest(dead.len(), JOBS_SHOWN, "jobs");
    if dead.is_empty() {
        failure(jobs, page);
    }
    let watched = dead.iter().map(|(job, _)| *job).filter(|job| job.number(fact::END_NOT_WATCHED).is_none());
    last_stacks::write(profile, jobs, &watched.collect::<Vec<_>>(), page);
}

fn memory(job: &Job, host: &Host, processes: &[Process], page: &mut Page) {
    let readings = growth::of_job(job, processes);
    let Some(peak) = job.peak_rss() else { return };
    let mut text = format!("Memory peaked at {}", bytes(peak));
    let together = host.peak().unwrap_or(peak);
    if host.jobs.len() > 1 {
        text += &format!(", and that of all ranks on its host at {}", bytes(together));
    }
    if let Some(limit) = host.memory_limit() {
        text +=
            &format!(", {} of {} {}", share(percent(together, limit.bytes)), limit.name, bytes(limit.bytes));
    }
    page.line(&(text + "."));

    // A dying process frees its memory, so the trend is that up to its last high reading.
    let highest = readings.iter().map(|reading| reading.bytes).fold(0.0, f64::max);
    let is_dying = |reading: &&Reading| {
        reading.bytes < highest && readings.last().is_some_and(|last| last.time - reading.time < 200_000_000)
    };
    let dying = readings.iter().rev().take_while(is_dying).count().min(readings.len().saturating_sub(2));
    let living = &readings[..readings.len() - dying];
    let [Reading { time: first, .. }, .., Reading { time: last, .. }] = *living else { return };
    let recent =
        living.partition_point(|reading| last - reading.time > (last - first) / 4).min(living.len() - 2);
    let points: Vec<(f64, f64)> =
        living[recent..].iter().map(|reading| ((reading.time - last) as f64 / 1e9, reading.bytes)).collect();
    let end =
        job.curve(counter::CPU).and_then(|cpu| cpu.points().next_back()).map_or(last, |point| point.time);
    let over = match duration(last - living[recent].time) {
        length if end - last > 1_500_000_000 => {
            let placed = job.profile.time_map(job.track).place(last);
            format!("the {length} up to its last reading, at {}", duration(placed))
        }
        length => format!("the last {length}"),
    };
    match slope(&points) {
        Some(rate) if rate >= 1024.0 => {
            page.line(&format!("It was growing by {}/s over {over}.", bytes(rate)))
        }
        _ => page.line(&format!("It was not growing over {over}.")),
    }
}

fn open_spans(profile: &Profile, job: TrackId, page: &mut Page) {
    let attributes =
        profile.attributes.rows().filter(|attribute| &profile.strings[attribute.key] == UNFINISHED);
    let mut by_track: BTreeMap<TrackId, Vec<SpanId>> = BTreeMap::new();
    attributes.for_each(|attribute| {
        by_track.entry(profile.spans.track[attribute.span]).or_default().push(attribute.span)
    });
    by_track.retain(|&track, _| job_of(profile, track) == Some(job));

    let mut stacks: BTreeMap<String, Vec<TrackId>> = BTreeMap::new();
    for (track, mut spans) in by_track {
        spans.sort_by_key(|&span| profile.spans.depth[span]);
        let names: Vec<&str> =
            spans[spans.len().saturating_sub(12)..].iter().map(|&span| profile.span_name(span)).collect();
        let joint = if profile.tracks.kind[track] == TrackKind::THREAD { " > " } else { ", " };
        stacks.entry(names.join(joint)).or_default().push(track);
    }
    for (stack, tracks) in stacks.iter().take(STACKS_SHOWN) {
        let place = if let [track] = tracks[..] {
            profile.track_name(track).to_owned()
        } else {
            counted(tracks.len() as u64, "thread")
        };
        page.line(&format!("Open at the end on {place}: {stack}"));
    }
    page.rest(stacks.len(), STACKS_SHOWN, "attributes");
}
