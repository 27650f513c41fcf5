//! The list of objects that LLVM keeps for debuggers, as GDB's manual defines it under "JIT Interface". Numba has
//! it without any switch, and it is the only place that has the unwind tables of Numba's code.

use std::ops::Range;

use foldhash::HashSet;
use perfloom_symbols::jit::{DebuggerObject, JitFunction};

use crate::memory::read_process;

/// How the file names begin of the libraries that define the list. Searching every library would take too long.
const COMPILERS: [&[u8]; 2] = [b"libllvmlite", b"libLLVM"];

pub const DESCRIPTOR: &str = "__jit_debug_descriptor";

/// Where the descriptor points to the newest entry.
const FIRST_ENTRY_OFFSET: u64 = 16;

const MOST_OBJECTS: usize = 1 << 16;
const LARGEST_OBJECT: u64 = 16 << 20;

pub fn may_have_list(file_name: &[u8]) -> bool {
    COMPILERS.iter().any(|prefix| file_name.starts_with(prefix))
}

/// An `.eh_frame`, which may be empty, and where the process has it.
#[derive(Default)]
pub struct UnwindTable {
    pub address: u64,
    pub bytes: Vec<u8>,
}

pub struct DebuggerList {
    /// `None` if the library has no list.
    descriptor: Option<u64>,
    /// Where the objects lie that have been read.
    seen: HashSet<Range<u64>>,
}

fn read(pid: u32, addresses: &Range<u64>) -> Option<Vec<u8>> {
    let length = addresses.end.checked_sub(addresses.start).filter(|&length| length <= LARGEST_OBJECT)?;
    let mut bytes = vec![0; length as usize];
    (read_process(pid, addresses.start, &mut bytes) == bytes.len()).then_some(bytes)
}

fn word(pid: u32, address: u64) -> Option<u64> {
    let mut bytes = [0; 8];
    (read_process(pid, address, &mut bytes) == bytes.len()).then(|| u64::from_ne_bytes(bytes))
}

impl DebuggerList {
    pub fn at(descriptor: Option<u64>) -> Self {
        Self { descriptor, seen: HashSet::default() }
    }

    /// Hands `take` the functions of each object that is new, oldest first.
    pub fn read_new(&mut self, pid: u32, take: &mut dyn FnMut(Vec<JitFunction>, UnwindTable)) {
        let mut new = Vec::new();
        let mut link = self.descriptor.map(|descriptor| descriptor.wrapping_add(FIRST_ENTRY_OFFSET));
        // An entry has the next one, the one before, and its object's address and size. New ones go in front.
        while let Some(entry) = link.and_then(|link| word(pid, link))
            && let Some(start) = word(pid, entry.wrapping_add(16))
            && let Some(size) = word(pid, entry.wrapping_add(24))
            && self.seen.len() < MOST_OBJECTS
            && self.seen.insert(start..start.wrapping_add(size))
        {
            new.push(start..start.wrapping_add(size));
            link = Some(entry);
        }
        let objects = new.iter().rev().filter_map(|place| DebuggerObject::parse(&read(pid, place)?));
        for DebuggerObject { functions, eh_frame } in objects {
            let table =
                |place: Range<u64>| Some(UnwindTable { address: place.start, bytes: read(pid, &place)? });
            take(functions, eh_frame.and_then(table).unwrap_or_default());
        }
    }
}
