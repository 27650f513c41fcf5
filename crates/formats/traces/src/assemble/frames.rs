//! Makes samples and a call tree of the slices that stand for sampled stacks.

use foldhash::HashMap;
use perfloom_model::vocabulary::{entry, metric};
use perfloom_model::*;

use crate::capture::{Capture, DISCARDED, FrameCost, Frames, LaneKind};
use crate::kinds::{SAMPLED_BY_OVERFLOW, SliceKind};

/// A time from which a frame, or none, is the innermost.
#[derive(Clone, Copy)]
struct Turn {
    time: Logged,
    frame: Option<usize>,
}

/// `spans` are in order of start, each after its parent. Frames are positions among them.
fn turns(builder: &Builder, spans: &[SpanId]) -> Vec<Turn> {
    let SpanDraft { start, end, parent, .. } = &builder.spans;
    let (mut turns, mut open): (Vec<Turn>, Vec<usize>) = (Vec::new(), Vec::new());
    for next in (0..spans.len()).map(Some).chain([None]) {
        let outer = next.and_then(|at| parent[spans[at].index()].get());
        let until = next.map_or(Logged::MAX, |at| start[spans[at].index()]);
        while let Some(done) = open.pop_if(|at| Some(spans[*at]) != outer) {
            let reached = turns.last().map_or(Logged::MIN, |turn| turn.time);
            let time = end[spans[done].index()].min(until).max(reached);
            turns.push(Turn { time, frame: open.last().copied() });
        }
        turns.extend(next.map(|at| Turn { time: until, frame: Some(at) }));
        open.extend(next);
    }
    turns
}

/// The track whose samples the frames on `track` are.
pub fn sampled_thread(track: TrackId, parent: Maybe<TrackId>, kinds: &[TrackKind]) -> TrackId {
    parent.get().filter(|parent| kinds[parent.index()] == TrackKind::THREAD).unwrap_or(track)
}

/// rocprof-sys may sample a thread both by a timer and by a counter, and each covers the thread's whole time. This
/// says which lanes have the counter's frames of such a thread.
fn repeating_lanes(capture: &Capture, nested: &[Vec<SpanId>], tracks: &[TrackId]) -> Vec<bool> {
    let Builder { spans, labels, tracks: tree, .. } = &capture.builder;
    let sampler_of = |(lane, &track): (&Vec<SpanId>, &TrackId)| {
        let first = lane
            .first()
            .filter(|&&first| capture.restored.is_none() && capture.kind(first) == SliceKind::Frame)?;
        let category = capture.builder.text(labels.category[spans.label[first.index()].index()]);
        Some((sampled_thread(track, tree.parent[track.index()], &tree.kind), category == SAMPLED_BY_OVERFLOW))
    };
    let samplers: Vec<Option<(TrackId, bool)>> = nested.iter().zip(tracks).map(sampler_of).collect();
    let timed: foldhash::HashSet<TrackId> =
        samplers.iter().flatten().filter(|(_, is_counter)| !is_counter).map(|&(thread, _)| thread).collect();
    samplers
        .iter()
        .map(|it| it.is_some_and(|(thread, is_counter)| is_counter && timed.contains(&thread)))
        .collect()
}

pub fn sample(capture: &mut Capture, nested: &[Vec<SpanId>], tracks: &[TrackId]) {
    let Frames { modules, mut costs } = std::mem::take(&mut capture.frames);
    costs.sort_by_key(|cost| cost.span);
    let repeats = repeating_lanes(capture, nested, tracks);
    for (at, spans) in nested.iter().enumerate().filter(|&(at, _)| !repeats[at]) {
        let lane = &capture.lanes[at];
        let is_ours = matches!(lane.kind, LaneKind::Restored { is_stacks: true, .. });
        if !is_ours && spans.first().is_none_or(|&span| capture.kind(span) != SliceKind::Frame) {
            continue;
        }
        let builder = &mut capture.builder;
        let TrackDraft { parent, kind, .. } = &builder.tracks;
        let track =
            if is_ours { tracks[at] } else { sampled_thread(tracks[at], parent[tracks[at].index()], kind) };
        let has_costs = spans.iter().any(|span| costs.binary_search_by_key(span, |cost| cost.span).is_ok());
        if is_ours {
            spans.iter().for_each(|span| builder.spans.track[span.index()] = DISCARDED);
        }
        let lasts = |span: &SpanId| builder.spans.start[span.index()] < builder.spans.end[span.index()];
        let spans: &[SpanId] = &spans.iter().copied().filter(lasts).collect::<Vec<_>>();
        let contexts = contexts(builder, spans, &modules, is_ours);
        let turns = turns(builder, spans);
        let length = |turn: usize| turns.get(turn + 1).map_or(0, |next| next.time - turns[turn].time);
        let mut own_times: Vec<Nanos> = vec![0; spans.len()];
        for (turn, &Turn { frame, .. }) in turns.iter().enumerate() {
            if let Some(frame) = frame {
                own_times[frame] += length(turn);
            }
        }

        for (turn, &Turn { time, frame }) in turns.iter().enumerate() {
            if length(turn) == 0 && turn + 1 < turns.len() {
                continue;
            }
            let context = frame.and_then(|frame| contexts[frame]);
            let sample = Sample { track, time, context: context.into(), ..Sample::default() };
            let Some(frame) = frame.filter(|_| context.is_some()) else {
                builder.add_sample(sample);
                continue;
            };
            let own = &costs[costs.partition_point(|cost| cost.span < spans[frame])..];
            let own = &own[..own.partition_point(|cost| cost.span == spans[frame])];
            // A frame's costs are spread over the times in which it was the innermost.
            let share = length(turn) as f64 / own_times[frame].max(1) as f64;
            for &FrameCost { metric, value: cost, .. } in own {
                builder.add_sample(Sample { metric: metric.into(), value: cost * share, ..sample });
            }
            if own.is_empty() {
                let description = "Time for which the stack was seen";
                let metric =
                    (!has_costs).then(|| builder.named_metric(metric::WALL_TIME, description)).into();
                builder.add_sample(Sample { metric, value: length(turn) as f64 / 1e9, ..sample });
            }
        }
    }
}

/// The context of each of `spans`, but for the root that rocprof-sys puts around all samples.
fn contexts(
    builder: &mut Builder,
    spans: &[SpanId],
    modules: &HashMap<SpanId, StrId>,
    is_ours: bool,
) -> Vec<Option<ContextId>> {
    let roots = ["samples [rocprof-sys]", "samples [omnitrace]"].map(|name| builder.intern(name));
    let entry = builder.entry(entry::OTHER_THREAD);
    let mut open: Vec<(SpanId, ContextId)> = Vec::new();
    let context_of = |&span: &SpanId| {
        let parent = builder.spans.parent[span.index()].get();
        while open.pop_if(|&mut (outer, _)| Some(outer) != parent).is_some() {}
        let caller = open.last().map_or(entry, |&(_, context)| context);
        let name = builder.labels.name[builder.spans.label[span.index()].index()];
        let context = (is_ours || !roots.contains(&name)).then(|| {
            let module = modules.get(&span).copied().unwrap_or_default();
            let scope = builder.scope(Scope { kind: ScopeKind::FUNCTION, name, module, ..Scope::default() });
            builder.step(caller, Step::new(Relation::CALL, scope))
        });
        open.push((span, context.unwrap_or(caller)));
        context
    };
    spans.iter().map(context_of).collect()
}
