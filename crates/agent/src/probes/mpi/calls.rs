//! What a call did, from its arguments: the parts for the log, and the changes to communicators and requests.

use perfloom_recording_codec::mpi::{Action, Part};

use super::arguments::Arguments;
use super::communicators::{Communicators, Direction, Origin};
use super::library::{Handle, HandleKind, Status};
use super::log::{Log, SiteEntry, Totals};
use super::number_map::{NumberMap, new_map};
use super::requests::{Operation, Request, Requests};
use super::signature::{Parameter, Role};

/// The parameters that make a handle and that free one, for each kind that has a communicator.
const LIVES: [(HandleKind, Parameter, Parameter); 3] = [
    (HandleKind::Comm, Parameter::NewComm, Parameter::OldComm),
    (HandleKind::Window, Parameter::NewWindow, Parameter::OldWindow),
    (HandleKind::File, Parameter::NewFile, Parameter::OldFile),
];

/// The handle that a call is about to use up, other than a request.
#[inline]
pub fn doomed_handle(arguments: &Arguments) -> Option<(HandleKind, Handle)> {
    let at = |kind, parameter| Some((kind, arguments.handle_at(parameter, kind, 0)?));
    match arguments.signature.role {
        Role::Free => LIVES.iter().find_map(|&(kind, _, old)| at(kind, old)),
        _ => at(HandleKind::Message, Parameter::Message),
    }
}

/// A call that has succeeded, with what was noted before it.
pub struct Call<'a> {
    pub arguments: Arguments<'a>,
    pub doomed: Option<(HandleKind, Handle)>,
    pub requests: &'a [Handle],
    /// [`Requests::added`] at its start.
    pub requests_added: u64,
    /// Where MPI has put its statuses, if that is known.
    pub statuses: Option<usize>,
    /// Those of its site, if it counts.
    pub totals: Option<Totals>,
}

impl Call<'_> {
    /// `index` must be that of a status which the call has filled.
    #[inline]
    fn status(&self, index: usize) -> Option<Status> {
        // SAFETY: callers say so.
        Some(unsafe { self.arguments.library.status(self.statuses?, index) })
    }

    #[inline]
    fn comm(&self) -> Option<Handle> {
        self.arguments.handle(Parameter::Comm, HandleKind::Comm)
    }

    #[inline]
    fn new_request(&self) -> Option<Handle> {
        self.arguments.handle_at(Parameter::NewRequest, HandleKind::Request, 0)
    }

    /// The send that its arguments describe. One to `MPI_PROC_NULL`, which is negative, is none.
    #[inline]
    fn send(&self) -> Option<Operation> {
        let peer = self.arguments.integer(Parameter::Destination)?.try_into().ok()?;
        let tag = self.arguments.integer(Parameter::Tag)? as u32;
        Some(Operation::Send { comm: self.comm()?, peer, tag, bytes: self.arguments.buffer_bytes() })
    }
}

/// All that is known of the process's use of MPI.
pub struct Tracker {
    communicators: Communicators,
    pub requests: Requests,
    pub log: Log,
    /// By the address of a site in mpi4py, and the code and the instruction of a Python frame above it.
    pub python_sites: NumberMap<(usize, u64, u64), Option<SiteEntry>>,
}

impl Tracker {
    pub fn new(log: Log, run: u64) -> Self {
        Self {
            communicators: Communicators::new(run),
            requests: Requests::new(),
            log,
            python_sites: new_map(),
        }
    }

    /// Adds the parts of a call to the log, and returns its bytes.
    #[inline]
    pub fn follow(&mut self, call: &Call) -> u64 {
        let bytes = match call.arguments.signature.role {
            Role::Init => self.init(call),
            Role::Finalize => self.count_collective(HandleKind::Comm, call.arguments.library.world),
            Role::Transfer => self.transfer(call),
            Role::Persistent => self.prepare(call),
            Role::Probe => self.probe(call),
            Role::Start => Some(call.requests.iter().filter_map(|&handle| self.restart(call, handle)).sum()),
            Role::Wait | Role::Test => {
                call.arguments.for_each_completed(call.requests, |request, status| {
                    _ = self.complete(call, request, status)
                });
                None
            }
            Role::FreeRequest => {
                call.requests
                    .iter()
                    .for_each(|&handle| _ = self.requests.finish(handle, call.requests_added, true));
                None
            }
            Role::OneBlock | Role::AllBlocks | Role::Create => self.collective(call),
            Role::Neighbours => self.exchange_with_neighbours(call),
            Role::Join => self.add_new_handle(call, None),
            Role::Free => self.free(call),
            Role::Access => self.access(call),
            Role::Timed => None,
        };
        bytes.unwrap_or(0)
    }

