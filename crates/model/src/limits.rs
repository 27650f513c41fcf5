//! How large and how deep an input may be. `docs/formats.md` says what happens beyond each limit,
//! and a test keeps that page true. Config files have limits of their own, in the settings crate.

use std::fmt;
use std::io::{self, Read};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub what: &'static str,
    pub most: usize,
    unit: &'static str,
}

macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident = $most:expr, $unit:literal, $what:literal;)*) => {
        $($(#[$doc])* pub const $name: Limit = Limit { what: $what, most: $most, unit: $unit };)*

        pub const ALL: &[Limit] = &[$($name),*];
    };
}

limits! {
    RECOGNITION = 4 << 20, "bytes", "what comes before the first sign of a format";
    WHOLE_FILE = 16 << 30, "bytes", "a file that is read whole";
    /// For data that is kept once it is unpacked. Deflate can reach 1,032 times, and zstd and xz far more.
    UNPACKING = 512, "times the packed size", "what is unpacked after the first 64 MiB";
    /// Each takes an inode in the scratch directory.
    PACKED_FILES = 1_000_000, "files", "the content of a tar or zip file";
    /// Removing a directory recurses along its depth.
    PACKED_PATH = 64, "levels", "a path in a tar or zip file";
    /// A pipe is saved to a file, and may have no end.
    PIPE = 256 << 30, "bytes", "what comes through a pipe";
    /// A sound one is far smaller, unless the run has a million tracks.
    STORE_INDEX = 256 << 20, "bytes", "the index of a store";
    /// The longest real ones are backtraces of a few kilobytes.
    LEGION_RECORD = 16 << 20, "bytes", "a Legion record or line";
    ARCHIVE_FILE = 1 << 30, "bytes", "a packed tile of an archive";
    /// An archive's `info` can list any number of slots and tiles, and each pair is a file to ask for.
    MISSING_TILES = 256, "for each tile that is there", "the missing tiles of an archive after the first 4096 of a slot";
    CBOR_NESTING = 256, "levels", "the nesting of values in an archive";
    JSON_VALUE = 1 << 30, "bytes", "an event or other value in a Chrome trace";
    /// A repair may search far for the end of a text, and a file can ask for one every few bytes.
    JSON_REPAIRS = 16, "times the file's size", "the searching of failed repairs in a Chrome trace after the first 64 MiB";
    /// This limit bounds the recursion of the Chrome and Perfetto readers.
    NESTING = 64, "levels", "the nesting of an event's arguments";
    /// Every argument inside another repeats that one's key.
    OUTER_KEY = 1 << 10, "bytes", "the key of an argument that holds others";
    /// Perfetto's own limit is the same.
    PACKET = 256 << 20, "bytes", "a Perfetto packet, or what it unpacks to";
    /// A reference takes two bytes, however long its text is.
    INTERNED_TEXT = 64, "times the size of its packets", "the copying of a Perfetto sequence's long interned texts";
    /// Many definitions may refer to one string, and each may make a copy.
    OTF2_TEXT = 64 << 10, "bytes", "a string in an OTF2 trace";
    /// A leave that does not fit the innermost region is looked for further out, and that search must end.
    OTF2_UNCLOSED = 256, "regions", "what one OTF2 leave closes besides its own region";
    /// A named end is looked for among the open spans of its thread, and that search must end.
    OPEN_SPANS = 256, "spans", "what may lie open above the span that an end names";
    /// The largest real ones list the ids of each event on each processor, and the binaries' build ids.
    PERF_HEADER = 64 << 20, "bytes", "a section of the header of a perf.data";
    /// Two rounds over the default rings of 256 processors fit.
    PERF_QUEUE = 256 << 20, "bytes", "the records of a perf.data that wait to be sorted";
    /// Each fork copies those of its parent.
    PERF_MAPPINGS = 4_000_000, "mappings", "the code of all live processes in a perf.data";
    XML_TAG = 64 << 20, "bytes", "a tag or text in XML";
    /// Every address has a copy of all that it lies in.
    SCOPES = 4096, "levels", "the nesting of loops and inlined calls";
    DATABASE_TEXT = 1 << 20, "bytes", "a name in meta.db";
    /// A database has one byte for their number.
    IDENTITY = 255, "parts", "the identity of an HPCToolkit thread";
    /// Much code walks from a track up to its root.
    TRACKS = 64, "levels", "the nesting of tracks";
}

/// The most that `packed_bytes` may unpack to, by [`UNPACKING`].
pub fn most_unpacked(packed_bytes: u64) -> u64 {
    packed_bytes.saturating_mul(UNPACKING.most as u64).saturating_add(64 << 20)
}

/// Guards a decoder of `packed_bytes`.
pub fn unpacked<R: Read>(decoder: R, packed_bytes: u64) -> Bounded<R> {
    Bounded { bytes: decoder, left: most_unpacked(packed_bytes), limit: UNPACKING }
}

impl Limit {
    /// Such as `16 MiB` or `64 levels`.
    pub fn amount(self) -> String {
        match (self.unit, self.most.ilog2() / 10) {
            ("bytes", power @ 1..=3) => {
                format!("{} {}", self.most >> (10 * power), ["KiB", "MiB", "GiB"][power as usize - 1])
            }
            (unit, _) => format!("{} {unit}", self.most),
        }
    }

    pub fn guard<R: Read>(self, bytes: R) -> Bounded<R> {
        Bounded { bytes, left: self.most as u64, limit: self }
    }

    /// The limit that a [`Bounded`] reader met, if that is what `error` says.
    pub fn behind(error: &io::Error) -> Option<Self> {
        error.get_ref()?.downcast_ref().copied()
    }
}

/// As the complaint that it was passed.
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} is beyond the limit of {}", self.what, self.amount())
    }
}

impl std::error::Error for Limit {}

/// A reader that fails beyond a limit, where `take` would seem to have reached the end.
pub struct Bounded<R> {
    bytes: R,
    left: u64,
    limit: Limit,
}

impl<R> Bounded<R> {
    pub fn is_spent(&self) -> bool {
        self.left == 0
    }
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Once nothing is left, one more byte tells whether there was more.
        let wanted = self.left.max(1).min(buffer.len() as u64) as usize;
        let count = self.bytes.read(&mut buffer[..wanted])?;
        self.left = self.left.checked_sub(count as u64).ok_or_else(|| io::Error::other(self.limit))?;
        Ok(count)
    }
}

#[test]
fn a_guard_passes_its_limit_exactly_and_fails_after_it() {
    let read = |bytes| io::copy(&mut OUTER_KEY.guard(io::repeat(0).take(bytes)), &mut io::sink());
    assert_eq!(read(1024).unwrap(), 1024);
    assert_eq!(Limit::behind(&read(1025).unwrap_err()), Some(OUTER_KEY));
}
