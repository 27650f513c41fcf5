//! Turns creators and the event graph into the model's launches and edges.
//!
//! Any span or event that is looked up here must be asked for in `excerpts/needs.rs`.

use foldhash::HashSet;
use perfloom_model::*;
use perfloom_team::Team;

use super::event_graph::{Cause, EventGraph};
use super::run::Run;
use crate::gather::{Log, Origin, Subject};
use crate::{defects, realm};

/// How many spans are linked after each warming of the cache.
const BATCH_SPANS: usize = 256;

/// Settles the origins that [`link`] reads.
pub fn prepare(run: &mut Run) {
    run.deferred_instances = deferred_instances(run);
    give_profiler_spans_their_origin(run);
}

pub fn look_for_event_graph(run: &mut Run, logs: &[Log], team: &Team) {
    // A log that was cut may lack every event record, and its items still explain each other.
    let is_cut = |log: &Log| log.machine.calibration_error.is_none() || log.is_cut;
    run.has_event_graph = team.any(logs.iter().any(|log| log.activity.has_critical))
        && team.any(!run.events.records.is_empty() || logs.iter().any(is_cut));
    if !run.has_event_graph {
        let reason = "the logs have no event graph: Legion writes one from 24.09 on, unless run with \
                      -lg:prof_no_critical_paths";
        run.builder.frame.no_causes = Some(reason.to_owned());
    }
}

/// The edges of a run, whose notes are not yet interned.
#[derive(Default)]
pub struct Links {
    edges: EdgeDraft,
    notes: Vec<(usize, String)>,
    cycles: u64,
}

impl Links {
    fn push(&mut self, target: SpanId, wait: Option<WaitId>, link: Option<Link>) {
        let Some(Link { kind, source, time, note }) = link else { return };
        let row = self.edges.push(Edge {
            target,
            wait: wait.into(),
            kind,
            source: source.into(),
            time: Logged(time).into(),
            note: StrId::EMPTY,
        });
        self.notes.extend(note.map(|note| (row, note)));
    }

    pub fn add_to(mut self, run: &mut Run) {
        run.losses.add(defects::EVENT_CYCLE, self.cycles, String::new);
        for (row, note) in self.notes {
            self.edges.note[row] = run.builder.intern(&note);
        }
        run.builder.edges = self.edges;
    }
}

/// Finds the cause of every start and wait. Of the run's builder, only the spans and the messages are read.
pub fn link(run: &Run) -> Links {
    let mut linker = Linker { run, graph: EventGraph::new(&run.events, &run.index, &run.builder.spans.end) };
    let mut links = Links::default();
    // Messages were added in the order of their spans.
    let mut sends = run.builder.messages.span.iter().zip(&run.builder.messages.sent).peekable();
    for (first, batch) in (0..).step_by(BATCH_SPANS).zip(run.origins.chunks(BATCH_SPANS)) {
        linker.graph.warm(batch.iter().map(|origin| origin.critical));
        let creators: Vec<Option<SpanId>> =
            batch.iter().map(|origin| run.index.find(origin.creator)).collect();
        for (span, creator) in ids(first..first + batch.len()).zip(creators) {
            let sent = sends.next_if(|(message, _)| **message == span).map(|(_, sent)| sent.on_its_clock().0);
            if !run.is_own(span) {
                continue;
            }
            links.push(span, None, linker.creation(span, creator, sent));
            if run.has_event_graph {
                links.push(span, None, linker.precondition(span));
            }
        }
    }
    for (wait, &(span, event)) in ids(0..run.awaited.len()).zip(&run.awaited) {
        if run.has_event_graph && event != 0 {
            links.push(span, Some(wait), Some(linker.event(event)));
        }
    }
    Links { cycles: linker.graph.cycles, ..links }
}

/// The instances whose allocation was answered before they were ready, because they had to wait for memory.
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
        let Some(measured) = measured else {
            run.origins[span.index()].creator = 0;
            continue;
        };
        let of_measured = run.origins[measured.index()];
        let messages = &run.builder.messages;
        let create = match messages.span.binary_search(&measured) {
            Ok(row) => messages.sent[row].on_its_clock().0,
            Err(_) => of_measured.create,
        };
        let ready = if run.allocation_replies.contains(&span) {
            of_measured.ready
        } else {
            run.builder.spans.end[measured.index()].0
        };
        let ready = ready.min(own.ready);
        run.origins[span.index()] =
            Origin { create: create.min(ready), ready, creator: of_measured.creator, ..own };
    }
}

pub fn add_launches(run: &mut Run) {
    run.builder.launches.reserve(run.origins.len());
    for (span, origin) in ids::<SpanId>(0..run.origins.len()).zip(&run.origins) {
        let is_part_of_task =
            |subject: Subject| subject.is_call() || matches!(subject, Subject::Kernel { .. });
        if !run.subject(span).is_some_and(is_part_of_task) {
            run.builder.launches.push(Launch {
                span,
                created: Logged(origin.create),
                ready: Logged(origin.ready),
            });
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
}

impl Linker<'_> {
    /// The innermost span of the task named `event` that was open at `time`.
    fn running(&self, event: u64, time: Nanos) -> Option<SpanId> {
        self.run.index.find(event).map(|task| self.run.calls.open_at(&self.run.builder, task, time))
    }

    /// `task` is the creator, and `sent` the time at which it sent the span, if that is a message.
    fn creation(&self, span: SpanId, task: Option<SpanId>, sent: Option<Nanos>) -> Option<Link> {
        let Origin { create, creator, .. } = self.run.origins[span.index()];
        let create = sent.unwrap_or(create);
        match self.run.subject(span) {
            Some(Subject::Kernel { .. }) => {
                // A kernel directly follows the host part of its task.
                let (spans, host) = (&self.run.builder.spans, span.index() - 1);
                let time = spans.start[span.index()].clamp(spans.start[host], spans.end[host]).0;
                Some(Link { kind: EdgeKind::LAUNCH, source: Some(SpanId::new(host)), time, note: None })
            }
            _ if creator == 0 => None,
            _ => Some(Link {
                kind: EdgeKind::CREATION,
                source: task.map(|task| self.run.calls.open_at(&self.run.builder, task, create)),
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
            _ => {
                let instance = self.run.index.events[span.index()];
                self.run.events.instance_preconditions.get(&instance).copied().unwrap_or(0)
            }
        };
        if critical != 0 {
            return Some(self.event(critical));
        }
        let waited_for_memory =
            Link { kind: EdgeKind::FREE_MEMORY, source: None, time: origin.ready, note: None };
        self.run.deferred_instances.contains(&span).then_some(waited_for_memory)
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
                    if record.kind == EdgeKind::ALLOCATION
                        && self.run.deferred_instances.contains(&instance) =>
                {
                    link(EdgeKind::DEFERRED_ALLOCATION, Some(instance), None)
                }
                instance => {
                    let origin = instance.map(|instance| run.origins[instance.index()]);
                    let creator = origin.and_then(|origin| self.running(origin.creator, origin.create));
                    link(record.kind, creator, None)
                }
            },
            EdgeKind::HANDSHAKE => {
                link(record.kind, None, Some(format!("on rank {}", realm::event_owner(record.event))))
            }
            kind => {
                let firing = run.events.logged_firing(record);
                let provenance = firing.and_then(|firing| run.catalog.provenances.get(&firing.provenance));
                link(kind, self.running(record.owner, record.made), provenance.cloned())
            }
        }
    }
}