    fn init(&mut self, call: &Call) -> Option<u64> {
        let library = call.arguments.library;
        self.communicators.add_world(library)?;
        self.count_collective(HandleKind::Comm, library.world)
    }

    /// For a collective that has no data, and whose handle may be gone.
    fn count_collective(&mut self, kind: HandleKind, handle: Handle) -> Option<u64> {
        let communicator = self.communicators.known(kind, handle)?;
        let sequence = communicator.next_collective();
        self.log
            .add_part(Part { action: Action::Collective, sequence, ..Part::default() }, Some(communicator));
        None
    }

    /// Makes sure that the call's communicator is known, as it may be freed before a request completes.
    #[inline]
    fn note_comm(&mut self, call: &Call) -> Option<Handle> {
        let comm = call.comm()?;
        // SAFETY: the call has succeeded with it.
        unsafe { self.communicators.ensure(call.arguments.library, comm) };
        Some(comm)
    }

    #[inline]
    fn transfer(&mut self, call: &Call) -> Option<u64> {
        let comm = match call.doomed {
            Some((_, message)) => self.requests.take_matched(message)?,
            None => self.note_comm(call)?,
        };
        let send = call.send();
        let receives = call.doomed.is_some() || call.arguments.signature.has(Parameter::Source);
        let Some(handle) = call.new_request() else {
            let sent = send.and_then(|send| self.start(send, 0));
            let received = receives.then(|| self.receive(comm, call.status(0)?, 0)).flatten();
            return sent.or(received);
        };
        let operation = send.or(receives.then_some(Operation::Receive { comm }))?;
        let number = self.requests.next_number();
        self.requests.add(handle, Request { operation, is_persistent: false, number, totals: call.totals });
        self.start(operation, number)
    }

    /// Returns the bytes of a send.
    #[inline]
    fn start(&mut self, operation: Operation, request: u64) -> Option<u64> {
        let Operation::Send { comm, peer, tag, bytes } = operation else {
            self.log.add_part(Part { action: Action::Post, request, ..Part::default() }, None);
            return None;
        };
        if let Some(communicator) = self.communicators.known(HandleKind::Comm, comm) {
            let sequence = communicator.next_message(Direction::Sent, peer, tag);
            let (peer, tag) = (peer.into(), tag.into());
            let part = Part { action: Action::Send, sequence, peer, tag, bytes, request, communicator: 0 };
            self.log.add_part(part, Some(communicator));
        }
        Some(bytes)
    }

    /// Returns the bytes that were received.
    #[inline]
    fn receive(&mut self, comm: Handle, status: Status, request: u64) -> Option<u64> {
        let (peer, tag) = (status.source.try_into().ok()?, status.tag as u32);
        if let Some(communicator) = self.communicators.known(HandleKind::Comm, comm) {
            let sequence = communicator.next_message(Direction::Received, peer, tag);
            let (peer, tag) = (peer.into(), tag.into());
            let part = Part { action: Action::Receive, sequence, peer, tag, request, ..Part::default() };
            self.log.add_part(part, Some(communicator));
        }
        Some(status.bytes)
    }

    fn prepare(&mut self, call: &Call) -> Option<u64> {
        let comm = self.note_comm(call)?;
        let receives = call.arguments.signature.has(Parameter::Source);
        let operation = call.send().or(receives.then_some(Operation::Receive { comm }))?;
        self.requests
            .add(call.new_request()?, Request { operation, is_persistent: true, number: 0, totals: None });
        None
    }

    fn restart(&mut self, call: &Call, handle: Handle) -> Option<u64> {
        let number = self.requests.next_number();
        let request = self.requests.persistent(handle)?;
        (request.number, request.totals) = (number, call.totals);
        let operation = request.operation;
        self.start(operation, number)
    }

    fn probe(&mut self, call: &Call) -> Option<u64> {
        let message = call.arguments.handle_at(Parameter::NewMessage, HandleKind::Message, 0)?;
        let comm = self.note_comm(call)?;
        self.requests.add_matched(message, comm);
        None
    }

