//! One location's event file, while it is written.

use std::io;
use std::path::Path;

use perfloom_model::Nanos;

use super::layout::Layout;
use super::names::AttributeValue;
use crate::extensions::OwnAttribute;
use crate::wire::chunk_writer::ChunkWriter;
use crate::wire::codes::event;
use crate::wire::fields::TypedValue;
use crate::wire::record::Record;
use crate::wire::{Ref, SMALLEST_CHUNK};

/// A reader holds a chunk of every location at once, so the smallest size serves wide traces best.
pub const EVENT_CHUNK_BYTES: usize = SMALLEST_CHUNK;

/// A span with more attributes loses the rest. With this many, an event is sure to fit in a chunk.
const MOST_ATTRIBUTES: usize = 1024;

/// What the definitions must say of a finished file.
#[derive(Clone, Copy)]
pub struct Written {
    pub events: u64,
    pub last_timestamp: u64,
}

/// An event is made by setting its time, its attributes and its record, and then calling [`EventFile::write`].
pub struct EventFile<'a> {
    layout: &'a Layout<'a>,
    chunks: ChunkWriter,
    /// The placed time of the next event.
    now: Nanos,
    pub record: Record,
    attributes: Vec<AttributeValue>,
    attribute_list: Record,
}

impl<'a> EventFile<'a> {
    pub fn create(path: &Path, layout: &'a Layout) -> io::Result<Self> {
        Ok(Self {
            layout,
            chunks: ChunkWriter::create(path, EVENT_CHUNK_BYTES)?,
            now: -layout.head_start,
            record: Record::default(),
            attributes: Vec::new(),
            attribute_list: Record::default(),
        })
    }

    /// Time never goes back in a file. This returns the time that the next event gets.
    #[inline]
    pub fn advance_to(&mut self, placed: Nanos) -> Nanos {
        self.now = self.now.max(placed);
        self.now
    }

    /// An event may have each attribute only once, so of a list only the first value is kept.
    pub fn add_attribute(&mut self, added: AttributeValue) {
        if self.attributes.len() < MOST_ATTRIBUTES
            && self.attributes.iter().all(|it| it.attribute != added.attribute)
        {
            self.attributes.push(added);
        }
    }

    pub fn add_own_attribute(&mut self, attribute: OwnAttribute, number: u64) {
        self.add_attribute(AttributeValue {
            attribute: attribute as Ref,
            value: TypedValue::Unsigned(number),
        });
    }

    /// A reader takes a duration that is not stated as zero.
    pub fn add_duration(&mut self, attribute: OwnAttribute, duration: Nanos) {
        if duration != 0 {
            self.add_attribute(AttributeValue {
                attribute: attribute as Ref,
                value: TypedValue::Signed(duration),
            });
        }
    }

    #[inline]
    pub fn write(&mut self) -> io::Result<()> {
        let has_attributes = !self.attributes.is_empty();
        if has_attributes {
            self.attribute_list.begin(event::ATTRIBUTE_LIST).u32(self.attributes.len() as u32);
            for AttributeValue { attribute, value } in self.attributes.drain(..) {
                self.attribute_list.u32(attribute).typed_value(value);
            }
        }
        let attributes = has_attributes.then_some(&self.attribute_list);
        self.chunks.event(self.layout.timestamp(self.now), attributes, &self.record)
    }

    pub fn finish(self) -> io::Result<Written> {
        Ok(Written { events: self.chunks.finish()?, last_timestamp: self.layout.timestamp(self.now) })
    }
}
