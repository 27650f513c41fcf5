//! Makes edges of flows: within a capture, and then between those of one run.

use perfloom_model::*;
use serde::{Deserialize, Serialize};

use super::{device, messages};
use crate::capture::{Binding, Capture, DISCARDED, FlowPoint, LaneId, LaneKind, MessageEnd, Stage};
use crate::defects;

/// Identifies a span by its content, because the builder's sorting changes its id.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SpanKey {
    pub track: TrackId,
    label: LabelId,
    start: Logged,
    end: Logged,
}

impl SpanKey {
    pub fn of(spans: &SpanDraft, span: SpanId) -> Self {
        let row = span.index();
        Self {
            track: spans.track[row],
            label: spans.label[row],
            start: spans.start[row],
            end: spans.end[row],
        }
    }
}

/// A point of a flow whose other end is not in its capture.
#[derive(Serialize, Deserialize)]
pub struct LooseEnd {
    key: u64,
    stage: Stage,
    time: Logged,
    name: StrId,
    is_on_span: bool,
    /// The flow gave an edge up to this point, so nothing is lost if it goes no further.
    may_end: bool,
    pub span: SpanKey,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outstanding {
    source: String,
    pub ends: Vec<LooseEnd>,
    /// Keys of flows that are whole within the capture. Their ids are evidently local.
    whole: Vec<u64>,
    pub message_ends: Vec<MessageEnd<SpanKey>>,
    /// Points that can give no edge.
    lost: u64,
    /// Whole flows, which are messages if their processes turn out to be ranks of their own.
    #[serde(skip)]
    pub between_processes: Vec<Message>,
}

/// When a flow arrived. One that is on a span has that span's start for its time, though a receive
/// may well begin before its message is sent. All that is then known is that it came by the end.
fn received(sent: Logged, time: Logged, is_on_span: bool, span_end: Logged) -> Logged {
    if is_on_span && time < sent { span_end } else { time }
}

/// `tracks` are those of the lanes, and each message has the span that sent it.
pub fn add_messages(builder: &mut Builder, tracks: &[TrackId], flows: Vec<Message>) {
    for message in flows {
        let Some(source) = message.source.get() else { continue };
        let clock =
            |span: SpanId| builder.tracks.clock[tracks[builder.spans.track[span.index()].index()].index()];
        if clock(source) != clock(message.span) {
            builder.messages.push(Message { sender: clock(source).into(), ..message });
        }
    }
}

struct Binder<'a> {
    nested: &'a [Vec<SpanId>],
    closed: &'a [Maybe<SpanId>],
    /// The lane that took each lane's enclosing ranges.
    beside: Vec<Option<LaneId>>,
    ancestry: Ancestry,
}

/// The innermost of one lane's spans, which are in order, that lasts over `time`.
pub fn enclosing(spans: &SpanDraft, ancestry: &Ancestry, nested: &[SpanId], time: Logged) -> Option<SpanId> {
    let begun = nested[..nested.partition_point(|span| spans.start[span.index()] <= time)].last();
    ancestry.find(&spans.parent, *begun?, |span| spans.end[span.index()] >= time)
}

impl Binder<'_> {
    fn enclosing(&self, spans: &SpanDraft, lane: LaneId, time: Logged) -> Option<SpanId> {
        enclosing(spans, &self.ancestry, &self.nested[lane.index()], time)
    }

    fn bind(&self, spans: &SpanDraft, point: &FlowPoint) -> Option<SpanId> {
        let time = Logged(point.time);
        let span = match point.binding {
            Binding::Span(span) => Some(span),
            Binding::Closed(end) => self.closed[end as usize].get(),
            Binding::Enclosing(lane) => (self.enclosing(spans, lane, time))
                .or_else(|| self.enclosing(spans, self.beside[lane.index()]?, time)),
            Binding::Next(lane) => {
                let nested = &self.nested[lane.index()];
                nested.get(nested.partition_point(|span| spans.start[span.index()] < time)).copied()
            }
        };
        span.filter(|span| spans.track[span.index()] != DISCARDED)
    }
}

/// Orders the points of one key. Where an id is used once, its start comes first and its end last
/// even if their clocks disagree.
fn order<T>(points: &mut [T], describe: impl Fn(&T) -> (Stage, Nanos)) {
    let count = |wanted| points.iter().map(&describe).filter(|&(stage, _)| stage == wanted).count();
    let is_used_once = count(Stage::Start) <= 1 && count(Stage::End) <= 1;
    if is_used_once {
        points.sort_by_key(describe);
    } else {
        points.sort_by_key(|point| {
            let (_, time) = describe(point);
            time
        });
    }
}

fn continues(before: Stage, after: Stage) -> bool {
    before != Stage::End && after != Stage::Start
}

