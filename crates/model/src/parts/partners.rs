//! A part of an MPI run, together with the calls of other parts that its own calls may have waited for.

use std::cmp::Reverse;
use std::ops::Range;

use perfloom_team::Team;
use serde::{Deserialize, Serialize};

use super::Numbering;
use crate::ids::*;
use crate::operations::{OperationKey, Operations};
use crate::profile::Profile;
use crate::remap::{Mapping, Remap};
use crate::tables::*;
use crate::time::Nanos;

/// Only the own spans have all their messages and collectives, so only their waits are right.
pub struct WithPartners {
    /// It refers to nothing outside itself.
    pub profile: Profile,
    numbering: Numbering,
    /// The spans that are copied from other parts, by their ascending ids in the whole.
    copies: Vec<SpanId>,
    /// Where the own spans lie among the copies.
    own: Range<usize>,
}

/// One call's part in a collective, with the ids of the whole.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Member {
    operation: OperationKey,
    row: Collective,
    entry: Nanos,
    is_root: bool,
}

fn map_message(message: Message, new_id: impl Fn(SpanId) -> SpanId) -> Message {
    let [source, posted_in, send_completed_in] =
        [message.source, message.posted_in, message.send_completed_in].map(|it| it.get().map(&new_id).into());
    Message { span: new_id(message.span), source, posted_in, send_completed_in, ..message }
}

fn map_collective(row: Collective, new_id: impl Fn(SpanId) -> SpanId) -> Collective {
    Collective { span: new_id(row.span), completed_in: row.completed_in.get().map(&new_id).into(), ..row }
}

/// The messages that this part received or sent, in order and with the ids of the whole.
fn messages(part: &Profile, numbering: &Numbering, team: &Team) -> Vec<Message> {
    let rows = part.messages.rows().map(|message| map_message(message, |span| numbering.in_whole(span)));
    team.deliver(rows.flat_map(|message| {
        let sender = message.source.get().map(|span| numbering.owner(span));
        let ranks = sender.filter(|&rank| rank != team.rank()).into_iter().chain([team.rank()]);
        ranks.map(move |rank| (rank, message))
    }))
}

/// The members by which the others' waits are decided: the root, the last to enter, and the first two, which give the
/// operation its kind and show that it has several.
fn deciding(members: &[Member]) -> Vec<Collective> {
    let root = members.iter().find(|member| member.is_root);
    let last = members.iter().min_by_key(|member| Reverse(member.entry));
    members.iter().take(2).chain(root).chain(last).map(|member| member.row).collect()
}

/// This part's collectives, and the deciding members of their operations, in order and with the ids of the whole.
fn collectives(part: &Profile, numbering: &Numbering, team: &Team) -> Vec<Collective> {
    let in_whole = |row| map_collective(row, |span| numbering.in_whole(span));
    let member = |position: usize| {
        let (operation, row) = (Operations::key_of(part, position)?, part.collectives.get(position));
        let is_root = row.root.get().is_some() && row.root == part.tracks.rank[part.spans.track[row.span]];
        let member = Member { operation, row: in_whole(row), entry: part.placed(row.span).0, is_root };
        Some((operation.home(team), member))
    };
    let mut members = team.deliver(part.collectives.ids().filter_map(member));
    members.sort_by_key(|member| member.operation);

    let mut copies = Vec::new();
    for members in members.chunk_by(|one, other| one.operation == other.operation) {
        let mut ranks = Vec::from_iter(members.iter().map(|member| numbering.owner(member.row.span)));
        ranks.dedup();
        for row in deciding(members) {
            let others = ranks.iter().filter(|&&rank| rank != numbering.owner(row.span));
            copies.extend(others.map(|&rank| (rank, row)));
        }
    }
    let mut rows = team.deliver(copies);
    rows.sort_by_key(|row| row.span);
    rows.dedup();
    rows.extend(part.collectives.rows().map(in_whole));
    rows.sort_by_key(|row| row.span);
    rows
}

impl WithPartners {
    pub fn of(part: &Profile, team: &Team) -> Result<Self, TooManyRows> {
        let numbering = Numbering::of(part.spans.len(), team)?;
        let (messages, collectives) = (messages(part, &numbering, team), collectives(part, &numbering, team));
        let of_messages =
            messages.iter().flat_map(|it| [it.span.into(), it.source, it.posted_in, it.send_completed_in]);
        let of_collectives = collectives.iter().flat_map(|it| [it.span.into(), it.completed_in]);
        let named = of_messages.chain(of_collectives).filter_map(Maybe::get);
        let mut copies = Vec::from_iter(named.filter(|span| !numbering.own().contains(&span.index())));
        copies.sort_unstable();
        copies.dedup();
        let copied_spans = team.ask(copies.iter().map(|&span| (numbering.owner(span), span)), |span| Span {
            parent: Maybe::none(),
            depth: 0,
            ..part.spans.get(numbering.in_part(span))
        });

        let earlier = copies.partition_point(|span| span.index() < numbering.own().start);
        let mut map = Remap::unchanged();
        map.replace(Target::SpanId, Mapping::Moved { rows: 0..part.spans.len(), to: earlier });
        let unchanged =
            Profile { messages: Messages::default(), collectives: Collectives::default(), ..part.clone() };
        let mut profile = part.clone().with_rows_of(unchanged.remapped_rows(&map));
        let (before, after) = copied_spans.split_at(earlier);
        profile.spans =
            before.iter().copied().chain(profile.spans.rows()).chain(after.iter().copied()).collect();
        profile.call_gaps = with_first_gaps(&part.call_gaps, team);

        let own = earlier..earlier + part.spans.len();
        let mut all = Self { profile, numbering, copies, own };
        all.profile.messages =
            messages.into_iter().map(|row| map_message(row, |span| all.here(span))).collect();
        all.profile.collectives =
            collectives.into_iter().map(|row| map_collective(row, |span| all.here(span))).collect();
        Ok(all)
    }

    /// The id in `profile` of a span that it has.
    pub fn here(&self, in_whole: SpanId) -> SpanId {
        if self.numbering.own().contains(&in_whole.index()) {
            return SpanId::new(self.own.start + self.numbering.in_part(in_whole).index());
        }
        let position = self.copies.partition_point(|&copy| copy < in_whole);
        SpanId::new(if position < self.own.start { position } else { position + self.own.len() })
    }

    pub fn in_whole(&self, span: SpanId) -> SpanId {
        match span.index() {
            index if index < self.own.start => self.copies[index],
            index if index < self.own.end => self.numbering.in_whole(SpanId::new(index - self.own.start)),
            index => self.copies[index - self.own.len()],
        }
    }

    pub fn is_own(&self, span: SpanId) -> bool {
        self.own.contains(&span.index())
    }

    /// The rank of the team whose own span this is.
    pub fn owner(&self, span: SpanId) -> usize {
        self.numbering.owner(self.in_whole(span))
    }
}

/// The gaps of the first track that has any say where those of the run lie, so every rank gets them.
fn with_first_gaps(own: &CallGaps, team: &Team) -> CallGaps {
    let of_first_track = Vec::from_iter(own.rows().take_while(|gap| gap.track == own.track[0]));
    let first =
        team.combine(of_first_track, |earlier, later| if earlier.is_empty() { later } else { earlier });
    first.into_iter().filter(|gap| own.track.first() != Some(&gap.track)).chain(own.rows()).collect()
}
