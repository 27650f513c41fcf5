//! Joins a GPU's work to the calls that launched it and to those that waited for it.

use foldhash::HashMap;
use perfloom_model::*;

use crate::capture::{AwaitedEvent, Capture, DISCARDED, Device, LaneId, LaneKind};
use crate::kinds::SliceKind;

/// A kernel or a transfer with its correlation id. It has no call if it was launched before the trace began.
#[derive(Clone, Copy)]
struct Launched {
    work: SpanId,
    call: Option<SpanId>,
    correlation: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct StreamId {
    process: usize,
    number: u64,
}

/// What a call synchronised with.
struct Marker {
    /// The span that says so, in a format that has one.
    span: Option<SpanId>,
    call: SpanId,
    correlation: u64,
    process: usize,
    stream: Option<u64>,
    event: AwaitedEvent,
}

fn stream_of(capture: &Capture, streams: &[bool], span: SpanId) -> Option<StreamId> {
    let lane: LaneId = capture.builder.spans.track[span.index()];
    let lane = match capture.lanes[lane.index()].kind {
        LaneKind::Beside(own) => own,
        _ => lane,
    };
    let held = &capture.lanes[lane.index()];
    Some(StreamId { process: held.process, number: held.tid? as u64 }).filter(|_| streams[lane.index()])
}

fn process_of(capture: &Capture, span: SpanId) -> usize {
    capture.lanes[capture.builder.spans.track[span.index()].index()].process
}

/// Adds the sizes of transfers and, for a full profile, the edges.
pub fn link(capture: &mut Capture, streams: &[bool]) {
    let Device { mut correlations, bytes, events, marked_streams, synchronizations, .. } =
        std::mem::take(&mut capture.device);
    let SpanDraft { track, start, .. } = &capture.builder.spans;
    correlations.retain(|(_, span)| track[span.index()] != DISCARDED);
    // XLA names the host's side of a launch after its kernel, so that passes for plain work.
    let is_call = |span: SpanId| capture.kind(span).is_call() || capture.kind(span) == SliceKind::Work;
    correlations.sort_unstable_by_key(|&(id, span)| (id, !is_call(span), start[span.index()], span));
    correlations.dedup();

    let (mut launched, mut markers) = (Vec::new(), Vec::new());
    for group in correlations.chunk_by(|(a, _), (b, _)| a == b) {
        let (calls, rest) = group.split_at(group.partition_point(|&(_, span)| is_call(span)));
        for &(correlation, work) in rest {
            // Processes that were merged into one file repeat their numbers.
            let earlier = calls.partition_point(|(_, call)| start[call.index()] <= start[work.index()]);
            let call = calls.get(earlier.saturating_sub(1)).map(|&(_, call)| call);
            match (capture.kind(work), call) {
                (SliceKind::SyncMarker, Some(call)) => markers.push(Marker {
                    span: Some(work),
                    call,
                    correlation,
                    process: process_of(capture, work),
                    stream: (marked_streams.get(&work).copied())
                        .or_else(|| Some(stream_of(capture, streams, work)?.number)),
                    event: events.get(&work).copied().unwrap_or_default(),
                }),
                (kind, _) if kind.is_on_device() => launched.push(Launched { work, call, correlation }),
                _ => {}
            }
        }
    }
    markers.extend(synchronizations.into_iter().filter_map(|it| {
        let &(correlation, call) =
            correlations.get(correlations.partition_point(|&(id, _)| id < it.correlation))?;
        let marker =
            Marker { span: None, call, correlation, process: it.process, stream: it.stream, event: it.event };
        (correlation == it.correlation && is_call(call)).then_some(marker)
    }));

    let is_transfer = |span: &SpanId| capture.kind(*span) == SliceKind::Transfer;
    let of_call = |launch: &Launched| Some((launch.work, *bytes.get(&launch.call?)?));
    let stated_by_call: HashMap<SpanId, u64> = launched.iter().filter_map(of_call).collect();
    for span in ids(0..track.len()).filter(is_transfer).collect::<Vec<_>>() {
        let bytes = bytes.get(&span).or(stated_by_call.get(&span)).copied().unwrap_or(0);
        capture.builder.sizes.push(Size { span, bytes });
    }
    if !capture.is_full {
        return;
    }
    for Launched { work, call, .. } in &launched {
        if let Some(call) = call {
            capture.launch_flows = Vec::new();
            add_launch(capture, *call, *work);
        }
    }
    let explained = follow_markers(capture, streams, &launched, &markers);
    follow_waiting_calls(capture, launched, &explained);
}

fn add_edge(builder: &mut Builder, kind: EdgeKind, source: SpanId, time: Logged, target: SpanId) {
    builder.edges.push(Edge { target, kind, source: source.into(), time: time.into(), ..Edge::default() });
}

fn add_completion(builder: &mut Builder, kind: EdgeKind, source: SpanId, target: SpanId) {
    add_edge(builder, kind, source, builder.spans.end[source.index()], target);
}

/// The work was handed over when the call returned, unless the call stayed for it.
pub fn add_launch(capture: &mut Capture, call: SpanId, work: SpanId) {
    let SpanDraft { start, end, .. } = &capture.builder.spans;
    let (called, returned) = (start[call.index()], end[call.index()]);
    let blocks =
        capture.kind(work) == SliceKind::Transfer && (called..=returned).contains(&end[work.index()]);
    let time = if blocks { called } else { start[work.index()].clamp(called, returned) };
    add_edge(&mut capture.builder, EdgeKind::LAUNCH, call, time, work);
    if blocks {
        add_completion(&mut capture.builder, EdgeKind::SYNCHRONIZATION, work, call);
    }
}

/// The markers say which stream or event was waited for. Returns the calls that they explain.
fn follow_markers(
    capture: &mut Capture,
    streams: &[bool],
    launched: &[Launched],
    markers: &[Marker],
) -> Vec<SpanId> {
    // Each queue holds a stream's work in the order of its calls.
    let mut queues: HashMap<StreamId, Vec<Launched>> = HashMap::default();
    for launch in launched {
        if let Some(stream) = stream_of(capture, streams, launch.work) {
            queues.entry(stream).or_default().push(*launch);
        }
    }
    // This gives the last work that a stream got before a call, and the first that it got from then on.
    let around = |stream: StreamId, correlation: u64| {
        let queue = queues.get(&stream).map_or(&[][..], Vec::as_slice);
        let (before, after) =
            queue.split_at(queue.partition_point(|launch| launch.correlation < correlation));
        (before.last().map(|launch| launch.work), after.first().map(|launch| launch.work))
    };

    let mut explained = Vec::new();
    for &Marker { span, call, correlation, process, stream, event } in markers {
        let is_sync = capture.kind(call) == SliceKind::SyncCall;
        let own = stream.map(|number| around(StreamId { process, number }, correlation));
        let builder = &mut capture.builder;
        if let Some(marker) = span {
            add_edge(builder, EdgeKind::FLOW, call, builder.spans.start[call.index()], marker);
        }
        let awaited = match event {
            AwaitedEvent { stream: Some(stream), recorded_by: Some(correlation) } => {
                let (before, _) = around(StreamId { process, number: stream }, correlation);
                before
            }
            _ if is_sync => own.and_then(|(before, _)| before),
            _ => None,
        };
        let Some(awaited) = awaited else { continue };
        let finished = builder.spans.end[awaited.index()];
        if is_sync && finished <= builder.spans.end[call.index()] {
            explained.push(call);
            add_completion(builder, EdgeKind::SYNCHRONIZATION, awaited, call);
        } else if let Some((_, Some(next))) = own.filter(|_| !is_sync)
            && finished <= builder.spans.start[next.index()]
        {
            add_completion(builder, EdgeKind::COMPLETION, awaited, next);
        }
    }
    explained.sort_unstable();
    explained
}

/// Without a marker, a call is taken to have waited for the work that ended last during it.
fn follow_waiting_calls(capture: &mut Capture, mut launched: Vec<Launched>, explained: &[SpanId]) {
    /// Work that other threads launched meanwhile is passed over, up to this much.
    const LOOK_BACK: usize = 64;
    let order = |capture: &Capture, launch: &Launched| {
        (
            process_of(capture, launch.call.unwrap_or(launch.work)),
            capture.builder.spans.end[launch.work.index()],
        )
    };
    launched.sort_by_key(|launch| order(capture, launch));
    for call in ids::<SpanId>(0..capture.builder.spans.len()) {
        if capture.kind(call) != SliceKind::SyncCall || explained.binary_search(&call).is_ok() {
            continue;
        }
        let process = process_of(capture, call);
        let SpanDraft { start, end, .. } = &capture.builder.spans;
        let until =
            |time: Logged| launched.partition_point(|launch| order(capture, launch) <= (process, time));
        let during = &launched[until(start[call.index()])..until(end[call.index()])];
        let was_launched = |launch: &&Launched| {
            launch.call.is_none_or(|launcher| start[launcher.index()] <= start[call.index()])
        };
        if let Some(launch) = during.iter().rev().take(LOOK_BACK).find(was_launched) {
            add_completion(&mut capture.builder, EdgeKind::SYNCHRONIZATION, launch.work, call);
        }
    }
}
