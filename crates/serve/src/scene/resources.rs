//! The lanes of what a job used: the monitor's curves of the job and of its GPUs, and the sizes in its stamps.

use perfloom_analysis::view::Placer;
use perfloom_model::vocabulary::{counter, fact, gpu};
use perfloom_model::*;

use super::Layout;
use crate::lanes::{Counter, LaneInfo, Plan, Scale};

/// A lane's title, and its counters with their captions.
type Curves = (&'static str, &'static [(&'static str, &'static str)]);

const CPU: Curves = ("CPU", &[(counter::CPU, "CPU")]);
const MEMORY: Curves = ("Memory", &[(counter::RSS, "resident")]);
const THREADS: Curves = ("Thread count", &[(counter::THREADS, "all"), (counter::ACTIVE_THREADS, "active")]);
const IO: Curves = ("I/O", &[(counter::READ, "read"), (counter::WRITTEN, "written")]);
const STORAGE_IO: Curves =
    ("Storage I/O", &[(counter::STORAGE_READ, "read"), (counter::STORAGE_WRITTEN, "written")]);

const GPU_BUSY: Curves = ("GPU busy", &[(counter::GPU_BUSY, "busy")]);
const GPU_MEMORY: Curves =
    ("GPU memory", &[(counter::GPU_MEMORY, "this job"), (counter::GPU_MEMORY_IN_USE, "all processes")]);
const GPU_POWER: Curves = ("GPU power", &[(counter::GPU_POWER, "power")]);

/// The sizes that the marks of `tracks` have measured, in order of time.
fn stamped_sizes(profile: &Profile, tracks: &[TrackId], size: fn(&Mark) -> i64) -> Vec<(Nanos, f64)> {
    let mut points = Vec::new();
    for &track in tracks {
        let placer = Placer::of(profile, track);
        let measured = profile.marks_of(track).filter(|mark| size(mark) >= 0);
        points.extend(measured.map(|mark| (placer.at(mark.time), size(&mark) as f64)));
    }
    points.sort_by_key(|&(time, _)| time);
    points
}

impl Layout<'_> {
    /// Takes the counters that it shows out of `counters`. There is no lane if the track has none of them.
    fn add_curves(
        &mut self,
        (title, wanted): Curves,
        track: TrackId,
        counters: &mut Vec<SeriesId>,
        depth: u32,
    ) -> Option<&mut LaneInfo> {
        let profile = self.profile;
        let found = wanted.iter().filter_map(|&(name, caption)| {
            Some(Counter { caption: caption.to_owned(), series: profile.counter(track, name)? })
        });
        let found: Vec<Counter> = found.collect();
        if found.is_empty() {
            return None;
        }
        counters.retain(|series| found.iter().all(|shown| shown.series != *series));
        Some(self.add(title, depth, Plan::Counters(found)))
    }

    pub(super) fn add_job_curves(&mut self, job: TrackId, counters: &mut Vec<SeriesId>, depth: u32) {
        let fill = self.fill_factors.get(&job).copied();
        let band = self.profile.fact(job, fact::CORES).and_then(Value::as_f64).map(|cores| 100.0 * cores);
        if let Some(about) = self.add_curves(CPU, job, counters, depth) {
            about.scale = Some(Scale { band, max: band.unwrap_or(0.0), ..Scale::default() });
            about.note = fill.map(|fill| format!("fill factor {fill:.1}%")).unwrap_or_default();
        }
        self.add_curves(MEMORY, job, counters, depth);
        self.add_curves(THREADS, job, counters, depth);
        self.add_curves(IO, job, counters, depth);
        if self.profile.counter(job, counter::READ).is_none() {
            self.add_curves(STORAGE_IO, job, counters, depth);
        }
    }

    pub(super) fn add_gpu_curves(&mut self, track: TrackId, counters: &mut Vec<SeriesId>, depth: u32) {
        let capacity = self.profile.fact(track, gpu::CAPACITY).and_then(Value::as_f64);
        if let Some(about) = self.add_curves(GPU_BUSY, track, counters, depth) {
            about.scale = Some(Scale { max: 100.0, ..Scale::default() });
        }
        if let Some(about) = self.add_curves(GPU_MEMORY, track, counters, depth) {
            about.scale = Some(Scale { max: capacity.unwrap_or(0.0), ..Scale::default() });
        }
        self.add_curves(GPU_POWER, track, counters, depth);
    }

    /// The memory of `process`, from its own stamps and those of its `children`. Where a monitor has watched the job,
    /// its curve comes first, and this one only adds detail.
    pub(super) fn add_stamped_memory(&mut self, process: TrackId, children: &[TrackId], depth: u32) {
        let profile = self.profile;
        let threads = children.iter().copied().filter(|&child| !profile.tracks.kind[child].is_rank());
        let tracks: Vec<TrackId> = threads.chain([process]).collect();
        let is_monitored =
            profile.track_lineage(process).any(|track| profile.counter(track, counter::RSS).is_some());
        let mut add = |title, caption, size: fn(&Mark) -> i64| {
            let points = stamped_sizes(profile, &tracks, size);
            if points.len() > 1 {
                self.add(title, depth, Plan::Sizes { caption, points });
            }
        };
        add(if is_monitored { "Memory at stamps" } else { "Memory" }, "resident", |mark| mark.rss_bytes);
        if !is_monitored {
            add("Virtual memory", "virtual", |mark| mark.vm_bytes);
        }
    }
}
