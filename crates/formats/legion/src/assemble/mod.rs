//! Joins the logs of all ranks into one profile.

mod calls;
mod causes;
mod channels;
mod clocks;
mod details;
mod event_graph;
mod event_index;
mod excerpts;
mod labels;
mod layouts;
mod names;
mod run;
mod tracks;

use std::mem::take;

use foldhash::{HashMap, HashSet};
use perfloom_model::*;
use perfloom_team::Team;

use crate::defects;
use crate::gather::{Activity, Log, Machine, Subject, Transfer};
use calls::{Calls, is_call};
use excerpts::Owners;
use run::Run;
use tracks::Tracks;

pub const FORMAT_NAME: &str = "Legion log";

/// The source of `health` rows that belong to no single file.
const ALL_LOGS: &str = "Legion logs";

/// `logs` are sorted by rank. In a team, they follow those of the rank before, and each rank gets a part.
pub fn profile(
    mut logs: Vec<Log>,
    file_losses: &[(String, Losses)],
    detail: Detail,
    team: &Team,
) -> Result<Profile, TooManyRows> {
    let mut run = Run { builder: Builder::new(FORMAT_NAME), ..Run::default() };
    names::join_catalogs(&mut run, &mut logs, team);
    for log in &mut logs {
        run.regions.absorb(take(&mut log.regions));
        run.events.absorb(take(&mut log.events));
        run.pieces.extend(channels::split(
            take(&mut log.transfers),
            log.machine.rank,
            detail,
            &mut log.losses,
        ));
    }
    names::join_regions(&mut run, team);
    let machines = team.concatenate(logs.iter().map(|log| log.machine.clone()).collect());
    let tracks = Tracks::build(&mut run, &mut logs, &machines, team);
    let (labels, transfer_labels) = (labels::build(&mut run), labels::of_transfers(&mut run, team));
    if detail == Detail::Full {
        causes::look_for_event_graph(&mut run, &logs, team);
    }

    let owners = Owners::of(&run.builder, &machines, team);
    run.own_tracks = owners.tracks_of(team.rank());
    let mut activities = Vec::from_iter(logs.iter_mut().map(|log| take(&mut log.activity)));
    let span_names = (!team.is_alone())
        .then(|| excerpts::exchange(&mut run, &mut activities, &tracks, &owners, detail, team));

    let item_count: usize = activities.iter().map(|activity| activity.items.len()).sum();
    let span_count = item_count + run.pieces.len() + run.regions.instances.len();
    run.builder.spans.reserve(span_count);
    run.index.events.reserve(span_count);
    let first_items: Vec<usize> =
        activities.iter_mut().map(|activity| run.add_items(activity, &tracks, &labels)).collect();
    run.add_transfers(&tracks, &transfer_labels, detail);
    run.add_instances(&tracks, detail);
    run.index.build(|span| !is_call(&run.builder, &run.subjects, span));

    run.calls = Calls::nest(&mut run.builder, &run.subjects, &run.index, &run.own_tracks, &mut run.losses);
    for (activity, first_item) in activities.into_iter().zip(first_items) {
        run.add_waits_and_messages(activity, first_item);
    }
    clocks::align(&mut run, &machines, team);
    run.count_what_is_missing(&mut logs, &machines, team);

    if detail == Detail::Full {
        causes::prepare(&mut run);
        run.add_details_and_causes();
    }

    let Run { mut builder, losses, .. } = take(&mut run);
    for (source, losses) in file_losses {
        builder.report(source, losses);
    }
    let of_log = |log: Log| (perfloom_input::stream::source_name(&log.path), log.losses);
    for (source, losses) in team.gather(logs.into_iter().map(of_log).collect()) {
        builder.report(&source, &losses);
    }
    builder.report(ALL_LOGS, &team.reduce(losses, Losses::join).unwrap_or_default());
    match span_names {
        Some(names) => excerpts::finish_part(builder, names, &owners, team),
        None => builder.finish(),
    }
}

impl Run {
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
                Logged(item.start),
                Logged(item.stop),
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

