//! A typed slice over bytes that are either owned or memory-mapped.

use std::marker::PhantomData;
use std::ops::{Deref, Index};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ArrowPrimitiveType;
use arrow_array::{ArrayRef, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use crate::cell::{Cell, RowCounts};
use crate::ids::Id;

/// Room that a vector never used still counts against `ulimit`, and takes room on disk if it is in a file.
const MOST_UNUSED_BYTES: usize = 1 << 20;

/// One field of every row of a table, indexed by that table's id type `I`.
pub struct Column<I, T: Cell> {
    values: ScalarBuffer<<T::Arrow as ArrowPrimitiveType>::Native>,
    index: PhantomData<I>,
}

impl<I, T: Cell> Column<I, T> {
    pub(crate) fn to_arrow(&self) -> ArrayRef {
        let nulls = (T::NULLABLE && self.iter().any(|cell| cell.is_null())).then(|| {
            let cells: &[T] = self;
            NullBuffer::new(BooleanBuffer::collect_bool(cells.len(), |row| !cells[row].is_null()))
        });
        Arc::new(PrimitiveArray::<T::Arrow>::new(self.values.clone(), nulls))
    }

    /// Null slots hold the cell's own "none" value, so the validity bitmap is not consulted.
    pub(crate) fn from_arrow(array: &ArrayRef) -> Option<Self> {
        Some(Self { values: array.as_primitive_opt::<T::Arrow>()?.values().clone(), index: PhantomData })
    }

    pub(crate) fn is_valid(&self, rows: &RowCounts) -> bool {
        // The loop has no early exit, so that it vectorises.
        self.iter().fold(true, |are_valid, cell| are_valid & cell.is_valid(rows))
    }
}

impl<I, T: Cell> From<Vec<T>> for Column<I, T> {
    fn from(mut cells: Vec<T>) -> Self {
        if size_of::<T>() * (cells.capacity() - cells.len()) > MOST_UNUSED_BYTES {
            cells.shrink_to_fit();
        }
        Self { values: bytemuck::cast_vec(cells).into(), index: PhantomData }
    }
}

impl<I, T: Cell> FromIterator<T> for Column<I, T> {
    fn from_iter<C: IntoIterator<Item = T>>(cells: C) -> Self {
        Vec::from_iter(cells).into()
    }
}

impl<I, T: Cell> Default for Column<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T: Cell> Clone for Column<I, T> {
    fn clone(&self) -> Self {
        Self { values: self.values.clone(), index: PhantomData }
    }
}

impl<I, T: Cell> Deref for Column<I, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.values)
    }
}

impl<I: Id, T: Cell> Index<I> for Column<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.deref()[id.index()]
    }
}
