//! Follows the requests of one process, to find the calls that started and completed each of its sends,
//! receives and collectives.

use foldhash::HashMap;
use perfloom_model::{CollectiveKind, Logged, Losses, Maybe, Rank, SpanId};

use super::communicators::CommunicatorIndex;
use super::processes::ProcessIndex;
use crate::defects;

/// What MPI matches a send and a receive by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Envelope {
    /// The process at the other end.
    pub peer: Maybe<ProcessIndex>,
    pub communicator: CommunicatorIndex,
    pub tag: u32,
}

/// Which operation on its communicator a collective is.
#[derive(Clone, Copy)]
pub enum Sequence {
    /// It comes after all that the process started there before.
    Next,
    Stated(u64),
    /// It is not an operation of the whole communicator.
    None,
}

/// One process's part in a collective.
#[derive(Clone, Copy)]
pub struct CollectivePart {
    pub kind: CollectiveKind,
    pub communicator: CommunicatorIndex,
    pub sequence: Sequence,
    pub root: Maybe<Rank>,
    pub bytes: Maybe<u64>,
}

/// When a message was received, and how large it was.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub time: Logged,
    /// When the message counts as sent, if no send matches it.
    pub sent: Logged,
    pub bytes: Maybe<u64>,
}

/// What an event of MPI does. Those with a `request` start or complete a non-blocking operation.
#[derive(Clone, Copy)]
pub enum Operation {
    Send {
        envelope: Envelope,
        sent: Logged,
        bytes: u64,
        request: Option<u64>,
    },
    CompleteSend {
        request: u64,
    },
    PostReceive {
        request: u64,
    },
    Receive {
        envelope: Envelope,
        arrival: Arrival,
        request: Option<u64>,
    },
    Cancel {
        request: u64,
    },
    /// `MPI_Mprobe` takes a message out of the queue, which fixes its place in the order of receives.
    MatchProbe {
        envelope: Envelope,
        message: u64,
    },
    ReceiveMatched {
        message: u64,
        arrival: Arrival,
    },
    PostMatched {
        message: u64,
        request: u64,
    },
    CompleteMatched {
        request: u64,
        arrival: Arrival,
    },
    PostCollective {
        request: u64,
    },
    Collective {
        part: CollectivePart,
        request: Option<u64>,
    },
}

#[derive(Clone, Copy)]
pub struct Send {
    pub envelope: Envelope,
    pub span: Maybe<SpanId>,
    pub completed_in: Maybe<SpanId>,
    /// The low bits of its size, which are enough to tell it from sends of other sizes.
    pub short_size: u32,
    pub sent: Logged,
}

#[derive(Clone, Copy)]
pub struct Receive {
    pub envelope: Envelope,
    pub posted_in: Maybe<SpanId>,
    pub completed_in: SpanId,
    pub arrival: Arrival,
}

pub struct Collective {
    pub part: CollectivePart,
    pub started_in: SpanId,
    /// None for a blocking one.
    pub completed_in: Maybe<SpanId>,
}

/// The communication of one process. The ids of its spans count from the process's first.
#[derive(Default)]
pub struct Traffic {
    /// Sorted by envelope, and then in the order in which they were started.
    pub sends: Vec<Send>,
    /// In the order in which they were posted.
    pub receives: Vec<Receive>,
    /// In the order in which they were started.
    pub collectives: Vec<Collective>,
}

/// An operation that has a place in its list, and is still to be completed.
#[derive(Clone, Copy)]
enum Pending {
    Send { position: usize },
    Receive(PostedReceive),
    Collective { position: usize, started_in: SpanId },
}

#[derive(Clone, Copy)]
struct PostedReceive {
    position: usize,
    posted_in: Maybe<SpanId>,
    /// Only a matching probe tells it before the receive is complete.
    envelope: Option<Envelope>,
}

/// An entry of a list is `None` until its operation is completed, and for good if that is cancelled.
#[derive(Default)]
pub struct Requests {
    sends: Vec<Option<Send>>,
    receives: Vec<Option<Receive>>,
    collectives: Vec<Option<Collective>>,
    pending: HashMap<u64, Pending>,
    /// By the number of the message.
    probed: HashMap<u64, PostedReceive>,
    cancelled_receives: usize,
}

impl Requests {
    /// `span` is the innermost one around the event. Only a send can do without one.
    #[inline]
    pub fn apply(&mut self, operation: Operation, span: Option<SpanId>) {
        match (operation, span) {
            (Operation::Send { envelope, sent, bytes, request }, _) => {
                let completed_in = span.filter(|_| request.is_none()).into();
                if let Some(request) = request {
                    self.pending.insert(request, Pending::Send { position: self.sends.len() });
                }
                let send = Send { envelope, span: span.into(), completed_in, short_size: bytes as u32, sent };
                self.sends.push(Some(send));
            }
            (_, Some(span)) => self.apply_in_span(operation, span),
            (_, None) => {}
        }
    }

