//! The byte format of recordings, shared by everything that writes or reads one.
//! `docs/recording-format.md` describes it.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

pub mod chunk;
mod crc;
pub mod handover;
pub mod host;
pub mod launcher;
pub mod naming;
mod record;
pub mod sprof;
mod wire;

pub use record::*;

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

/// FNV-1a, which unlike the standard hasher gives every build the same value.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
