//! Which spans a job's memory grew in.

use foldhash::HashMap;
use perfloom_model::vocabulary::counter;
use perfloom_model::*;

use crate::curves::Curve;
use crate::resources::Job;
use crate::running::{gaps, stretches};

/// Every reading of a process's RSS, from the monitor and from its threads' stamps, by logged time.
pub struct Readings(Vec<(Nanos, f64)>);

impl Readings {
    /// Between readings it goes in a straight line, and outside them it stands still.
    fn at(&self, time: Nanos) -> f64 {
        let after = self.0.partition_point(|reading| reading.0 <= time);
        match (after.checked_sub(1).map(|before| self.0[before]), self.0.get(after).copied()) {
            (Some(before), Some(after)) => {
                before.1 + (after.1 - before.1) * (time - before.0) as f64 / (after.0 - before.0) as f64
            }
            (before, after) => before.or(after).map_or(0.0, |reading| reading.1),
        }
    }
}

/// The readings of each of a job's tracks that holds threads, with those threads.
pub fn processes(job: &Job) -> Vec<(Readings, Vec<TrackId>)> {
    let (profile, tracks, mut threads) = (job.profile, &job.profile.tracks, job.threads.clone());
    threads.sort_by_key(|&thread| tracks.parent[thread]);
    let of_process = |threads: &[TrackId]| {
        let process = tracks.parent[threads[0]].get().unwrap_or(job.track);
        let sampled = [counter::PROCESS_RSS, counter::RSS]
            .into_iter()
            .filter_map(|name| Curve::of(profile, process, name))
            .flat_map(Curve::points);
        let stamped =
            threads.iter().flat_map(|&thread| profile.marks_of(thread)).filter(|mark| mark.rss_bytes >= 0);
        let mut readings: Vec<(Nanos, f64)> = sampled
            .map(|point| (point.time, point.value))
            .chain(stamped.map(|mark| (mark.time, mark.rss_bytes as f64)))
            .collect();
        readings.sort_by_key(|reading| reading.0);
        (Readings(readings), threads.to_vec())
    };
    threads.chunk_by(|a, b| tracks.parent[*a] == tracks.parent[*b]).map(of_process).collect()
}

/// The monitor's readings of a whole job, or else those of its process that has the most.
pub fn of_job(job: &Job, processes: &[(Readings, Vec<TrackId>)]) -> Vec<(Nanos, f64)> {
    let sampled =
        job.curve(counter::RSS).map(|rss| rss.points().map(|point| (point.time, point.value)).collect());
    let stamped =
        || processes.iter().map(|(readings, _)| &readings.0).max_by_key(|readings| readings.len()).cloned();
    sampled.or_else(stamped).unwrap_or_default()
}

pub struct Growth {
    pub label: LabelId,
    /// The change of RSS while a span of this name was the innermost of its thread.
    pub bytes: f64,
    pub time: Nanos,
}

/// A thread that only waits for the one that allocates sees the same growth. So among the names
/// that saw nearly the most, the one whose thread used the most CPU wins, and then the shortest.
pub fn most(profile: &Profile, processes: &[(Readings, Vec<TrackId>)]) -> Option<Growth> {
    let mut by_label: HashMap<LabelId, (Growth, f64)> = HashMap::default();
    for (readings, threads) in processes {
        for &thread in threads {
            let cpu = Curve::of(profile, thread, counter::THREAD_CPU).map_or(0.0, Curve::integral);
            for stretch in stretches(profile, thread, &gaps(profile, thread)) {
                let label = profile.spans.label[stretch.span];
                let (growth, most_cpu) =
                    by_label.entry(label).or_insert((Growth { label, bytes: 0.0, time: 0 }, 0.0));
                growth.bytes += readings.at(stretch.end) - readings.at(stretch.start);
                growth.time = growth.time.saturating_add(stretch.end - stretch.start);
                *most_cpu = cpu.max(*most_cpu);
            }
        }
    }
    let top = by_label.values().map(|(growth, _)| growth.bytes).fold(0.0, f64::max);
    let near_top =
        by_label.into_values().filter(|(growth, _)| growth.bytes > 0.0 && growth.bytes >= 0.9 * top);
    let best = near_top.max_by(|(a, a_cpu), (b, b_cpu)| {
        a_cpu.total_cmp(b_cpu).then((b.time, b.label).cmp(&(a.time, a.label)))
    });
    best.map(|(growth, _)| growth)
}
