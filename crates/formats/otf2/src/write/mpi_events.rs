//! Writes the events of messages and collectives.
//!
//! OTF2 does not say which receive belongs to which send. A reader pairs them by MPI's rule of order, so the
//! events of one envelope must come in the same order on both sides.

use std::io;

use perfloom_model::{CollectiveKind, Maybe, Message, Nanos};

use super::event_file::EventFile;
use super::layout::Layout;
use super::traffic::{Route, Step, Task, Traffic, completing_span};
use crate::extensions::{FIRST_MADE_UP_TAG, OwnAttribute};
use crate::wire::codes::{collective_op, event};
use crate::wire::{UNDEFINED, UNDEFINED_64};

/// A task with its time. The order of the fields is that in which tasks are written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimedTask {
    pub time: Nanos,
    step: Step,
    /// When the message's other end began, which orders the messages that one call starts together.
    time_of_other_end: Nanos,
    row: u32,
}

pub struct MpiWriter<'a> {
    pub layout: &'a Layout<'a>,
    pub traffic: &'a Traffic<'a>,
}

/// The number of a task's request, which no other operation has.
fn request_of(step: Step, row: u32) -> u64 {
    let kind = match step {
        Step::PostReceive | Step::Receive => 0,
        Step::Send | Step::CompleteSend => 1,
        Step::StartCollective | Step::EndCollective => 2,
    };
    3 * u64::from(row) + kind
}

fn tag_of(message: &Message, row: u32) -> u32 {
    message.tag.get().unwrap_or(FIRST_MADE_UP_TAG + row % (UNDEFINED - FIRST_MADE_UP_TAG))
}

/// `None` for a kind that OTF2 does not have.
fn operation_of(kind: CollectiveKind) -> Option<u8> {
    Some(match kind {
        CollectiveKind::BARRIER => collective_op::BARRIER,
        CollectiveKind::BROADCAST => collective_op::BCAST,
        CollectiveKind::REDUCE => collective_op::REDUCE,
        CollectiveKind::ALL_REDUCE => collective_op::ALLREDUCE,
        CollectiveKind::GATHER => collective_op::GATHER,
        CollectiveKind::ALL_GATHER => collective_op::ALLGATHER,
        CollectiveKind::SCATTER => collective_op::SCATTER,
        CollectiveKind::REDUCE_SCATTER => collective_op::REDUCE_SCATTER,
        CollectiveKind::ALL_TO_ALL => collective_op::ALLTOALL,
        CollectiveKind::SCAN => collective_op::SCAN,
        CollectiveKind::HANDLE => collective_op::CREATE_HANDLE,
        _ => return None,
    })
}

/// The size for an event's record, which has no way to say that it is not known.
fn stated_size(file: &mut EventFile, bytes: Maybe<u64>) -> u64 {
    bytes.get().unwrap_or_else(|| {
        file.add_own_attribute(OwnAttribute::UnknownSize, 1);
        0
    })
}

