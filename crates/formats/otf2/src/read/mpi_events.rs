//! Decodes the events of messages and collectives, and translates their ranks to processes.

use perfloom_model::{CollectiveKind, Logged, Losses, Maybe, Nanos, TIME_LIMIT};

use super::archive::Archive;
use super::attributes::Attributes;
use super::communicators::CommunicatorIndex;
use super::local_definitions::Mappings;
use super::processes::ProcessIndex;
use super::regions::Duty;
use super::requests::{Arrival, CollectivePart, Envelope, Operation, Sequence};
use crate::defects;
use crate::extensions::OwnAttribute;
use crate::wire::codes::{ROOT_IS_SELF, collective_op, event, mapping};
use crate::wire::fields::Fields;
use crate::wire::{UNDEFINED, UNDEFINED_64};

/// Why an event gives no operation.
pub enum Skip {
    Undecodable,
    /// It says nothing that the model holds, or it has been counted already.
    Passed,
}

/// What an event of MPI is read against.
pub struct MpiContext<'a> {
    pub archive: &'a Archive<'a>,
    pub mappings: &'a Mappings,
    pub attributes: &'a Attributes<'a>,
    pub process: ProcessIndex,
    pub time: Logged,
    /// The start of the call around the event, or else the event's time.
    pub call_start: Logged,
    pub duty: Duty,
    pub losses: &'a mut Losses,
}

fn required<T>(field: Option<T>) -> Result<T, Skip> {
    field.ok_or(Skip::Undecodable)
}

fn within_limit(time: Nanos) -> Logged {
    Logged(time.clamp(-TIME_LIMIT, TIME_LIMIT))
}

fn collective_kind(operation: u8) -> CollectiveKind {
    use collective_op::*;
    match operation {
        BARRIER => CollectiveKind::BARRIER,
        BCAST => CollectiveKind::BROADCAST,
        GATHER | GATHERV => CollectiveKind::GATHER,
        SCATTER | SCATTERV => CollectiveKind::SCATTER,
        ALLGATHER | ALLGATHERV => CollectiveKind::ALL_GATHER,
        ALLTOALL | ALLTOALLV | ALLTOALLW => CollectiveKind::ALL_TO_ALL,
        ALLREDUCE => CollectiveKind::ALL_REDUCE,
        REDUCE => CollectiveKind::REDUCE,
        REDUCE_SCATTER | REDUCE_SCATTER_BLOCK => CollectiveKind::REDUCE_SCATTER,
        SCAN | EXSCAN => CollectiveKind::SCAN,
        // All the others make or free a handle or shared memory.
        _ => CollectiveKind::HANDLE,
    }
}

/// The operation that a span of `MPI_Init` or `MPI_Finalize` stands for.
pub fn implied_by(duty: Duty) -> Option<Operation> {
    let (kind, communicator) = match duty {
        Duty::MpiInit => (CollectiveKind::INIT, CommunicatorIndex::INIT),
        Duty::MpiFinalize => (CollectiveKind::FINALIZE, CommunicatorIndex::FINALIZE),
        _ => return None,
    };
    let (root, bytes) = (Maybe::none(), Maybe::none());
    let part = CollectivePart { kind, communicator, sequence: Sequence::Next, root, bytes };
    Some(Operation::Collective { part, request: None })
}

