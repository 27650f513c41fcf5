//! Ending a stack at its MPI call. What lies below that is the library's own business, and seldom has names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use foldhash::HashMap;
use perfloom_recording_codec::stable_hash;
use perfloom_recording_codec::timer_ring::MPI_LIBRARY_NAME;
use perfloom_unwind::{Binaries, Place};

use super::names::StandIn;

/// The module of the frames that stand for MPI calls. No binary has its id.
const MODULE: u32 = u32::MAX - 1;

#[derive(Default)]
pub struct MpiCalls {
    /// For each binary, whether it is the agent that has MPI's names.
    is_agent: Vec<bool>,
    /// For each place in the agent, the frame of its call if it lies in a function with such a name.
    calls: HashMap<Place, Option<Place>>,
}

/// The name in C of a function of any binding, such as `MPI_Isend` for `mpi_isend_f08ts_`.
fn name_in_c(symbol: &str) -> Option<String> {
    let lower = symbol.to_ascii_lowercase();
    let rest = lower.strip_prefix("mpi_")?;
    let rest =
        ["_f08ts_", "_f08_", "_c", "_"].iter().find_map(|suffix| rest.strip_suffix(suffix)).unwrap_or(rest);
    let (first, others) = rest.split_at_checked(1)?;
    Some(format!("MPI_{}{others}", first.to_ascii_uppercase()))
}

impl MpiCalls {
    /// `places` from their outermost MPI call on, or `None` if they have none. Both are innermost first.
    /// A call that is new is described in `records`.
    pub fn fold(
        &mut self,
        places: &[Place],
        binaries: &Binaries,
        records: &mut Vec<u8>,
    ) -> Option<Vec<Place>> {
        let is_agent = |path: &[u8]| {
            let name = Path::new(OsStr::from_bytes(path)).file_name().unwrap_or_default();
            name.as_bytes().starts_with(MPI_LIBRARY_NAME.as_bytes())
        };
        self.is_agent.extend(binaries.all[self.is_agent.len()..].iter().map(|binary| is_agent(&binary.path)));
        let in_agent = places
            .iter()
            .enumerate()
            .filter(|(_, place)| self.is_agent.get(place.binary as usize) == Some(&true));
        let (position, call) = in_agent.rev().find_map(|(position, &place)| {
            let call = *self.calls.entry(place).or_insert_with(|| describe(place, binaries, records));
            Some((position, call?))
        })?;
        Some([call].into_iter().chain(places[position + 1..].iter().copied()).collect())
    }
}

fn describe(place: Place, binaries: &Binaries, records: &mut Vec<u8>) -> Option<Place> {
    let (chains, _) = binaries.all[place.binary as usize].symbols()?.chains("", &[place.address], 0);
    let name = name_in_c(&chains.first()?.first()?.name)?;
    // Every rank must give a call the same address.
    let call = Place { binary: MODULE, address: stable_hash(name.as_bytes()) >> 32 };
    StandIn { place: call, module: "[MPI]", function: &name }.describe(records);
    Some(call)
}

#[test]
fn every_binding_has_the_name_of_c() {
    for symbol in
        ["MPI_File_write_at", "MPI_File_write_at_c", "mpi_file_write_at_", "mpi_file_write_at_f08ts_"]
    {
        assert_eq!(name_in_c(symbol).as_deref(), Some("MPI_File_write_at"));
    }
    assert_eq!(name_in_c("perfloom_agent::probes::mpi::intercept"), None);
}
