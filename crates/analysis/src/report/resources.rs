//! The sections on CPU, memory and I/O.

use perfloom_model::vocabulary::{counter, fact, process};
use perfloom_model::*;

use super::page::{Figure, Page, share};
use crate::curves::{Curve, slices_of};
use crate::gpus::{self, Gpu};
use crate::limits::Host;
use crate::resources::{Job, fill_factor, most, sum};
use crate::units::{bytes, count, duration, percent};

const TOP: usize = 5;
const SPARK_COLUMNS: usize = 60;

fn seconds(value: f64) -> String {
    duration((value * 1e9) as Nanos)
}

/// The tracks' summed counter over the run, as a row of bars on a scale from 0 to `full` or its peak.
fn spark(profile: &Profile, tracks: impl Iterator<Item = TrackId>, name: &str, full: f64) -> Option<String> {
    let width = profile.duration() as f64 / SPARK_COLUMNS as f64;
    let mut columns = [0.0; SPARK_COLUMNS];
    let mut intervals = 0;
    for (track, curve) in tracks.filter_map(|track| Some((track, Curve::of(profile, track, name)?))) {
        let map = profile.time_map(track);
        for (start, end, mean) in curve.intervals() {
            intervals += 1;
            for (at, share) in slices_of(map.place(start)..map.place(end), width, SPARK_COLUMNS) {
                columns[at] += mean * share;
            }
        }
    }
    let full = columns.iter().fold(full, |full, &value| value.max(full));
    let bar = |value: &f64| " ▁▂▃▄▅▆▇█".chars().nth((value / full * 8.0 + 0.75) as usize).unwrap_or('█');
    (intervals > 3 && width > 0.0 && full > 0.0)
        .then(|| format!("|{}|", columns.iter().map(bar).collect::<String>()))
}

