//! Turns creators and the event graph into the model's launches and edges.

use std::mem::take;

use foldhash::HashSet;
use perfloom_model::*;

use super::Run;
use super::event_graph::{Cause, EventGraph};
use crate::legion::gather::{Log, Origin, Subject};
use crate::legion::{defects, realm};

pub fn add(run: &mut Run, logs: &[Log]) {
    let deferred = deferred_instances(run);
    give_profiler_spans_their_origin(run);
    add_launches(run);
    // From here on `create` is the creation time as the creator saw it.
    for (span, &sent) in run.builder.messages.span.iter().zip(&run.builder.messages.sent) {
        run.origins[span.index()].create = sent;
    }

    // A log that was cut may lack every event record, and its items still explain each other.
    let is_cut = |log: &Log| log.machine.calibration_error.is_none() || log.is_cut;
    let has_graph = logs.iter().any(|log| log.activity.has_critical)
        && (!run.events.records.is_empty() || logs.iter().any(is_cut));
    if !has_graph {
        let reason = "the logs have no event graph: Legion writes one from 24.09 on, unless run with \
                      -lg:prof_no_critical_paths";
        run.builder.frame.no_causes = Some(reason.to_owned());
    }
    let mut edges = take(&mut run.builder.edges);
    let mut notes = Vec::new();
    let graph = EventGraph::new(&run.events, &run.index, &run.builder.spans.end);
    let mut linker = Linker { run, graph, deferred };
    let mut push = |target, wait: Option<WaitId>, Link { kind, source, time, note }| {
        let row = edges.push(Edge {
            target,
            wait: wait.into(),
            kind,
            source: source.into(),
            time,
            note: StrId::EMPTY,
        });
        notes.extend(note.map(|note| (row, note)));
    };
    for span in ids::<SpanId>(0..run.origins.len()) {
        linker.creator(span).into_iter().for_each(|link| push(span, None, link));
        if has_graph {
            linker.precondition(span).into_iter().for_each(|link| push(span, None, link));
        }
    }
    for (wait, &event) in ids::<WaitId>(0..run.awaited.len()).zip(&run.awaited) {
        if has_graph && event != 0 {
            push(run.builder.waits.span[wait.index()], Some(wait), linker.event(event));
        }
    }

    let cycles = linker.graph.cycles;
    run.losses.add(defects::EVENT_CYCLE, cycles, String::new);
    for (row, note) in notes {
        edges.note[row] = run.builder.intern(&note);
    }
    run.builder.edges = edges;
}

/// The instances whose allocation was answered before it was ready: it had to wait for memory.
fn deferred_instances(run: &Run) -> HashSet<SpanId> {
    let starts = &run.builder.spans.start;
    let answered = run.allocation_replies.iter().filter_map(|reply| {
        let instance = run.index.find(run.origins[reply.index()].creator)?;
        (starts[reply.index()] < starts[instance.index()]).then_some(instance)
    });
    answered.collect()
}

/// The profiler's span names the thing that it measured, and counts as created with that thing.
fn give_profiler_spans_their_origin(run: &mut Run) {
    let profiler_spans: Vec<SpanId> =
        ids(0..run.first_piece).filter(|&span| run.subject(span) == Some(Subject::Profiler)).collect();
    for span in profiler_spans {
        let own = run.origins[span.index()];
        let measured =
            run.index.find(own.creator).filter(|&measured| run.subject(measured) != Some(Subject::Profiler));
        run.origins[span.index()] = measured.map_or(Origin { creator: 0, ..own }, |measured| {
            let Origin { create, creator, ready, .. } = run.origins[measured.index()];
            let ready = if run.allocation_replies.contains(&span) {
                ready
            } else {
                run.builder.spans.end[measured.index()]
            };
            let ready = ready.min(own.ready);
            Origin { create: create.min(ready), ready, creator, ..own }
        });
    }
}

