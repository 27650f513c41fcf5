//! A location's own definitions: how its references and its clock relate to the global ones.

use std::io;
use std::path::Path;

use foldhash::HashMap;
use perfloom_model::Losses;

use super::clock::ClockOffset;
use crate::wire::Ref;
use crate::wire::chunk_reader::ChunkReader;
use crate::wire::codes::local;
use crate::wire::fields::Fields;

/// A mapping table of this mode lists only global references, in the order of the local ones.
const DENSE: u8 = 0;

/// OTF2 3 has fewer kinds of mapping than this. Those that a later version adds are not needed.
const MAPPING_KINDS: usize = 16;

#[derive(Default)]
enum Mapping {
    #[default]
    Identity,
    Dense(Vec<Ref>),
    Sparse(HashMap<Ref, Ref>),
}

#[derive(Default)]
pub struct Mappings([Mapping; MAPPING_KINDS]);

impl Mappings {
    /// `kind` is one of [`crate::wire::codes::mapping`]. A reference that is not listed is global already.
    #[inline]
    pub fn global(&self, kind: u8, local: Ref) -> Ref {
        let listed = match &self.0[usize::from(kind)] {
            Mapping::Identity => None,
            Mapping::Dense(globals) => globals.get(local as usize),
            Mapping::Sparse(globals) => globals.get(&local),
        };
        listed.copied().unwrap_or(local)
    }
}

#[derive(Default)]
pub struct LocalDefinitions {
    pub mappings: Mappings,
    pub clock_offsets: Vec<ClockOffset>,
}

impl LocalDefinitions {
    pub fn read(&mut self, path: &Path, reader: &ChunkReader) -> io::Result<Losses> {
        reader.read(path, |kind, fields| self.add(kind, fields))
    }

    fn add(&mut self, kind: u8, mut fields: Fields) -> Option<()> {
        match kind {
            local::MAPPING_TABLE => {
                let (mapped, count, mode) = (fields.u8()?, fields.u64()?, fields.u8()?);
                // Only locations have references of 64 bits, and no event that is read refers to one.
                let reference = |fields: &mut Fields| fields.u64().map(|wide| wide as Ref);
                let table = if mode == DENSE {
                    Mapping::Dense(fields.list(count, reference)?)
                } else {
                    let pairs =
                        fields.list(count, |fields| Some((reference(fields)?, reference(fields)?)))?;
                    Mapping::Sparse(pairs.into_iter().collect())
                };
                if let Some(mapping) = self.mappings.0.get_mut(usize::from(mapped)) {
                    *mapping = table;
                }
            }
            local::CLOCK_OFFSET => {
                let measured = ClockOffset { tick: fields.fixed_u64()?, offset: fields.i64()? };
                if self.clock_offsets.last().is_some_and(|last| last.tick >= measured.tick) {
                    return None;
                }
                self.clock_offsets.push(measured);
            }
            _ => {}
        }
        Some(())
    }
}
