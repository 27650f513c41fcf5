//! The totals of each file, in memory that all processes of a job share with the recorder.
//!
//! Names form a tree, to which nodes are only ever added, each by one atomic step. So nothing waits, and a
//! process that is killed leaves the table whole. A job can also overwrite it by mistake, so every id is
//! checked before it is used.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::StableHash;
use crate::files::{CallClass, MOST_NAMES, OTHERS, Sums, kind};

/// A position in the table. No name has 0.
pub type NameId = u16;

pub const ROOT: NameId = 1;
pub const PIPES: NameId = 2;
pub const SOCKETS: NameId = 3;
pub const TERMINALS: NameId = 4;
/// Event descriptors and the like, which have no path.
pub const UNNAMED: NameId = 5;
/// Whatever finds no room elsewhere.
pub const ALL_OTHERS: NameId = 6;

/// The names that every table starts with, in the order of their ids: the parent, the text and the kind.
const FIRST_NAMES: [(NameId, &str, u8); 8] = [
    (0, "", kind::FILE),
    (0, "(pipes)", kind::PIPE),
    (0, "(sockets)", kind::SOCKET),
    (0, "(terminals)", kind::TERMINAL),
    (0, "(unnamed)", kind::SPECIAL),
    (ROOT, OTHERS, kind::FILE),
    (ROOT, "proc", kind::SPECIAL),
    (ROOT, "sys", kind::SPECIAL),
];

const INDEX_BITS: u32 = (2 * MOST_NAMES).ilog2();
const TEXT_BYTES: usize = 32 * MOST_NAMES;

/// A directory may hold this many more directories than files, so that its own files do not hide those below it.
const SPARE_CHILDREN: u32 = 64;

/// Why a name should get a row of its own. Room is kept for the stronger reasons.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// It was not there.
    Missing,
    LookedUp,
    Read,
    Written,
    /// It has taken many calls, bytes or seconds.
    Heavy,
}

impl Claim {
    /// How many names one directory may have for this reason, and how many eighths of the table.
    fn limits(self) -> (u32, usize) {
        match self {
            Self::Missing | Self::LookedUp => (128, 4),
            Self::Read => (256, 6),
            Self::Written => (256, 7),
            Self::Heavy => (768, 8),
        }
    }
}

#[repr(C)]
pub struct Tally {
    calls: AtomicU64,
    bytes: AtomicU64,
    ticks: AtomicU64,
}

impl Tally {
    pub const fn zero() -> Self {
        Self { calls: AtomicU64::new(0), bytes: AtomicU64::new(0), ticks: AtomicU64::new(0) }
    }

    #[inline]
    pub fn add(&self, sums: Sums) {
        self.calls.fetch_add(sums.calls, Relaxed);
        self.bytes.fetch_add(sums.bytes, Relaxed);
        self.ticks.fetch_add(sums.ticks, Relaxed);
    }

    pub fn subtract(&self, sums: Sums) {
        self.calls.fetch_sub(sums.calls, Relaxed);
        self.bytes.fetch_sub(sums.bytes, Relaxed);
        self.ticks.fetch_sub(sums.ticks, Relaxed);
    }

    pub fn get(&self) -> Sums {
        Sums {
            calls: self.calls.load(Relaxed),
            bytes: self.bytes.load(Relaxed),
            ticks: self.ticks.load(Relaxed),
        }
    }

    /// Returns the sums, and leaves zeros.
    pub fn take(&self) -> Sums {
        let [calls, bytes, ticks] = [&self.calls, &self.bytes, &self.ticks].map(|it| it.swap(0, Relaxed));
        Sums { calls, bytes, ticks }
    }
}

#[repr(C)]
struct Node {
    /// A hash of the parent and the text, which stands for both.
    key: AtomicU64,
    text_start: AtomicU32,
    children: AtomicU32,
    parent: AtomicU16,
    text_length: AtomicU8,
    kind: AtomicU8,
}

/// All zeros are a table that is not in use.
#[repr(C, align(4096))]
pub struct FileTable {
    /// Nonzero if ticks are those of the cycle counter, and not nanoseconds.
    pub uses_counter: AtomicU8,
    /// A stack is taken every 2 to this power of ticks in calls. While it is 0, nothing is counted.
    pub period_bits: AtomicU8,
    /// How many programs have found that they cannot see the calls of stdio, since the recorder last asked.
    pub unseen_streams: AtomicU32,
    last_id: AtomicU32,
    text_used: AtomicU32,
    index: [AtomicU16; 1 << INDEX_BITS],
    nodes: [Node; MOST_NAMES],
    text: [AtomicU8; TEXT_BYTES],
    tallies: [[Tally; CallClass::COUNT]; MOST_NAMES],
}