pub fn resolve(capture: &mut Capture, nested: &[Vec<SpanId>], closed: &[Maybe<SpanId>]) -> Outstanding {
    let mut outstanding = Outstanding { source: capture.source.clone(), ..Outstanding::default() };
    let mut binder =
        Binder { nested, closed, beside: vec![None; nested.len()], ancestry: Ancestry::default() };
    for (id, lane) in capture.lanes.iter().enumerate() {
        if let LaneKind::Beside(own) = lane.kind {
            binder.beside[own.index()].get_or_insert(LaneId::new(id));
        }
    }
    // Calls that launch nothing have flows too, so one of theirs that is loose is no loss.
    let launches = std::mem::take(&mut capture.launch_flows);
    chain(capture, &binder, launches, &mut Outstanding::default());
    let flows = std::mem::take(&mut capture.flows);
    chain(capture, &binder, flows, &mut outstanding);
    outstanding
}

/// Links each point of a flow to the next, and leaves in `outstanding` what has no other end here.
fn chain(capture: &mut Capture, binder: &Binder, mut points: Vec<FlowPoint>, outstanding: &mut Outstanding) {
    points.sort_by_key(|point| point.key);
    let key = |edges: &EdgeDraft, row: usize| (edges.source[row], edges.target[row]);
    let edges = &capture.builder.edges;
    let launches = (0..edges.len()).filter(|&row| !points.is_empty() && edges.kind[row] == EdgeKind::LAUNCH);
    let mut known: foldhash::HashSet<_> = launches.map(|row| key(edges, row)).collect();

    for points in points.chunk_by_mut(|a, b| a.key == b.key) {
        order(points, |point| (point.stage, point.time));
        for flow in points.chunk_by(|a, b| continues(a.stage, b.stage)) {
            let mut before: Option<(SpanId, Logged)> = None;
            let (first, last) = (flow[0], flow[flow.len() - 1]);
            for point in flow {
                let Some(span) = binder.bind(&capture.builder.spans, point) else {
                    outstanding.lost += 1;
                    continue;
                };
                match before.replace((span, Logged(point.time))).filter(|&(source, _)| source != span) {
                    Some((call, _))
                        if capture.kind(span).is_on_device() && !capture.kind(call).is_on_device() =>
                    {
                        let is_new = capture.is_full && known.insert((call.into(), span));
                        if is_new {
                            device::add_launch(capture, call, span);
                        }
                    }
                    Some((source, time)) => {
                        let SpanDraft { track, end, .. } = &capture.builder.spans;
                        let process = |span: SpanId| capture.lanes[track[span.index()].index()].process;
                        if process(source) != process(span) {
                            let received =
                                received(time, Logged(point.time), point.is_on_span(), end[span.index()]);
                            let message = Message {
                                span,
                                source: source.into(),
                                sent: time.into(),
                                received,
                                ..Message::default()
                            };
                            outstanding.between_processes.push(message);
                        }
                        let (kind, source, note) = (EdgeKind::FLOW, source.into(), point.name);
                        capture.builder.edges.push(Edge {
                            target: span,
                            kind,
                            source,
                            time: time.into(),
                            note,
                            ..Edge::default()
                        });
                    }
                    None => {}
                }
            }
            let loose = match (first.stage, last.stage) {
                _ if flow.len() == 1 => Some(first),
                (Stage::Start, Stage::Step) => Some(FlowPoint { stage: Stage::Start, ..last }),
                _ => None,
            };
            let spans = &capture.builder.spans;
            let may_end = flow.len() > 1;
            match loose.map(|point| (point, binder.bind(spans, &point))) {
                Some((FlowPoint { is_local: true, .. }, Some(_))) => outstanding.lost += u64::from(!may_end),
                Some((point @ FlowPoint { key, stage, time, name, .. }, Some(span))) => {
                    let span = SpanKey::of(spans, span);
                    outstanding.ends.push(LooseEnd {
                        key,
                        stage,
                        time: Logged(time),
                        name,
                        is_on_span: point.is_on_span(),
                        may_end,
                        span,
                    });
                }
                Some(_) => {}
                None => outstanding.whole.push(first.key),
            }
        }
    }
}

fn find(profile: &Profile, key: SpanKey) -> Option<SpanId> {
    let (first, count) = (profile.spans_of(key.track).next()?.index(), profile.spans_of(key.track).len());
    let earlier = (*profile.spans.start)[first..first + count].partition_point(|&start| start < key.start);
    let mut candidates =
        ids(first + earlier..first + count).take_while(|&span| profile.spans.start[span] == key.start);
    candidates.find(|&span| (profile.spans.end[span], profile.spans.label[span]) == (key.end, key.label))
}

/// A loose end, in the terms of its finished part.
#[derive(Clone, Copy)]
struct Crossing {
    key: u64,
    stage: Stage,
    part: usize,
    span: SpanId,
    time: Logged,
    /// This time counts from 1970, so it can be compared between parts.
    shared_time: Nanos,
    is_on_span: bool,
    may_end: bool,
    name: StrId,
}

