//! For a job that was killed: by what, with how much memory, and in which spans.

use std::collections::BTreeMap;

use perfloom_model::vocabulary::{UNFINISHED, counter, fact};
use perfloom_model::*;

use super::page::{Page, share};
use crate::curves::slope;
use crate::growth::{self, Readings};
use crate::resources::{self, Job, job_of};
use crate::units::{bytes, counted, duration, percent};

const SIGNALS: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE",
    "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ",
    "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

/// When one rank dies its launcher ends the rest, and they have nothing to add.
const JOBS_SHOWN: usize = 3;
const STACKS_SHOWN: usize = 6;

fn signal(number: f64) -> String {
    let name = SIGNALS.get((number as usize).wrapping_sub(1));
    name.map_or_else(|| format!("signal {number}"), |name| format!("signal {number} (SIG{name})"))
}

/// How the job ended, if that calls for a post-mortem.
fn death(job: &Job) -> Option<String> {
    let code = job.number(fact::EXIT_CODE);
    let by_shell = code.filter(|code| (129.0..=159.0).contains(code));
    match (job.number(fact::EXIT_SIGNAL), by_shell) {
        (Some(number), _) => Some(format!("was killed by {}", signal(number))),
        (_, Some(code)) => Some(format!(
            "exited with {code}, as a shell does when its child is killed by {}",
            signal(code - 128.0)
        )),
        _ if job.number(fact::OOM_KILLED) == Some(1.0) => Some("was killed".to_owned()),
        _ if job.number(fact::CUT_SHORT).is_some() => {
            Some("has no recorded end: it or its recorder was killed, or still runs".to_owned())
        }
        _ => code
            .filter(|&code| code != 0.0 && job.number(fact::OOM_KILLS).is_some())
            .map(|code| format!("exited with {code}")),
    }
}

pub fn write(profile: &Profile, jobs: &[Job], page: &mut Page) {
    // What led up to the end is outside a trimmed window.
    if profile.frame.window_ns.is_some() {
        return;
    }
    let mut dead: Vec<(&Job, String)> = jobs.iter().filter_map(|job| Some((job, death(job)?))).collect();
    let end = |job: &Job| {
        job.curve(counter::CPU)?
            .points()
            .next_back()
            .map(|point| profile.time_map(job.track).place(point.time))
    };
    dead.sort_by_cached_key(|(job, _)| (job.number(fact::OOM_KILLED) != Some(1.0), end(job)));
    for (job, death) in dead.iter().take(JOBS_SHOWN) {
        let who = if jobs.iter().any(|other| other.rank() != job.rank()) {
            format!("rank {}", job.rank())
        } else {
            "the job".to_owned()
        };
        page.alarm(&format!("Post-mortem: {who} {death}"));
        match (job.number(fact::OOM_KILLED), job.number(fact::OOM_KILLS)) {
            (Some(1.0), _) => page
                .line("The out-of-memory killer did it: ask for more memory, or run fewer ranks on a host."),
            (_, Some(kills)) => page.line(&format!(
                "The out-of-memory killer ended {} while it ran.",
                counted(kills as u64, "process")
            )),
            (Some(_), None) => page.line("It was not the kernel's out-of-memory killer."),
            (None, None) => {}
        }
        if job.number(fact::END_NOT_WATCHED).is_some() {
            page.line(
                "Its end lies outside the delay and duration that were recorded, so no more is known of it.",
            );
            continue;
        }
        let processes = growth::processes(job);
        memory(job, jobs, &processes, page);
        open_spans(profile, job.track, page);
        let threads = processes.iter().flat_map(|(_, threads)| threads);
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
}

fn memory(job: &Job, jobs: &[Job], processes: &[(Readings, Vec<TrackId>)], page: &mut Page) {
    let readings = growth::of_job(job, processes);
    let Some(peak) = job.peak_rss() else { return };
    let limit = (job.number(fact::MEMORY_LIMIT).map(|limit| (limit, "limit")).into_iter())
        .chain(job.number(fact::HOST_MEMORY).map(|memory| (memory, "host's memory")))
        .min_by(|a, b| a.0.total_cmp(&b.0));
    let mut text = format!("Memory peaked at {}", bytes(peak));
    if let Some((limit, what)) = limit {
        text += &format!(", {} of the {what} of {}", share(percent(peak, limit)), bytes(limit));
        let on_host = |other: &Job| other.peak_rss().filter(|_| other.host() == job.host());
        if let Some(all) = resources::sum(jobs, on_host).filter(|&all| all > peak) {
            text += &format!("; the peaks of all ranks on its host add up to {}", share(percent(all, limit)));
        }
    }
    page.line(&(text + "."));

    // A dying process frees its memory, so the trend is that up to its last high reading.
    let highest = readings.iter().map(|reading| reading.1).fold(0.0, f64::max);
    let is_dying = |(time, rss): &&(Nanos, f64)| {
        *rss < highest && readings.last().is_some_and(|last| last.0 - time < 200_000_000)
    };
    let living = &readings[..readings.len()
        - readings.iter().rev().take_while(is_dying).count().min(readings.len().saturating_sub(2))];
    let [(first, _), .., (last, _)] = *living else { return };
    let recent =
        living.partition_point(|reading| reading.0 < last - (last - first) / 4).min(living.len() - 2);
    let points: Vec<(f64, f64)> =
        living[recent..].iter().map(|&(time, rss)| ((time - last) as f64 / 1e9, rss)).collect();
    let end =
        job.curve(counter::CPU).and_then(|cpu| cpu.points().next_back()).map_or(last, |point| point.time);
    let over = match duration(last - living[recent].0) {
        length if end - last > 1_500_000_000 => {
            format!("the {length} up to its last reading, at {}", duration(last))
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
