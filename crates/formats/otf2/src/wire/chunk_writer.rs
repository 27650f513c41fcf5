//! Packs records into the chunks of a file.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::codes::{event, event_has_length};
use super::record::Record;
use super::{CHUNK_HEADER_BYTES, CHUNK_START, END_OF_FILE, PADDING};

/// The most that a record's kind and length take.
pub const FRAMING_BYTES: usize = 10;

/// What a chunk needs besides the fields of one event and of its attribute list.
pub const OVERHEAD_BYTES: usize = CHUNK_HEADER_BYTES + 3 * FRAMING_BYTES + END_OF_FILE.len();

pub struct ChunkWriter {
    file: File,
    chunk_bytes: usize,
    /// The records of the current chunk, without its header.
    records: Vec<u8>,
    events_in_earlier_chunks: u64,
    events: u64,
    /// The time that the current chunk last stated. Every chunk states its own.
    time: Option<u64>,
}

impl ChunkWriter {
    pub fn create(path: &Path, chunk_bytes: usize) -> io::Result<Self> {
        let file = File::create(path)?;
        Ok(Self {
            file,
            chunk_bytes,
            records: Vec::new(),
            events_in_earlier_chunks: 0,
            events: 0,
            time: None,
        })
    }

    pub fn definition(&mut self, record: &Record) -> io::Result<()> {
        self.make_room(record.fields.len())?;
        record.append_to(&mut self.records, true);
        Ok(())
    }

    /// An event's time and its attribute list come before it, and must be in the same chunk.
    #[inline]
    pub fn event(&mut self, time: u64, attributes: Option<&Record>, record: &Record) -> io::Result<()> {
        self.make_room(attributes.map_or(0, |list| list.fields.len()) + record.fields.len())?;
        if self.time.replace(time) != Some(time) {
            self.records.push(event::TIMESTAMP);
            self.records.extend_from_slice(&time.to_le_bytes());
        }
        if let Some(list) = attributes {
            list.append_to(&mut self.records, true);
        }
        record.append_to(&mut self.records, event_has_length(record.kind));
        self.events += 1;
        Ok(())
    }

    /// Returns the number of events in the file.
    pub fn finish(mut self) -> io::Result<u64> {
        self.records.extend_from_slice(&END_OF_FILE);
        self.write_chunk()?;
        Ok(self.events)
    }

    #[inline]
    fn make_room(&mut self, field_bytes: usize) -> io::Result<()> {
        if self.records.len() + field_bytes + OVERHEAD_BYTES <= self.chunk_bytes {
            return Ok(());
        }
        if field_bytes + OVERHEAD_BYTES > self.chunk_bytes {
            return Err(io::Error::other(format!("a record of {field_bytes} bytes is too long for OTF2")));
        }
        self.records.resize(self.chunk_bytes - CHUNK_HEADER_BYTES, PADDING);
        self.write_chunk()
    }

    fn write_chunk(&mut self) -> io::Result<()> {
        let first_event = self.events_in_earlier_chunks + 1;
        let header = [&CHUNK_START[..], &first_event.to_le_bytes(), &self.events.to_le_bytes()].concat();
        self.file.write_all(&header)?;
        self.file.write_all(&self.records)?;
        self.records.clear();
        self.events_in_earlier_chunks = self.events;
        self.time = None;
        Ok(())
    }
}