    #[inline]
    fn apply_in_span(&mut self, operation: Operation, span: SpanId) {
        match operation {
            Operation::Send { .. } => self.apply(operation, Some(span)),
            Operation::CompleteSend { request } => {
                if let Some(Pending::Send { position }) = self.pending.remove(&request)
                    && let Some(send) = &mut self.sends[position]
                {
                    send.completed_in = span.into();
                }
            }
            Operation::PostReceive { request } => {
                let posted = self.post_receive(span.into(), None);
                self.pending.insert(request, Pending::Receive(posted));
            }
            Operation::Receive { envelope, arrival, request } => {
                let posted = request.and_then(|request| self.take_posted_receive(request));
                let posted = posted.unwrap_or_else(|| self.post_receive(Maybe::none(), None));
                self.complete_receive(PostedReceive { envelope: Some(envelope), ..posted }, span, arrival);
            }
            Operation::Cancel { request } => match self.pending.remove(&request) {
                Some(Pending::Send { position }) => self.sends[position] = None,
                Some(Pending::Receive(_)) => self.cancelled_receives += 1,
                Some(Pending::Collective { .. }) | None => {}
            },
            Operation::MatchProbe { envelope, message } => {
                let posted = self.post_receive(span.into(), Some(envelope));
                self.probed.insert(message, posted);
            }
            Operation::ReceiveMatched { message, arrival } => {
                if let Some(posted) = self.probed.remove(&message) {
                    self.complete_receive(posted, span, arrival);
                }
            }
            Operation::PostMatched { message, request } => {
                if let Some(posted) = self.probed.remove(&message) {
                    self.pending.insert(request, Pending::Receive(posted));
                }
            }
            Operation::CompleteMatched { request, arrival } => {
                if let Some(posted) = self.take_posted_receive(request) {
                    self.complete_receive(posted, span, arrival);
                }
            }
            Operation::PostCollective { request } => {
                self.pending.insert(
                    request,
                    Pending::Collective { position: self.collectives.len(), started_in: span },
                );
                self.collectives.push(None);
            }
            Operation::Collective { part, request } => {
                match request.and_then(|it| self.pending.remove(&it)) {
                    Some(Pending::Collective { position, started_in }) => {
                        let completed_in = Some(span).filter(|&span| span != started_in).into();
                        self.collectives[position] = Some(Collective { part, started_in, completed_in });
                    }
                    _ => self.collectives.push(Some(Collective {
                        part,
                        started_in: span,
                        completed_in: Maybe::none(),
                    })),
                }
            }
        }
    }

    fn post_receive(&mut self, posted_in: Maybe<SpanId>, envelope: Option<Envelope>) -> PostedReceive {
        self.receives.push(None);
        PostedReceive { position: self.receives.len() - 1, posted_in, envelope }
    }

    fn take_posted_receive(&mut self, request: u64) -> Option<PostedReceive> {
        if let Pending::Receive(posted) = self.pending.remove(&request)? { Some(posted) } else { None }
    }

    fn complete_receive(&mut self, posted: PostedReceive, completed_in: SpanId, arrival: Arrival) {
        let posted_in = posted.posted_in.get().filter(|&span| span != completed_in).into();
        self.receives[posted.position] =
            posted.envelope.map(|envelope| Receive { envelope, posted_in, completed_in, arrival });
    }

    /// A send that is never completed is no defect, since a program may free its request.
    pub fn finish(self, losses: &mut Losses) -> Traffic {
        let posted = self.receives.len() + self.collectives.len();
        let mut traffic = Traffic {
            sends: without_gaps(self.sends),
            receives: without_gaps(self.receives),
            collectives: without_gaps(self.collectives),
        };
        let ended = traffic.receives.len() + traffic.collectives.len() + self.cancelled_receives;
        losses.add(defects::UNFINISHED_REQUEST, posted.saturating_sub(ended) as u64, String::new);
        traffic.sends.sort_by_key(|send| send.envelope);
        traffic
    }
}

/// The lists of all processes are held at once, so they get no room to spare.
fn without_gaps<T>(entries: Vec<Option<T>>) -> Vec<T> {
    let mut kept = Vec::with_capacity(entries.iter().flatten().count());
    kept.extend(entries.into_iter().flatten());
    kept
}
