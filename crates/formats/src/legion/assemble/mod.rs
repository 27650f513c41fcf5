//! Joins the logs of all ranks into one profile.

mod calls;
mod causes;
mod channels;
mod clocks;
mod details;
mod event_graph;
mod event_index;
mod labels;
mod layouts;
mod names;
mod tracks;

use std::mem::take;

use foldhash::{HashMap, HashSet};
use perfloom_model::*;

use super::gather::{Activity, Catalog, Events, Log, Origin, Regions, Subject, Transfer};
use super::{FORMAT, defects};
use calls::Calls;
use channels::Piece;
use event_index::EventIndex;
use tracks::Tracks;

/// The source of `health` rows that belong to no single file.
const ALL_LOGS: &str = "Legion logs";

/// Only the log of a message's sender says who that was.
const UNCHECKED_MESSAGES: &str =
    "divided logs are not checked for clock skew and slow messages; `perfloom table messages` does that";

/// The run while it is being assembled. Span ids are the builder's provisional ones.
#[derive(Default)]
struct Run {
    builder: Builder,
    losses: Losses,
    catalog: Catalog,
    regions: Regions,
    events: Events,
    index: EventIndex,
    calls: Calls,
    /// Per label of a processor item.
    subjects: Vec<Subject>,
    /// Per span, at full detail.
    origins: Vec<Origin>,
    /// Per wait: its span, and the event.
    awaited: Vec<(SpanId, u64)>,
    has_event_graph: bool,
    /// Those that had to wait for memory to be freed.
    deferred_instances: HashSet<SpanId>,
    /// The profiler's spans that handle the reply to an allocation.
    allocation_replies: HashSet<SpanId>,
    /// The first span of the pieces and of `regions.instances`, which follow in order.
    first_piece: usize,
    first_instance: usize,
    pieces: Vec<Piece>,
}

/// In a team of several ranks, each gets a profile of its own `logs`. The labels of what ran on
/// processors have the same ids in all, and the first has the health of all.
pub fn profile(mut logs: Vec<Log>, file_losses: &[(String, Losses)], detail: Detail, team: &Team) -> Profile {
    let (catalog, subjects) = names::joined(&mut logs, team);
    let mut run = Run { builder: Builder::new(FORMAT.name), catalog, subjects, ..Run::default() };
    for log in &mut logs {
        run.regions.absorb(take(&mut log.regions));
        run.events.absorb(take(&mut log.events));
        run.pieces.extend(channels::split(take(&mut log.transfers), log.machine.rank, &mut log.losses));
    }
    let tracks = Tracks::build(&mut run, &mut logs);
    let labels = labels::build(&mut run);

    let item_count: usize = logs.iter().map(|log| log.activity.items.len()).sum();
    let span_count = item_count + run.pieces.len() + run.regions.instances.len();
    run.builder.spans.reserve(span_count);
    run.index.events.reserve(span_count);
    let first_items: Vec<usize> =
        logs.iter_mut().map(|log| run.add_items(&mut log.activity, &tracks, &labels)).collect();
    run.add_transfers(&tracks, detail);
    run.add_instances(&tracks, detail);
    run.index.build(|span| !is_call(&run.builder, &run.subjects, span));

    run.calls = Calls::nest(&mut run);
    for (log, first_item) in logs.iter_mut().zip(first_items) {
        run.add_waits_and_messages(&mut log.activity, first_item);
    }
    clocks::align(&mut run.builder, &logs);
    run.count_what_is_missing(&mut logs, team);

    if detail == Detail::Full {
        causes::prepare(&mut run, &logs);
        run.add_details_and_causes();
    }

    let Run { mut builder, losses, .. } = take(&mut run);
    for (source, losses) in file_losses {
        builder.report(source, losses);
    }
    let of_log = |log: Log| (log.machine.rank, crate::stream::source_name(&log.path), log.losses);
    let mut of_logs = team.gather(logs.into_iter().map(of_log).collect());
    of_logs.sort_by_key(|log| log.0);
    of_logs.iter().for_each(|(_, source, losses)| builder.report(source, losses));
    builder.report(ALL_LOGS, &team.reduce(losses, Losses::join).unwrap_or_default());
    if !team.is_alone() && team.any(!take(&mut builder.messages).is_empty()) {
        builder.frame.notes.push(UNCHECKED_MESSAGES.to_owned());
    }
    builder.finish()
}

fn is_call(builder: &Builder, subjects: &[Subject], span: SpanId) -> bool {
    subjects.get(builder.spans.label[span.index()].index()).is_some_and(|subject| subject.is_call())
}

impl Run {
    /// `None` for a transfer or an instance.
    fn subject(&self, span: SpanId) -> Option<Subject> {
        self.subjects.get(self.builder.spans.label[span.index()].index()).copied()
    }

    fn clock_of(&self, span: SpanId) -> ClockId {
        self.builder.tracks.clock[self.builder.spans.track[span.index()].index()]
    }

    /// The position in `regions.instances` of the instance that `event` names.
    fn instance_named(&self, event: u64) -> Option<usize> {
        self.index.find(event)?.index().checked_sub(self.first_instance)
    }

