//! Pairs MPI's receives with its sends. Messages with one envelope arrive in the order in which they were sent.

use std::collections::VecDeque;

use foldhash::HashMap;
use perfloom_model::*;

use crate::capture::{Direction, MessageEnd};

type End = MessageEnd<SpanId>;

/// What a receive asks for. `None` stands for any sender or any tag.
#[derive(PartialEq, Eq, Hash)]
struct Envelope<'a> {
    communicator: &'a str,
    sender: Option<u32>,
    receiver: u32,
    tag: Option<u32>,
}

/// The send that each of `receives` got. The profile does not say whom a receive from any sender got its message
/// from, so it is given the earliest that no receive names.
fn sends_of<'a>(sends: &[&'a End], receives: &[&'a End]) -> Vec<Option<&'a End>> {
    let (mut paired, mut is_taken) = (vec![None; receives.len()], vec![false; sends.len()]);
    for (names_sender, names_tag) in [(true, true), (true, false), (false, true), (false, false)] {
        let is_in_turn = |end: &End| (end.peer.is_some(), end.tag.is_some()) == (names_sender, names_tag);
        if !receives.iter().any(|receive| is_in_turn(receive)) {
            continue;
        }
        let mut queues: HashMap<Envelope, VecDeque<usize>> = HashMap::default();
        for (position, send) in sends.iter().enumerate().filter(|&(position, _)| !is_taken[position]) {
            let Some(receiver) = send.peer else { continue };
            let (sender, tag) = (names_sender.then_some(send.rank), send.tag.filter(|_| names_tag));
            let envelope = Envelope { communicator: &send.communicator, sender, receiver, tag };
            queues.entry(envelope).or_default().push_back(position);
        }
        for (receive, paired) in receives.iter().zip(&mut paired).filter(|(receive, _)| is_in_turn(receive)) {
            let End { communicator, rank, peer, tag, .. } = receive;
            let envelope = Envelope { communicator, sender: *peer, receiver: *rank, tag: *tag };
            if let Some(position) = queues.get_mut(&envelope).and_then(VecDeque::pop_front) {
                is_taken[position] = true;
                *paired = Some(sends[position]);
            }
        }
    }
    paired
}

pub fn add(profile: &mut Profile, ends: &[End]) -> Result<(), TooManyRows> {
    let (mut sends, receives): (Vec<&End>, Vec<&End>) =
        ends.iter().partition(|end| end.direction == Direction::Send);
    sends.sort_by_key(|send| profile.placed(send.posted_in).0);
    let mut messages = Vec::new();
    for (receive, send) in receives.iter().zip(sends_of(&sends, &receives)) {
        // A receive without a peer or a send may be one from `MPI_PROC_NULL`.
        let Some(span) = receive.completed_in.filter(|_| receive.peer.is_some() || send.is_some()) else {
            continue;
        };
        let received = profile.spans.end[span];
        let message = Message {
            span,
            sender: send.map(|send| profile.clock_of(send.posted_in)).into(),
            sent: send.map_or(received, |send| profile.spans.start[send.posted_in]).into(),
            received,
            source: send.map(|send| send.posted_in).into(),
            tag: send.map_or(receive.tag, |send| send.tag).into(),
            // A receive states only the room that it has.
            bytes: send.map_or(receive.bytes, |send| send.bytes).into(),
            posted_in: Some(receive.posted_in).filter(|&posted_in| posted_in != span).into(),
            send_completed_in: send.and_then(|send| send.completed_in).into(),
            ..Message::default()
        };
        messages.push((message, receive.communicator.as_str()));
    }
    profile.add_mpi_messages(&messages)
}
