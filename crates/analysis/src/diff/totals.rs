//! The figures of one run as a whole.

use std::collections::BTreeSet;

use perfloom_model::vocabulary::{HIDDEN_WAITS, counter};
use perfloom_model::*;

use super::noise::Amount;
use super::noise::Unit;
use crate::endings::{bad_ending, program};
use crate::memories::memories;
use crate::resources::{Job, jobs, most, sum};

/// Each one's name and unit, in the order of [`Totals::figures`].
pub const FIGURES: [(&str, Unit); 4] = [
    ("wall time", Unit::Seconds),
    ("CPU time", Unit::Seconds),
    ("peak memory", Unit::Bytes),
    ("peak allocation", Unit::Bytes),
];
pub const WALL_TIME: usize = 0;
pub const CPU_TIME: usize = 1;
pub const PEAK_MEMORY: usize = 2;
pub const PEAK_ALLOCATION: usize = 3;

/// Starting a process, the kernel's ticks and the first and last sample blur a time by this much.
pub const BLUR_SECONDS: f64 = 0.02;

/// Where libraries and stacks are placed changes from run to run, and with it the pages touched.
const BLUR_BYTES: f64 = (2 << 20) as f64;

pub struct Totals {
    pub figures: [Option<Amount>; 4],
    /// Seconds in which threads were ready to run and had no core.
    pub starved_in_all: f64,
    /// How much longer the run may have taken for that.
    pub delay: f64,
    /// How its jobs ended, if not well.
    pub bad_endings: BTreeSet<String>,
    /// The file names of the programs that its jobs started with.
    pub programs: BTreeSet<String>,
}

/// Seconds that threads waited for a core.
#[derive(Default)]
struct Starvation {
    /// The sum over all threads.
    in_all: f64,
    /// How much of the wall time the waiting may have cost.
    of_wall: f64,
}

/// A thread waited for a core in what remains of its life after running and being blocked, so both must have
/// been sampled. Unlike the kernel's count, this includes the time that a virtual machine's host took.
fn sampled_starvation(profile: &Profile, cpu_seconds: Option<f64>, wall: f64) -> Option<Starvation> {
    let running = profile.seconds_of_kind(MetricKind::CPU_TIME)?;
    let blocked = profile.seconds_of_kind(MetricKind::BLOCKED_TIME)?;
    if profile.health.kind.iter().any(|&kind| &profile.strings[kind] == HIDDEN_WAITS) {
        return None;
    }
    let (mut all, mut longest, mut ran) = (0.0, 0f64, 0.0);
    for track in profile.shown_tracks() {
        let (mut start, mut end, mut explained) = (f64::INFINITY, f64::NEG_INFINITY, 0.0);
        for Sample { time, metric, value, .. } in
            profile.samples_of(track).map(|row| profile.samples.get(row))
        {
            let time = time.0 as f64 / 1e9;
            let (from, to) = match metric.get() {
                Some(metric) if metric == running => (time - value, time),
                Some(metric) if metric == blocked => (time, time + value),
                _ => continue,
            };
            start = start.min(from);
            end = end.max(to);
            explained += value;
            ran += if metric.get() == Some(running) { value } else { 0.0 };
        }
        let rest = (end - start - explained).max(0.0);
        all += rest;
        longest = longest.max(rest);
    }
    // Perf events take no samples in the kernel.
    let unsampled = cpu_seconds.map_or(0.0, |cpu| (cpu - ran).max(0.0));
    let in_all = (all - unsampled).max(0.0);
    let of_wall = (wall * in_all / (in_all + ran)).max(longest).min(in_all);
    (in_all > 0.0).then_some(Starvation { in_all, of_wall })
}

impl Totals {
    pub fn of(profile: &Profile) -> Self {
        let (jobs, wall) = (jobs(profile), profile.duration() as f64 / 1e9);
        let cpu = sum(&jobs, Job::cpu_seconds);
        let queued = sum(&jobs, |job| job.amount(counter::QUEUED)).unwrap_or(0.0) / 1e9;
        let sampled = sampled_starvation(profile, cpu, wall).unwrap_or_default();
        let starved_in_all = queued.max(sampled.in_all);
        let starved = (wall * queued / (queued + cpu.unwrap_or(0.0))).min(queued).max(sampled.of_wall);
        let blur = if cpu.is_some() || !profile.samples.is_empty() { BLUR_SECONDS } else { 0.0 };
        let allocated = memories(profile).iter().map(|memory| memory.peak_bytes as f64).reduce(f64::max);
        let figures = [
            ((wall > 0.0).then_some(wall), blur + starved),
            (cpu, BLUR_SECONDS),
            (most(&jobs, Job::peak_rss), BLUR_BYTES),
            (allocated, 0.0),
        ];
        Self {
            figures: figures.map(|(value, slack)| Some(Amount { value: value?, variance: 0.0, slack })),
            starved_in_all,
            delay: starved,
            bad_endings: jobs.iter().filter_map(bad_ending).collect(),
            programs: jobs.iter().filter_map(program).collect(),
        }
    }
}
