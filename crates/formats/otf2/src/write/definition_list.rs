//! The global definitions while they are gathered. Their strings must come first in the file, and are known last.

use std::io;
use std::path::Path;

use super::names::Strings;
use crate::wire::chunk_writer::{ChunkWriter, OVERHEAD_BYTES};
use crate::wire::codes::{definition, group_type, old_group_type};
use crate::wire::fields::TypedValue;
use crate::wire::record::Record;
use crate::wire::{LARGEST_CHUNK, Ref, SMALLEST_CHUNK, UNDEFINED, within_text_limit};

pub struct DefinitionList {
    pub strings: Strings,
    records: Vec<Record>,
    groups: Ref,
}

/// What the anchor must say of the finished file.
pub struct DefinitionFile {
    pub definitions: u64,
    pub chunk_bytes: usize,
}

impl DefinitionList {
    pub fn new(strings: Strings) -> Self {
        Self { strings, records: Vec::new(), groups: 0 }
    }

    /// A new record, whose fields are still to be added.
    pub fn add(&mut self, kind: u8) -> &mut Record {
        let position = self.records.len();
        self.records.push(Record::default());
        self.records[position].begin(kind)
    }

    /// A property of the location or location group `owner`.
    pub fn add_property(&mut self, kind: u8, owner: u64, name: &str, value: TypedValue) {
        let name = self.strings.add(name);
        let value_in_otf2_1 = if let TypedValue::String(string) = value { string } else { UNDEFINED };
        self.add(kind).u64(owner).u32(name).u32(value_in_otf2_1).typed_value(value);
    }

    pub fn add_group(&mut self, name: &str, kind: u8, paradigm: u8, members: &[u64]) -> Ref {
        let (id, name, flags) = (self.groups, self.strings.add(name), 0);
        let old_kind = match kind {
            group_type::COMM_LOCATIONS => old_group_type::MPI_LOCATIONS,
            group_type::COMM_GROUP => old_group_type::MPI_GROUP,
            _ => old_group_type::REGIONS,
        };
        let record = self.add(definition::GROUP).u32(id).u32(name).u8(old_kind).u32(members.len() as u32);
        for &member in members {
            record.u64(member);
        }
        record.u8(kind).u8(paradigm).u32(flags);
        self.groups += 1;
        id
    }

    pub fn write(self, path: &Path) -> io::Result<DefinitionFile> {
        // A record cannot be split, and that of a group grows with its members.
        let longest = self.records.iter().map(|record| record.fields.len()).max().unwrap_or(0);
        let chunk_bytes = (longest + OVERHEAD_BYTES).next_multiple_of(SMALLEST_CHUNK).min(LARGEST_CHUNK);
        let mut file = ChunkWriter::create(path, chunk_bytes)?;
        let mut record = Record::default();
        for (id, text) in (0..).zip(&self.strings.texts) {
            file.definition(record.begin(definition::STRING).u32(id).text(within_text_limit(text)))?;
        }
        self.records.iter().try_for_each(|record| file.definition(record))?;
        file.finish()?;
        Ok(DefinitionFile {
            definitions: (self.strings.texts.len() + self.records.len()) as u64,
            chunk_bytes,
        })
    }
}
