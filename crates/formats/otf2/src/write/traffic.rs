//! Works out the communicators, and which events of MPI belong inside each span.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use perfloom_model::{Collective, Id, Maybe, Message, SpanId, StrId};

use super::layout::Layout;
use crate::wire::{Ref, UNDEFINED};

pub const WORLD: &str = "MPI_COMM_WORLD";

/// What a span does for a message or a collective. Steps at the same time are written in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    PostReceive,
    StartCollective,
    Send,
    Receive,
    CompleteSend,
    EndCollective,
}

#[derive(Clone, Copy)]
pub struct Task {
    pub step: Step,
    /// The row in `messages` or `collectives`.
    pub row: u32,
}

pub struct Communicator<'a> {
    pub name: &'a str,
    /// The processes that are seen to use it, ascending. A member's rank in it is its position here.
    pub members: Vec<Ref>,
}

/// Where the two ends of a message are, as far as they are exported.
pub struct Route {
    pub receiver: Ref,
    pub posted_in: Option<SpanId>,
    pub sender: Option<Ref>,
    pub source: Option<SpanId>,
    pub send_completed_in: Option<SpanId>,
}

pub struct Traffic<'a> {
    /// `MPI_COMM_WORLD` comes first, and has every process.
    pub communicators: Vec<Communicator<'a>>,
    communicator_named: HashMap<StrId, Ref>,
    /// The tasks of span `s` are those from `first_task[s]` to `first_task[s + 1]`.
    first_task: Vec<usize>,
    tasks: Vec<Task>,
}

/// `span`, if it is in `process`. A request cannot be completed anywhere else.
fn within(layout: &Layout, process: Option<Ref>, span: Maybe<SpanId>) -> Option<SpanId> {
    span.get().filter(|&span| process.is_some() && layout.process_of(span) == process)
}

impl Route {
    /// `None` if the receiver is not exported.
    #[inline]
    pub fn of(layout: &Layout, message: &Message) -> Option<Self> {
        let receiver = layout.process_of(message.span)?;
        let source = message.source.get().filter(|&source| layout.process_of(source).is_some());
        let sender = match source {
            Some(source) => layout.process_of(source),
            None => message
                .sender
                .get()
                .and_then(|clock| layout.process_of_rank(layout.profile.clocks.rank[clock])),
        };
        Some(Self {
            receiver,
            posted_in: within(layout, Some(receiver), message.posted_in),
            sender,
            source,
            send_completed_in: source.and(within(layout, sender, message.send_completed_in)),
        })
    }

    pub fn is_blocking_send(&self) -> bool {
        self.send_completed_in == self.source
    }
}

/// The span that completes a non-blocking collective.
pub fn completing_span(layout: &Layout, collective: &Collective) -> Option<SpanId> {
    within(layout, layout.process_of(collective.span), collective.completed_in)
}

/// Gives each process a location for the sends that lie in no span.
pub fn add_sends_without_spans(layout: &mut Layout) {
    let mut by_sender: BTreeMap<Ref, Vec<usize>> = BTreeMap::new();
    for (row, message) in layout.profile.messages.rows().enumerate() {
        if let Some(Route { sender: Some(sender), source: None, .. }) = Route::of(layout, &message) {
            by_sender.entry(sender).or_default().push(row);
        }
    }
    for (sender, rows) in by_sender {
        layout.add_sends(sender, rows);
    }
}

fn for_each_task(layout: &Layout, mut visit: impl FnMut(SpanId, Task)) {
    let mut visit = |span: Option<SpanId>, step, row| {
        if let Some(span) = span {
            visit(span, Task { step, row });
        }
    };
    for (row, message) in (0..).zip(layout.profile.messages.rows()) {
        let Some(route) = Route::of(layout, &message) else { continue };
        visit(route.posted_in, Step::PostReceive, row);
        visit(route.source, Step::Send, row);
        visit(Some(message.span), Step::Receive, row);
        visit(route.send_completed_in.filter(|_| !route.is_blocking_send()), Step::CompleteSend, row);
    }
    for (row, collective) in (0..).zip(layout.profile.collectives.rows()) {
        visit(Some(collective.span), Step::StartCollective, row);
        visit(completing_span(layout, &collective).or(Some(collective.span)), Step::EndCollective, row);
    }
}

/// The processes that use each communicator.
fn users(layout: &Layout) -> BTreeMap<StrId, HashSet<Ref>> {
    let mut users: BTreeMap<StrId, HashSet<Ref>> = BTreeMap::new();
    for message in layout.profile.messages.rows() {
        if let Some(Route { receiver, sender, .. }) = Route::of(layout, &message) {
            users.entry(message.communicator).or_default().extend([receiver].into_iter().chain(sender));
        }
    }
    for Collective { span, communicator, root, .. } in layout.profile.collectives.rows() {
        if let Some(process) = layout.process_of(span) {
            let root = root.get().and_then(|rank| layout.process_of_rank(rank));
            users.entry(communicator).or_default().extend([process].into_iter().chain(root));
        }
    }
    users
}

impl<'a> Traffic<'a> {
    pub fn new(layout: &Layout<'a>) -> Self {
        let profile = layout.profile;
        let mut communicators =
            vec![Communicator { name: WORLD, members: (0..layout.processes.len() as Ref).collect() }];
        let mut communicator_named = HashMap::default();
        for (name, users) in users(layout) {
            if &profile.strings[name] == WORLD {
                communicator_named.insert(name, 0);
                continue;
            }
            let mut members = Vec::from_iter(users);
            members.sort_unstable();
            communicator_named.insert(name, communicators.len() as Ref);
            communicators.push(Communicator { name: &profile.strings[name], members });
        }

        // This is a counting sort by span. Each entry first holds the end of its span's tasks, and is counted
        // down to their start as they are put in place.
        let mut first_task = vec![0; profile.spans.len() + 1];
        for_each_task(layout, |span, _| first_task[span.index()] += 1);
        let mut total = 0;
        for count in &mut first_task {
            total += *count;
            *count = total;
        }
        let mut tasks = vec![Task { step: Step::Send, row: 0 }; total];
        for_each_task(layout, |span, task| {
            first_task[span.index()] -= 1;
            tasks[first_task[span.index()]] = task;
        });
        Self { communicators, communicator_named, first_task, tasks }
    }

    #[inline]
    pub fn tasks_of(&self, span: SpanId) -> &[Task] {
        &self.tasks[self.first_task[span.index()]..self.first_task[span.index() + 1]]
    }

    /// `name` must be that of an exported message or collective.
    pub fn communicator(&self, name: StrId) -> Ref {
        self.communicator_named[&name]
    }

    pub fn rank_in(&self, communicator: Ref, process: Option<Ref>) -> u32 {
        let members = &self.communicators[communicator as usize].members;
        process.and_then(|process| members.binary_search(&process).ok()).map_or(UNDEFINED, |rank| rank as u32)
    }
}
