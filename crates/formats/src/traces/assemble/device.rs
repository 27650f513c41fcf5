//! Joins a GPU's work to the calls that launched it and to those that waited for it.

use foldhash::HashMap;
use perfloom_model::*;

use crate::traces::capture::{Capture, DISCARDED, LaneId, Nature};
use crate::traces::kinds::Kind;

/// What the details of spans say about the device.
#[derive(Default)]
pub struct Device {
    /// The runtime's number for a call, which the work that it launched has too. It only rises.
    correlations: Vec<(u64, SpanId)>,
    bytes: HashMap<SpanId, u64>,
    /// For a marker: the stream of the event that was waited for, and the call that recorded it.
    events: HashMap<SpanId, (Option<u64>, Option<u64>)>,
}

fn whole_number(value: Value) -> Option<u64> {
    match value {
        Value::Text(text) => text.parse().ok(),
        Value::Int(number) => number.try_into().ok(),
        Value::Unsigned(number) | Value::Bytes(number) => Some(number),
        Value::Float(number) => (number >= 0.0).then_some(number as u64),
        Value::Link(..) => None,
    }
}

impl Device {
    #[inline]
    pub fn add(&mut self, span: SpanId, kind: Kind, key: &str, value: Value) {
        match (key, kind) {
            ("correlation" | "corr_id" | "correlation_id" | "stack_id", _) => {
                whole_number(value).into_iter().for_each(|id| self.correlate(span, id));
            }
            ("bytes" | "size" | "copy_bytes" | "sizeBytes", Kind::Transfer | Kind::CopyCall) => {
                self.bytes.extend(whole_number(value).map(|bytes| (span, bytes)));
            }
            ("wait_on_stream", Kind::SyncMarker) => {
                self.events.entry(span).or_default().0 = whole_number(value)
            }
            ("wait_on_cuda_event_record_corr_id", Kind::SyncMarker) => {
                self.events.entry(span).or_default().1 = whole_number(value);
            }
            _ => {}
        }
    }

    /// `renumber` gives the id that each span of `later` has here.
    pub fn append(&mut self, later: Self, renumber: impl Fn(SpanId) -> SpanId) {
        self.correlations.extend(later.correlations.into_iter().map(|(id, span)| (id, renumber(span))));
        self.bytes.extend(later.bytes.into_iter().map(|(span, bytes)| (renumber(span), bytes)));
        self.events.extend(later.events.into_iter().map(|(span, event)| (renumber(span), event)));
    }

    /// Tools write 0 for none.
    pub fn correlate(&mut self, span: SpanId, id: u64) {
        self.correlations.extend((id != 0).then_some((id, span)));
    }
}

/// A kernel or a transfer whose call is known.
#[derive(Clone, Copy)]
struct Launched {
    work: SpanId,
    call: SpanId,
    correlation: u64,
}

/// Adds the sizes of transfers and, for a full profile, the edges.
pub fn link(capture: &mut Capture, streams: &[bool]) {
    let Device { mut correlations, bytes, events } = std::mem::take(&mut capture.device);
    let SpanDraft { track, start, .. } = &capture.builder.spans;
    correlations.retain(|(_, span)| track[span.index()] != DISCARDED);
    correlations
        .sort_unstable_by_key(|&(id, span)| (id, !capture.kind(span).is_call(), start[span.index()], span));
    correlations.dedup();

    let (mut launched, mut markers) = (Vec::new(), Vec::new());
    for group in correlations.chunk_by(|a, b| a.0 == b.0) {
        let (calls, rest) = group.split_at(group.partition_point(|&(_, span)| capture.kind(span).is_call()));
        for &(correlation, work) in rest {
            // Processes that were merged into one file repeat their numbers.
            let earlier = calls.partition_point(|(_, call)| start[call.index()] <= start[work.index()]);
            let Some(&(_, call)) = calls.get(earlier.saturating_sub(1)) else { break };
            match capture.kind(work) {
                Kind::SyncMarker => markers.push(Launched { work, call, correlation }),
                kind if kind.is_on_device() => launched.push(Launched { work, call, correlation }),
                _ => {}
            }
        }
    }

    let is_transfer = |span: &SpanId| capture.kind(*span) == Kind::Transfer;
    let of_call = |launch: &Launched| Some((launch.work, *bytes.get(&launch.call)?));
    let stated_by_call: HashMap<SpanId, u64> = launched.iter().filter_map(of_call).collect();
    for span in ids(0..track.len()).filter(is_transfer).collect::<Vec<_>>() {
        let bytes = bytes.get(&span).or(stated_by_call.get(&span)).copied().unwrap_or(0);
        capture.builder.sizes.push(Size { span, bytes });
    }
    if !capture.is_full || launched.is_empty() {
        return;
    }
    capture.launch_flows = Vec::new();
    launched.iter().for_each(|launch| add_launch(capture, launch.call, launch.work));
    let told = follow_markers(capture, streams, &launched, &markers, &events);
    follow_waiting_calls(capture, launched, &told);
}

