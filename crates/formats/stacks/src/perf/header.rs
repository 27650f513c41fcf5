//! What a file says besides its records: its events, and the "features" that perf appends when it ends.
//! A pipe's stream has the same in records of their own.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use foldhash::HashMap;
use perfloom_input::ReadError;
use perfloom_model::Losses;
use perfloom_model::limits::PERF_HEADER;

use super::bytes::{Bytes, words};
use super::defects;
use super::events::Events;
use super::records::Record;

pub const MAGIC: &[u8] = b"PERFILE2";
pub const SWAPPED_MAGIC: &[u8] = b"2ELIFREP";

const PIPE_HEADER_BYTES: u64 = 16;
const FILE_HEADER_BYTES: u64 = 104;

/// An offset and a size.
const SECTION_BYTES: u64 = 16;

mod feature {
    pub const BUILD_IDS: u64 = 2;
    pub const HOST: u64 = 3;
    pub const KERNEL_RELEASE: u64 = 4;
    pub const ARCHITECTURE: u64 = 6;
    pub const COMMAND: u64 = 11;
    pub const EVENT_NAMES: u64 = 12;
    pub const DIRECTORY: u64 = 24;
    pub const CLOCK: u64 = 29;
}

/// The flag of a build id's record that says that the id has its length after it.
const HAS_ID_LENGTH: u16 = 1 << 15;
const LONGEST_BUILD_ID: usize = 20;

/// The kind of an event's update that gives its name.
const UPDATE_OF_NAME: u64 = 2;

#[derive(Default)]
pub struct Header {
    pub events: Events,
    /// Where the records lie. The end is `u64::MAX` if they go on to the file's.
    pub data: Range<u64>,
    /// By path.
    pub build_ids: HashMap<String, Vec<u8>>,
    pub host: String,
    pub kernel_release: String,
    pub architecture: String,
    /// perf's own command line.
    pub command: Vec<String>,
    /// Whether the samples lie beside the file, in `data.0` and so on.
    pub is_directory: bool,
    /// What is added to a time to make it one of the wall clock.
    pub wall_offset: Option<i128>,
}