fn key_of(parent: NameId, text: &[u8]) -> u64 {
    StableHash::new().with(&parent.to_le_bytes()).with(text).value()
}

impl FileTable {
    /// Puts the table to use. The recorder calls it before the job starts.
    pub fn prepare(&self) {
        for (parent, text, kind) in FIRST_NAMES {
            self.insert(parent, text.as_bytes(), 8).into_iter().for_each(|id| self.set_kind(id, kind));
        }
    }

    pub fn is_in_use(&self) -> bool {
        self.last_id.load(Relaxed) != 0
    }

    /// Parents come before their children.
    pub fn ids(&self) -> impl Iterator<Item = NameId> + use<> {
        1..=self.last_id.load(Relaxed).min(MOST_NAMES as u32 - 1) as NameId
    }

    #[inline]
    fn node(&self, id: NameId) -> &Node {
        &self.nodes[usize::from(id) % MOST_NAMES]
    }

    #[inline]
    pub fn tally(&self, id: NameId, class: CallClass) -> &Tally {
        &self.tallies[usize::from(id) % MOST_NAMES][class.index() % CallClass::COUNT]
    }

    /// It is 0 for the root, and for what has no path.
    pub fn parent(&self, id: NameId) -> NameId {
        Some(self.node(id).parent.load(Relaxed)).filter(|&parent| parent < id).unwrap_or(0)
    }

    /// The last part of its path.
    pub fn text(&self, id: NameId) -> impl Iterator<Item = u8> {
        let node = self.node(id);
        let rest = self.text.get(node.text_start.load(Relaxed) as usize..).unwrap_or_default();
        rest.iter().take(node.text_length.load(Relaxed).into()).map(|byte| byte.load(Relaxed))
    }

    /// One of [`kind`].
    pub fn kind(&self, id: NameId) -> u8 {
        self.node(id).kind.load(Relaxed)
    }

    pub fn set_kind(&self, id: NameId, kind: u8) {
        self.node(id).kind.store(kind, Relaxed);
    }

    /// Whether it stands for many names.
    pub fn is_folded(&self, id: NameId) -> bool {
        self.node(id).key.load(Relaxed) == key_of(self.parent(id), OTHERS.as_bytes())
    }