fn add_edge(builder: &mut Builder, kind: EdgeKind, source: SpanId, time: Nanos, target: SpanId) {
    builder.edges.push(Edge { target, kind, source: source.into(), time, ..Edge::default() });
}

fn add_completion(builder: &mut Builder, kind: EdgeKind, source: SpanId, target: SpanId) {
    add_edge(builder, kind, source, builder.spans.end[source.index()], target);
}

/// The work was handed over when the call returned, unless the call stayed for it.
pub fn add_launch(capture: &mut Capture, call: SpanId, work: SpanId) {
    let SpanDraft { start, end, .. } = &capture.builder.spans;
    let (called, returned) = (start[call.index()], end[call.index()]);
    let blocks = capture.kind(work) == Kind::Transfer && (called..=returned).contains(&end[work.index()]);
    let time = if blocks { called } else { start[work.index()].clamp(called, returned) };
    add_edge(&mut capture.builder, EdgeKind::LAUNCH, call, time, work);
    if blocks {
        add_completion(&mut capture.builder, EdgeKind::SYNCHRONIZATION, work, call);
    }
}

/// PyTorch's markers say which stream or event was waited for. Returns the calls that they explain.
fn follow_markers(
    capture: &mut Capture,
    streams: &[bool],
    launched: &[Launched],
    markers: &[Launched],
    events: &HashMap<SpanId, (Option<u64>, Option<u64>)>,
) -> Vec<SpanId> {
    // Each stream's work in the order of its calls, by process and number.
    let stream_of = |capture: &Capture, lane: LaneId| {
        let lane = match capture.lanes[lane.index()].nature {
            Nature::Beside(own) => own,
            _ => lane,
        };
        let held = &capture.lanes[lane.index()];
        Some((held.process, held.tid? as u64)).filter(|_| streams[lane.index()])
    };
    let mut queues: HashMap<(usize, u64), Vec<Launched>> = HashMap::default();
    for launch in launched {
        if let Some(stream) = stream_of(capture, capture.builder.spans.track[launch.work.index()]) {
            queues.entry(stream).or_default().push(*launch);
        }
    }
    let around = |stream: (usize, u64), correlation: u64| {
        let queue = queues.get(&stream).map_or(&[][..], Vec::as_slice);
        let (before, after) =
            queue.split_at(queue.partition_point(|launch| launch.correlation < correlation));
        (before.last().map(|launch| launch.work), after.first().map(|launch| launch.work))
    };

    let mut told = Vec::new();
    for &Launched { work: marker, call, correlation } in markers {
        let lane = capture.builder.spans.track[marker.index()];
        let (process, is_sync) = (capture.lanes[lane.index()].process, capture.kind(call) == Kind::SyncCall);
        let own = stream_of(capture, lane).map(|stream| around(stream, correlation));
        let builder = &mut capture.builder;
        add_edge(builder, EdgeKind::FLOW, call, builder.spans.start[call.index()], marker);
        let awaited = match events.get(&marker) {
            Some(&(Some(stream), Some(recorded))) => around((process, stream), recorded).0,
            _ if is_sync => own.and_then(|(before, _)| before),
            _ => None,
        };
        let Some(awaited) = awaited else { continue };
        let finished = builder.spans.end[awaited.index()];
        if is_sync && finished <= builder.spans.end[call.index()] {
            told.push(call);
            add_completion(builder, EdgeKind::SYNCHRONIZATION, awaited, call);
        } else if let Some((_, Some(next))) = own.filter(|_| !is_sync)
            && finished <= builder.spans.start[next.index()]
        {
            add_completion(builder, EdgeKind::COMPLETION, awaited, next);
        }
    }
    told.sort_unstable();
    told
}

/// Without a marker, a call is taken to have waited for the work that ended last during it.
fn follow_waiting_calls(capture: &mut Capture, mut launched: Vec<Launched>, told: &[SpanId]) {
    /// Work that other threads launched meanwhile is passed over, up to this much.
    const LOOK_BACK: usize = 64;
    let process_of = |capture: &Capture, span: SpanId| {
        capture.lanes[capture.builder.spans.track[span.index()].index()].process
    };
    let order = |capture: &Capture, launch: &Launched| {
        (process_of(capture, launch.call), capture.builder.spans.end[launch.work.index()])
    };
    launched.sort_by_key(|launch| order(capture, launch));
    for call in ids::<SpanId>(0..capture.builder.spans.len()) {
        if capture.kind(call) != Kind::SyncCall || told.binary_search(&call).is_ok() {
            continue;
        }
        let (process, SpanDraft { start, end, .. }) = (process_of(capture, call), &capture.builder.spans);
        let until =
            |time: Nanos| launched.partition_point(|launch| order(capture, launch) <= (process, time));
        let during = &launched[until(start[call.index()])..until(end[call.index()])];
        let was_launched = |launch: &&Launched| start[launch.call.index()] <= start[call.index()];
        if let Some(launch) = during.iter().rev().take(LOOK_BACK).find(was_launched) {
            add_completion(&mut capture.builder, EdgeKind::SYNCHRONIZATION, launch.work, call);
        }
    }
}
