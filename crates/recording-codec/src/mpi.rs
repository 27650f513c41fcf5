//! What the records of MPI calls hold in their byte fields.

use crate::wire::{Sink, Wire};

/// What a call did with one message, collective or request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    /// A send began. Without a `request`, it was done when the call returned.
    #[default]
    Send,
    /// A receive was done. With a `request`, an earlier call had posted it.
    Receive,
    /// The receive of a `request` was posted.
    Post,
    /// The send or the collective of a `request` was done.
    Complete,
    /// A collective began. `peer` is one more than its root, or 0 if it has none.
    Collective,
    /// Data moved to or from a window, a file or neighbours. `peer` is one more than the window's rank, or 0.
    Access,
}

const ACTIONS: [Action; 6] =
    [Action::Send, Action::Receive, Action::Post, Action::Complete, Action::Collective, Action::Access];
const ACTION_BITS: u8 = 3;

/// One thing that a call did. A field that its action has no use for is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Part {
    pub action: Action,
    /// Counts from 1 the messages of one communicator, direction, peer and tag, or the collectives of one
    /// communicator. It is 0 for a message that was not counted.
    pub sequence: u64,
    /// The number that the process gave it.
    pub communicator: u64,
    /// A rank of the communicator.
    pub peer: u64,
    pub tag: u64,
    pub bytes: u64,
    /// The process counts its non-blocking operations from 1.
    pub request: u64,
}

impl Part {
    /// The first byte has the action, and a bit for each field after `sequence` that is not 0 and follows.
    #[inline]
    pub fn encode(&self, out: &mut impl Sink) {
        let optional = [self.communicator, self.peer, self.tag, self.bytes, self.request];
        let present = optional.iter().rev().fold(0, |bits, &field| bits << 1 | u8::from(field != 0));
        out.put_bytes(&[self.action as u8 | present << ACTION_BITS]);
        self.sequence.put(out);
        optional.iter().filter(|&&field| field != 0).for_each(|field| field.put(out));
    }

    /// Takes one part from the front of `bytes`.
    #[inline]
    pub fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let first = u8::take(bytes)?;
        let action = *ACTIONS.get(usize::from(first % (1 << ACTION_BITS)))?;
        let sequence = u64::take(bytes)?;
        let mut optional = [0; 5];
        for (bit, field) in (ACTION_BITS..u8::BITS as u8).zip(&mut optional) {
            if first >> bit & 1 == 1 {
                *field = u64::take(bytes)?;
            }
        }
        let [communicator, peer, tag, bytes, request] = optional;
        Some(Self { action, sequence, communicator, peer, tag, bytes, request })
    }
}

/// Three little-endian words, which their writer changes in place.
pub type Words = [[u8; 8]; 3];

/// `None` if there are too few bytes.
pub fn read_words(bytes: &[u8]) -> Option<[u64; 3]> {
    Some(bytes.as_chunks().0.first_chunk()?.map(u64::from_le_bytes))
}

/// Which group of a communicator a process is in.
pub mod side {
    /// The communicator has one group.
    pub const ONLY: u8 = 0;
    pub const FIRST: u8 = 1;
    pub const SECOND: u8 = 2;

    /// The group that the peers of a process of `side` are in.
    pub fn of_peers(side: u8) -> u8 {
        match side {
            FIRST => SECOND,
            SECOND => FIRST,
            other => other,
        }
    }
}

#[test]
fn a_part_takes_bytes_only_for_the_fields_that_it_has() {
    let part = Part { action: Action::Receive, sequence: 300, peer: 7, request: 2, ..Part::default() };
    let mut bytes = Vec::new();
    part.encode(&mut bytes);
    assert_eq!(bytes, [0b1001_0001, 0xac, 0x02, 7, 2]);
    assert_eq!(Part::decode(&mut &bytes[..]), Some(part));
    assert_eq!(Part::decode(&mut &bytes[..4]), None);
}
