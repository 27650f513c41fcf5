//! Track descriptors. They may repeat and may follow their events, so they are applied at the end.

use foldhash::HashMap;
use perfloom_model::*;

use super::fields::{counter, descriptor, task};
use super::wire::{Field, Fields};
use crate::capture::{Capture, Counter, Lane, LaneId, LaneKind};

#[derive(Default)]
struct Descriptor {
    parent: Option<u64>,
    name: String,
    pid: Option<i64>,
    tid: Option<i64>,
    is_process: bool,
    command: String,
    unit: String,
    multiplier: i64,
    is_incremental: bool,
}

#[derive(Default)]
pub struct Tracks {
    descriptors: HashMap<u64, Descriptor>,
    /// The lanes with their tracks' ids, in the order of their first events.
    lanes: Vec<(u64, LaneId)>,
    series: HashMap<u64, SeriesId>,
    /// The values so far of incremental counters, by sequence and track.
    sums: HashMap<u64, HashMap<u64, f64>>,
}

impl Tracks {
    pub fn add(&mut self, fields: Fields) {
        let track = self.descriptors.entry(fields.number(descriptor::UUID).unwrap_or(0)).or_default();
        let id = |fields: &Fields, number| fields.number(number).map(|id| i64::from(id as i32));
        for (number, field) in fields {
            let inner = field.fields();
            let name = match number {
                descriptor::PARENT => {
                    track.parent = Some(field.number());
                    None
                }
                descriptor::NAME | descriptor::STATIC_NAME => Some(field),
                descriptor::PROCESS => {
                    track.is_process = true;
                    track.pid = id(&inner, task::PID);
                    let words: Vec<_> = inner.values_of(task::COMMAND_LINE).map(Field::text).collect();
                    track.command = words.join(" ");
                    inner.get(task::PROCESS_NAME)
                }
                descriptor::THREAD => {
                    track.pid = id(&inner, task::PID);
                    track.tid = id(&inner, task::TID).or(Some(0));
                    inner.get(task::THREAD_NAME)
                }
                descriptor::COUNTER => {
                    let known =
                        counter::UNITS.get(inner.number(counter::UNIT).unwrap_or(0) as usize).copied();
                    track.unit = inner
                        .get(counter::UNIT_NAME)
                        .map_or(known.unwrap_or_default().into(), Field::text)
                        .into_owned();
                    track.multiplier = inner.number(counter::MULTIPLIER).unwrap_or(0) as i64;
                    track.is_incremental = inner.number(counter::IS_INCREMENTAL).unwrap_or(0) != 0;
                    None
                }
                _ => None,
            };
            if let Some(name) = name.filter(|name| !name.bytes().is_empty()) {
                track.name = name.text().into_owned();
            }
        }
    }

    pub fn lane(&mut self, capture: &mut Capture, uuid: u64) -> LaneId {
        let known = capture.lanes.len();
        let lane = capture.lane((0, uuid), |_| Lane::default());
        self.lanes.extend((lane.index() == known).then_some((uuid, lane)));
        lane
    }

    pub fn reset_sums(&mut self, sequence: u64) {
        self.sums.remove(&sequence);
    }

    pub fn point(&mut self, capture: &mut Capture, sequence: u64, uuid: u64, time: Nanos, mut value: f64) {
        if self.descriptors.get(&uuid).is_some_and(|track| track.is_incremental) {
            let sum = self.sums.entry(sequence).or_default().entry(uuid).or_default();
            *sum += value;
            value = *sum;
        }
        let unnamed =
            || Counter { number: uuid, lane: LaneId::default(), name: String::new(), unit: String::new() };
        let series = *self.series.entry(uuid).or_insert_with(|| capture.counter(unnamed()));
        capture.point(series, time, value);
    }

    /// The track and those above it. The limit also ends a circle of parents.
    fn lineage(&self, uuid: u64) -> impl Iterator<Item = (u64, &Descriptor)> {
        let find = |uuid: u64| Some((uuid, self.descriptors.get(&uuid)?));
        std::iter::successors(find(uuid), move |(_, track)| find(track.parent?)).take(limits::TRACKS.most)
    }

    fn process(&self, capture: &mut Capture, uuid: u64) -> usize {
        let pid = self.lineage(uuid).find_map(|(_, track)| track.pid);
        let process = capture.process(pid.map_or(u64::MAX, |pid| u64::from(pid as u32)));
        capture.processes[process].pid = pid;
        process
    }

    pub fn describe(&mut self, capture: &mut Capture) {
        let mut multipliers = Vec::new();
        for at in 0..capture.counters.len() {
            let uuid = capture.counters[at].number;
            let thread = self.lineage(uuid).find(|(_, track)| track.tid.is_some()).map(|(uuid, _)| uuid);
            let process = self.process(capture, uuid);
            let lane = match thread {
                Some(thread) => self.lane(capture, thread),
                None => capture.process_lane(process),
            };
            let (counter, track) = (&mut capture.counters[at], self.descriptors.get(&uuid));
            counter.lane = lane;
            counter.name = track.map_or_else(|| format!("Counter {uuid}"), |track| track.name.clone());
            counter.unit = track.map(|track| track.unit.clone()).unwrap_or_default();
            multipliers.push(track.map(|track| track.multiplier).filter(|&by| by != 0).unwrap_or(1) as f64);
        }
        let PointDraft { series, value, .. } = &mut capture.builder.points;
        series.iter().zip(value).for_each(|(series, value)| *value *= multipliers[series.index()]);

        for &(uuid, lane) in &self.lanes {
            let process = self.process(capture, uuid);
            let (lane, track) = (&mut capture.lanes[lane.index()], self.descriptors.get(&uuid));
            lane.process = process;
            // A track that only makes room for overlaps has no name of its own.
            let named = self.lineage(uuid).find(|(_, track)| !track.name.is_empty() && !track.is_process);
            lane.name = named.map(|(_, track)| track.name.clone()).unwrap_or_default();
            lane.tid = track.and_then(|track| track.tid);
            lane.kind = match track {
                _ if matches!(lane.kind, LaneKind::Restored { .. }) => lane.kind,
                Some(Descriptor { tid: Some(_), .. }) => LaneKind::Thread,
                Some(Descriptor { is_process: true, .. }) => LaneKind::Process,
                _ => LaneKind::Free,
            };
        }
        let mut processes: Vec<_> = self.descriptors.iter().filter(|(_, track)| track.is_process).collect();
        processes.sort_by_key(|(uuid, _)| **uuid);
        for (&uuid, track) in processes {
            let process = self.process(capture, uuid);
            let process = &mut capture.processes[process];
            process.name.clone_from(&track.name);
            process.facts =
                Vec::from_iter((!track.command.is_empty()).then(|| ("command", track.command.clone())));
        }
    }
}
