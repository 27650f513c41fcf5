//! The job's communicators, windows and files, under ids that are the same on all of their ranks.
//!
//! One that all ranks of another have made is known by that other's id, the number of the call among its collectives,
//! and its own first member. Any other is known by its members, and by how many with those this process has had.

use perfloom_recording_codec::StableHash;
use perfloom_recording_codec::mpi::side;

use super::library::{Handle, HandleKind, Library, Shape};
use super::number_map::{NumberMap, new_map, with_room};

/// A program that gives each message a new tag would need counters without end. Further messages get no number.
const MOST_CHANNELS: usize = 1 << 16;

/// A communicator, or the one that a window or a file has for its own.
pub struct Communicator {
    /// What this process's records call it.
    pub number: u64,
    pub id: u64,
    pub shape: Shape,
    pub side: u8,
    /// Whether the recording has its description.
    pub is_written: bool,
    /// How many collectives were started on it.
    collectives: u64,
    /// How many messages were sent and received, by peer and tag.
    channels: NumberMap<(u32, u32), [u64; 2]>,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Sent,
    Received,
}

impl Communicator {
    /// Counts a collective, and returns its number.
    pub fn next_collective(&mut self) -> u64 {
        self.collectives += 1;
        self.collectives
    }

    /// Counts a message, and returns its number or 0.
    #[inline]
    pub fn next_message(&mut self, direction: Direction, peer: u32, tag: u32) -> u64 {
        let counts = match self.channels.len() {
            MOST_CHANNELS.. => self.channels.get_mut(&(peer, tag)),
            _ => with_room(&mut self.channels).map(|channels| channels.entry((peer, tag)).or_default()),
        };
        counts.map_or(0, |counts| {
            counts[direction as usize] += 1;
            counts[direction as usize]
        })
    }
}

/// How a new communicator came from an old one.
#[derive(Clone, Copy)]
pub struct Origin {
    id: u64,
    shape: Shape,
    side: u8,
}

impl Origin {
    /// `sequence` is that of the collective on `parent` that made it.
    pub fn of(parent: &Communicator, sequence: u64) -> Self {
        Self { id: hash_of([parent.id, sequence]), shape: parent.shape, side: parent.side }
    }
}

fn hash_of(numbers: [u64; 2]) -> u64 {
    StableHash::new().with(numbers.map(u64::to_le_bytes).as_flattened()).value()
}

pub struct Communicators {
    by_handle: NumberMap<(HandleKind, Handle), Communicator>,
    /// How many have been known by each set of members.
    by_members: NumberMap<u64, u64>,
    count: u64,
    /// It tells this run's communicators from those of another that is read with it.
    run: u64,
}

impl Communicators {
    pub fn new(run: u64) -> Self {
        Self { by_handle: new_map(), by_members: new_map(), count: 0, run }
    }

    fn insert(
        &mut self,
        key: (HandleKind, Handle),
        Origin { id, shape, side }: Origin,
    ) -> Option<&mut Communicator> {
        let (number, channels) = (self.count, new_map());
        self.count += 1;
        let new = Communicator { number, id, shape, side, is_written: false, collectives: 0, channels };
        Some(with_room(&mut self.by_handle)?.entry(key).insert_entry(new).into_mut())
    }

    /// Call it once `MPI_Init` has succeeded.
    pub fn add_world(&mut self, library: &Library) -> Option<&mut Communicator> {
        // SAFETY: the world is valid by now.
        let shape = unsafe { library.shape(library.world) };
        self.insert((HandleKind::Comm, library.world), Origin { id: self.run, shape, side: side::ONLY })
    }

    /// Adds one that has the members of its parent.
    pub fn add_copy(&mut self, kind: HandleKind, handle: Handle, origin: Origin) {
        self.insert((kind, handle), origin);
    }

    /// Adds a communicator that may have only some members of its parent, or that has no parent.
    ///
    /// # Safety
    /// `comm` must be a valid communicator.
    pub unsafe fn add(
        &mut self,
        library: &Library,
        comm: Handle,
        parent: Option<Origin>,
    ) -> Option<&mut Communicator> {
        // SAFETY: the caller says so, and no more members are asked for than there are.
        let shape = unsafe { library.shape(comm) };
        let members = |is_remote, size: u32| {
            let (mut hash, count) = (self.run, if parent.is_some() { size.min(1) } else { size });
            // SAFETY: as above.
            unsafe {
                library.for_each_member(comm, is_remote, count, |rank| hash = hash_of([hash, rank as u64]))
            };
            hash
        };
        let own = members(false, shape.size);
        let (members, side) = match (shape.remote_size > 0).then(|| members(true, shape.remote_size)) {
            None => (own, side::ONLY),
            Some(remote) if own < remote => (hash_of([own, remote]), side::FIRST),
            Some(remote) => (hash_of([remote, own]), side::SECOND),
        };
        let among_alike = match parent {
            Some(parent) => parent.id,
            None => {
                let count = with_room(&mut self.by_members)?.entry(members).or_insert(0);
                *count += 1;
                *count
            }
        };
        self.insert((HandleKind::Comm, comm), Origin { id: hash_of([members, among_alike]), shape, side })
    }

    #[inline]
    pub fn known(&mut self, kind: HandleKind, handle: Handle) -> Option<&mut Communicator> {
        self.by_handle.get_mut(&(kind, handle))
    }

    /// Adds a communicator that was not seen being made, as `MPI_COMM_SELF` is not.
    ///
    /// # Safety
    /// `comm` must be a valid communicator.
    #[inline]
    pub unsafe fn ensure(&mut self, library: &Library, comm: Handle) {
        if comm != library.world && !self.by_handle.contains_key(&(HandleKind::Comm, comm)) {
            // SAFETY: the caller says so.
            unsafe { self.add(library, comm, None) };
        }
    }

    pub fn remove(&mut self, kind: HandleKind, handle: Handle) {
        self.by_handle.remove(&(kind, handle));
    }
}