    fn add_transfers(&mut self, tracks: &Tracks, labels: &HashMap<String, LabelId>, detail: Detail) {
        self.first_piece = self.builder.spans.len();
        for piece in &self.pieces {
            let Transfer { start, stop, event, origin, .. } = piece.transfer;
            let label = labels[&*piece.name_and_category().0];
            let span = self.builder.span(tracks.channel(piece), label, Logged(start), Logged(stop));
            self.index.events.push(event);
            self.origins.extend((detail == Detail::Full).then_some(origin));
            if let Some(bytes) = piece.bytes {
                self.builder.sizes.push(Size { span, bytes });
            }
        }
    }

    fn add_instances(&mut self, tracks: &Tracks, detail: Detail) {
        self.first_instance = self.builder.spans.len();
        let label = self.builder.label("Instance", "instance", Role::ALLOCATION);
        for instance in &self.regions.instances {
            let track = tracks.memory(instance.memory, &self.catalog);
            let span =
                self.builder.span(track, label, Logged(instance.origin.ready), Logged(instance.destroy));
            self.index.events.push(instance.event);
            self.origins.extend((detail == Detail::Full).then_some(instance.origin));
            self.builder.sizes.push(Size { span, bytes: instance.bytes });
        }
    }

    fn add_waits_and_messages(&mut self, activity: Activity, first_item: usize) {
        let span_of = |item: u32| SpanId::new(first_item + item as usize);
        for wait in activity.waits {
            let task = span_of(wait.item);
            let [start, ready, end] = [wait.start, wait.ready, wait.end].map(Logged);
            let call = self.calls.open_at(&self.builder, task, wait.start);
            let span = if end <= self.builder.spans.end[call.index()] { call } else { task };
            self.builder.waits.push(Wait { span, start, ready, end, ..Wait::default() });
            self.awaited.push((span, wait.event));
        }
        self.builder.messages.reserve(activity.messages.len());
        for message in activity.messages {
            let span = span_of(message.item);
            let task = message.creator.and_then(|creator| self.index.find(creator));
            let source = task.map(|task| self.calls.open_at(&self.builder, task, message.sent));
            // A message with no logged send time has both its times on the receiver's clock.
            let on_senders_clock = if message.creator.is_some() { source } else { Some(span) };
            self.builder.messages.push(Message {
                span,
                source: source.into(),
                sender: on_senders_clock.map(|sender| self.clock_of(sender)).into(),
                sent: Logged(message.sent).into(),
                received: Logged(message.received),
                ..Message::default()
            });
        }
    }

    /// Details and causes both only read the spans, so with the spans set apart the two run side by side.
    fn add_details_and_causes(&mut self) {
        let mut rest = take(&mut self.builder);
        self.builder.spans = take(&mut rest.spans);
        self.builder.messages = take(&mut rest.messages);
        let ((), links) = rayon::join(|| details::add(self, &mut rest), || causes::link(self));
        rest.spans = take(&mut self.builder.spans);
        rest.messages = take(&mut self.builder.messages);
        self.builder = rest;
        links.add_to(self);
        // The events and the pieces are no longer needed, so the launches can have their memory.
        (self.events, self.pieces) = Default::default();
        causes::add_launches(self);
    }

    fn count_what_is_missing(&mut self, logs: &mut [Log], machines: &[Machine], team: &Team) {
        let given = machines.len() as u64;
        let rank_count = machines.iter().map(|machine| u64::from(machine.rank_count)).max().unwrap_or(0);
        let missing = rank_count.saturating_sub(given);
        if team.is_first() {
            self.losses.add(defects::MISSING_RANKS, missing, || format!("{given} of {rank_count} given"));
        }

        // An instance may be described in one log, and have its lifetime in another.
        let described = self.regions.shapes.iter().filter(|(_, shape)| !shape.regions.is_empty());
        let lacks_lifetime = |event: &u64| self.instance_named(*event).is_none();
        let lacking_here: HashSet<u64> = described.map(|(&event, _)| event).filter(lacks_lifetime).collect();
        let lacking_everywhere = team.reduce(lacking_here, |earlier, later| &earlier & &later);
        let count = lacking_everywhere.map_or(0, |instances| instances.len() as u64);
        self.losses.add(defects::INSTANCE_WITHOUT_LIFETIME, count, String::new);

        for log in logs.iter_mut().filter(|log| log.machine.calibration_error.is_none()) {
            log.losses.note(defects::UNFINISHED_RUN);
        }
    }
}
