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

/// How often a reader checksums a byte, on average and at most. Damaged chunks can overlap, each as long as
/// the file.
pub const CHECKS_PER_BYTE: usize = 4;

struct Header {
    length: usize,
    checksum: u32,
    is_sealed: bool,
}

impl Header {
    fn parse(bytes: &[u8; HEADER_BYTES]) -> Option<Self> {
        let [magic, length, checksum, seal] =
            std::array::from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word]));
        let is_sound = magic.to_le_bytes() == MAGIC && (seal == 0 || seal == !length);
        is_sound.then_some(Self { length: length as usize, checksum, is_sealed: seal != 0 })
    }
}

/// How many bytes the chunk at the start of `rest` claims to take, if it has a sound header.
pub fn claimed_bytes(rest: &[u8]) -> Option<usize> {
    Some(Header::parse(rest.first_chunk()?)?.length.saturating_add(HEADER_BYTES))
}

/// Where the next chunk could start.
pub fn find_magic(bytes: &[u8]) -> Option<usize> {
    bytes.windows(MAGIC.len()).position(|word| word == MAGIC)
}

/// The chunk at the start of `rest`, or `None` if it is damaged. `rest` has all that the chunk claims, unless
/// the file ends earlier. What is checksummed is taken off `unchecked`.
pub fn check<'a>(rest: &'a [u8], unchecked: &mut usize) -> Option<Found<'a>> {
    let Some((header, body)) = rest.split_first_chunk::<HEADER_BYTES>() else {
        return MAGIC.starts_with(&rest[..rest.len().min(MAGIC.len())]).then_some(Found::Cut(&[]));
    };
    let Header { length, checksum, is_sealed } = Header::parse(header)?;
    match body.get(..length) {
        Some(records) if !is_sealed => Some(Found::Records(records)),
        Some(records) => {
            *unchecked = unchecked.checked_sub(records.len())?;
            (crc32c(records) == checksum).then_some(Found::Records(records))
        }
        // The length of an unsealed chunk has no check but that no other chunk lies inside it.
        None => (is_sealed || find_magic(body).is_none()).then_some(Found::Cut(body)),
    }
}

/// Walks the chunks of a file that is in memory, and finds the next one after any damage.
pub struct Chunks<'a> {
    file: &'a [u8],
    at: usize,
    /// How many more bytes may be checksummed.
    unchecked: usize,
}

impl<'a> Chunks<'a> {
    pub fn of(file: &'a [u8]) -> Self {
        Self { file, at: FILE_HEADER_BYTES, unchecked: file.len().saturating_mul(CHECKS_PER_BYTE) }
    }
}

impl<'a> Iterator for Chunks<'a> {
    type Item = Found<'a>;

    fn next(&mut self) -> Option<Found<'a>> {
        let start = self.at + self.file.get(self.at..)?.iter().position(|&byte| byte != 0)?;
        let found = check(&self.file[start..], &mut self.unchecked).unwrap_or(Found::Damaged(start));
        self.at = match found {
            Found::Records(records) => start + HEADER_BYTES + records.len(),
            Found::Cut(_) => self.file.len(),
            Found::Damaged(_) => {
                let next = find_magic(&self.file[start + 1..]);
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
