//! The first bytes of every file of a recording.

/// The newest version of the format, and the one that is written.
pub const VERSION: u32 = 1;

const MAGIC: &[u8; 12] = b"perfloom-rec";

pub const FILE_HEADER_BYTES: usize = 16;

pub fn file_header() -> [u8; FILE_HEADER_BYTES] {
    let mut header = [0; FILE_HEADER_BYTES];
    header[..MAGIC.len()].copy_from_slice(MAGIC);
    header[MAGIC.len()..].copy_from_slice(&VERSION.to_le_bytes());
    header
}

/// The format version of a file that starts with `bytes`, if it is part of a recording.
pub fn version_of(bytes: &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.strip_prefix(MAGIC)?.first_chunk()?))
}
