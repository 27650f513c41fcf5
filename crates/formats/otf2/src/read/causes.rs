//! The edges between the threads and streams of one process.

use perfloom_model::{Builder, Edge, EdgeKind, Id, Logged, SpanId};

use super::signals::{Side, Signal, Topic};

fn add_edge(builder: &mut Builder, kind: EdgeKind, source: SpanId, time: Logged, target: SpanId) {
    let spans = &builder.spans;
    if spans.track[source.index()] == spans.track[target.index()] {
        return;
    }
    // A thread's end is logged after its last span.
    let time = time.min(spans.end[source.index()]);
    builder.edges.push(Edge { target, kind, source: source.into(), time: time.into(), ..Edge::default() });
}

/// Adds an edge if `cause` came while the span of `effect` waited for it.
fn add_wake_up(builder: &mut Builder, cause: &Signal, effect: &Signal) {
    let waiter = effect.span.index();
    if builder.spans.start[waiter] < cause.time && cause.time <= builder.spans.end[waiter] {
        add_edge(builder, EdgeKind::FLOW, cause.span, cause.time, effect.span);
    }
}

/// Adds an edge if `cause` came before the span of `effect` began.
fn add_start(builder: &mut Builder, kind: EdgeKind, cause: &Signal, effect: &Signal) {
    if cause.time <= builder.spans.start[effect.span.index()] {
        add_edge(builder, kind, cause.span, cause.time, effect.span);
    }
}

/// The spans of `signals` must be those of `builder`.
pub fn join_signals(builder: &mut Builder, mut signals: Vec<Signal>) {
    signals.sort_unstable();
    for of_topic in signals.chunk_by(|a, b| a.topic == b.topic) {
        let (causes, effects) = of_topic.split_at(of_topic.partition_point(|it| it.side == Side::Cause));
        for (position, effect) in effects.iter().enumerate() {
            let cause = match effect.topic {
                Topic::Barrier { .. } => effects.last(),
                Topic::Launch { .. } => causes.get(position),
                _ => causes.first(),
            };
            let Some(cause) = cause else { break };
            match effect.topic {
                Topic::ThreadStart { .. } | Topic::Fork(_) => {
                    add_start(builder, EdgeKind::CREATION, cause, effect)
                }
                Topic::Launch { .. } => add_start(builder, EdgeKind::LAUNCH, cause, effect),
                Topic::ThreadEnd { .. } | Topic::Lock { .. } | Topic::Barrier { .. } => {
                    add_wake_up(builder, cause, effect);
                }
            }
        }
    }
}

/// The trace does not say what a call that synchronises waited for. It is taken to be the kernel or copy that
/// ended last during the call.
pub fn join_device_waits(builder: &mut Builder, calls: &[SpanId], mut work: Vec<SpanId>) {
    work.sort_by_key(|span| builder.spans.end[span.index()]);
    for &call in calls {
        let (starts, ends) = (&builder.spans.start, &builder.spans.end);
        let done_by_return = &work[..work.partition_point(|span| ends[span.index()] <= ends[call.index()])];
        if let Some(&last) = done_by_return.last().filter(|span| ends[span.index()] > starts[call.index()]) {
            let finished = ends[last.index()];
            add_edge(builder, EdgeKind::SYNCHRONIZATION, last, finished, call);
        }
    }
}
