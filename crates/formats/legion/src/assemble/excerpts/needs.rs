//! Finds the records that each rank of a team needs from this one.
//!
//! A need names an event or an operation. Each such id has a home rank, which knows who holds records of it, and passes
//! the need on to them. A record may lead to further needs, so this goes in rounds until none is left.

use std::hash::BuildHasher;
use std::mem::take;

use foldhash::HashSet;
use foldhash::fast::FixedState;
use perfloom_model::{Detail, EdgeKind};
use perfloom_team::Team;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::holdings::{Holdings, Kind, Unit};
use crate::assemble::run::Run;
use crate::gather::Subject;
use crate::realm;

/// A round starts from at most this many spans, which bounds its messages.
const SPANS_PER_ROUND: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Wanted {
    /// The spans that an event names, with their calls, and the replies to an instance's allocation.
    Spans,
    /// Those, and the same for their creators.
    Creators,
    /// Those, and a task's usages of instances and the sites of its waits.
    Belongings,
    /// All that an event may have waited for.
    Cause,
    /// The task of an operation.
    Task,
    /// An operation's usages of instances.
    Usages,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Need {
    /// The rank of the team that has this need.
    rank: u32,
    wanted: Wanted,
    id: u64,
}

/// How a unit is related to an id.
#[derive(Clone, Copy)]
enum Relation {
    Event,
    Operation,
    /// The id is the event of the instance whose allocation this item answers.
    Reply,
}

/// The rows of a list that is sorted by id.
fn with_id<T>(rows: &[(u64, T)], id: u64) -> impl Iterator<Item = &T> {
    let from_id = &rows[rows.partition_point(|row| row.0 < id)..];
    from_id.iter().take_while(move |row| row.0 == id).map(|row| &row.1)
}

/// Every unit under each id by which it can be needed.
fn index_of(holdings: &Holdings) -> Vec<(u64, (Relation, Unit))> {
    let mut index = Vec::new();
    for unit in holdings.units() {
        index.push((holdings.event_of(unit), (Relation::Event, unit)));
        if let Some(Subject::Task { .. }) = holdings.subject_of(unit) {
            index.push((holdings.origin_of(unit).op, (Relation::Operation, unit)));
        } else if unit.kind == Kind::Usage {
            index.push((holdings.usages[unit.position as usize].op, (Relation::Operation, unit)));
        }
    }
    let replies =
        holdings.activity.allocation_replies.iter().map(|&position| Unit { kind: Kind::Item, position });
    index.extend(replies.map(|unit| (holdings.origin_of(unit).creator, (Relation::Reply, unit))));
    index.retain(|&(id, _)| id != 0);
    index.par_sort_unstable_by_key(|&(id, _)| id);
    index
}

/// Says what the assembly looks up for one of its own spans.
fn needs_of_span(
    holdings: &Holdings,
    span: Unit,
    run: &Run,
    detail: Detail,
    mut need: impl FnMut(Wanted, u64),
) {
    let (event, origin, subject) =
        (holdings.event_of(span), holdings.origin_of(span), holdings.subject_of(span));
    if span.kind == Kind::Item {
        let messages = holdings.activity.messages_of(span.position);
        messages.iter().filter_map(|message| message.creator).for_each(|sender| need(Wanted::Spans, sender));
    }
    if detail == Detail::Times {
        return;
    }
    need(Wanted::Belongings, event);
    need(if subject == Some(Subject::Profiler) { Wanted::Creators } else { Wanted::Spans }, origin.creator);
    need(Wanted::Cause, origin.critical);
    need(Wanted::Task, origin.op);
    if let Some(Subject::Task { .. }) = subject {
        need(Wanted::Task, run.catalog.parent_of(origin.op));
        need(Wanted::Task, run.catalog.index_launch_of(origin.op));
        need(Wanted::Usages, origin.op);
    }
    match span.kind {
        Kind::Item => {
            holdings.activity.waits_of(span.position).iter().for_each(|it| need(Wanted::Cause, it.event))
        }
        Kind::Piece => {
            let rows = &holdings.pieces[span.position as usize].rows;
            let sides = rows.iter().flat_map(|row| [row.source, row.destination]);
            sides.for_each(|side| need(Wanted::Spans, side.instance));
        }
        _ => {
            need(Wanted::Cause, run.events.instance_preconditions.get(&event).copied().unwrap_or(0));
            need(Wanted::Spans, run.events.previous_instances.get(&event).copied().unwrap_or(0));
        }
    }
}

/// Whether `unit` is part of what is `wanted`. If so, it says what else that takes.
fn meets(
    holdings: &Holdings,
    (relation, unit): (Relation, Unit),
    wanted: Wanted,
    mut need: impl FnMut(Wanted, u64),
) -> bool {
    use Wanted::*;
    match (wanted, relation, unit.kind) {
        (Creators, Relation::Event, kind) if kind.is_span() => need(Spans, holdings.origin_of(unit).creator),
        (Spans | Belongings, Relation::Event, kind) if kind.is_span() => {}
        (Cause, Relation::Event, kind) if kind.is_span() => {
            return !holdings.subject_of(unit).is_some_and(Subject::is_call);
        }
        (Cause, Relation::Event, Kind::EventRecord) => {
            let record = &holdings.events.records[unit.position as usize];
            holdings.events.inputs(record).iter().for_each(|&input| need(Cause, input));
            need(Cause, realm::previous_phase(record.event).unwrap_or(0));
            let is_of_instance = matches!(record.kind, EdgeKind::ALLOCATION | EdgeKind::REUSE);
            need(if is_of_instance { Creators } else { Spans }, record.owner);
        }
        (Belongings, Relation::Event, Kind::Usage) | (Usages, Relation::Operation, Kind::Usage) => {
            let usage = &holdings.usages[unit.position as usize];
            need(Task, usage.op);
            need(Spans, usage.instance);
        }
        (Spans | Creators | Belongings, Relation::Reply, _)
        | (Belongings, Relation::Event, Kind::WaitSite)
        | (Task, Relation::Operation, Kind::Item) => {}
        _ => return false,
    }
    true
}

struct Chooser<'a> {
    holdings: &'a Holdings,
    index: Vec<(u64, (Relation, Unit))>,
    /// For each rank of the team, what it gets. A unit may be listed twice.
    chosen: Vec<Vec<Unit>>,
    seen: HashSet<Need>,
    /// The needs that have not yet been met from these holdings.
    open: Vec<Need>,
    /// Those that have arisen here, and that the other ranks have not yet heard of.
    news: Vec<Need>,
}

