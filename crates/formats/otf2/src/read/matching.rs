//! Pairs receives with sends. MPI delivers the messages of one envelope in the order in which they were sent,
//! to the receives in the order in which those were posted.

use perfloom_model::{ClockId, Maybe, Message, SpanId, StrId};

use super::processes::ProcessIndex;
use super::requests::{Envelope, Receive, Send};
use crate::extensions::FIRST_MADE_UP_TAG;

/// What other processes need to know of a process, to pair their receives.
pub struct Sender {
    pub clock: ClockId,
    /// The id in the profile of the process's first span.
    pub first_span: SpanId,
    /// Sorted by envelope.
    pub sends: Vec<Send>,
}

impl Sender {
    fn in_profile(&self, span: SpanId) -> SpanId {
        SpanId(self.first_span.0 + span.0)
    }

    fn maybe_in_profile(&self, span: Maybe<SpanId>) -> Maybe<SpanId> {
        span.get().map(|span| self.in_profile(span)).into()
    }

    fn sends_with(&self, envelope: Envelope) -> &[Send] {
        let from_first = &self.sends[self.sends.partition_point(|send| send.envelope < envelope)..];
        &from_first[..from_first.partition_point(|send| send.envelope == envelope)]
    }
}

/// Calls `pair` with the positions of each send and its receive, among those of one envelope.
///
/// If one side has more, the trace lacks some of the other side's, and they may be lacking anywhere. The sizes
/// then show which ones to pass over. Where the sizes agree, the missing ones are taken to be the last.
fn pair_in_order(
    sends: usize,
    receives: usize,
    have_same_size: impl Fn(usize, usize) -> bool,
    mut pair: impl FnMut(usize, usize),
) {
    let (mut send, mut receive) = (0, 0);
    while send < sends && receive < receives {
        let (sends_left, receives_left) = (sends - send, receives - receive);
        if sends_left == receives_left || have_same_size(send, receive) {
            pair(send, receive);
            send += 1;
            receive += 1;
        } else if sends_left > receives_left {
            send += 1;
        } else {
            receive += 1;
        }
    }
}

/// A message for each of the `receives` of the process `receiver`, in the order of their spans.
/// `communicator_names` has the name of each communicator.
pub fn messages_of(
    receiver: ProcessIndex,
    receives: &[Receive],
    senders: &[Sender],
    communicator_names: &[StrId],
) -> Vec<Message> {
    let own = &senders[receiver as usize];
    let without_sender = |receive: &Receive| Message {
        span: own.in_profile(receive.completed_in),
        posted_in: own.maybe_in_profile(receive.posted_in),
        sent: receive.arrival.sent.into(),
        received: receive.arrival.time,
        communicator: communicator_names[receive.envelope.communicator.0 as usize],
        tag: Some(receive.envelope.tag).filter(|&tag| tag < FIRST_MADE_UP_TAG).into(),
        bytes: receive.arrival.bytes,
        ..Message::default()
    };
    let mut messages: Vec<Message> = receives.iter().map(without_sender).collect();

    let mut by_envelope: Vec<usize> = (0..receives.len()).collect();
    by_envelope.sort_by_key(|&position| receives[position].envelope);
    for positions in by_envelope.chunk_by(|&a, &b| receives[a].envelope == receives[b].envelope) {
        let envelope = receives[positions[0]].envelope;
        let Some(peer) = envelope.peer.get() else { continue };
        let sender = &senders[peer as usize];
        let sends = sender.sends_with(Envelope { peer: receiver.into(), ..envelope });
        let have_same_size = |send: usize, receive: usize| {
            receives[positions[receive]].arrival.bytes.get().unwrap_or(0) as u32 == sends[send].short_size
        };
        pair_in_order(sends.len(), positions.len(), have_same_size, |send, receive| {
            let (send, message) = (&sends[send], &mut messages[positions[receive]]);
            message.sender = sender.clock.into();
            message.sent = send.sent.into();
            message.source = sender.maybe_in_profile(send.span);
            message.send_completed_in = sender.maybe_in_profile(send.completed_in);
        });
    }
    messages.sort_by_key(|message| message.span);
    messages
}

#[test]
fn sizes_decide_only_where_something_is_missing() {
    let pairs = |sends: &[u32], receives: &[u32]| {
        let mut pairs = Vec::new();
        let have_same_size = |send: usize, receive: usize| sends[send] == receives[receive];
        pair_in_order(sends.len(), receives.len(), have_same_size, |send, receive| {
            pairs.push((send, receive))
        });
        pairs
    };
    assert_eq!(pairs(&[8, 16], &[16, 8]), [(0, 0), (1, 1)]);
    assert_eq!(pairs(&[8, 16, 8, 16], &[16, 16]), [(1, 0), (3, 1)]);
    assert_eq!(pairs(&[16], &[8, 16, 16]), [(0, 1)]);
    assert_eq!(pairs(&[8, 8, 8], &[8, 8]), [(0, 0), (1, 1)]);
}
