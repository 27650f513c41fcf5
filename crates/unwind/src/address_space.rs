//! What one process has mapped where.

use std::collections::BTreeMap;

use crate::binaries::{Binaries, NO_BINARY};
use crate::jit::Leads;
use crate::mapping::{Mapping, parse_maps};
use crate::memory::living_thread;

/// An address that no mapping explains makes us read them all again, but not more often than this.
const REREAD_PERIOD_NS: u64 = 50_000_000;

/// A place in the code, wherever its binary is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// A position in [`Binaries::all`].
    pub binary: u32,
    /// As the binary's symbol table has it. For JIT code, [`crate::JitCode`] says what it means.
    pub address: u64,
}

impl Place {
    pub const UNKNOWN: Self = Self { binary: NO_BINARY, address: 0 };
}

#[derive(Clone)]
struct Region {
    mapping: Mapping,
    /// It is opened when an address first lies in it.
    binary: Option<u32>,
}

#[derive(Clone, Default)]
pub struct AddressSpace {
    /// By their starts. None overlap.
    regions: BTreeMap<u64, Region>,
    /// The first file that was mapped.
    pub program: Vec<u8>,
    next_reread: u64,
    leads: Leads,
    /// The process whose JIT code was last looked up, and the binary that stands for that code. A forked child
    /// inherits this, and must not take it for its own.
    jit: Option<(u32, u32)>,
}

impl AddressSpace {
    /// It replaces whatever it overlaps.
    pub fn add(&mut self, mapping: Mapping) {
        if self.regions.get(&mapping.start).is_some_and(|known| known.mapping == mapping) {
            return;
        }
        while let Some((&start, below)) = self.regions.range(..mapping.end).next_back()
            && below.mapping.end > mapping.start
        {
            self.regions.remove(&start);
        }
        if self.program.is_empty() && mapping.inode != 0 {
            self.program.clone_from(&mapping.path);
        }
        self.leads.note(&mapping);
        self.regions.insert(mapping.start, Region { mapping, binary: None });
    }

    /// Reads the mappings of the living process `pid`, unless that was just done. Returns whether it did.
    pub fn reread(&mut self, pid: u32, now: u64) -> bool {
        let is_due = now >= self.next_reread;
        if is_due {
            self.next_reread = now + REREAD_PERIOD_NS;
            let thread = living_thread(pid).unwrap_or(pid);
            let maps = std::fs::read(perfloom_procfs::directory(thread) + "/maps").unwrap_or_default();
            parse_maps(&maps).for_each(|mapping| self.add(mapping));
        }
        is_due
    }

    pub fn is_empty(&self) -> bool {
        self.regions.is_empty()
    }

    pub fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        let (_, region) = self.regions.range(..=address).next_back()?;
        Some(&region.mapping).filter(|mapping| address < mapping.end)
    }

    pub(crate) fn has_jit_code(&self) -> bool {
        self.jit.is_some()
    }

    /// `None` if no code is known to be at `address`.
    pub(crate) fn locate(
        &mut self,
        pid: Option<u32>,
        address: u64,
        binaries: &mut Binaries,
    ) -> Option<Place> {
        let (_, Region { mapping, binary }) = self.regions.range_mut(..=address).next_back()?;
        if address >= mapping.end {
            return None;
        }
        let binary = *binary.get_or_insert_with(|| binaries.of(pid, mapping));
        if let Some(pid) = pid.filter(|_| binary == NO_BINARY && mapping.is_anonymous()) {
            self.jit.take_if(|&mut (owner, _)| owner != pid);
            let (_, binary) = *self.jit.get_or_insert_with(|| (pid, binaries.jit_of(pid, &self.program)));
            return Some(Place { binary, address: binaries.locate_in_jit(binary, address, &self.leads)? });
        }
        let offset = mapping.offset.wrapping_add(address - mapping.start);
        let address = binaries.all[binary as usize].info.address_of(offset);
        Some(address.map_or(Place::UNKNOWN, |address| Place { binary, address }))
    }
}

#[test]
fn a_new_mapping_replaces_those_that_it_overlaps() {
    let mut space = AddressSpace::default();
    for (start, end) in [(10, 20), (20, 30), (30, 40), (15, 25)] {
        space.add(Mapping { start, end, offset: 0, inode: 0, path: Vec::new() });
    }
    let is_code = [12, 15, 24, 25, 30, 40].map(|at| space.locate(None, at, &mut Binaries::new(0)).is_some());
    assert_eq!(is_code, [false, true, true, false, true, false]);
}