    /// The numbers are the positions of a request and of its status.
    #[inline]
    fn complete(&mut self, call: &Call, request: usize, status: usize) -> Option<()> {
        let request = self.requests.finish(*call.requests.get(request)?, call.requests_added, false)?;
        match request.operation {
            _ if request.number == 0 => {}
            Operation::Receive { comm } => {
                let bytes = self.receive(comm, call.status(status)?, request.number)?;
                request.totals?.add([0, bytes, 0]);
            }
            Operation::Send { .. } | Operation::Collective => self.log.add_part(
                Part { action: Action::Complete, request: request.number, ..Part::default() },
                None,
            ),
        }
        Some(())
    }

    fn collective(&mut self, call: &Call) -> Option<u64> {
        let arguments = &call.arguments;
        let communicator = match self.note_comm(call) {
            Some(comm) => self.communicators.known(HandleKind::Comm, comm)?,
            None => {
                let window = arguments.handle(Parameter::Window, HandleKind::Window)?;
                self.communicators.known(HandleKind::Window, window)?
            }
        };
        let (sequence, shape) = (communicator.next_collective(), communicator.shape);
        // Between two groups, which arguments are valid depends on the group.
        let is_one_group = shape.remote_size == 0;
        let bytes = match arguments.signature.role {
            Role::OneBlock if is_one_group => arguments.own_block_bytes(shape.rank),
            Role::AllBlocks if is_one_group => arguments.all_blocks_bytes(shape.size),
            _ => 0,
        };
        let root = arguments.integer(Parameter::Root).filter(|&root| root >= 0 && is_one_group);
        let request = call.new_request().map_or(0, |handle| {
            let number = self.requests.next_number();
            let operation = Operation::Collective;
            self.requests.add(handle, Request { operation, is_persistent: false, number, totals: None });
            number
        });
        let (origin, peer) = (Origin::of(communicator, sequence), root.map_or(0, |root| root as u64 + 1));
        let part = Part { action: Action::Collective, sequence, peer, bytes, request, ..Part::default() };
        self.log.add_part(part, Some(communicator));
        self.add_new_handle(call, Some(origin));
        Some(bytes)
    }

    /// It has no number among the collectives, as no rank waits for all others in it.
    fn exchange_with_neighbours(&mut self, call: &Call) -> Option<u64> {
        let comm = self.note_comm(call)?;
        let rank = self.communicators.known(HandleKind::Comm, comm)?.shape.rank;
        // SAFETY: the call has succeeded with it, so it has a topology.
        let [sources, _] = unsafe { call.arguments.library.degrees(comm, rank) };
        let bytes = call.arguments.all_blocks_bytes(sources);
        self.log.add_part(Part { action: Action::Access, bytes, ..Part::default() }, None);
        Some(bytes)
    }

    fn add_new_handle(&mut self, call: &Call, origin: Option<Origin>) -> Option<u64> {
        let (arguments, library) = (&call.arguments, call.arguments.library);
        let new = |&(kind, new, _): &(HandleKind, Parameter, Parameter)| {
            Some((kind, arguments.handle_at(new, kind, 0)?))
        };
        let (kind, handle) = LIVES.iter().find_map(new)?;
        // Nothing may be asked of a communicator until its request has completed.
        if kind != HandleKind::Comm || arguments.signature.has(Parameter::NewRequest) {
            self.communicators.add_copy(kind, handle, origin?);
        } else if handle != library.null_comm && handle != 0 {
            // SAFETY: the call has just made it.
            unsafe { self.communicators.add(library, handle, origin) };
        }
        None
    }

    fn free(&mut self, call: &Call) -> Option<u64> {
        let (kind, handle) = call.doomed?;
        self.count_collective(kind, handle);
        self.communicators.remove(kind, handle);
        None
    }

    fn access(&mut self, call: &Call) -> Option<u64> {
        let arguments = &call.arguments;
        // A file has no peer. A window's may be `MPI_PROC_NULL`, which is negative.
        let peer: u32 = arguments
            .integer(Parameter::Destination)
            .map_or(Some(0), |peer| (peer >= 0).then(|| peer as u32 + 1))?;
        let window = arguments.handle(Parameter::Window, HandleKind::Window);
        let communicator = window.and_then(|window| self.communicators.known(HandleKind::Window, window));
        let (peer, bytes) = (if communicator.is_some() { peer.into() } else { 0 }, arguments.buffer_bytes());
        self.log.add_part(Part { action: Action::Access, peer, bytes, ..Part::default() }, communicator);
        Some(bytes)
    }
}