/// Fewer bytes than asked for, if the file ends before.
fn read_part(mut file: &File, offset: u64, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if offset < file.metadata()?.len() {
        file.seek(SeekFrom::Start(offset))?;
        file.take(size.min(PERF_HEADER.most as u64)).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

impl Header {
    pub fn read(path: &Path, losses: &mut Losses) -> Result<Self, ReadError> {
        let file = File::open(path).map_err(ReadError::unreadable(path))?;
        let read = |offset, size| read_part(&file, offset, size).map_err(ReadError::unreadable(path));
        let start = read(0, FILE_HEADER_BYTES)?;
        if start.starts_with(SWAPPED_MAGIC) {
            let advice = "fold its stacks with `perf script report stackcollapse`, and give perfloom those";
            return Err(ReadError::invalid(path, "this perf.data is from a big-endian machine", advice));
        }
        let damaged =
            || ReadError::invalid(path, "the header of this perf.data is cut or damaged", "record it again");
        let fields: Vec<u64> = words(&start).collect();
        if fields.get(1) == Some(&PIPE_HEADER_BYTES) {
            return Ok(Self { data: PIPE_HEADER_BYTES..u64::MAX, ..Self::default() });
        }
        let [_, _, entry_bytes, events_at, events_bytes, data_at, data_bytes, _, _, features, ..] =
            fields[..]
        else {
            return Err(damaged());
        };
        if events_bytes > PERF_HEADER.most as u64 {
            return Err(ReadError::invalid(path, PERF_HEADER, "the file is damaged; record it again"));
        }

        // The ids of all events lie in one stretch before their attributes.
        let before_data = read(0, events_at.saturating_add(events_bytes))?;
        let part = |offset: u64, size: u64| Bytes(before_data.get(offset as usize..)?).take(size);
        let mut header = Self::default();
        let entries =
            part(events_at, events_bytes).filter(|_| entry_bytes > SECTION_BYTES).ok_or_else(damaged)?;
        let mut id_bytes_left = before_data.len();
        for entry in entries.chunks_exact(entry_bytes as usize) {
            let (attributes, ids) = entry.split_at(entry.len() - SECTION_BYTES as usize);
            let mut section = Bytes(ids);
            let ids = section.u64().zip(section.u64()).and_then(|(offset, size)| part(offset, size));
            id_bytes_left = id_bytes_left.checked_sub(ids.map_or(0, <[u8]>::len)).ok_or_else(damaged)?;
            header.events.add(attributes, ids.unwrap_or_default()).ok_or_else(damaged)?;
        }
        if header.events.all.is_empty() {
            return Err(damaged());
        }

        // perf writes the size of the data, and the features, only when it ends.
        header.data = data_at..if data_bytes == 0 { u64::MAX } else { data_at.saturating_add(data_bytes) };
        let numbers = (0..64).filter(|number| features >> number & 1 == 1);
        let table = read(header.data.end, SECTION_BYTES * u64::from(features.count_ones()))?;
        let sections: Vec<u64> = words(&table).collect();
        let mut is_whole = data_bytes > 0 && sections.len() == 2 * numbers.clone().count();
        for (number, &[offset, size]) in numbers.zip(sections.as_chunks().0) {
            if size > PERF_HEADER.most as u64 {
                losses.beyond(PERF_HEADER);
            } else {
                is_whole &= header.add_feature(number, Bytes(&read(offset, size)?)).is_some();
            }
        }
        losses.add(defects::UNFINISHED, u64::from(!is_whole), String::new);
        Ok(header)
    }

    /// `None` if it is damaged, here and in the next three.
    pub fn add_feature(&mut self, number: u64, mut bytes: Bytes) -> Option<()> {
        match number {
            feature::BUILD_IDS => {
                while !bytes.0.is_empty() {
                    self.add_build_id(Record::take(&mut bytes.0)?)?;
                }
            }
            feature::HOST => self.host = bytes.counted_text()?,
            feature::KERNEL_RELEASE => self.kernel_release = bytes.counted_text()?,
            feature::ARCHITECTURE => self.architecture = bytes.counted_text()?,
            feature::COMMAND => {
                self.command = (0..bytes.u32()?).map(|_| bytes.counted_text()).collect::<Option<_>>()?
            }
            feature::EVENT_NAMES => {
                let (count, attribute_bytes) = (bytes.u32()?, bytes.u32()?);
                for event in self.events.all.iter_mut().take(count as usize) {
                    bytes.take(attribute_bytes.into())?;
                    let ids = bytes.u32()?;
                    event.name = bytes.counted_text()?;
                    bytes.array(ids.into(), 8)?;
                }
            }
            feature::DIRECTORY => self.is_directory = true,
            feature::CLOCK => {
                let (_version_and_clock, wall, own) = (bytes.u64()?, bytes.u64()?, bytes.u64()?);
                self.wall_offset = Some(i128::from(wall) - i128::from(own));
            }
            _ => {}
        }
        Some(())
    }

    pub fn add_build_id(&mut self, record: Record) -> Option<()> {
        let mut body = Bytes(record.body);
        let (_pid, padded) = (body.u32()?, body.take(24)?);
        let mut id = &padded[..LONGEST_BUILD_ID];
        if record.flags & HAS_ID_LENGTH != 0 {
            id = id.get(..padded[LONGEST_BUILD_ID].into())?;
        } else {
            // An older perf fills a shorter id up with zeros.
            while let Some(shorter) = id.strip_suffix(&[0; 4]) {
                id = shorter;
            }
        }
        self.build_ids.insert(body.text(), id.to_vec());
        Some(())
    }

    pub fn add_event(&mut self, body: &[u8]) -> Option<()> {
        let size = words(body).next()? >> 32;
        let (attributes, ids) = body.split_at_checked(size as usize)?;
        self.events.add(attributes, ids)
    }

    pub fn update_event(&mut self, mut body: Bytes) -> Option<()> {
        let (kind, id) = (body.u64()?, body.u64()?);
        if let Some(position) = self.events.position(id).filter(|_| kind == UPDATE_OF_NAME) {
            self.events.all[position].name = body.text();
        }
        Some(())
    }
}
