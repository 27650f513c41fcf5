//! Memory came close to a limit. The cost is the time spent there, or the whole run if it was killed.

use perfloom_model::vocabulary::{counter, fact};
use perfloom_model::*;

use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, format_time, short_name};
use crate::gpus::Gpu;
use crate::limits::{Host, Level, placed, time_limit};
use crate::memories::live_bytes;
use crate::resources::Job;
use crate::running::Intervals;
use crate::units::{bytes, percent};

/// Memory is close to its limit from this share of it on.
const CLOSE: f64 = 0.9;

const ADVICE: &str = "Ask for more memory, run fewer ranks on each node, or hold less data at once. A slightly larger \
    input will not fit.";

const GPU_ADVICE: &str = "Use smaller batches or more GPUs, or hold less on the device at once. A framework that \
    reserves the memory in advance, as TensorFlow, JAX and vLLM do, may have room left within it.";

/// How full something with a limit was: a host's memory, an address space, a runtime's memory or a GPU's.
struct MemoryUse {
    name: String,
    limit_name: &'static str,
    track: TrackId,
    limit: f64,
    /// The bytes in use from each placed time on.
    levels: Vec<Level>,
    /// The peak may have been reached between two levels.
    peak: f64,
    is_fatal: bool,
}

fn host_memory(run: &Run, host: &Host) -> Option<MemoryUse> {
    let (limit, first) = (host.memory_limit()?, host.jobs.first()?);
    let name = first
        .host()
        .map_or(String::new(), |host| format!(" on {}", short_name(run.profile.track_name(host))));
    let is_timed_out = || time_limit(&run.ledger.jobs).is_some_and(|limit| limit.was_reached);
    let is_killed_by_slurm = host.count_at_slurms_kill().is_some() && !is_timed_out();
    Some(MemoryUse {
        name: format!("Memory{name}"),
        limit_name: limit.name,
        track: first.track,
        limit: limit.bytes,
        levels: host.levels(),
        peak: host.peak().unwrap_or(0.0),
        is_fatal: host.most(fact::OOM_KILLED) == Some(1.0) || is_killed_by_slurm,
    })
}

/// The limit of `ulimit -v` holds for each process, and their mean size is all that is known.
fn address_space(run: &Run, job: &Job) -> Option<MemoryUse> {
    let limit = job.number(fact::ADDRESS_SPACE_LIMIT)?;
    let processes = job.curve(counter::PROCESSES)?.max().max(1.0);
    let levels = placed(job.profile, job.track, counter::VIRTUAL)
        .into_iter()
        .map(|(time, size)| (time, size / processes))
        .collect();
    let name = format!("Address space{}", run.on_rank(job.track));
    Some(MemoryUse {
        name,
        limit_name: "its limit of",
        track: job.track,
        limit,
        levels,
        peak: 0.0,
        is_fatal: false,
    })
}

fn runtime_memory(profile: &Profile, track: TrackId) -> Option<MemoryUse> {
    let limit = profile.tracks.capacity[track] as f64;
    if limit <= 0.0 {
        return None;
    }
    let levels = live_bytes(profile, track).into_iter().map(|(time, bytes)| (time, bytes as f64)).collect();
    let name = short_name(profile.track_name(track));
    Some(MemoryUse { name, limit_name: "its capacity of", track, limit, levels, peak: 0.0, is_fatal: false })
}

/// What other processes hold is not there for the job either.
fn gpu_memory(run: &Run, gpu: Gpu) -> Option<MemoryUse> {
    Some(MemoryUse {
        name: format!(
            "Memory of {}{}",
            short_name(run.profile.track_name(gpu.track)),
            run.on_rank(gpu.track)
        ),
        limit_name: "its capacity of",
        track: gpu.track,
        limit: gpu.capacity().filter(|_| gpu.is_used())?,
        levels: placed(run.profile, gpu.track, counter::GPU_MEMORY_IN_USE),
        peak: 0.0,
        is_fatal: false,
    })
}

fn finding(run: &Run, memory: MemoryUse) -> Option<Finding> {
    let MemoryUse { name, limit_name, track, limit, levels, peak, is_fatal } = memory;
    let peak = levels.iter().map(|&(_, size)| size).fold(peak, f64::max);
    let came_close = peak >= CLOSE * limit;
    if !is_fatal && !came_close {
        return None;
    }
    let mut close = Intervals::new();
    for (&(start, size), &(end, _)) in levels.iter().zip(levels.iter().skip(1)) {
        if size >= CLOSE * limit {
            close.push(start..end);
        }
    }
    // The sum of no floats is -0.0, which adding zero turns into 0.0.
    let time = close.iter().map(|interval| (interval.end - interval.start) as f64).sum::<f64>() + 0.0;
    let ending = match is_fatal {
        true => "and the job was killed for lack of memory".to_owned(),
        false => format!("and stayed within a tenth of that for {}", format_time(time)),
    };
    let message = format!(
        "{name} reached {}, {:.0}% of {limit_name} {}, {ending}.",
        bytes(peak),
        percent(peak, limit),
        bytes(limit)
    );
    let place = Place {
        time: close.first().zip(close.last()).map(|(first, last)| first.start..last.end),
        ..Place::at(track, None)
    };
    let cost = if is_fatal { run.length() } else { time };
    Some(Finding {
        bytes: Some(peak),
        is_danger: true,
        ..Finding::new("memory-near-limit", cost, place, message, ADVICE)
    })
}

pub fn check(run: &Run) -> Vec<Finding> {
    let hosts = Host::all(&run.ledger.jobs);
    let of_hosts = hosts.iter().filter_map(|host| host_memory(run, host));
    let of_jobs = run.ledger.jobs.iter().filter_map(|job| address_space(run, job));
    let of_runtime = run.profile.shown_tracks().filter_map(|track| runtime_memory(run.profile, track));
    let findings = of_hosts.chain(of_jobs).chain(of_runtime).filter_map(|memory| finding(run, memory));
    let of_gpus = run.gpus.iter().filter_map(|&gpu| finding(run, gpu_memory(run, gpu)?));
    let of_gpus = of_gpus.map(|finding| Finding { advice: GPU_ADVICE, ..finding });
    let by_cost = |a: &Finding, b: &Finding| a.cost.total_cmp(&b.cost);
    findings.max_by(by_cost).into_iter().chain(of_gpus.max_by(by_cost)).collect()
}
