//! Pairs sends with receives. In a team, each send goes to the rank that has its receiver.

use foldhash::HashMap;
use perfloom_model::*;
use perfloom_recording_codec::mpi::side;
use perfloom_team::Team;
use serde::{Deserialize, Serialize};

/// Each thread turns cycles into times by itself, so even on one host two can be this far apart.
const JITTER_NS: Nanos = 2000;

/// One rank of one communicator.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Member {
    pub communicator: u64,
    pub side: u8,
    pub rank: u64,
}

/// The messages of a channel are received in the order in which they were sent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Channel {
    pub sender: Member,
    pub receiver: u64,
    pub tag: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Send {
    pub channel: u32,
    pub sequence: u64,
    pub span: SpanId,
    pub completed_in: Maybe<SpanId>,
    pub bytes: u64,
    /// These two are filled in from the span, for a receiver that does not have it.
    pub clock: ClockId,
    pub start: Logged,
}

pub struct Receive {
    pub channel: u32,
    pub sequence: u64,
    pub span: SpanId,
    pub posted_in: Maybe<SpanId>,
    /// With the start of the call that posted it, this gives the order of posting.
    pub request: u64,
}

pub fn communicator_name(communicator: u64) -> String {
    format!("{communicator:016x}")
}

/// Its spans have the ids of the builder, until [`Channels::add_messages`] changes them.
#[derive(Default)]
pub struct Channels {
    channels: Vec<Channel>,
    numbers: HashMap<Channel, u32>,
    /// For each channel, the rank of the team that has its receiver.
    receivers: Vec<usize>,
    pub sends: Vec<Send>,
    pub receives: Vec<Receive>,
}

impl Channels {
    pub fn number_of(&mut self, channel: Channel) -> u32 {
        *self.numbers.entry(channel).or_insert_with(|| {
            self.channels.push(channel);
            self.channels.len() as u32 - 1
        })
    }

    pub fn find_receivers(&mut self, holder_of: impl Fn(Member) -> usize) {
        let receiver = |&Channel { sender, receiver, .. }: &Channel| Member {
            side: side::of_peers(sender.side),
            rank: receiver,
            ..sender
        };
        self.receivers = self.channels.iter().map(receiver).map(holder_of).collect();
    }

    /// Swaps the sends to other parts for those from there.
    fn exchange_sends(&mut self, numbering: &Numbering, team: &Team) {
        let renumbered = |send: Send, new_id: &dyn Fn(SpanId) -> SpanId| Send {
            span: new_id(send.span),
            completed_in: send.completed_in.get().map(new_id).into(),
            ..send
        };
        let Self { channels, receivers, sends, .. } = self;
        let leaving =
            sends.extract_if(.., |send| receivers[send.channel as usize] != team.rank()).map(|send| {
                let number = send.channel as usize;
                (receivers[number], (channels[number], renumbered(send, &|span| numbering.in_whole(span))))
            });
        for (channel, send) in team.deliver(leaving) {
            let channel = self.number_of(channel);
            self.sends.push(Send { channel, ..renumbered(send, &|span| numbering.in_part(span)) });
        }
    }

    /// Gives `part` its messages. Unless the calls `are_all_there`, those that the agent could not count stay unmatched.
    pub fn add_messages(
        mut self,
        part: &mut Profile,
        final_id: impl Fn(SpanId) -> SpanId,
        are_all_there: bool,
        team: &Team,
    ) -> Result<(), TooManyRows> {
        for send in &mut self.sends {
            (send.span, send.completed_in) =
                (final_id(send.span), send.completed_in.get().map(&final_id).into());
            (send.clock, send.start) = (part.clock_of(send.span), part.spans.start[send.span]);
        }
        for receive in &mut self.receives {
            (receive.span, receive.posted_in) =
                (final_id(receive.span), receive.posted_in.get().map(&final_id).into());
        }
        drop(final_id);
        self.exchange_sends(&Numbering::of(part.spans.len(), team)?, team);
        let messages = self.paired(part, are_all_there);
        part.set_messages(messages)
    }

    fn paired(mut self, part: &Profile, are_all_there: bool) -> MessageDraft {
        self.sends.sort_by_key(|send| (send.channel, send.sequence, send.start));
        self.receives.sort_by_key(|it| {
            (it.channel, part.spans.start[it.posted_in.get().unwrap_or(it.span)], it.request)
        });
        // The messages of one call are in the order of their channels, whose numbers depend on the team.
        let mut by_channel =
            Vec::from_iter(self.receives.chunk_by(|one, other| one.channel == other.channel));
        by_channel.sort_unstable_by_key(|receives| self.channels[receives[0].channel as usize]);

        let texts: HashMap<&str, StrId> =
            part.strings.iter().take_while(|_| !by_channel.is_empty()).collect();
        let mut messages = MessageDraft::default();
        messages.reserve(self.receives.len());
        for receives in by_channel {
            let number = receives[0].channel;
            let from_channel = &self.sends[self.sends.partition_point(|send| send.channel < number)..];
            let sends = &from_channel[..from_channel.partition_point(|send| send.channel == number)];
            // The agent numbers receives as they complete, but they are matched in the order of posting.
            let mut sequences: Vec<u64> = receives.iter().map(|receive| receive.sequence).collect();
            sequences.sort_unstable();
            let is_counted = sequences[0] != 0 && sends.first().is_none_or(|send| send.sequence != 0);
            let channel = self.channels[number as usize];
            let communicator = texts[communicator_name(channel.sender.communicator).as_str()];
            let tag = u32::try_from(channel.tag).ok().into();
            for (position, (receive, sequence)) in receives.iter().zip(sequences).enumerate() {
                let send = match is_counted {
                    true => {
                        sends.binary_search_by_key(&sequence, |send| send.sequence).ok().map(|at| &sends[at])
                    }
                    false => sends.get(position).filter(|_| are_all_there),
                };
                messages.push(Message { communicator, tag, ..message_of(part, send, receive) });
            }
        }
        messages
    }
}

/// When the send began, but no later than its message was received, if the difference is within the clocks' jitter.
fn time_of_send(part: &Profile, send: &Send, receive: SpanId) -> Logged {
    let offsets = &part.clocks.offset;
    let lead =
        (send.start.0 + offsets[send.clock]) - (part.spans.end[receive].0 + offsets[part.clock_of(receive)]);
    if (1..JITTER_NS).contains(&lead) { Logged(send.start.0 - lead) } else { send.start }
}

fn message_of(part: &Profile, send: Option<&Send>, receive: &Receive) -> Message {
    let received = part.spans.end[receive.span];
    Message {
        span: receive.span,
        received,
        posted_in: receive.posted_in,
        sender: send.map(|send| send.clock).into(),
        sent: send.map_or(received, |send| time_of_send(part, send, receive.span)).into(),
        source: send.map(|send| send.span).into(),
        send_completed_in: send.map_or(Maybe::none(), |send| send.completed_in),
        bytes: send.map(|send| send.bytes).into(),
        ..Message::default()
    }
}
