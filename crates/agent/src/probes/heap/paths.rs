//! One process's call paths: which row of the shared table a sample is charged to.
//!
//! A new path costs the recorder an unwinding, so there is a budget for them. Beyond it, a small block on a path that
//! has not come up before is charged to the last one that ends alike, or else to the last rare one that got a row. So
//! rare paths are sampled more thinly, and the totals stay whole.

use std::sync::atomic::Ordering;

use perfloom_recording_codec::heap_table::{PATHS_PER_PAGE, Path, Table};

use super::fingerprint::Fingerprint;

const MOST_PAGES: usize = 320;

/// The rows beyond these are kept for large blocks and for paths that recur.
const MOST_ROWS_FOR_RARE_PATHS: usize = 256 * PATHS_PER_PAGE;

const INDEX_PAIRS: usize = 1 << 13;
const ENDINGS: usize = 1 << 11;

/// A path that has missed a row this often recurs.
const RECURRENCES: u8 = 3;

/// A block of this size gets a row if at all possible, and one of the next size whatever the budget.
const LARGE_BLOCK: usize = 256 << 10;
const HUGE_BLOCK: usize = 16 << 20;

/// The budget is one rare path and one other in this time. Once a process is past its youth, that grows with its age.
const PATH_PERIOD_NS: u64 = 15_000_000;
const YOUTH_NS: u64 = 30_000_000_000;

/// How many paths may come at once, ahead of the budget.
const RARE_BURST: u64 = 96;
const RECURRING_BURST: u64 = 128;
const LARGE_BURST: u64 = 1024;

/// So many rows are looked at for one that can be used again.
const SEARCHED_ROWS: usize = 256;

/// A position among the rows of this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PathId(pub u16);

#[derive(Clone, Copy)]
struct Miss {
    fingerprint: u16,
    count: u8,
}

#[derive(Clone, Copy)]
struct Ending {
    /// Some bits of the ending's hash, which are never all 0.
    tag: u16,
    path: PathId,
}

/// All zeros are a process without paths.
pub struct Paths {
    rows: usize,
    /// The row at which the search for a spent one goes on.
    next_searched: usize,
    /// The times by which the budget will have paid for the rare paths so far, and for the others. They are apart, so
    /// that the rare ones are never crowded out.
    paid_at: [u64; 2],
    /// The last rare path that got a row. It means nothing while there are no rows.
    last_rare: PathId,
    pages: [u16; MOST_PAGES],
    /// A bit for each row whose stack is still to be sent.
    unsent: [u64; MOST_PAGES],
    misses: [Miss; 256],
    endings: [Ending; ENDINGS],
    /// For each hash, one more than the positions of its last two rows, or 0.
    index: [[u16; 2]; INDEX_PAIRS],
}

/// What is known of a sample when its row is chosen.
pub struct Wanted {
    pub fingerprint: Fingerprint,
    pub size: usize,
    pub now: u64,
    /// The process's place in the table, and its age.
    pub place: usize,
    pub age: u64,
}

