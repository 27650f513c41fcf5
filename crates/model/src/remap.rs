//! The new ids of rows that were copied, dropped or moved.

use std::ops::Range;

use crate::ids::{Id, Maybe, Target};

/// What became of the rows of one table.
#[derive(Clone)]
pub(crate) enum Mapping {
    /// Every row was kept, and its id rose by this much.
    Shifted(usize),
    /// Every row was kept. Its id rose `by` this much, and starts again at 0 where it would reach `count`.
    Rotated { by: usize, count: usize },
    /// Only these `rows` were kept, and the first of them has moved `to` here.
    Moved { rows: Range<usize>, to: usize },
    /// The new id of each old row, unless it was dropped. Rows beyond the list count as dropped.
    Listed(Vec<Maybe<u32>>),
}

#[inline]
pub(crate) fn rotated(index: usize, by: usize, count: usize) -> usize {
    (index + by).checked_sub(count).unwrap_or(index + by)
}

impl Mapping {
    pub fn listing<I: Id>(new_ids: impl Iterator<Item = Option<I>>) -> Self {
        Self::Listed(new_ids.map(|id| id.map(|id| id.index() as u32).into()).collect())
    }
}

/// A [`Mapping`] for each table that cells can refer to.
pub struct Remap([Mapping; Target::COUNT]);

impl Remap {
    /// Every row keeps its id.
    pub(crate) fn unchanged() -> Self {
        Self(std::array::from_fn(|_| Mapping::Shifted(0)))
    }

    /// No row has a new id yet.
    pub(crate) fn empty() -> Self {
        Self(std::array::from_fn(|_| Mapping::Listed(Vec::new())))
    }

    /// The new id of a row, unless it was dropped.
    #[inline]
    pub fn get<I: Id>(&self, old: I) -> Option<I> {
        let Some(target) = I::TARGET else { return Some(old) };
        match &self.0[target as usize] {
            Mapping::Shifted(shift) => Some(I::new(old.index() + shift)),
            &Mapping::Rotated { by, count } => Some(I::new(rotated(old.index(), by, count))),
            Mapping::Moved { rows, to } => {
                rows.contains(&old.index()).then(|| I::new(old.index() - rows.start + to))
            }
            Mapping::Listed(new_ids) => Some(I::new(new_ids.get(old.index())?.get()? as usize)),
        }
    }

    /// Says what became of the next row of a table whose mapping is a list.
    #[inline]
    pub(crate) fn push<I: Id>(&mut self, new: Option<I>) {
        if let Some(target) = I::TARGET
            && let Mapping::Listed(new_ids) = &mut self.0[target as usize]
        {
            new_ids.push(new.map(|id| id.index() as u32).into());
        }
    }

    /// Sets the mapping of a table, and returns the one that it had.
    pub(crate) fn replace(&mut self, target: Target, mapping: Mapping) -> Mapping {
        std::mem::replace(&mut self.0[target as usize], mapping)
    }
}
