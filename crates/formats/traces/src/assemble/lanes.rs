//! Tells GPU streams from threads, takes off both what is not work, and nests the rest.

use std::cmp::Reverse;

use perfloom_model::*;
use rayon::prelude::*;

use crate::capture::{Capture, DISCARDED, Lane, LaneId, LaneKind};
use crate::defects;
use crate::kinds::SliceKind;

#[derive(Clone, Copy, Default)]
struct LaneCounts {
    on_device: usize,
    other_work: usize,
    bystanders: usize,
    /// The part of `other_work` that is the profiler's own.
    of_profiler: usize,
}

/// Moves spans that must not count as busy to lanes of their own. Returns which lanes are streams.
pub fn set_aside(capture: &mut Capture) -> Vec<bool> {
    if capture.restored.is_some() {
        return vec![false; capture.lanes.len()];
    }
    for (kind, role) in capture.kinds.iter_mut().zip(&mut capture.builder.labels.role) {
        if *kind == SliceKind::Total && capture.is_from_clang {
            *kind = SliceKind::Summary;
            *role = kind.role();
        }
    }
    let mut counts = vec![LaneCounts::default(); capture.lanes.len()];
    let SpanDraft { track, label, .. } = &capture.builder.spans;
    for (lane, label) in track.iter().zip(label) {
        let counts = &mut counts[lane.index()];
        match capture.kinds[label.index()] {
            kind if kind.is_on_device() => counts.on_device += 1,
            kind if kind.role() == Role::BYSTANDER => counts.bystanders += 1,
            kind => {
                counts.other_work += 1;
                counts.of_profiler += usize::from(kind == SliceKind::Profiler);
            }
        }
    }
    counts[DISCARDED.index()] = LaneCounts::default();
    let mut streams: Vec<bool> = counts.iter().map(|lane| lane.on_device > lane.other_work).collect();
    for (lane, counts) in capture.lanes.iter_mut().zip(&counts) {
        // A lane with none of the job's own work is not one of the job's threads.
        if counts.bystanders + counts.of_profiler > 0
            && counts.on_device + counts.other_work == counts.of_profiler
        {
            lane.kind = LaneKind::Free;
        }
    }

    // For each lane, the lane that its sampled frames go to, and the one for its other ranges.
    let mut beside: Vec<[Option<LaneId>; 2]> = vec![[None; 2]; counts.len()];
    for span in ids::<SpanId>(0..capture.builder.spans.len()) {
        let (lane, kind) = (capture.builder.spans.track[span.index()], capture.kind(span));
        let LaneCounts { on_device, other_work, .. } = counts[lane.index()];
        let is_work =
            if streams[lane.index()] { kind.is_on_device() } else { kind.role() != Role::BYSTANDER };
        if is_work || on_device + other_work == 0 {
            continue;
        }
        let is_frame = kind == SliceKind::Frame;
        let side_lane = *beside[lane.index()][usize::from(is_frame)].get_or_insert_with(|| {
            let own = &mut capture.lanes[lane.index()];
            own.needs_nesting = true;
            let process = own.process;
            let name = if is_frame { "Sampled frames" } else { "Ranges" }.to_owned();
            capture.add_lane(Lane {
                process,
                kind: LaneKind::Beside(lane),
                name,
                needs_nesting: true,
                ..Lane::default()
            })
        });
        capture.builder.spans.track[span.index()] = side_lane;
    }
    streams.resize(capture.lanes.len(), false);
    streams
}

/// Takes spans that nest from the order of their ends to that of their starts, in linear time.
fn parents_first(spans: &mut Vec<SpanId>, start: &[Logged]) {
    let (mut latest_first, mut open) = (Vec::with_capacity(spans.len()), Vec::<SpanId>::new());
    for &span in spans.iter().rev() {
        while let Some(later) = open.pop_if(|later| start[later.index()] > start[span.index()]) {
            latest_first.push(later);
        }
        open.push(span);
    }
    open.extend(latest_first.into_iter().rev());
    *spans = open;
}

/// Returns each lane's spans by start, longer first. Work on a stream has no parents, even where
/// two kernels overlap.
pub fn nest(capture: &mut Capture, streams: &[bool]) -> Vec<Vec<SpanId>> {
    let Capture { builder, lanes, .. } = capture;
    let mut by_lane = vec![Vec::new(); lanes.len()];
    for (span, lane) in builder.spans.track.iter().enumerate().filter(|(_, lane)| **lane != DISCARDED) {
        by_lane[lane.index()].push(SpanId::new(span));
    }
    let SpanDraft { start, end, .. } = &builder.spans;
    by_lane.par_iter_mut().zip(&*lanes).for_each(|(spans, lane)| {
        // Tracers that write a span when it ends list a child before a parent of the same times.
        let is_by_end = spans.is_sorted_by_key(|span| end[span.index()])
            && !spans.is_sorted_by_key(|span| start[span.index()]);
        if is_by_end && lane.needs_nesting && !matches!(lane.kind, LaneKind::Restored { .. }) {
            parents_first(spans, start);
        }
        spans.sort_by_key(|span| (start[span.index()], Reverse(end[span.index()])));
    });
    for ((spans, lane), &is_stream) in by_lane.iter().zip(&*lanes).zip(streams) {
        if is_stream {
            spans.iter().for_each(|span| builder.spans.parent[span.index()] = Maybe::none());
        } else if lane.needs_nesting {
            builder.nest_sorted(spans);
        }
    }
    by_lane
}

/// A stream runs one thing after another, so a copy that seems to last over whole kernels has a wrong end. It is cut
/// to end where they begin. Fewer kernels than this may be branches of a graph, which are logged on one stream.
const LEAST_OVERRUN_KERNELS: usize = 3;

/// Mends the copies that overrun [`LEAST_OVERRUN_KERNELS`]. `nested` has each lane's spans in order.
pub fn cut_overruns(capture: &mut Capture, nested: &mut [Vec<SpanId>], streams: &[bool]) {
    for (spans, _) in nested.iter_mut().zip(streams).filter(|&(_, &is_stream)| is_stream) {
        let (kernels, copies): (Vec<SpanId>, Vec<SpanId>) =
            spans.iter().partition(|&&span| capture.kind(span) == SliceKind::Kernel);
        let SpanDraft { start, end, .. } = &mut capture.builder.spans;
        for copy in copies {
            let later =
                &kernels[kernels.partition_point(|kernel| start[kernel.index()] <= start[copy.index()])..];
            let Some(next) = later.get(..LEAST_OVERRUN_KERNELS) else { break };
            if next.iter().all(|kernel| end[kernel.index()] < end[copy.index()]) {
                end[copy.index()] = start[next[0].index()];
                capture.losses.note(defects::OVERRUN);
            }
        }
        spans.sort_by_key(|span| (start[span.index()], Reverse(end[span.index()])));
    }
}
