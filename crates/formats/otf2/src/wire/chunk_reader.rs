//! Goes through the records of a file, with one chunk in memory at a time.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use perfloom_input::Progress;
use perfloom_input::stream::BROKEN_STREAM;
use perfloom_model::Losses;

use super::codes::{event, event_has_length};
use super::fields::Fields;
use super::{CHUNK_HEADER_BYTES, CHUNK_START, END_OF_FILE, ESCAPE, PADDING};
use crate::defects;

/// Event files have some records without a length, and definition files have none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Definitions,
    Events,
}

/// What ended the records of a chunk.
#[derive(PartialEq, Eq)]
enum ChunkEnd {
    Padding,
    EndOfFile,
    /// A header or a length is wrong, or the bytes end inside a record.
    Broken,
}

pub struct ChunkReader<'a> {
    pub content: Content,
    pub chunk_bytes: usize,
    pub progress: &'a Progress,
}

impl ChunkReader<'_> {
    /// Calls `on_record` with the kind and the fields of each record. It returns `None` for a record that it
    /// cannot decode. The only error is that the file cannot be opened; later faults are in the result.
    pub fn read(
        &self,
        path: &Path,
        mut on_record: impl FnMut(u8, Fields) -> Option<()>,
    ) -> io::Result<Losses> {
        // Opening a pipe would block, and a device may never end.
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut file = File::open(path)?;
        let mut chunk = Vec::with_capacity(metadata.len().min(self.chunk_bytes as u64) as usize);
        let mut losses = Losses::default();
        for offset in (0u64..).step_by(self.chunk_bytes) {
            chunk.clear();
            if let Err(fault) = file.by_ref().take(self.chunk_bytes as u64).read_to_end(&mut chunk) {
                losses.add(BROKEN_STREAM, 1, || fault.to_string());
                break;
            }
            self.progress.add(chunk.len() as u64);
            let end = self.read_chunk(&chunk, |kind, fields| {
                if on_record(kind, fields).is_none() {
                    losses.add(defects::BAD_RECORD, 1, || {
                        format!("kind {kind}, in the chunk at byte {offset}")
                    });
                }
            });
            let is_last = chunk.len() < self.chunk_bytes;
            match end {
                ChunkEnd::EndOfFile if is_last || offset + chunk.len() as u64 >= metadata.len() => break,
                _ if is_last => {
                    losses.note(defects::CUT);
                    break;
                }
                ChunkEnd::Padding => {}
                ChunkEnd::EndOfFile | ChunkEnd::Broken => {
                    losses.add(defects::BROKEN_CHUNK, 1, || format!("at byte {offset}"));
                }
            }
        }
        Ok(losses)
    }

    #[inline]
    fn read_chunk(&self, chunk: &[u8], mut on_record: impl FnMut(u8, Fields)) -> ChunkEnd {
        let mut rest = Fields(chunk);
        if !rest.bytes(CHUNK_HEADER_BYTES).is_some_and(|header| header.starts_with(&CHUNK_START)) {
            return ChunkEnd::Broken;
        }
        loop {
            let kind = match rest.u8() {
                None | Some(PADDING) => return ChunkEnd::Padding,
                Some(kind) if kind == END_OF_FILE[0] && rest.0.len() < END_OF_FILE.len() => {
                    return ChunkEnd::EndOfFile;
                }
                Some(kind) => kind,
            };
            match self.take_fields(kind, &mut rest) {
                Some(fields) => on_record(kind, Fields(fields)),
                None => return ChunkEnd::Broken,
            }
        }
    }

    #[inline]
    fn take_fields<'a>(&self, kind: u8, rest: &mut Fields<'a>) -> Option<&'a [u8]> {
        let is_event = self.content == Content::Events;
        let length = if is_event && kind == event::TIMESTAMP {
            size_of::<u64>()
        } else if is_event && !event_has_length(kind) {
            match *rest.0.first()? {
                ESCAPE => 1,
                size => 1 + usize::from(size),
            }
        } else {
            match rest.u8()? {
                ESCAPE => rest.fixed_u64()?.try_into().ok()?,
                length => length.into(),
            }
        };
        rest.bytes(length)
    }
}
