//! PyTorch runs a backward pass on a thread of its own, while the thread that asked for it is
//! blocked. Its traces log neither hand-over, and without them the pass would seem to hold nothing up.

use foldhash::HashMap;
use perfloom_model::*;

use super::flows::enclosing;
use crate::capture::{Capture, LaneKind};
use crate::kinds::SliceKind;

/// `nested` has each lane's spans in order.
pub fn link(capture: &mut Capture, nested: &[Vec<SpanId>], streams: &[bool]) {
    let is_step: Vec<bool> = capture.kinds.iter().map(|&kind| kind == SliceKind::BackwardStep).collect();
    if !capture.is_full || !is_step.contains(&true) {
        return;
    }
    let note = capture.builder.intern("backward pass");
    let Builder { spans, edges, .. } = &mut capture.builder;
    let is_step = |span: &SpanId| is_step[spans.label[span.index()].index()];
    let threads =
        (0..nested.len()).filter(|&lane| capture.lanes[lane].kind == LaneKind::Thread && !streams[lane]);
    let (workers, others): (Vec<usize>, Vec<usize>) =
        threads.partition(|&lane| nested[lane].first().is_some_and(is_step));
    // The busiest other thread of a process is taken to be the one that asks.
    let mut callers: HashMap<usize, &[SpanId]> = HashMap::default();
    for lane in others {
        let caller = callers.entry(capture.lanes[lane].process).or_default();
        *caller = std::cmp::max_by_key(&nested[lane][..], *caller, |spans| spans.len());
    }

    let mut add = |source: SpanId, time: Logged, target: SpanId| {
        edges.push(Edge {
            target,
            kind: EdgeKind::FLOW,
            source: source.into(),
            time: time.into(),
            note,
            ..Edge::default()
        });
    };
    let (start, end) = (|span: SpanId| spans.start[span.index()], |span: SpanId| spans.end[span.index()]);
    let ancestry = Ancestry::default();
    for lane in workers {
        let Some(&caller) = callers.get(&capture.lanes[lane].process) else { continue };
        // The caller runs some steps itself, such as those for the CPU, and is in the pass all the same.
        let mut stepping_until = Logged::MIN;
        let is_apart = |span: &&SpanId| {
            if is_step(span) {
                stepping_until = stepping_until.max(end(**span));
            }
            !is_step(span) && start(**span) >= stepping_until
        };
        let own_work: Vec<SpanId> = caller.iter().filter(is_apart).copied().collect();
        let begun = |time: Logged| own_work.partition_point(|&span| start(span) < time);
        let steps: Vec<SpanId> =
            nested[lane].iter().copied().filter(|span| spans.parent[span.index()].get().is_none()).collect();
        // A pass lasts for as long as the caller begins nothing.
        for pass in steps.chunk_by(|&a, &b| begun(start(a)) == begun(start(b))) {
            let (first, last) = (pass[0], pass[pass.len() - 1]);
            let next = begun(start(first));
            if next != begun(end(last)) {
                continue;
            }
            let root = |&span: &SpanId| {
                ancestry.find(&spans.parent, span, |span| spans.parent[span.index()].get().is_none())
            };
            if let Some(source) =
                enclosing(spans, &ancestry, caller, start(first)).or_else(|| root(own_work[..next].last()?))
            {
                add(source, end(source).min(start(first)), first);
            }
            if let Some(target) =
                enclosing(spans, &ancestry, caller, end(last)).or(own_work.get(next).copied())
            {
                add(last, end(last), target);
            }
        }
    }
}