impl Paths {
    pub fn row<'a>(&self, table: Table<'a>, PathId(row): PathId) -> &'a Path {
        let row = usize::from(row);
        &table.pages[usize::from(self.pages[row / PATHS_PER_PAGE])][row % PATHS_PER_PAGE]
    }

    /// Returns whether its stack was still to be sent.
    pub fn set_unsent(&mut self, PathId(row): PathId, is_unsent: bool) -> bool {
        let (word, bit) = (&mut self.unsent[usize::from(row) / 64], 1 << (row % 64));
        std::mem::replace(word, if is_unsent { *word | bit } else { *word & !bit }) & bit != 0
    }

    /// The row of the path, and whether it is the path's own. `None` if the table has no room at all.
    pub fn choose(&mut self, table: Table, wanted: &Wanted) -> Option<(PathId, bool)> {
        let Fingerprint { whole, ending } = wanted.fingerprint;
        let hash = whole as usize % INDEX_PAIRS;
        let is_wanted = |&path: &PathId| self.row(table, path).fingerprint.load(Ordering::Relaxed) == whole;
        let mut rows = self.index[hash].iter().filter_map(|row| row.checked_sub(1)).map(PathId);
        if let Some(known) = rows.find(is_wanted) {
            return Some((known, true));
        }
        let (place, tag) = (ending as usize % ENDINGS, (ending >> 48) as u16 | 1);
        let alike = Some(self.endings[place]).filter(|known| known.tag == tag).map(|known| known.path);
        let is_weighty = wanted.size >= LARGE_BLOCK || self.recurs(whole);
        let Some(path) = self.admit(table, wanted, is_weighty, alike.is_some()) else {
            return (self.rows > 0).then_some((alike.unwrap_or(self.last_rare), false));
        };
        self.row(table, path).reset(table.new_key(), whole);
        self.set_unsent(path, true);
        self.index[hash] = [path.0 + 1, self.index[hash][0]];
        self.endings[place] = Ending { tag, path };
        if !is_weighty {
            self.last_rare = path;
        }
        Some((path, true))
    }

    fn recurs(&mut self, fingerprint: u64) -> bool {
        let (miss, fingerprint) =
            (&mut self.misses[(fingerprint >> 56) as usize], (fingerprint >> 32) as u16);
        let earlier = if miss.fingerprint == fingerprint { miss.count } else { 0 };
        *miss = Miss { fingerprint, count: earlier.saturating_add(1) };
        miss.count >= RECURRENCES
    }

    /// A row for a new path, if the budget and the table allow one. Half of the budget for rare paths is left to those
    /// that end like no other.
    fn admit(&mut self, table: Table, wanted: &Wanted, is_weighty: bool, has_alike: bool) -> Option<PathId> {
        let period = PATH_PERIOD_NS * (wanted.age / YOUTH_NS).max(1);
        let paid_at = &mut self.paid_at[usize::from(is_weighty)];
        let owed = paid_at.saturating_sub(wanted.now);
        let burst = match wanted.size {
            HUGE_BLOCK.. => u64::MAX,
            LARGE_BLOCK.. => LARGE_BURST,
            _ if is_weighty => RECURRING_BURST,
            _ if has_alike => RARE_BURST / 2,
            _ => RARE_BURST,
        };
        if owed / period >= burst {
            return None;
        }
        *paid_at = wanted.now + owed.min(LARGE_BURST * period) + period;
        if self.rows >= MOST_ROWS_FOR_RARE_PATHS {
            self.spent_row(table).or_else(|| is_weighty.then(|| self.new_row(table, wanted.place))?)
        } else {
            self.new_row(table, wanted.place).or_else(|| self.spent_row(table))
        }
    }

    fn new_row(&mut self, table: Table, place: usize) -> Option<PathId> {
        if self.rows.is_multiple_of(PATHS_PER_PAGE) {
            let page = self.pages.get_mut(self.rows / PATHS_PER_PAGE)?;
            *page = table.claim_page(place)? as u16;
        }
        self.rows += 1;
        Some(PathId(self.rows as u16 - 1))
    }

    fn spent_row(&mut self, table: Table) -> Option<PathId> {
        (0..SEARCHED_ROWS.min(self.rows)).find_map(|_| {
            self.next_searched = (self.next_searched + 1) % self.rows;
            let path = PathId(self.next_searched as u16);
            (path != self.last_rare && self.row(table, path).is_spent()).then_some(path)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::schedule::mix;
    use super::*;
    use crate::system::map_zeros;

    fn empty(pages: usize) -> (&'static mut Paths, Table<'static>) {
        let memory = |bytes| map_zeros(bytes).unwrap();
        // SAFETY: both mappings are large enough and are never unmapped, and zeros are valid in both.
        unsafe {
            (
                memory(size_of::<Paths>()).cast().as_mut(),
                Table::new(memory(Table::bytes(pages)).as_ptr(), pages),
            )
        }
    }

    fn wanted(path: u64, size: usize, now: u64) -> Wanted {
        Wanted {
            fingerprint: Fingerprint { whole: mix(path + 1), ending: mix(path % 10_000 + 1) },
            size,
            now,
            place: 0,
            age: 0,
        }
    }

    #[test]
    fn beyond_the_budget_only_large_blocks_and_paths_that_recur_get_rows() {
        let (paths, table) = empty(8);
        let mut is_own = |path, size| paths.choose(table, &wanted(path, size, 0)).unwrap().1;
        assert_eq!((0..1000).filter(|&path| is_own(path, 16)).count() as u64, RARE_BURST);
        assert!(is_own(0, 16) && is_own(2000, LARGE_BLOCK));
        assert_eq!([(); 4].map(|()| is_own(3000, 16)), [false, false, true, true]);
        assert_eq!(paths.choose(table, &wanted(10_007, 16, 0)), Some((PathId(7), false)));
    }

    #[test]
    fn a_full_table_gives_away_only_a_row_that_holds_nothing_and_has_been_logged() {
        let (paths, table) = empty(1);
        let mut choose = |path| paths.choose(table, &wanted(path, 16, path * PATH_PERIOD_NS)).unwrap();
        for path in 0..64 {
            table.pages[0][usize::from(choose(path).0.0)].count_allocations(16, 1);
        }
        assert_eq!(choose(100), (PathId(63), false));
        let logged = &table.pages[0][5];
        logged.note_logged(&logged.read().unwrap());
        assert_eq!(choose(101), (PathId(5), true));
    }
}
