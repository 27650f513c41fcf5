//! A tile, and the key that says which stretch of time it covers.

use std::ops::Range;

use perfloom_model::Nanos;

pub const BUCKET_BITS: u32 = 8;

pub const BUCKETS: usize = 1 << BUCKET_BITS;

/// A tile with more items than this is worked out ahead; the others are scanned when asked for.
pub const SCAN_LIMIT: usize = 1 << 16;

/// The tile at position `index` among those whose buckets are `1 << shift` nanoseconds long.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileKey {
    pub shift: u32,
    pub index: u64,
}

impl TileKey {
    pub fn lies_in(self, root: Self) -> bool {
        self.shift <= root.shift && self.index >> (root.shift - self.shift) == 0
    }

    pub fn window(self) -> Range<Nanos> {
        self.edge(0)..self.edge(BUCKETS)
    }

    /// Where a bucket begins.
    pub fn edge(self, bucket: usize) -> Nanos {
        (((self.index << BUCKET_BITS) + bucket as u64) << self.shift) as Nanos
    }

    pub fn halves(self) -> Option<[Self; 2]> {
        let shift = self.shift.checked_sub(1)?;
        Some([0, 1].map(|half| Self { shift, index: 2 * self.index + half }))
    }
}

/// A tile as it is sent.
pub struct Tile {
    pub json: Vec<u8>,
    /// It leaves nothing out, so no finer tile is needed.
    pub is_exact: bool,
}

pub fn json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("answers are lists and records, which JSON always holds")
}
