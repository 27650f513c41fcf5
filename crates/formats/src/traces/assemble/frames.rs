//! Makes samples and a call tree of the slices that stand for sampled stacks.

use foldhash::HashMap;
use perfloom_model::vocabulary::{entry, metric};
use perfloom_model::*;

use crate::traces::capture::{Capture, DISCARDED, Nature};
use crate::traces::kinds::Kind;
use crate::traces::manifest;

/// What our own exports say of their frames.
#[derive(Default)]
pub struct Frames {
    modules: HashMap<SpanId, StrId>,
    /// What was measured while the frame was the innermost.
    costs: Vec<(SpanId, MetricId, f64)>,
}

impl Frames {
    pub fn add(&mut self, builder: &mut Builder, span: SpanId, key: &str, value: Value) {
        match (value, value.as_f64()) {
            (Value::Text(module), _) if key == manifest::MODULE => {
                self.modules.insert(span, builder.intern(module));
            }
            (_, Some(cost)) if cost.is_finite() => {
                self.costs.push((span, builder.named_metric(key, key), cost))
            }
            _ => {}
        }
    }
}

/// A time from which a frame, or none, is the innermost.
type Turn = (Nanos, Option<usize>);

/// `spans` are in order of start, each after its parent. Frames are positions among them.
fn turns(builder: &Builder, spans: &[SpanId]) -> Vec<Turn> {
    let SpanDraft { start, end, parent, .. } = &builder.spans;
    let (mut turns, mut open): (Vec<Turn>, Vec<usize>) = (Vec::new(), Vec::new());
    for next in (0..spans.len()).map(Some).chain([None]) {
        let outer = next.and_then(|at| parent[spans[at].index()].get());
        let until = next.map_or(Nanos::MAX, |at| start[spans[at].index()]);
        while let Some(done) = open.pop_if(|at| Some(spans[*at]) != outer) {
            let reached = turns.last().map_or(Nanos::MIN, |turn| turn.0);
            turns.push((end[spans[done].index()].min(until).max(reached), open.last().copied()));
        }
        turns.extend(next.map(|at| (until, Some(at))));
        open.extend(next);
    }
    turns
}

/// The track whose samples the frames on `track` are.
pub fn sampled_thread(track: TrackId, parent: Maybe<TrackId>, kinds: &[TrackKind]) -> TrackId {
    parent.get().filter(|parent| kinds[parent.index()] == TrackKind::THREAD).unwrap_or(track)
}

pub fn sample(capture: &mut Capture, nested: &[Vec<SpanId>], tracks: &[TrackId]) {
    let Frames { modules, mut costs } = std::mem::take(&mut capture.frames);
    costs.sort_by_key(|cost| cost.0);
    for (at, spans) in nested.iter().enumerate() {
        let lane = &capture.lanes[at];
        let is_ours = matches!(lane.nature, Nature::Restored(_, true));
        if !is_ours && spans.first().is_none_or(|&span| capture.kind(span) != Kind::Frame) {
            continue;
        }
        let builder = &mut capture.builder;
        let TrackDraft { parent, kind, .. } = &builder.tracks;
        let track =
            if is_ours { tracks[at] } else { sampled_thread(tracks[at], parent[tracks[at].index()], kind) };
        let has_costs = spans.iter().any(|span| costs.binary_search_by_key(span, |cost| cost.0).is_ok());
        if is_ours {
            spans.iter().for_each(|span| builder.spans.track[span.index()] = DISCARDED);
        }
        let lasts = |span: &SpanId| builder.spans.start[span.index()] < builder.spans.end[span.index()];
        let spans: &[SpanId] = &spans.iter().copied().filter(lasts).collect::<Vec<_>>();
        let contexts = contexts(builder, spans, &modules, is_ours);
        let turns = turns(builder, spans);
        let length = |turn: usize| turns.get(turn + 1).map_or(0, |next| next.0 - turns[turn].0);
        let mut own_times: Vec<Nanos> = vec![0; spans.len()];
        for (turn, frame) in turns.iter().enumerate().filter_map(|(turn, held)| Some((turn, held.1?))) {
            own_times[frame] += length(turn);
        }

        for (turn, &(time, frame)) in turns.iter().enumerate() {
            if length(turn) == 0 && turn + 1 < turns.len() {
                continue;
            }
            let context = frame.and_then(|frame| contexts[frame]);
            let sample = Sample { track, time, context: context.into(), ..Sample::default() };
            let Some(frame) = frame.filter(|_| context.is_some()) else {
                builder.add_sample(sample);
                continue;
            };
            let own = &costs[costs.partition_point(|cost| cost.0 < spans[frame])..];
            let own = &own[..own.partition_point(|cost| cost.0 == spans[frame])];
            // A frame's costs are spread over the times in which it was the innermost.
            let share = length(turn) as f64 / own_times[frame].max(1) as f64;
            for &(_, metric, cost) in own {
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
        while open.pop_if(|outer| Some(outer.0) != builder.spans.parent[span.index()].get()).is_some() {}
        let caller = open.last().map_or(entry, |outer| outer.1);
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
