//! Stable orderings of rows, fast for the nearly sorted tables that readers produce.

use std::ops::Range;

use rayon::prelude::*;

use crate::ids::Id;

/// Below this many rows, handing work to other threads costs more than it saves.
pub(crate) const PARALLEL_ROWS: usize = 1 << 14;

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

/// As [`by_owner_then`], or `None` if the rows are in that order already.
pub(crate) fn order_unless_sorted<I: Id + Sync, K: Ord>(
    owners: &[I],
    key: impl Fn(usize) -> K + Sync,
) -> Option<Vec<u32>> {
    if (0..owners.len()).is_sorted_by_key(|row| (owners[row], key(row))) {
        return None;
    }
    let has_further_keys = size_of::<K>() > 0;
    Some(if has_further_keys { by_owner_then(owners, key) } else { by_owner(owners) })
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
pub(crate) fn positions(order: &[u32]) -> Vec<u32> {
    let mut positions = vec![0; order.len()];
    for (position, &row) in order.iter().enumerate() {
        positions[row as usize] = position as u32;
    }
    positions
}

/// The rows of a sorted column that equal `key`.
pub(crate) fn equal_range<T: Ord + Copy>(sorted: &[T], key: T) -> Range<usize> {
    let start = sorted.partition_point(|&cell| cell < key);
    // Runs are short in most tables, so the search gallops before it bisects.
    let mut reach = 1;
    while start + reach < sorted.len() && sorted[start + reach] == key {
        reach *= 2;
    }
    let candidates = &sorted[start..sorted.len().min(start + reach)];
    start..start + candidates.partition_point(|&cell| cell == key)
}