fn add_launches(run: &mut Run) {
    run.builder.launches.reserve(run.origins.len());
    for (span, origin) in ids::<SpanId>(0..run.origins.len()).zip(&run.origins) {
        if !run
            .subject(span)
            .is_some_and(|subject| subject.is_call() || matches!(subject, Subject::Kernel { .. }))
        {
            run.builder.launches.push(Launch { span, created: origin.create, ready: origin.ready });
        }
    }
}

struct Link {
    kind: EdgeKind,
    source: Option<SpanId>,
    time: Nanos,
    note: Option<String>,
}

struct Linker<'a> {
    run: &'a Run,
    graph: EventGraph<'a>,
    deferred: HashSet<SpanId>,
}

impl Linker<'_> {
    /// The innermost span of the task named `event` that was open at `time`.
    fn running(&self, event: u64, time: Nanos) -> Option<SpanId> {
        self.run.index.find(event).map(|task| self.run.calls.open_at(&self.run.builder, task, time))
    }

    fn creator(&self, span: SpanId) -> Option<Link> {
        let Origin { create, creator, .. } = self.run.origins[span.index()];
        match self.run.subject(span) {
            Some(Subject::Kernel { .. }) => {
                // A kernel directly follows the host part of its task.
                let (spans, host) = (&self.run.builder.spans, span.index() - 1);
                let time = spans.start[span.index()].clamp(spans.start[host], spans.end[host]);
                Some(Link { kind: EdgeKind::LAUNCH, source: Some(SpanId::new(host)), time, note: None })
            }
            _ if creator == 0 => None,
            _ => Some(Link {
                kind: EdgeKind::CREATION,
                source: self.running(creator, create),
                time: create,
                note: None,
            }),
        }
    }

    fn precondition(&mut self, span: SpanId) -> Option<Link> {
        let origin = self.run.origins[span.index()];
        let critical = match self.run.subject(span) {
            Some(Subject::Kernel { .. }) => 0,
            _ if span.index() < self.run.first_instance => origin.critical,
            _ => self
                .run
                .events
                .instance_preconditions
                .get(&self.run.index.events[span.index()])
                .copied()
                .unwrap_or(0),
        };
        if critical != 0 {
            return Some(self.event(critical));
        }
        let waited_for_memory =
            Link { kind: EdgeKind::FREE_MEMORY, source: None, time: origin.ready, note: None };
        self.deferred.contains(&span).then_some(waited_for_memory)
    }

    fn event(&mut self, event: u64) -> Link {
        let run = self.run;
        let (record, time) = match self.graph.resolve(event) {
            Cause::Call(record, time) => (self.graph.record(record), time),
            Cause::Ended(span, time) => {
                let kind =
                    if span.index() < run.first_instance { EdgeKind::COMPLETION } else { EdgeKind::DELETION };
                return Link { kind, source: Some(span), time, note: None };
            }
            Cause::Unknown(event) => {
                let note = format!("event {event:#x} of rank {}", realm::event_owner(event));
                return Link { kind: EdgeKind::UNKNOWN, source: None, time: 0, note: Some(note) };
            }
        };
        let link = |kind, source, note| Link { kind, source, time, note };
        match record.kind {
            EdgeKind::ALLOCATION | EdgeKind::REUSE => match run.index.find(record.owner) {
                Some(instance)
                    if record.kind == EdgeKind::ALLOCATION && self.deferred.contains(&instance) =>
                {
                    link(EdgeKind::DEFERRED_ALLOCATION, Some(instance), None)
                }
                instance => {
                    link(record.kind, instance.and_then(|instance| self.creator(instance)?.source), None)
                }
            },
            EdgeKind::HANDSHAKE => {
                link(record.kind, None, Some(format!("on rank {}", realm::event_owner(record.event))))
            }
            kind => {
                let provenance =
                    run.events.logged_firing(record).and_then(|(_, id)| run.catalog.provenances.get(&id));
                link(kind, self.running(record.owner, record.made), provenance.cloned())
            }
        }
    }
}