/// The pairs among the loose ends of one key, if there is only one way to take them.
fn unambiguous_pairs(ends: &mut [Crossing]) -> Vec<(Crossing, Crossing)> {
    order(ends, |end| (end.stage, end.shared_time));
    let of_stage = |stage| ends.iter().copied().filter(|end| end.stage == stage).collect::<Vec<_>>();
    let (starts, finishes) = (of_stage(Stage::Start), of_stage(Stage::End));
    let is_of_one_part = |ends: &[Crossing]| ends.iter().all(|end| end.part == ends[0].part);
    let mut pairs: Vec<_> = if starts.len() <= 1 && finishes.len() <= 1 {
        ends.windows(2).map(|pair| (pair[0], pair[1])).collect()
    } else if starts.len() == finishes.len() && is_of_one_part(&starts) && is_of_one_part(&finishes) {
        starts.into_iter().zip(finishes).collect()
    } else {
        Vec::new()
    };
    pairs.retain(|(from, to)| from.part != to.part);
    pairs
}

/// Merges the parts of a run, with an edge and a message for each flow from one into another.
pub fn join(mut parts: Vec<(Profile, Outstanding)>) -> Result<Profile, TooManyRows> {
    let mut crossings = Vec::new();
    let mut whole: Vec<u64> = Vec::new();
    let unmatched = |left: &Outstanding| left.ends.iter().filter(|end| !end.may_end).count() as u64;
    let mut lost: Vec<u64> = parts.iter().map(|(_, left)| left.lost + unmatched(left)).collect();
    for (part, (profile, outstanding)) in parts.iter().enumerate().filter(|_| parts.len() > 1) {
        whole.extend(&outstanding.whole);
        crossings.extend(outstanding.ends.iter().filter_map(
            |&LooseEnd { key, stage, time, name, is_on_span, may_end, span }| {
                let shared_time = time.0.saturating_add(profile.frame.epoch_ns.unwrap_or(0));
                Some(Crossing {
                    key,
                    stage,
                    part,
                    span: find(profile, span)?,
                    time,
                    shared_time,
                    is_on_span,
                    may_end,
                    name,
                })
            },
        ));
    }
    whole.sort_unstable();
    crossings.retain(|end| whole.binary_search(&end.key).is_err());
    crossings.sort_by_key(|end| end.key);
    let pairs: Vec<_> = crossings.chunk_by_mut(|a, b| a.key == b.key).flat_map(unambiguous_pairs).collect();
    for end in pairs.iter().flat_map(|(from, to)| [from, to]).filter(|end| !end.may_end) {
        lost[end.part] = lost[end.part].saturating_sub(1);
    }

    // Merging keeps the order of tracks, and of each track's spans.
    let mut firsts = Vec::with_capacity(parts.len());
    let mut span_count = 0;
    for (profile, _) in &parts {
        firsts.push(span_count);
        span_count += profile.spans.len();
    }
    let merged_id = |end: &Crossing| SpanId::new(firsts[end.part] + end.span.index());
    let edges: Vec<(Edge, String)> = (pairs.iter())
        .map(|(from, to)| {
            let (target, source) = (merged_id(to), merged_id(from).into());
            let edge =
                Edge { target, source, kind: EdgeKind::FLOW, time: from.time.into(), ..Edge::default() };
            let (profile, _) = &parts[to.part];
            (edge, profile.strings[to.name].to_owned())
        })
        .collect();
    let mut message_ends = Vec::new();
    for ((profile, left), first) in parts.iter_mut().zip(&firsts) {
        let merged_id = |key| Some(SpanId::new(first + find(profile, key)?.index()));
        message_ends.extend(left.message_ends.drain(..).filter_map(|end| end.map(merged_id)));
    }
    let (profiles, left): (Vec<Profile>, Vec<Outstanding>) = parts.into_iter().unzip();
    let mut profile = merge(profiles)?;
    profile.add_edges(&edges)?;
    let messages = pairs.iter().map(|(from, to)| {
        let (source, span) = (merged_id(from), merged_id(to));
        let sent_here = Logged(from.shared_time.saturating_sub(to.shared_time).saturating_add(to.time.0));
        Message {
            span,
            source: source.into(),
            sender: profile.clock_of(source).into(),
            sent: from.time.into(),
            received: received(sent_here, to.time, to.is_on_span, profile.spans.end[span]),
            ..Message::default()
        }
    });
    profile.add_messages(messages.collect())?;
    messages::add(&mut profile, &message_ends)?;
    profile.size_messages_by_source();
    profile.add_losses(defects::LOOSE_FLOW, left.iter().map(|left| left.source.as_str()).zip(lost))?;
    Ok(profile)
}