/// As in `3 of 4 used, 61% busy, peak 12 GiB of 80 GiB, 900 W`. The share is the mean over those that were used.
fn gpu_figures(profile: &Profile, gpus: &[Gpu]) -> String {
    let used: Vec<Gpu> = gpus.iter().copied().filter(|gpu| gpu.is_used()).collect();
    let which = match gpus {
        [only] => profile.track_name(only.track).to_owned(),
        _ => format!("{} of {} used", used.len(), gpus.len()),
    };
    let shown = if used.is_empty() { gpus } else { &used };
    let busy: Vec<f64> = shown.iter().filter_map(|gpu| gpu.busy_percent()).collect();
    let busy =
        (!busy.is_empty()).then(|| format!("{} busy", share(busy.iter().sum::<f64>() / busy.len() as f64)));
    let peaks = used.iter().filter_map(|gpu| gpu.peak_memory().zip(gpu.capacity()));
    let peak = peaks.max_by(|(a, _), (b, _)| a.total_cmp(b));
    let memory = peak.map(|(peak, capacity)| format!("peak {} of {}", bytes(peak), bytes(capacity)));
    let watts = gpus.iter().filter_map(|gpu| gpu.mean_power()).reduce(|sum, watts| sum + watts);
    let parts = [Some(which), busy, memory, watts.map(|watts| format!("{watts:.0} W"))];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn overview(profile: &Profile, jobs: &[Job], page: &mut Page) {
    let mut figures = Vec::new();
    let mut add = |title, text, bars| figures.push(Figure { title, text, bars });
    let tracks = || jobs.iter().map(|job| job.track);
    let amount = |name| sum(jobs, |job| job.amount(name));
    if let Some(cpu) = sum(jobs, Job::cpu_seconds) {
        let cores = sum(jobs, |job| job.number(fact::CORES)).unwrap_or(0.0);
        let of_cores =
            format!("{} {}", (cores * 100.0).round() / 100.0, if cores == 1.0 { "core" } else { "cores" });
        let fill = fill_factor(jobs).map(|fill| format!(", fill factor {} of {of_cores}", share(fill)));
        add(
            "CPU",
            seconds(cpu) + &fill.unwrap_or_default(),
            spark(profile, tracks(), counter::CPU, 100.0 * cores),
        );
    }
    if let Some(peak) = most(jobs, Job::peak_rss) {
        let whose =
            if jobs.iter().filter_map(Job::peak_rss).count() > 1 { " on the largest rank" } else { "" };
        let mut text = format!("peak {}{whose}", bytes(peak));
        let fullest = Host::all(jobs).iter().filter_map(Host::peak).fold(peak, f64::max);
        if fullest > peak {
            text += &format!(", {} on the fullest host", bytes(fullest));
        }
        if let Some(limit) = most(jobs, |job| job.number(fact::MEMORY_LIMIT)) {
            text += &format!(", {} of the limit of {}", share(percent(fullest, limit)), bytes(limit));
        }
        add("Memory", text, spark(profile, tracks(), counter::RSS, 0.0));
    }
    let gpus = gpus::distinct(profile);
    if !gpus.is_empty() {
        let bars =
            spark(profile, gpus.iter().map(|gpu| gpu.track), counter::GPU_BUSY, 100.0 * gpus.len() as f64);
        add("GPU", gpu_figures(profile, &gpus), bars);
    }
    let moved =
        |read, written| Some(format!("{} read, {} written", bytes(amount(read)?), bytes(amount(written)?)));
    let stored =
        moved(counter::STORAGE_READ, counter::STORAGE_WRITTEN).map(|stored| format!("on storage {stored}"));
    let io: Vec<String> = [moved(counter::READ, counter::WRITTEN), stored].into_iter().flatten().collect();
    if !io.is_empty() {
        add("I/O", io.join("; "), None);
    }
    let at_most = |name| most(jobs, |job| job.curve(name).map(Curve::max)).filter(|&most| most > 0.0);
    if let Some(threads) = at_most(counter::THREADS) {
        let active = at_most(counter::ACTIVE_THREADS).unwrap_or(0.0);
        add("Threads", format!("up to {threads}, with up to {active} active at once"), None);
    }
    if let [Some(minor), Some(major), Some(switches)] =
        [counter::MINOR_FAULTS, counter::MAJOR_FAULTS, counter::CONTEXT_SWITCHES].map(amount)
    {
        let [all, major, switches] = [minor + major, major, switches].map(|number| count(number as u64));
        add("Kernel", format!("{all} page faults ({major} major), {switches} context switches"), None);
    }
    if let Some(queued) = amount(counter::QUEUED).filter(|&queued| queued >= 1e8) {
        add("Queued", format!("threads waited {} in all for a core", duration(queued as Nanos)), None);
    }
    if !figures.is_empty() {
        page.heading("Resources");
        page.figures(figures);
    }
}

pub fn ranks(profile: &Profile, jobs: &[Job], page: &mut Page) {
    let mut busiest: Vec<(&Job, f64)> =
        jobs.iter().filter_map(|job| Some((job, job.cpu_seconds()?))).collect();
    if busiest.len() < 2 {
        return;
    }
    busiest.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let all = busiest.len();
    // The busiest and the idlest tell most about balance.
    busiest.drain(TOP.min(all)..all.saturating_sub(TOP).max(TOP.min(all)));
    page.heading("Ranks, by CPU time");
    let rows = busiest.iter().map(|&(job, cpu)| {
        let ending = job
            .number(fact::EXIT_SIGNAL)
            .map(|signal| format!("signal {signal}"))
            .or(job.number(fact::EXIT_CODE).map(|code| code.to_string()));
        [
            job.rank().to_string(),
            seconds(cpu),
            fill_factor(std::slice::from_ref(job)).map(share).unwrap_or_default(),
            job.peak_rss().map(bytes).unwrap_or_default(),
            ending.unwrap_or_default(),
            job.host().map_or("", |host| profile.track_name(host)).to_owned(),
        ]
    });
    page.table(["rank", "CPU", "fill", "peak RSS", "exit", "<host"], rows);
    page.rest(all, busiest.len(), "jobs");
}

/// The busiest processes of a single job, or the busiest threads of a single process.
pub fn busiest(profile: &Profile, jobs: &[Job], page: &mut Page) {
    let all = sum(jobs, Job::cpu_seconds).unwrap_or(0.0);
    let with_cpu = |name| {
        let cpu = |track| Some((track, Curve::of(profile, track, name)?.integral() / 100.0));
        profile.shown_tracks().filter_map(cpu).filter(|&(_, cpu)| cpu > 0.0).collect::<Vec<(TrackId, f64)>>()
    };
    let (processes, threads) = (with_cpu(counter::PROCESS_CPU), with_cpu(counter::THREAD_CPU));
    let has_threads = threads.len() > processes.len().max(1);
    let is_one_job = jobs.iter().filter_map(Job::cpu_seconds).count() == 1;
    for (what, mut tracks, is_shown) in
        [("processes", processes, is_one_job), ("threads", threads, is_one_job && has_threads)]
    {
        if !is_shown || tracks.len() < 2 {
            continue;
        }
        tracks.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        page.heading(&format!("Busiest {what}, of {} that were seen to run", count(tracks.len() as u64)));
        let rows = tracks.iter().take(TOP).map(|&(track, cpu)| {
            let charged = profile.fact(track, process::PEAK_RSS).and_then(Value::as_f64);
            let sampled = Curve::of(profile, track, counter::PROCESS_RSS).map(Curve::max);
            let rss =
                sampled.map(|sampled| format!(", up to {}", bytes(charged.unwrap_or(sampled).min(sampled))));
            [
                seconds(cpu),
                share(percent(cpu, all)),
                profile.track_name(track).to_owned() + &rss.unwrap_or_default(),
            ]
        });
        page.table(["CPU", "share", "<name"], rows);
    }
}
