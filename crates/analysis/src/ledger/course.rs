//! One worker's activities over time, in equal columns of the run.

use std::ops::Range;

use perfloom_model::vocabulary::counter;
use perfloom_model::*;

use super::accounts::{Evidence, Ledger};
use super::activities::{Activities, MPI, OUTSIDE_MPI, UNSEEN};
use super::spanned::traced_intervals;
use super::worker::Worker;
use crate::curves::{Curve, slices_of};
use crate::graph::{Graph, Lane, StopKind};
use crate::running::placed_interval;

/// Each cell adds up to the time for which the worker was alive in its column.
pub(super) struct Course {
    pub cells: Vec<Activities>,
    /// The length of a column, in nanoseconds.
    pub width: f64,
}

impl Course {
    fn empty(length: Nanos, columns: usize) -> Self {
        Self { cells: vec![Activities::default(); columns], width: length.max(1) as f64 / columns as f64 }
    }

    fn add(&mut self, activity: Activity, interval: Range<Nanos>, weight: f64) {
        for (column, share) in slices_of(interval, self.width, self.cells.len()) {
            self.cells[column][activity] += weight * share * self.width;
        }
    }

    /// A span's own time is its interval less those of its children and its waits, so nothing is kept for each span.
    fn add_spans(&mut self, ledger: &Ledger, track: TrackId) {
        let Profile { spans, labels, waits, .. } = ledger.profile;
        let (profile, map) = (ledger.profile, ledger.profile.time_map(track));
        let is_device = profile.tracks.kind[track] == TrackKind::GPU_STREAM;
        let activity_of = |span: SpanId| {
            let counts = ledger.labels.time_use(profile, span).is_some()
                || (is_device && profile.span_role(span) == Role::TRANSFER);
            counts.then(|| labels.activity[spans.label[span]])
        };
        for span in profile.spans_of(track) {
            let (own, outer) = (activity_of(span), spans.parent[span].get().and_then(activity_of));
            if own != outer {
                own.into_iter().for_each(|it| self.add(it, placed_interval(profile, span), 1.0));
                outer.into_iter().for_each(|it| self.add(it, placed_interval(profile, span), -1.0));
            }
            for wait in ids::<WaitId>(profile.waits_of(span)) {
                let interval = map.place(waits.start[wait])..map.place(waits.end[wait]);
                own.into_iter().for_each(|it| self.add(it, interval.clone(), -1.0));
            }
        }
        if is_device {
            traced_intervals(profile, track).for_each(|interval| self.add(Activity::COMPUTE, interval, 1.0));
        }
    }

    fn add_thread(&mut self, ledger: &Ledger, track: TrackId) {
        let profile = ledger.profile;
        match (ledger.evidence, &ledger.sampling) {
            (Evidence::Samples, Some(sampling)) => {
                for (time, cost) in sampling.samples(profile, track) {
                    self.add(sampling.activity(&cost), cost.interval(time), 1.0);
                }
            }
            (Evidence::Counters, _) => {
                let map = profile.time_map(track);
                let curve = [counter::THREAD_CPU, counter::CPU]
                    .into_iter()
                    .find_map(|it| Curve::of(profile, track, it));
                for (start, end, percent) in curve.into_iter().flat_map(Curve::intervals) {
                    self.add(Activity::COMPUTE, map.place(start)..map.place(end), percent / 100.0);
                }
            }
            _ => self.add_spans(ledger, track),
        }
    }

    /// The waits and transfers of a lane's calls. The time in which calls were only counted is unknown.
    fn add_calls(&mut self, graph: &Graph, lane: &Lane) {
        for id in lane.stops.clone() {
            let stop = graph.stops[id];
            let wait_end = stop.start + graph.wait_in_call(id).time;
            match stop.kind {
                StopKind::Setup => self.add(Activity::MPI_WAIT, stop.start..stop.end, 1.0),
                StopKind::Transfer | StopKind::Unmatched | StopKind::Unfinished => {
                    self.add(Activity::MPI_WAIT, stop.start..wait_end, 1.0);
                    self.add(Activity::MPI_TRANSFER, wait_end..stop.end, 1.0);
                }
                StopKind::NotKept => self.add(Activity::UNKNOWN, stop.start..stop.end, 1.0),
                StopKind::Idle | StopKind::Blocked | StopKind::FileAccess => {}
            }
        }
    }
}

/// Puts the measured `calls` of a column in place of what its samples or spans say of MPI. It keeps its sum.
fn correct_by_calls(cell: &mut Activities, calls: &Activities, whole: &Activities) {
    let (alive, sampled) = (cell.total(), cell.sum_of(&MPI));
    let not_kept = (calls[Activity::UNKNOWN] / alive.max(1.0)).min(1.0);
    let mut in_mpi = *whole;
    in_mpi.resize(&MPI, sampled * not_kept);
    in_mpi += *calls;
    let room = alive - cell[Activity::QUEUED];
    in_mpi.resize(&MPI, in_mpi.sum_of(&MPI).min(room));
    MPI.into_iter().for_each(|activity| cell[activity] = in_mpi[activity]);
    // Between two calls a rank works, also where no sample or span falls.
    cell[Activity::UNKNOWN] = 0.0;
    cell.resize(&OUTSIDE_MPI, room - in_mpi.sum_of(&MPI));
}

impl Ledger<'_> {
    pub(super) fn course(&self, worker: &Worker, columns: usize) -> Course {
        let (mut course, track) = (Course::empty(self.length, columns), worker.track());
        let is_thread =
            !matches!(self.profile.tracks.kind[track], TrackKind::PROCESSOR | TrackKind::GPU_STREAM);
        if is_thread {
            course.add_thread(self, track);
        } else {
            worker.tracks.iter().for_each(|&track| course.add_spans(self, track));
        }

        // The time that no sample or span covers is divided as it is in the worker's sums.
        let uncovered: &[Activity] = match (is_thread, self.evidence) {
            (false, _) => &[Activity::THREAD_WAIT],
            (true, Evidence::Counters) => &[Activity::UNKNOWN, Activity::QUEUED, Activity::SLEEP],
            (true, _) => &UNSEEN,
        };
        let mut filling = Activities::default();
        uncovered.iter().for_each(|&activity| filling[activity] = worker.activities[activity]);
        filling.resize(uncovered, 1.0);
        let mut alive = vec![0.0; columns];
        slices_of(worker.lifetime.clone(), course.width, columns).for_each(|(at, share)| alive[at] = share);
        for (cell, share) in course.cells.iter_mut().zip(alive) {
            *cell = cell.without_negatives();
            match share * course.width - cell.total() {
                rest if rest >= 0.0 => *cell += filling.scaled(rest),
                _ => *cell = cell.scaled(share * course.width / cell.total()),
            }
        }

        let Some(graph) = self.mpi.as_ref().map(|mpi| &mpi.graph) else { return course };
        let lane = graph.lanes.get(graph.lanes.partition_point(|lane| lane.track < track));
        if let Some(lane) = lane.filter(|lane| lane.track == track && lane.call_count > 0) {
            let mut calls = Course::empty(self.length, columns);
            calls.add_calls(graph, lane);
            for (cell, calls) in course.cells.iter_mut().zip(&calls.cells) {
                correct_by_calls(cell, calls, &worker.activities);
            }
        }
        course
    }
}
