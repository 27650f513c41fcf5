//! The bytes of one of a store's files.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::path::Path;

use memmap2::Mmap;
use perfloom_resources::spill::Evictable;

pub(super) struct Mapping {
    /// Fields are dropped in this order, so the bytes stay mapped while they may be evicted.
    _evictable: Option<Evictable>,
    bytes: Mmap,
}

impl Mapping {
    pub fn of_path(path: &Path) -> io::Result<Self> {
        Self::of_file(&File::open(path)?)
    }

    pub fn of_file(file: &File) -> io::Result<Self> {
        // SAFETY: perfloom never changes a store's files in place: `--force` swaps in a new directory,
        // and a mapping keeps the old files alive.
        let bytes = unsafe { Mmap::map(file) }?;
        // SAFETY: `Mmap::map` makes a shared mapping of the whole file, and the order of the fields keeps it.
        Ok(Self { _evictable: Some(unsafe { Evictable::new(&bytes) }), bytes })
    }

    /// For bytes that no file holds.
    pub fn in_memory(bytes: Mmap) -> Self {
        Self { _evictable: None, bytes }
    }
}

impl Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}