    /// Moves a log's items into the builder, and returns the id of the first.
    fn add_items(
        &mut self,
        activity: &mut Activity,
        tracks: &Tracks,
        labels: &HashMap<Subject, LabelId>,
    ) -> usize {
        let first = self.builder.spans.len();
        let places: Vec<TrackId> =
            activity.places.values.iter().map(|&place| tracks.processor(place, &self.catalog)).collect();
        let labels: Vec<LabelId> = activity.subjects.values.iter().map(|subject| labels[subject]).collect();
        for item in take(&mut activity.items) {
            self.builder.span(
                places[item.place as usize],
                labels[item.subject as usize],
                item.start,
                item.stop,
            );
            self.index.events.push(item.event);
        }
        match self.origins.is_empty() {
            true => self.origins = take(&mut activity.origins),
            false => self.origins.append(&mut take(&mut activity.origins)),
        }
        self.allocation_replies
            .extend(activity.allocation_replies.iter().map(|&item| SpanId::new(first + item as usize)));
        first
    }

    fn add_transfers(&mut self, tracks: &Tracks, detail: Detail) {
        self.first_piece = self.builder.spans.len();
        let mut labels = HashMap::default();
        for piece in &self.pieces {
            let Transfer { start, stop, event, origin, .. } = piece.transfer;
            let (name, category) = piece.name_and_category();
            let label = *labels
                .entry(name.clone())
                .or_insert_with(|| self.builder.label(&name, category, Role::TRANSFER));
            let span = self.builder.span(tracks.channel(piece), label, start, stop);
            self.index.events.push(event);
            self.origins.extend((detail == Detail::Full).then_some(origin));
            piece.bytes.map(|bytes| self.builder.sizes.push(Size { span, bytes }));
        }
    }

    fn add_instances(&mut self, tracks: &Tracks, detail: Detail) {
        self.first_instance = self.builder.spans.len();
        let label = self.builder.label("Instance", "instance", Role::ALLOCATION);
        for instance in &self.regions.instances {
            let track = tracks.memory(instance.memory, &self.catalog);
            let span = self.builder.span(track, label, instance.origin.ready, instance.destroy);
            self.index.events.push(instance.event);
            self.origins.extend((detail == Detail::Full).then_some(instance.origin));
            self.builder.sizes.push(Size { span, bytes: instance.bytes });
        }
    }

    fn add_waits_and_messages(&mut self, activity: &mut Activity, first_item: usize) {
        let span_of = |item: u32| SpanId::new(first_item + item as usize);
        for wait in take(&mut activity.waits) {
            let (task, [start, ready, end]) = (span_of(wait.item), wait.times);
            let call = self.calls.open_at(&self.builder, task, start);
            let span = if end <= self.builder.spans.end[call.index()] { call } else { task };
            self.builder.waits.push(Wait { span, start, ready, end, ..Wait::default() });
            self.awaited.push((span, wait.event));
        }
        self.builder.messages.reserve(activity.messages.len());
        for message in take(&mut activity.messages) {
            let span = span_of(message.item);
            // A message with no logged send time has both its times on the receiver's clock.
            let sender = message.creator.map_or(Some(span), |creator| self.index.find(creator));
            let sender = sender.map(|sender| self.clock_of(sender)).into();
            self.builder.messages.push(Message {
                span,
                sender,
                sent: message.sent,
                received: message.received,
            });
        }
    }

    /// Both only read the spans, so with those set apart they run side by side.
    fn add_details_and_causes(&mut self) {
        let mut rest = take(&mut self.builder);
        (self.builder.spans, self.builder.messages) = (take(&mut rest.spans), take(&mut rest.messages));
        let ((), links) = rayon::join(|| details::add(self, &mut rest), || causes::link(self));
        (rest.spans, rest.messages) = (take(&mut self.builder.spans), take(&mut self.builder.messages));
        self.builder = rest;
        links.add_to(self);
        // These are done with, and the launches can have their memory.
        (self.events, self.pieces) = Default::default();
        causes::add_launches(self);
    }

    fn count_what_is_missing(&mut self, logs: &mut [Log], team: &Team) {
        let counts = team.gather(logs.iter().map(|log| u64::from(log.machine.rank_count)).collect());
        let (given, rank_count) = (counts.len() as u64, counts.into_iter().max().unwrap_or(0));
        let missing = rank_count.saturating_sub(given);
        self.losses.add(defects::MISSING_RANKS, missing, || format!("{given} of {rank_count} given"));

        // An instance may be described in one log, and have its lifetime in another.
        let described = self.regions.shapes.iter().filter(|(_, shape)| !shape.regions.is_empty());
        let is_undated = |event: &u64| self.instance_named(*event).is_none();
        let undated: HashSet<u64> = described.map(|(&event, _)| event).filter(is_undated).collect();
        let undated = team.combine(undated, |earlier, later| &earlier | &later);
        let undated = team
            .reduce(undated.into_iter().filter(is_undated).collect(), |earlier: HashSet<u64>, later| {
                &earlier & &later
            });
        let undated = undated.map_or(0, |undated| undated.len() as u64);
        self.losses.add(defects::INSTANCE_WITHOUT_LIFETIME, undated, String::new);

        for log in logs.iter_mut().filter(|log| log.machine.calibration_error.is_none()) {
            log.losses.note(defects::UNFINISHED_RUN);
        }
    }
}
