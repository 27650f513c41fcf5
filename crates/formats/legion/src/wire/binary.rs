//! The records of a binary log: a 4-byte tag, then packed fields, with no length.

use std::io::BufRead;

use perfloom_model::Losses;
use perfloom_model::limits::LEGION_RECORD;

use super::header::Header;
use super::layout::{PADDING, Record};
use super::schema::{Field, RecordKind};
use crate::defects;

const TAG_BYTES: usize = 4;

/// Small enough to stay in the processor's cache between inflating and decoding.
const BUFFER_BYTES: usize = 1 << 18;

/// Legion can be built for at most 9 dimensions, so a number above this limit is damage.
const MAX_DIM_LIMIT: u64 = 64;

enum Stop {
    NeedsBytes,
    /// The caller wants no more records.
    Asked,
    /// There is no way to find the next record after one that cannot be measured.
    Undecodable(String),
}

struct Decoder {
    header: Header,
    max_dim: usize,
}

impl Decoder {
    /// Decodes the whole records of `padded` from `*at` on, and leaves `*at` after the last.
    fn decode(&mut self, padded: &[u8], at: &mut usize, take: &mut impl FnMut(u32, Record) -> bool) -> Stop {
        loop {
            let Some((tag, body)) =
                padded[*at..].split_first_chunk().filter(|(_, body)| body.len() >= PADDING)
            else {
                return Stop::NeedsBytes;
            };
            let tag = u32::from_le_bytes(*tag);
            let Some(layout) = self.header.layout(tag) else {
                return Stop::Undecodable(format!("tag {tag} is not declared"));
            };
            if self.max_dim == 0 && layout.needs_max_dim() {
                return Stop::Undecodable("coordinates come before a valid MaxDimDesc".to_owned());
            }
            let Some((record, size)) = layout.decode(body, self.max_dim) else { return Stop::NeedsBytes };
            if record.kind() == RecordKind::MaxDimDesc {
                let max_dim = record.get(Field::MaxDim);
                self.max_dim = if max_dim <= MAX_DIM_LIMIT { max_dim as usize } else { 0 };
            }
            *at += TAG_BYTES + size;
            if !take(0, record) {
                return Stop::Asked;
            }
        }
    }
}

pub fn read(bytes: &mut impl BufRead, losses: &mut Losses, mut take: impl FnMut(u32, Record) -> bool) {
    let header = match Header::read(bytes) {
        Ok(header) => header,
        Err(problem) => return losses.add(defects::CUT_HEADER, 1, || problem),
    };
    let mut file_offset = header.bytes;
    let mut decoder = Decoder { header, max_dim: 0 };
    let mut buffer = vec![0; BUFFER_BYTES + PADDING];
    let mut filled = 0;
    let problem = loop {
        let capacity = buffer.len() - PADDING;
        if filled == capacity {
            if capacity >= LEGION_RECORD.most {
                break LEGION_RECORD.to_string();
            }
            buffer.resize(2 * capacity + PADDING, 0);
            continue;
        }
        let count = bytes.read(&mut buffer[filled..capacity]).unwrap_or(0);
        if count == 0 {
            return losses
                .add(defects::CUT_RECORD, u64::from(filled > 0), || format!("after byte {file_offset}"));
        }
        filled += count;

        let mut used = 0;
        let stop = decoder.decode(&buffer[..filled + PADDING], &mut used, &mut take);
        file_offset += used;
        match stop {
            Stop::NeedsBytes => buffer.copy_within(used..filled, 0),
            Stop::Asked => return,
            Stop::Undecodable(problem) => break problem,
        }
        filled -= used;
    };
    losses.add(defects::UNDECODABLE, 1, || format!("at byte {file_offset}: {problem}"));
}
