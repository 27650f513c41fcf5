//! Stable orderings of rows, fast for the nearly sorted tables that readers produce.

use rayon::prelude::*;

use crate::Id;

/// Below this many rows, handing work to other threads costs more than it saves.
const PARALLEL_ROWS: usize = 1 << 14;

pub(crate) fn gather<T: Copy + Send + Sync>(cells: &[T], order: &[u32]) -> Vec<T> {
    order.par_iter().with_min_len(PARALLEL_ROWS).map(|&row| cells[row as usize]).collect()
}

/// The rows in order of `owners`, by a counting sort. Rows of one owner keep their order.
pub(crate) fn by_owner<I: Id>(owners: &[I]) -> Vec<u32> {
    let mut next = vec![0u32; owners.iter().max().map_or(0, |owner| owner.index() + 2)];
    for owner in owners {
        next[owner.index() + 1] += 1;
    }
    for slot in 1..next.len() {
        next[slot] += next[slot - 1];
    }
    let mut order = vec![0; owners.len()];
    for (row, owner) in owners.iter().enumerate() {
        order[next[owner.index()] as usize] = row as u32;
        next[owner.index()] += 1;
    }
    order
}

/// The rows in order of `owners`, then of `key`, then as they were.
pub(crate) fn by_owner_then<I: Id + Sync, K: Ord>(owners: &[I], key: impl Fn(usize) -> K + Sync) -> Vec<u32> {
    let mut order = by_owner(owners);
    within_owners(&mut order, owners, key);
    order
}

/// Sorts the rows of each owner by `key`, given that they are next to each other in `order`.
pub(crate) fn within_owners<I: Id + Sync, K: Ord>(
    order: &mut [u32],
    owners: &[I],
    key: impl Fn(usize) -> K + Sync,
) {
    let same_owner = |a: &u32, b: &u32| owners[*a as usize] == owners[*b as usize];
    let sort = |rows: &mut [u32]| match rows.len() {
        ..PARALLEL_ROWS => rows.sort_by_key(|&row| key(row as usize)),
        _ if rows.is_sorted_by_key(|&row| key(row as usize)) => {}
        _ => rows.par_sort_by_key(|&row| key(row as usize)),
    };
    order.par_chunk_by_mut(same_owner).for_each(sort);
}

/// For each old row, its position in `order`.
pub(crate) fn positions<I: Id>(order: &[u32]) -> Vec<I> {
    let mut positions = vec![I::new(0); order.len()];
    for (position, &row) in order.iter().enumerate() {
        positions[row as usize] = I::new(position);
    }
    positions
}
