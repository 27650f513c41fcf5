//! The two ends of MPI's messages, which can be paired only when all ranks have been read.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Direction {
    Send,
    Receive,
}

/// A send or a receive. Each rank lists its own in the order in which it posted them. `S` identifies a span.
#[derive(Clone, Serialize, Deserialize)]
pub struct MessageEnd<S> {
    pub direction: Direction,
    /// The name is the same on all ranks of the communicator.
    pub communicator: String,
    /// This rank and its peer are numbered within the communicator. A receive may leave the peer and the tag open.
    pub rank: u32,
    pub peer: Option<u32>,
    pub tag: Option<u32>,
    pub bytes: Option<u64>,
    pub posted_in: S,
    /// It is `None` for a non-blocking operation that no wait is known to have completed.
    pub completed_in: Option<S>,
}

impl<S> MessageEnd<S> {
    /// The same with its spans identified in another way, if the one that posted it can be.
    pub fn map<T>(self, identify: impl Fn(S) -> Option<T>) -> Option<MessageEnd<T>> {
        let Self { direction, communicator, rank, peer, tag, bytes, posted_in, completed_in } = self;
        let (posted_in, completed_in) = (identify(posted_in)?, completed_in.and_then(&identify));
        Some(MessageEnd { direction, communicator, rank, peer, tag, bytes, posted_in, completed_in })
    }
}
