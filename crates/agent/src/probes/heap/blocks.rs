//! The sampled blocks that are live, by their addresses.
//!
//! `free` asks a filter first, and then the table, both without a lock. The table is a row of levels, each four times
//! as large as the one before. A block goes into the first that has room in its bucket, so the memory that is touched
//! follows the number of blocks, and none ever moves.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use super::paths::PathId;
use super::schedule::mix;
use crate::system::map_zeros;

const FILTER_BITS: u32 = 18;

/// A bit for each hash that a sampled block has. It is apart from the counts, so that it takes little of the cache.
static FILTER: [AtomicU32; (1 << FILTER_BITS) / 32] = [const { AtomicU32::new(0) }; _];

/// For each hash, how many sampled blocks have it. A count that has reached the top stays there.
static COUNTS: [AtomicU8; 1 << FILTER_BITS] = [const { AtomicU8::new(0) }; _];

const LEVELS: usize = 6;
const FIRST_BUCKETS: usize = 64;
const BUCKET_BLOCKS: usize = 8;

/// Neighbouring blocks have neighbouring hashes, so a small heap touches a small part of the filter.
#[inline(always)]
fn filter_hash(address: usize) -> usize {
    (address >> 4).wrapping_add(address >> (4 + FILTER_BITS)) % COUNTS.len()
}

#[inline(always)]
pub fn may_be_sampled(address: usize) -> bool {
    let hash = filter_hash(address);
    FILTER[hash / 32].load(Relaxed) >> (hash % 32) & 1 == 1
}

fn change_count(address: usize, by: i8) {
    let hash = filter_hash(address);
    let (before, word, bit) = (COUNTS[hash].load(Relaxed), &FILTER[hash / 32], 1 << (hash % 32));
    let count = if before == u8::MAX { before } else { before.saturating_add_signed(by) };
    COUNTS[hash].store(count, Relaxed);
    word.store(if count == 0 { word.load(Relaxed) & !bit } else { word.load(Relaxed) | bit }, Relaxed);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// The bytes that it stands for, which take no more than 48 bits.
    pub weight: u64,
    pub path: PathId,
}

#[repr(C)]
struct Bucket {
    /// An address of 0 marks a free place.
    addresses: [AtomicUsize; BUCKET_BLOCKS],
    blocks: [AtomicU64; BUCKET_BLOCKS],
}

/// All zeros are an empty table. Only one thread at a time may change it.
#[derive(Default)]
pub struct Blocks {
    levels: [AtomicPtr<Bucket>; LEVELS],
}

impl Blocks {
    fn bucket(&self, level: usize, hash: u64) -> Option<&Bucket> {
        let (first, position) =
            (self.levels[level].load(Acquire), hash as usize % (FIRST_BUCKETS << (2 * level)));
        // SAFETY: a level has that many buckets, and is never unmapped.
        (!first.is_null()).then(|| unsafe { &*first.add(position) })
    }

    /// The first place in the buckets of `address` that holds `wanted`.
    fn find(&self, address: usize, wanted: usize) -> Option<(&Bucket, usize)> {
        let hash = mix(address as u64);
        (0..LEVELS).map_while(|level| self.bucket(level, hash)).find_map(|bucket| {
            Some((bucket, bucket.addresses.iter().position(|held| held.load(Relaxed) == wanted)?))
        })
    }

    /// It needs no lock, as only the owner of a block adds or removes it.
    pub fn has(&self, address: usize) -> bool {
        address != 0 && self.find(address, address).is_some()
    }

    /// `None` if there is no room.
    pub fn insert(&self, address: usize, block: Block) -> Option<()> {
        let (bucket, place) = self.find(address, 0).or_else(|| {
            let level = self.levels.iter().position(|level| level.load(Relaxed).is_null())?;
            let buckets = map_zeros((FIRST_BUCKETS << (2 * level)) * size_of::<Bucket>()).ok()?;
            self.levels[level].store(buckets.as_ptr().cast(), Release);
            self.find(address, 0)
        })?;
        bucket.blocks[place].store(block.weight << 16 | u64::from(block.path.0), Relaxed);
        bucket.addresses[place].store(address, Relaxed);
        change_count(address, 1);
        Some(())
    }

    pub fn remove(&self, address: usize) -> Option<Block> {
        let (bucket, place) = self.find(address, address)?;
        bucket.addresses[place].store(0, Relaxed);
        change_count(address, -1);
        let packed = bucket.blocks[place].load(Relaxed);
        Some(Block { weight: packed >> 16, path: PathId(packed as u16) })
    }
}

#[test]
fn many_blocks_come_back_as_they_were_put_in_and_only_once() {
    let (blocks, addresses) = (Blocks::default(), (1..=100_000usize).map(|number| number << 12));
    let block = |address: usize| Block { weight: address as u64, path: PathId((address >> 12) as u16) };
    addresses.clone().for_each(|address| blocks.insert(address, block(address)).unwrap());
    for address in addresses {
        assert!(may_be_sampled(address) && blocks.has(address) && !blocks.has(address + 16));
        assert_eq!((blocks.remove(address), blocks.remove(address)), (Some(block(address)), None));
    }
}
