//! How large config files may be. `docs/formats.md` says what happens beyond each limit.

pub const FILE_BYTES: u64 = 4 << 20;
/// Files may include each other.
pub const FILES: usize = 256;
/// Variables that are defined by others can double with each line.
pub const VALUE_BYTES: usize = 1 << 16;
/// In one file, which may ask for the longest value on every line.
pub const VARIABLES: usize = 4096;
/// Of XML. Our own files are five deep, and serde_json has this limit too.
pub const NESTING: usize = 128;
/// In one text. A `%cfg{}%` multiplies their number by that of the setting which it names.
pub const KEYS: usize = 100;
/// A setting may refer to one that refers to another, but not without end.
pub const KEY_NESTING: u32 = 2;
/// Far more than a path can hold.
pub const EXPANDED_BYTES: usize = 1 << 14;
