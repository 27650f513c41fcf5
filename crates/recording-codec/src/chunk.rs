//! Chunks: a 16-byte header, then records. Zeros may lie between chunks.
//!
//! The header is four little-endian words: the magic, the committed length, the checksum, and the
//! seal. The last two are zero while a writer is still appending through a mapping.

use crc32c::crc32c;

use crate::header::FILE_HEADER_BYTES;

pub const MAGIC: [u8; 4] = *b"\xf5ck\x9d";
pub const HEADER_BYTES: usize = 16;

/// The checksum and seal of a finished chunk. The seal also vouches for the length.
pub fn seal(records: &[u8]) -> [u32; 2] {
    [crc32c(records), !(records.len() as u32)]
}

/// Appends `records` to `out` as a sealed chunk.
pub fn write_sealed(records: &[u8], out: &mut Vec<u8>) {
    let [checksum, seal] = seal(records);
    out.extend(
        [MAGIC, (records.len() as u32).to_le_bytes(), checksum.to_le_bytes(), seal.to_le_bytes()]
            .as_flattened(),
    );
    out.extend(records);
}

#[derive(Debug, PartialEq, Eq)]
pub enum Found<'a> {
    /// Records that are whole, or that a live or killed writer had committed.
    Records(&'a [u8]),
    /// The file ends inside this chunk. What there is could not be checked.
    Cut(&'a [u8]),
    /// Bytes that are no sound chunk, at this offset.
    Damaged(usize),
}

/// Walks the chunks of a file, and finds the next one after any damage.
pub struct Chunks<'a> {
    file: &'a [u8],
    at: usize,
    /// How many more bytes may be checksummed. Damaged chunks can overlap, each as long as the file.
    unchecked: usize,
}

impl<'a> Chunks<'a> {
    pub fn of(file: &'a [u8]) -> Self {
        Self { file, at: FILE_HEADER_BYTES, unchecked: file.len().saturating_mul(4) }
    }

    fn chunk_at(&mut self, at: usize) -> Option<Found<'a>> {
        let rest = &self.file[at..];
        let Some((header, body)) = rest.split_first_chunk::<HEADER_BYTES>() else {
            return MAGIC.starts_with(&rest[..rest.len().min(MAGIC.len())]).then_some(Found::Cut(&[]));
        };
        let [magic, length, checksum, seal] =
            std::array::from_fn(|word| u32::from_le_bytes(header.as_chunks().0[word]));
        if magic.to_le_bytes() != MAGIC || (seal != 0 && seal != !length) {
            return None;
        }
        match body.get(..length as usize) {
            Some(records) if seal == 0 => Some(Found::Records(records)),
            Some(records) => {
                self.unchecked = self.unchecked.checked_sub(records.len())?;
                (crc32c(records) == checksum).then_some(Found::Records(records))
            }
            // The length of an unsealed chunk has no check but that no other chunk lies inside it.
            None => (seal != 0 || !body.windows(MAGIC.len()).any(|word| word == MAGIC))
                .then_some(Found::Cut(body)),
        }
    }
}

impl<'a> Iterator for Chunks<'a> {
    type Item = Found<'a>;

    fn next(&mut self) -> Option<Found<'a>> {
        let start = self.at + self.file.get(self.at..)?.iter().position(|&byte| byte != 0)?;
        let found = self.chunk_at(start).unwrap_or(Found::Damaged(start));
        self.at = match found {
            Found::Records(records) => start + HEADER_BYTES + records.len(),
            Found::Cut(_) => self.file.len(),
            Found::Damaged(_) => {
                let next = self.file[start + 1..].windows(MAGIC.len()).position(|word| word == MAGIC);
                next.map_or(self.file.len(), |next| start + 1 + next)
            }
        };
        Some(found)
    }
}

#[test]
fn a_changed_byte_costs_only_its_chunk() {
    let mut file = crate::header::file_header().to_vec();
    [b"first", b"other", b"third"].iter().for_each(|records| write_sealed(*records, &mut file));
    for at in 37..58 {
        let mut changed = file.clone();
        changed[at] ^= 0x10;
        let found: Vec<Found> = Chunks::of(&changed).collect();
        assert_eq!(found, [Found::Records(b"first"), Found::Damaged(37), Found::Records(b"third")], "{at}");
    }
}

#[test]
fn overlapping_chunks_are_not_each_checked_to_the_end_of_the_file() {
    const CHUNKS: usize = 1 << 16;
    let mut file = crate::header::file_header().to_vec();
    for length in (1..=CHUNKS).rev().map(|later| (HEADER_BYTES * later) as u32) {
        file.extend([MAGIC, length.to_le_bytes(), [0; 4], (!length).to_le_bytes()].as_flattened());
    }
    write_sealed(b"", &mut file);
    let found: Vec<Found> = Chunks::of(&file).collect();
    assert_eq!((found.len(), found.last()), (CHUNKS + 1, Some(&Found::Records(b""))));
}
