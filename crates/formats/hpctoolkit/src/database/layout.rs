//! What the four files have in common. All is little-endian, and pointers count from a file's start.

use perfloom_model::Relation;
use perfloom_model::vocabulary::entry;

use crate::bytes::Bytes;

pub const MAGIC: &[u8] = b"HPCTOOLKIT";
pub const MAJOR_VERSION: u8 = 4;

#[derive(Clone, Copy)]
pub struct FileKind {
    pub name: &'static str,
    pub tag: &'static [u8; 4],
    pub footer: &'static [u8; 8],
    sections: usize,
}

pub const META: FileKind = FileKind { name: "meta.db", tag: b"meta", footer: b"_meta.db", sections: 8 };
pub const PROFILES: FileKind =
    FileKind { name: "profile.db", tag: b"prof", footer: b"_prof.db", sections: 2 };
pub const CONTEXTS: FileKind = FileKind { name: "cct.db", tag: b"ctxt", footer: b"__ctx.db", sections: 1 };
pub const TRACES: FileKind = FileKind { name: "trace.db", tag: b"trce", footer: b"trace.db", sections: 1 };
pub const FILES: [FileKind; 4] = [META, PROFILES, CONTEXTS, TRACES];

/// The sizes in `profile.db` of a value, and of a context's entry in the index.
pub const VALUE_BYTES: usize = 10;
pub const INDEX_BYTES: usize = 12;

/// The sections of `meta.db`.
pub mod section {
    pub const GENERAL: usize = 0;
    pub const ID_NAMES: usize = 1;
    pub const METRICS: usize = 2;
    pub const CONTEXTS: usize = 3;
    pub const STRINGS: usize = 4;
    pub const MODULES: usize = 5;
    pub const FILES: usize = 6;
    pub const FUNCTIONS: usize = 7;
}

/// The entries and the relations are indexed by their numbers in the files.
pub const ENTRIES: [&str; 3] = [entry::UNKNOWN, entry::MAIN_THREAD, entry::OTHER_THREAD];
pub const RELATIONS: [Relation; 3] = [Relation::LEXICAL, Relation::CALL, Relation::INLINED];

/// The flags of a context: which words follow it.
pub const HAS_FUNCTION: u8 = 1;
pub const HAS_LINE: u8 = 2;
pub const HAS_ADDRESS: u8 = 4;

/// The start of a section, as the header gives it.
pub fn section_of(file: &[u8], section: usize) -> Option<Bytes<'_>> {
    Bytes::at(file, Bytes::at(file, 24 + 16 * section as u64)?.le64()?)
}

/// Bytes that will start at offset 0, or at another multiple of 8.
#[derive(Default)]
pub struct Out(pub Vec<u8>);

impl Out {
    pub fn header(kind: FileKind) -> Self {
        Self([MAGIC, kind.tag, &[MAJOR_VERSION, 0], &vec![0; 16 * kind.sections]].concat())
    }

    pub fn at(&self) -> u64 {
        self.0.len() as u64
    }

    /// Pads to a multiple of 8, and returns that offset.
    pub fn align(&mut self) -> u64 {
        self.0.resize(self.0.len().next_multiple_of(8), 0);
        self.at()
    }

    /// Nearly every structure is a row of words, some of which pack several fields.
    #[inline]
    pub fn words(&mut self, words: &[u64]) {
        words.iter().for_each(|word| self.0.extend(word.to_le_bytes()));
    }

    /// Adds zeros for `words` to be set later, and returns their offset.
    pub fn reserve(&mut self, words: usize) -> u64 {
        let at = self.align();
        self.0.resize(self.0.len() + 8 * words, 0);
        at
    }

    #[inline]
    pub fn set(&mut self, at: u64, words: &[u64]) {
        for (bytes, word) in self.0[at as usize..][..8 * words.len()].chunks_exact_mut(8).zip(words) {
            bytes.copy_from_slice(&word.to_le_bytes());
        }
    }

    pub fn text(&mut self, text: &str) -> u64 {
        let at = self.at();
        self.0.extend(text.bytes().filter(|&byte| byte != 0).chain([0]));
        at
    }

    /// Says in the header that a section runs from `start` to here.
    pub fn end_section(&mut self, section: usize, start: u64) {
        self.set(16 + 16 * section as u64, &[self.at() - start, start]);
    }
}

/// The word after the pointer to an array: its length, and the size of an element.
pub fn count_and_size(count: usize, size: u64) -> u64 {
    count as u64 | size << 32
}