    /// The slots of the index in which `key` may be, in the order in which they are tried.
    fn slots(&self, key: u64) -> impl Iterator<Item = &AtomicU16> {
        let first = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - INDEX_BITS);
        let (before, from_first) = self.index.split_at(first as usize);
        from_first.iter().chain(before)
    }

    fn find(&self, parent: NameId, text: &[u8]) -> Option<NameId> {
        let key = key_of(parent, text);
        let mut ids = self.slots(key).map(|slot| slot.load(Acquire)).take_while(|&id| id != 0);
        ids.find(|&id| self.node(id).key.load(Relaxed) == key)
    }

    /// `None` if that many `eighths` of the table are taken. The loser of a race leaves a node that stays unused.
    fn insert(&self, parent: NameId, text: &[u8], eighths: usize) -> Option<NameId> {
        let take = |used: &AtomicU32, amount: usize, all: usize| {
            let more =
                |used: u32| used.checked_add(amount as u32).filter(|&it| (it as usize) < all / 8 * eighths);
            used.fetch_update(Relaxed, Relaxed, more).ok()
        };
        let length = u8::try_from(text.len()).ok()?;
        let start = take(&self.text_used, text.len(), TEXT_BYTES)?;
        let id = take(&self.last_id, 1, MOST_NAMES)? as NameId + 1;
        self.text[start as usize..].iter().zip(text).for_each(|(place, &byte)| place.store(byte, Relaxed));
        let (node, key) = (self.node(id), key_of(parent, text));
        node.key.store(key, Relaxed);
        node.parent.store(parent, Relaxed);
        node.text_start.store(start, Relaxed);
        node.text_length.store(length, Relaxed);
        self.node(parent).children.fetch_add(1, Relaxed);
        self.slots(key).find_map(|slot| match slot.compare_exchange(0, id, Release, Acquire) {
            Ok(_) => Some(id),
            Err(other) => (self.node(other).key.load(Relaxed) == key).then_some(other),
        })
    }

    /// The row for the names in `directory` that have none.
    fn others_in(&self, mut directory: NameId, claim: Claim) -> NameId {
        while directory != 0 {
            let new = || {
                let id = self.insert(directory, OTHERS.as_bytes(), (claim.limits().1 + 1).min(8))?;
                self.set_kind(
                    id,
                    if self.kind(directory) == kind::SPECIAL { kind::SPECIAL } else { kind::FILE },
                );
                Some(id)
            };
            if let Some(id) = self.find(directory, OTHERS.as_bytes()).or_else(new) {
                return id;
            }
            directory = self.parent(directory);
        }
        ALL_OTHERS
    }

    fn child(&self, directory: NameId, text: &[u8], claim: Claim, is_last: bool) -> Option<NameId> {
        self.find(directory, text).or_else(|| {
            let (most_children, eighths) = claim.limits();
            let most_children = most_children + if is_last { 0 } else { SPARE_CHILDREN };
            // The kernel's own files are many, and say nothing of any storage.
            let is_wanted = self.kind(directory) != kind::SPECIAL && !(is_last && claim == Claim::Missing);
            let has_room = self.node(directory).children.load(Relaxed) < most_children;
            (is_wanted && has_room).then(|| self.insert(directory, text, eighths))?
        })
    }

    /// The row for the path that is made of `parts`, from `start` on. Symbolic links are not followed.
    pub fn name<'a>(&self, start: NameId, parts: impl Iterator<Item = &'a [u8]>, claim: Claim) -> NameId {
        if self.is_folded(start) {
            return start;
        }
        let mut parts = parts.filter(|part| !matches!(part, [] | [b'.'])).peekable();
        let mut id = start;
        while let Some(part) = parts.next() {
            id = match part {
                [b'.', b'.'] => self.parent(id).max(ROOT),
                _ => match self.child(id, part, claim, parts.peek().is_none()) {
                    Some(child) => child,
                    None => return self.others_in(id, claim),
                },
            };
        }
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_table() -> &'static FileTable {
        // SAFETY: zeros are a table, and the memory is never freed.
        let table =
            unsafe { &*std::alloc::alloc_zeroed(std::alloc::Layout::new::<FileTable>()).cast::<FileTable>() };
        table.prepare();
        table
    }

    fn row(table: &FileTable, path: &str, claim: Claim) -> String {
        let id = table.name(ROOT, path.split('/').map(str::as_bytes), claim);
        let ids = std::iter::successors(Some(id), |&id| Some(table.parent(id)).filter(|&parent| parent != 0));
        let mut parts = Vec::from_iter(ids.map(|id| String::from_utf8(table.text(id).collect()).unwrap()));
        parts.reverse();
        parts.join("/")
    }

    #[test]
    fn a_file_has_one_row_however_it_is_spelt_and_a_missing_one_has_none() {
        let table = new_table();
        assert_eq!(row(table, "/a/b", Claim::Missing), "/a/*");
        assert_eq!(row(table, "/../a//./c/../b", Claim::Read), "/a/b");
        assert_eq!(row(table, "/a/b", Claim::Missing), "/a/b");
        assert_eq!(row(table, "/proc/self/maps", Claim::Heavy), "/proc/*");
    }

    #[test]
    fn a_crowded_directory_is_folded_but_for_its_heavy_files_and_its_directories() {
        let table = new_table();
        let rows = Vec::from_iter((0..1000).map(|number| row(table, &format!("/d/{number}"), Claim::Read)));
        assert_eq!([&rows[255], &rows[256], &rows[999]], ["/d/255", "/d/*", "/d/*"]);
        assert_eq!(row(table, "/d/999", Claim::Heavy), "/d/999");
        assert_eq!(row(table, "/d/results/out", Claim::Written), "/d/results/out");
    }

    #[test]
    fn a_table_that_reading_has_filled_still_takes_what_is_written() {
        let table = new_table();
        let rows =
            (0..40_000).map(|number| row(table, &format!("/in/{}/{number}", number / 200), Claim::Read));
        assert_eq!(rows.last().unwrap(), "/in/*");
        assert_eq!(row(table, "/out/result", Claim::Written), "/out/result");
    }

    #[test]
    fn threads_that_add_the_same_names_at_once_get_the_same_rows() {
        let table = new_table();
        let add_all = move || {
            let paths = (0..1000).map(|number| format!("/{}/{number}", number / 50));
            Vec::from_iter(
                paths.map(|path| table.name(ROOT, path.split('/').map(str::as_bytes), Claim::Read)),
            )
        };
        let [one, other] =
            [std::thread::spawn(add_all), std::thread::spawn(add_all)].map(|it| it.join().unwrap());
        assert_eq!(one, other);
    }
}
