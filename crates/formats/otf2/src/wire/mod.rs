//! The bytes of OTF2's files, which the reader and the writer share.
//!
//! A file is a row of chunks of one size, of which the last may be shorter. A chunk is a header and then
//! whole records. A record is its kind, its length and its fields. A later version of the format only adds
//! kinds, and fields at the end of a record, so the length lets a reader pass over what it does not know.

pub mod chunk_reader;
pub mod chunk_writer;
pub mod codes;
pub mod fields;
pub mod record;

/// A chunk starts with its record kind and the mark of little-endian numbers.
pub const CHUNK_START: [u8; 2] = [3, 0x42];

/// The mark that a big-endian machine writes in place of the second byte of [`CHUNK_START`].
pub const BIG_ENDIAN: u8 = 0x23;

/// [`CHUNK_START`], and the numbers of the chunk's first and last event in eight bytes each.
pub const CHUNK_HEADER_BYTES: usize = 18;

/// The smallest and the largest size of a chunk that the format allows.
pub const SMALLEST_CHUNK: usize = 256 << 10;
pub const LARGEST_CHUNK: usize = 16 << 20;

/// Zeros fill a chunk after its last record.
pub const PADDING: u8 = 0;

/// These two bytes follow the last record of a file.
pub const END_OF_FILE: [u8; 2] = [2, 1];

/// In place of a record's length, this says that the length follows in eight bytes. In place of the size
/// of an integer, it says that all of the integer's bits are set.
pub const ESCAPE: u8 = 0xff;

/// The number of a definition, by which other records refer to it.
pub type Ref = u32;

/// A reference to nothing. Ranks and tags use the same value.
pub const UNDEFINED: u32 = u32::MAX;
pub const UNDEFINED_64: u64 = u64::MAX;

/// As much of `text` as a string may have, which is far less than the smallest chunk holds.
pub fn within_text_limit(text: &str) -> &str {
    let most = text.len().min(perfloom_model::limits::OTF2_TEXT.most);
    let end = (0..=most).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
    &text[..end]
}
