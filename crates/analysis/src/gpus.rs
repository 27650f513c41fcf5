//! Each GPU of a run: how busy it was, and how much memory and power it took.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use perfloom_model::vocabulary::{counter, gpu};
use perfloom_model::*;

use crate::curves::Curve;
use crate::ledger::LabelUses;
use crate::table::Table;

/// A GPU that is less busy than this over the run, and on which no process of the job was seen, was not used.
const LEAST_BUSY_PERCENT: f64 = 1.0;

/// A GPU as the monitor of one rank saw it.
#[derive(Clone, Copy)]
pub struct Gpu<'a> {
    pub profile: &'a Profile,
    pub track: TrackId,
}

impl<'a> Gpu<'a> {
    pub fn curve(self, name: &str) -> Option<Curve<'a>> {
        Curve::of(self.profile, self.track, name)
    }

    fn number(self, key: &str) -> Option<f64> {
        self.profile.fact(self.track, key)?.as_f64()
    }

    fn text(self, key: &str) -> &'a str {
        self.profile.fact(self.track, key).and_then(Value::as_text).unwrap_or_default()
    }

    pub fn host(self) -> Option<TrackId> {
        self.profile
            .track_lineage(self.track)
            .find(|&track| self.profile.tracks.kind[track] == TrackKind::HOST)
    }

    pub fn capacity(self) -> Option<f64> {
        self.number(gpu::CAPACITY)
    }

    fn was_held(self) -> bool {
        self.number(gpu::HELD).is_some()
    }

    pub fn is_used(self) -> bool {
        self.was_held() || self.busy_percent() >= Some(LEAST_BUSY_PERCENT)
    }

    fn mean(self, name: &str) -> Option<f64> {
        self.curve(name).filter(|curve| curve.seconds() > 0.0).map(|curve| curve.integral() / curve.seconds())
    }

    /// Over the time in which it was watched.
    pub fn busy_percent(self) -> Option<f64> {
        self.mean(counter::GPU_BUSY)
    }

    /// The nanoseconds in which a kernel ran on it.
    pub fn busy_time(self) -> f64 {
        self.curve(counter::GPU_BUSY).map_or(0.0, |curve| curve.integral() * 1e7)
    }

    /// The nanoseconds between its first reading and its last.
    pub fn watched_time(self) -> f64 {
        self.curve(counter::GPU_MEMORY).map_or(0.0, |curve| curve.seconds() * 1e9)
    }

    /// A job that works through a server, as under MPS, has no memory under its own pids.
    fn memory_counter(self) -> &'static str {
        let is_through_others = self.is_used() && !self.was_held();
        if is_through_others { counter::GPU_MEMORY_IN_USE } else { counter::GPU_MEMORY }
    }

    pub fn peak_memory(self) -> Option<f64> {
        self.curve(self.memory_counter()).map(Curve::max)
    }

    pub fn mean_power(self) -> Option<f64> {
        self.mean(counter::GPU_POWER)
    }
}

/// Each monitored GPU with the ranks that held it, or else with the first that was given it.
pub fn monitored(profile: &Profile) -> Vec<Vec<Gpu<'_>>> {
    let tracks = profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::GPU);
    let mut by_device: BTreeMap<_, Vec<Gpu>> = BTreeMap::new();
    for gpu in tracks.map(|track| Gpu { profile, track }) {
        let index = gpu.number(gpu::INDEX).map(|index| index as u64);
        // Each rank's control group may number the GPUs in its own way.
        let identity = (gpu.host(), gpu.text(gpu::UUID), index.filter(|_| gpu.text(gpu::UUID).is_empty()));
        by_device.entry(identity).or_default().push(gpu);
    }
    let mut devices: Vec<Vec<Gpu>> = by_device.into_values().collect();
    for views in &mut devices {
        if views.iter().any(|gpu| gpu.was_held()) {
            views.retain(|gpu| gpu.was_held());
        } else {
            views.truncate(1);
        }
    }
    devices.sort_by_key(|views| views[0].track);
    devices
}

/// Each monitored GPU once, as the rank saw it that saw most of its work.
pub fn distinct(profile: &Profile) -> Vec<Gpu<'_>> {
    let fullest =
        |views: Vec<_>| views.into_iter().rev().max_by(|a: &Gpu, b| a.busy_time().total_cmp(&b.busy_time()));
    monitored(profile).into_iter().filter_map(fullest).collect()
}

#[derive(Default)]
pub struct Row<'a> {
    pub track: TrackId,
    /// Those of a device in a trace. A monitored GPU has none.
    pub streams: Vec<TrackId>,
    pub index: Option<u64>,
    pub name: &'a str,
    uuid: &'a str,
    pub busy_percent: Option<f64>,
    /// The counter that `peak_memory` is the peak of.
    pub memory_counter: &'static str,
    pub peak_memory: Option<f64>,
    pub capacity: Option<f64>,
    pub mean_power: Option<f64>,
}

/// The devices whose kernels a trace has.
fn traced(profile: &Profile) -> Vec<Row<'_>> {
    if !profile.tracks.kind.contains(&TrackKind::GPU_STREAM) {
        return Vec::new();
    }
    let devices = LabelUses::of(profile).devices(profile);
    let rows = devices.iter().filter(|device| device.times.total() > 0.0).map(|device| {
        let Track { name, group, .. } = profile.tracks.get(device.track());
        Row {
            track: device.track(),
            streams: device.tracks.clone(),
            index: profile
                .resource_of(device.track())
                .and_then(|resource| resource.device.get())
                .map(u64::from),
            name: &profile.strings[if group == StrId::EMPTY { name } else { group }],
            busy_percent: Some(100.0 * device.times.total() / device.age()),
            ..Row::default()
        }
    });
    rows.collect()
}

/// A row for each rank and GPU.
pub fn rows(profile: &Profile) -> Vec<Row<'_>> {
    let of_monitor = monitored(profile).into_iter().flatten().map(|gpu| Row {
        track: gpu.track,
        streams: Vec::new(),
        memory_counter: gpu.memory_counter(),
        index: gpu.number(gpu::INDEX).map(|index| index as u64),
        name: gpu.text(gpu::NAME),
        uuid: gpu.text(gpu::UUID),
        busy_percent: gpu.busy_percent(),
        peak_memory: gpu.peak_memory(),
        capacity: gpu.capacity(),
        mean_power: gpu.mean_power(),
    });
    let mut rows: Vec<Row> = of_monitor.chain(traced(profile)).collect();
    rows.sort_by_key(|row| row.track);
    rows
}

pub fn table(profile: &Profile) -> RecordBatch {
    Table::of(&rows(profile))
        .int("rank", |row| profile.tracks.rank[row.track])
        .int("gpu", |row| row.index)
        .text("name", |row| row.name)
        .float("busy_percent", |row| row.busy_percent)
        .int("peak_memory_bytes", |row| row.peak_memory.map(|bytes| bytes as u64))
        .int("memory_bytes", |row| row.capacity.map(|bytes| bytes as u64))
        .float("mean_power_watts", |row| row.mean_power)
        .text("uuid", |row| row.uuid)
        .id("track", |row| row.track)
        .finish()
}
