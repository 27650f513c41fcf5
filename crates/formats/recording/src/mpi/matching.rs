//! Joins the ranks' sends with their receives, and gives collectives their communicators and roots.

use foldhash::HashMap;
use perfloom_model::*;
use perfloom_recording_codec::mpi::{Action, Part, side};

use super::log::LoggedCommunicator;

/// The attribute of a one-sided call that has the rank whose window it reads or writes.
const TARGET_RANK: &str = "Target rank";

/// Each thread turns cycles into times by itself, so even on one host two can be this far apart.
const JITTER_NS: Nanos = 2000;

/// One rank of one communicator.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Member {
    communicator: u64,
    side: u8,
    rank: u64,
}

/// The messages of a channel are received in the order in which they were sent.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Channel {
    sender: Member,
    receiver: u64,
    tag: u64,
}

struct Send {
    channel: u32,
    sequence: u64,
    span: SpanId,
    completed_in: Maybe<SpanId>,
    bytes: u64,
}

struct Receive {
    channel: u32,
    sequence: u64,
    span: SpanId,
    posted_in: Maybe<SpanId>,
    /// With the start of the call that posted it, this gives the order of posting.
    request: u64,
}

#[derive(Default)]
pub struct Matcher {
    channels: Vec<Channel>,
    channel_numbers: HashMap<Channel, u32>,
    sends: Vec<Send>,
    receives: Vec<Receive>,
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

    fn number_of(&mut self, channel: Channel) -> u32 {
        *self.channel_numbers.entry(channel).or_insert_with(|| {
            self.channels.push(channel);
            self.channels.len() as u32 - 1
        })
    }

    fn name_of(&mut self, builder: &mut Builder, communicator: u64) -> StrId {
        *self
            .communicator_names
            .entry(communicator)
            .or_insert_with(|| builder.intern(&format!("{communicator:016x}")))
    }

    /// Unless the calls `are_all_there`, messages that the agent could not count stay unmatched.
    pub fn finish(mut self, builder: &mut Builder, are_all_there: bool) {
        for &(row, root) in &self.roots {
            builder.collectives.root[row] = self.ranks.get(&root).copied().into();
        }
        for (span, target) in &self.targets {
            if let Some(rank) = self.ranks.get(target) {
                let key = builder.intern(TARGET_RANK);
                builder.attribute(*span, key, Value::Unsigned(rank.0.into()));
            }
        }

        let start_of = |span: SpanId| builder.spans.start[span.index()];
        self.sends.sort_by_key(|send| (send.channel, send.sequence, start_of(send.span)));
        self.receives
            .sort_by_key(|it| (it.channel, start_of(it.posted_in.get().unwrap_or(it.span)), it.request));
        let (all_sends, receives) = (std::mem::take(&mut self.sends), std::mem::take(&mut self.receives));
        for receives in receives.chunk_by(|one, other| one.channel == other.channel) {
            let number = receives[0].channel;
            let from_channel = &all_sends[all_sends.partition_point(|send| send.channel < number)..];
            let sends = &from_channel[..from_channel.partition_point(|send| send.channel == number)];
            // The agent numbers receives as they complete, but they are matched in the order of posting.
            let mut sequences: Vec<u64> = receives.iter().map(|receive| receive.sequence).collect();
            sequences.sort_unstable();
            let is_counted = sequences[0] != 0 && sends.first().is_none_or(|send| send.sequence != 0);
            let channel = self.channels[number as usize];
            let communicator = self.name_of(builder, channel.sender.communicator);
            for (position, (receive, sequence)) in receives.iter().zip(sequences).enumerate() {
                let send = match is_counted {
                    true => {
                        sends.binary_search_by_key(&sequence, |send| send.sequence).ok().map(|at| &sends[at])
                    }
                    false => sends.get(position).filter(|_| are_all_there),
                };
                let tag = u32::try_from(channel.tag).ok().into();
                let message = Message { communicator, tag, ..message_of(builder, send, receive) };
                builder.messages.push(message);
            }
        }
    }
}

/// When `span` began, but no later than its message was received, if the difference is within the clocks' jitter.
fn time_of_send(builder: &Builder, span: SpanId, receive: SpanId) -> Logged {
    let offset = |span: SpanId| builder.clocks.offset[clock_of(builder, span).index()];
    let (sent, received) = (builder.spans.start[span.index()], builder.spans.end[receive.index()]);
    let lead = (sent.0 + offset(span)) - (received.0 + offset(receive));
    if (1..JITTER_NS).contains(&lead) { Logged(sent.0 - lead) } else { sent }
}

fn clock_of(builder: &Builder, span: SpanId) -> ClockId {
    builder.tracks.clock[builder.spans.track[span.index()].index()]
}

fn message_of(builder: &Builder, send: Option<&Send>, receive: &Receive) -> Message {
    let received = builder.spans.end[receive.span.index()];
    Message {
        span: receive.span,
        received,
        posted_in: receive.posted_in,
        sender: send.map(|send| clock_of(builder, send.span)).into(),
        sent: send.map_or(received, |send| time_of_send(builder, send.span, receive.span)).into(),
        source: send.map(|send| send.span).into(),
        send_completed_in: send.map_or(Maybe::none(), |send| send.completed_in),
        bytes: send.map(|send| send.bytes).into(),
        ..Message::default()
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
                let channel = matcher.number_of(Channel { sender: own?, receiver: peer, tag });
                let completed_in = (request == 0).then_some(span).into();
                matcher.sends.push(Send { channel, sequence, span, completed_in, bytes });
                Begun::Send(matcher.sends.len() - 1)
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
                let channel = matcher.number_of(Channel { sender: other(peer)?, receiver: own?.rank, tag });
                self.completions.extend((request != 0).then_some((
                    request,
                    span,
                    Some(matcher.receives.len()),
                )));
                matcher.receives.push(Receive { channel, sequence, span, posted_in: Maybe::none(), request });
                return Some(());
            }
            Action::Complete => {
                self.completions.push((request, span, None));
                return Some(());
            }
            Action::Access => {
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
                    self.matcher.receives[receive].posted_in = post.into()
                }
                (Some(&Begun::Send(send)), None) => self.matcher.sends[send].completed_in = span.into(),
                (Some(&Begun::Collective(row)), None) => builder.collectives.completed_in[row] = span.into(),
                _ => {}
            }
        }
    }
}