impl MpiWriter<'_> {
    /// The time of `task`, within the span from `start` to `end` that it belongs to.
    pub fn schedule(&self, Task { step, row }: Task, start: Nanos, end: Nanos) -> TimedTask {
        let profile = self.layout.profile;
        let message = || profile.messages.get(row as usize);
        let sent = || profile.place(profile.sent(&message()));
        let (time, time_of_other_end) = match step {
            Step::PostReceive => (start, sent()),
            Step::Receive => (profile.place(profile.received(&message())), sent()),
            Step::Send => {
                let Message { span, posted_in, .. } = message();
                let (posted, _) = profile.placed(posted_in.get().unwrap_or(span));
                (sent(), posted)
            }
            Step::StartCollective => (start, 0),
            Step::CompleteSend | Step::EndCollective => (end, 0),
        };
        TimedTask { time: time.max(start).min(end), step, time_of_other_end, row }
    }

    /// `call_start` is the start of the span that the task belongs to, if it has one.
    pub fn write(&self, file: &mut EventFile, task: TimedTask, call_start: Option<Nanos>) -> io::Result<()> {
        let TimedTask { step, row, .. } = task;
        let (now, request) = (file.advance_to(task.time), request_of(step, row));
        match step {
            Step::PostReceive => _ = file.record.begin(event::MPI_IRECV_REQUEST).u64(request),
            Step::CompleteSend => _ = file.record.begin(event::MPI_ISEND_COMPLETE).u64(request),
            Step::Send => self.message_record(file, task, call_start.unwrap_or(now)),
            Step::Receive => self.message_record(file, task, now),
            Step::StartCollective | Step::EndCollective => self.collective_record(file, task),
        }
        file.write()
    }

    /// `assumed_time` is the time that our reader gives this end of the message, unless it is told a delay.
    fn message_record(
        &self,
        file: &mut EventFile,
        TimedTask { step, row, .. }: TimedTask,
        assumed_time: Nanos,
    ) {
        let profile = self.layout.profile;
        let message = profile.messages.get(row as usize);
        let route = Route::of(self.layout, &message).expect("only exported messages have tasks");
        let (kind, peer, time) = match step {
            Step::Send if route.is_blocking_send() => {
                (event::MPI_SEND, Some(route.receiver), profile.sent(&message))
            }
            Step::Send => (event::MPI_ISEND, Some(route.receiver), profile.sent(&message)),
            _ if route.posted_in.is_none() => (event::MPI_RECV, route.sender, profile.received(&message)),
            _ => (event::MPI_IRECV, route.sender, profile.received(&message)),
        };
        file.add_duration(OwnAttribute::Delay, profile.place(time) - assumed_time);
        if route.sender.is_none() {
            file.add_duration(
                OwnAttribute::Latency,
                profile.place(time) - profile.place(profile.sent(&message)),
            );
        }
        let bytes = stated_size(file, message.bytes);
        let communicator = self.traffic.communicator(message.communicator);
        let peer = self.traffic.rank_in(communicator, peer);
        file.record.begin(kind).u32(peer).u32(communicator).u32(tag_of(&message, row)).u64(bytes);
        if matches!(kind, event::MPI_ISEND | event::MPI_IRECV) {
            file.record.u64(request_of(step, row));
        }
    }

    fn collective_record(&self, file: &mut EventFile, TimedTask { step, row, .. }: TimedTask) {
        let collective = self.layout.profile.collectives.get(row as usize);
        let request = completing_span(self.layout, &collective).map(|_| request_of(step, row));
        if step == Step::StartCollective {
            match request {
                Some(request) => file.record.begin(event::NON_BLOCKING_COLLECTIVE_REQUEST).u64(request),
                None => file.record.begin(event::MPI_COLLECTIVE_BEGIN),
            };
            return;
        }
        file.add_own_attribute(OwnAttribute::Sequence, collective.sequence.get().unwrap_or(UNDEFINED_64));
        let operation = operation_of(collective.kind).unwrap_or_else(|| {
            file.add_own_attribute(OwnAttribute::Kind, bytemuck::cast::<_, u8>(collective.kind).into());
            collective_op::BARRIER
        });
        // The model does not know how much a rank received.
        let (sent, received) = (stated_size(file, collective.bytes), 0);
        let communicator = self.traffic.communicator(collective.communicator);
        let root = collective.root.get().and_then(|rank| self.layout.process_of_rank(rank));
        let kind = if request.is_some() {
            event::NON_BLOCKING_COLLECTIVE_COMPLETE
        } else {
            event::MPI_COLLECTIVE_END
        };
        file.record.begin(kind).u8(operation).u32(communicator).u32(self.traffic.rank_in(communicator, root));
        file.record.u64(sent).u64(received);
        if let Some(request) = request {
            file.record.u64(request);
        }
    }
}