impl MpiContext<'_> {
    #[inline]
    pub fn decode(&mut self, kind: u8, fields: &mut Fields) -> Result<Operation, Skip> {
        let request_if = |has_request: bool, fields: &mut Fields| match has_request {
            true => required(fields.u64()).map(Some),
            false => Ok(None),
        };
        Ok(match kind {
            event::MPI_SEND | event::MPI_ISEND => Operation::Send {
                envelope: self.envelope(fields)?,
                // Some tracers log a send only once its data has gone, which may be after it was received.
                sent: self.with_delay(self.call_start),
                bytes: required(fields.u64())?,
                request: request_if(kind == event::MPI_ISEND, fields)?,
            },
            event::MPI_RECV | event::MPI_IRECV => Operation::Receive {
                envelope: self.envelope(fields)?,
                arrival: self.arrival(fields)?,
                request: request_if(kind == event::MPI_IRECV, fields)?,
            },
            event::MPI_ISEND_COMPLETE => Operation::CompleteSend { request: required(fields.u64())? },
            event::MPI_IRECV_REQUEST => Operation::PostReceive { request: required(fields.u64())? },
            event::MPI_REQUEST_CANCELLED => Operation::Cancel { request: required(fields.u64())? },
            event::MPI_PROBE => match (self.envelope(fields)?, required(fields.u64())?) {
                // A plain probe leaves the message for a later receive.
                (_, UNDEFINED_64) => return Err(Skip::Passed),
                (envelope, message) => Operation::MatchProbe { envelope, message },
            },
            event::MPI_MRECV => {
                Operation::ReceiveMatched { message: required(fields.u64())?, arrival: self.arrival(fields)? }
            }
            event::MPI_IMRECV_REQUEST => {
                Operation::PostMatched { message: required(fields.u64())?, request: required(fields.u64())? }
            }
            event::MPI_IMRECV => Operation::CompleteMatched {
                request: required(fields.u64())?,
                arrival: self.arrival(fields)?,
            },
            event::NON_BLOCKING_COLLECTIVE_REQUEST => {
                Operation::PostCollective { request: required(fields.u64())? }
            }
            event::MPI_COLLECTIVE_END | event::NON_BLOCKING_COLLECTIVE_COMPLETE => {
                let (operation, communicator) = (required(fields.u8())?, self.communicator(fields)?);
                Operation::Collective {
                    part: self.collective(operation, communicator, fields)?,
                    request: request_if(kind == event::NON_BLOCKING_COLLECTIVE_COMPLETE, fields)?,
                }
            }
            event::RMA_COLLECTIVE_END => {
                let (operation, _synchronises) = (required(fields.u8())?, required(fields.u32())?);
                let window = self.mappings.global(mapping::RMA_WIN, required(fields.u32())?);
                let &communicator = self.archive.communicators.of_window.get(&window).ok_or(Skip::Passed)?;
                Operation::Collective {
                    part: self.collective(operation, communicator, fields)?,
                    request: None,
                }
            }
            _ => return Err(Skip::Passed),
        })
    }

    #[inline]
    fn communicator(&mut self, fields: &mut Fields) -> Result<CommunicatorIndex, Skip> {
        let comm = self.mappings.global(mapping::COMM, required(fields.u32())?);
        self.archive.communicators.of_comm.get(&comm).copied().ok_or_else(|| {
            self.losses.add(defects::UNDEFINED_REFERENCE, 1, || format!("communicator {comm}"));
            Skip::Passed
        })
    }

    #[inline]
    fn envelope(&mut self, fields: &mut Fields) -> Result<Envelope, Skip> {
        let (rank, communicator) = (required(fields.u32())?, self.communicator(fields)?);
        let peer = self.archive.communicators.get(communicator).process_of(rank, self.process);
        Ok(Envelope { peer: peer.into(), communicator, tag: required(fields.u32())? })
    }

    #[inline]
    fn duration(&self, attribute: OwnAttribute) -> Nanos {
        self.attributes.own(attribute).unwrap_or(0).cast_signed()
    }

    #[inline]
    fn with_delay(&self, time: Logged) -> Logged {
        within_limit(time.0.saturating_add(self.duration(OwnAttribute::Delay)))
    }

    #[inline]
    fn size(&self, fields: &mut Fields) -> Result<Maybe<u64>, Skip> {
        let bytes = required(fields.u64())?;
        Ok(Some(bytes).filter(|_| self.attributes.own(OwnAttribute::UnknownSize).is_none()).into())
    }

    #[inline]
    fn arrival(&self, fields: &mut Fields) -> Result<Arrival, Skip> {
        let time = self.with_delay(self.time);
        let sent = within_limit(time.0.saturating_sub(self.duration(OwnAttribute::Latency)));
        Ok(Arrival { time, sent, bytes: self.size(fields)? })
    }

    /// `fields` are at the root, which the bytes sent and received follow.
    fn collective(
        &self,
        operation: u8,
        index: CommunicatorIndex,
        fields: &mut Fields,
    ) -> Result<CollectivePart, Skip> {
        // The call has its collective already. Newer tracers also log the making of MPI's own communicators.
        if matches!(self.duty, Duty::MpiInit | Duty::MpiFinalize) {
            return Err(Skip::Passed);
        }
        let communicator = self.archive.communicators.get(index);
        let root = match required(fields.u32())? {
            UNDEFINED => None,
            ROOT_IS_SELF => Some(self.process),
            rank => communicator.process_of(rank, self.process),
        };
        let (bytes, _received) = (self.size(fields)?, required(fields.u64())?);
        let sequence = match self.attributes.own(OwnAttribute::Sequence) {
            Some(UNDEFINED_64) => Sequence::None,
            Some(number) => Sequence::Stated(number),
            None if communicator.is_only_self() || self.duty == Duty::NeighbourCollective => Sequence::None,
            None => Sequence::Next,
        };
        let stated_kind = self.attributes.own(OwnAttribute::Kind).map(|number| bytemuck::cast(number as u8));
        Ok(CollectivePart {
            kind: stated_kind.unwrap_or(collective_kind(operation)),
            communicator: index,
            sequence,
            root: root.and_then(|process| self.archive.processes.list[process as usize].rank).into(),
            bytes,
        })
    }
}
