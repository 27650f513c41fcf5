//! Collects the ranks' sends and receives, and gives collectives their communicators and roots.

use foldhash::HashMap;
use perfloom_model::*;
use perfloom_recording_codec::mpi::{Action, Part, side};
use perfloom_team::Team;

use super::channels::{Channel, Channels, Member, Receive, Send, communicator_name};
use super::log::LoggedCommunicator;

/// The attribute of a one-sided call that has the rank whose window it reads or writes.
const TARGET_RANK: &str = "Target rank";

#[derive(Default)]
pub struct Matcher {
    channels: Channels,
    ranks: HashMap<Member, Rank>,
    /// The rows of collectives that have a root, and the spans of one-sided calls, with whom they name.
    roots: Vec<(usize, Member)>,
    targets: Vec<(SpanId, Member)>,
    communicator_names: HashMap<u64, StrId>,
}

/// A non-blocking operation that has begun.
enum Begun {
    /// A position among the sends.
    Send(usize),
    Receive(SpanId),
    /// A row of the collectives.
    Collective(usize),
}

/// Takes in the calls of one process.
pub struct RankMatcher<'a> {
    matcher: &'a mut Matcher,
    communicators: &'a HashMap<u64, LoggedCommunicator>,
    begun: HashMap<u64, Begun>,
    /// The calls that completed a request, which another thread may have begun. Each has a position among the receives
    /// if it is one.
    completions: Vec<(u64, SpanId, Option<usize>)>,
}

impl Matcher {
    pub fn for_rank<'a>(
        &'a mut self,
        rank: Rank,
        communicators: &'a HashMap<u64, LoggedCommunicator>,
    ) -> RankMatcher<'a> {
        let member =
            |it: &LoggedCommunicator| Member { communicator: it.id, side: it.side, rank: it.rank.into() };
        self.ranks.extend(communicators.values().map(|communicator| (member(communicator), rank)));
        RankMatcher { matcher: self, communicators, begun: HashMap::default(), completions: Vec::new() }
    }

    /// Texts are interned as the calls are met, so that their ids do not depend on how a team divides the ranks.
    fn name_of(&mut self, builder: &mut Builder, communicator: u64) -> StrId {
        *self
            .communicator_names
            .entry(communicator)
            .or_insert_with(|| builder.intern(&communicator_name(communicator)))
    }

    /// Names the roots and targets. It returns the sends and receives, which are yet to be paired.
    pub fn finish(mut self, builder: &mut Builder, team: &Team) -> Channels {
        let own = self.ranks.into_iter().map(|(member, rank)| (member, (rank, team.rank())));
        let members: HashMap<Member, (Rank, usize)> = team.concatenate(own.collect()).into_iter().collect();
        let rank_of = |member: &Member| members.get(member).map(|&(rank, _)| rank);
        for (row, root) in &self.roots {
            builder.collectives.root[*row] = rank_of(root).into();
        }
        for (span, target) in &self.targets {
            if let Some(rank) = rank_of(target) {
                let key = builder.intern(TARGET_RANK);
                builder.attribute(*span, key, Value::Unsigned(rank.0.into()));
            }
        }
        self.channels
            .find_receivers(|member| members.get(&member).map_or(team.rank(), |&(_, holder)| holder));
        self.channels
    }
}

impl RankMatcher<'_> {
    /// Adds the parts of the call `span`. If that is a collective, it is of this `kind`.
    pub fn add(
        &mut self,
        builder: &mut Builder,
        span: SpanId,
        kind: CollectiveKind,
        parts: impl Iterator<Item = Part>,
    ) {
        let mut moved_bytes = None;
        for part in parts {
            if matches!(part.action, Action::Send | Action::Access) {
                moved_bytes = Some(part.bytes.saturating_add(moved_bytes.unwrap_or(0)));
            }
            self.add_part(builder, span, kind, part);
        }
        if let Some(bytes) = moved_bytes {
            builder.sizes.push(Size { span, bytes });
        }
    }

    /// `None` if its communicator is not known.
    fn add_part(
        &mut self,
        builder: &mut Builder,
        span: SpanId,
        kind: CollectiveKind,
        part: Part,
    ) -> Option<()> {
        let Part { action, sequence, peer, tag, bytes, request, .. } = part;
        let (matcher, known) = (&mut *self.matcher, self.communicators.get(&part.communicator));
        let own = known.map(|it| Member { communicator: it.id, side: it.side, rank: it.rank.into() });
        let other = |rank: u64| own.map(|own| Member { side: side::of_peers(own.side), rank, ..own });
        let begun = match action {
            Action::Send => {
                let channel = matcher.channels.number_of(Channel { sender: own?, receiver: peer, tag });
                let completed_in = (request == 0).then_some(span).into();
                matcher.channels.sends.push(Send {
                    channel,
                    sequence,
                    span,
                    completed_in,
                    bytes,
                    ..Send::default()
                });
                Begun::Send(matcher.channels.sends.len() - 1)
            }
            Action::Post => Begun::Receive(span),
            Action::Collective => {
                let communicator = matcher.name_of(builder, own?.communicator);
                let (row, sequence) = (builder.collectives.len(), sequence.checked_sub(1).into());
                let bytes = Some(bytes).into();
                builder.collectives.push(Collective {
                    span,
                    kind,
                    communicator,
                    sequence,
                    bytes,
                    ..Collective::default()
                });
                matcher.roots.extend(peer.checked_sub(1).and_then(other).map(|root| (row, root)));
                Begun::Collective(row)
            }
            Action::Receive => {
                matcher.name_of(builder, own?.communicator);
                let channel =
                    matcher.channels.number_of(Channel { sender: other(peer)?, receiver: own?.rank, tag });
                self.completions.extend((request != 0).then_some((
                    request,
                    span,
                    Some(matcher.channels.receives.len()),
                )));
                matcher.channels.receives.push(Receive {
                    channel,
                    sequence,
                    span,
                    posted_in: Maybe::none(),
                    request,
                });
                return Some(());
            }
            Action::Complete => {
                self.completions.push((request, span, None));
                return Some(());
            }
            Action::Access => {
                builder.intern(TARGET_RANK);
                matcher.targets.push((span, other(peer.checked_sub(1)?)?));
                return Some(());
            }
        };
        if request != 0 {
            self.begun.insert(request, begun);
        }
        Some(())
    }

    /// Ties each completion to the call that began its request.
    pub fn finish(self, builder: &mut Builder) {
        for (request, span, receive) in self.completions {
            match (self.begun.get(&request), receive) {
                (Some(&Begun::Receive(post)), Some(receive)) => {
                    self.matcher.channels.receives[receive].posted_in = post.into()
                }
                (Some(&Begun::Send(send)), None) => {
                    self.matcher.channels.sends[send].completed_in = span.into()
                }
                (Some(&Begun::Collective(row)), None) => builder.collectives.completed_in[row] = span.into(),
                _ => {}
            }
        }
    }
}
