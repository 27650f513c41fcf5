//! The values of one profile as `profile.db` holds them: sparse, with an index by context.

use std::ops::Range;

use super::layout::{INDEX_BYTES, VALUE_BYTES};

/// Where the values of one profile lie. Its index follows them.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Block {
    pub start: u64,
    pub values: u64,
    pub contexts: u64,
}

impl Block {
    pub fn index(self) -> u64 {
        (self.start + VALUE_BYTES as u64 * self.values).next_multiple_of(4)
    }

    pub fn end(self) -> u64 {
        (self.index() + INDEX_BYTES as u64 * self.contexts).next_multiple_of(8)
    }
}

#[derive(Clone, Copy)]
pub struct IndexEntry {
    pub context: u32,
    /// The position of the context's first value.
    pub first: u64,
}

/// A profile's values and index while they are being made.
#[derive(Default)]
pub struct Sparse {
    pub values: Vec<u8>,
    pub index: Vec<IndexEntry>,
}

impl Sparse {
    pub fn len(&self) -> u64 {
        (self.values.len() / VALUE_BYTES) as u64
    }

    /// The positions of the values of the index's entry number `entry`.
    #[inline]
    pub fn values_of(&self, entry: usize) -> Range<u64> {
        let end = self.index.get(entry + 1).map_or(self.len(), |next| next.first);
        self.index[entry].first..end
    }

    /// Values must come by rising context, then id. Zeros are left out.
    #[inline]
    pub fn push(&mut self, context: u32, id: u16, value: f64) {
        if value == 0.0 {
            return;
        }
        if self.index.last().is_none_or(|last| last.context != context) {
            self.index.push(IndexEntry { context, first: self.len() });
        }
        let mut bytes = [0; VALUE_BYTES];
        bytes[..2].copy_from_slice(&id.to_le_bytes());
        bytes[2..].copy_from_slice(&value.to_le_bytes());
        self.values.extend_from_slice(&bytes);
    }

    pub fn index_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(INDEX_BYTES * self.index.len());
        for IndexEntry { context, first } in &self.index {
            bytes.extend(context.to_le_bytes());
            bytes.extend(first.to_le_bytes());
        }
        bytes
    }
}