impl Chooser<'_> {
    /// Meets the open needs, and all that follow from them here. So a chain within one log takes one round.
    fn meet_open_needs(&mut self) {
        let Self { holdings, index, chosen, seen, open, news } = self;
        while let Some(Need { rank, wanted, id }) = open.pop() {
            for &entry in with_id(index, id) {
                let follow = |wanted, id| arise(Need { rank, wanted, id }, seen, open, news);
                if meets(holdings, entry, wanted, follow) {
                    chosen[rank as usize].push(entry.1);
                }
            }
        }
    }
}

fn arise(need: Need, seen: &mut HashSet<Need>, open: &mut Vec<Need>, news: &mut Vec<Need>) {
    if need.id != 0 && seen.insert(need) {
        open.push(need);
        news.push(need);
    }
}

/// For each rank of the team, the sorted units of `holdings` that it owns or needs.
pub fn choose(
    holdings: &Holdings,
    run: &Run,
    owner_of: impl Fn(Unit) -> Option<usize>,
    detail: Detail,
    team: &Team,
) -> Vec<Vec<Unit>> {
    let (index, own_rank) = (index_of(holdings), team.rank() as u32);
    let home = |id: u64| FixedState::default().hash_one(id) as usize % team.size();
    let ids = index.chunk_by(|one, other| one.0 == other.0).map(|entries| entries[0].0);
    let mut holders = team.deliver(ids.map(|id| (home(id), (id, own_rank))));
    holders.par_sort_unstable();

    let chosen = vec![Vec::new(); team.size()];
    let mut chooser =
        Chooser { holdings, index, chosen, seen: HashSet::default(), open: Vec::new(), news: Vec::new() };
    let mut spans = holdings.units().filter_map(|unit| Some((unit, owner_of(unit)?))).peekable();
    while team.any(spans.peek().is_some() || !chooser.open.is_empty()) {
        for (span, owner) in spans.by_ref().take(SPANS_PER_ROUND) {
            let Chooser { chosen, seen, open, news, .. } = &mut chooser;
            chosen[owner].push(span);
            let need = |wanted, id| arise(Need { rank: owner as u32, wanted, id }, seen, open, news);
            needs_of_span(holdings, span, run, detail, need);
        }
        chooser.meet_open_needs();
        let at_home =
            team.deliver(take(&mut chooser.news).into_iter().map(|need| (home(need.id), (need, own_rank))));
        let passed_on = at_home.into_iter().flat_map(|(need, teller)| {
            let others = with_id(&holders, need.id).filter(move |&&holder| holder != teller);
            others.map(move |&holder| (holder as usize, need))
        });
        chooser.open = team.deliver(passed_on);
        chooser.open.retain(|&need| chooser.seen.insert(need));
    }
    for units in &mut chooser.chosen {
        units.par_sort_unstable();
        units.dedup();
    }
    chooser.chosen
}
