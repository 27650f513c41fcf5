//! A typed slice over bytes that are either owned or memory-mapped.

use std::marker::PhantomData;
use std::ops::{Deref, Index};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, Float64Type, Int64Type, UInt8Type, UInt32Type, UInt64Type};
use arrow_array::{ArrayRef, PrimitiveArray};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use bytemuck::Pod;

use crate::TIME_LIMIT;
use crate::ids::{Id, Remap, RowCounts};

/// What a column can hold: plain data with the layout of an Arrow primitive.
pub trait Cell: Pod + Send + Sync {
    type Arrow: ArrowPrimitiveType<Native: Pod>;
    const NULLABLE: bool = false;

    fn is_null(self) -> bool {
        false
    }

    /// Whether analyses can use the value without a check of their own.
    fn is_sound(self, _rows: &RowCounts) -> bool {
        true
    }

    /// The value after rows were renumbered, or `None` if it needs a row that was dropped.
    fn remap(self, _map: &Remap) -> Option<Self> {
        Some(self)
    }
}

impl Cell for i64 {
    type Arrow = Int64Type;

    fn is_sound(self, _: &RowCounts) -> bool {
        (-2 * TIME_LIMIT..=2 * TIME_LIMIT).contains(&self)
    }
}

impl Cell for u64 {
    type Arrow = UInt64Type;
}

impl Cell for u32 {
    type Arrow = UInt32Type;
}

impl Cell for u8 {
    type Arrow = UInt8Type;
}

impl Cell for f64 {
    type Arrow = Float64Type;
}

/// One field of every row of a table, indexed by that table's id type `I`.
pub struct Column<I, T: Cell> {
    values: ScalarBuffer<<T::Arrow as ArrowPrimitiveType>::Native>,
    index: PhantomData<I>,
}

impl<I, T: Cell> Column<I, T> {
    pub(crate) fn to_arrow(&self) -> ArrayRef {
        let nulls = (T::NULLABLE && self.iter().any(|cell| cell.is_null()))
            .then(|| self.iter().map(|cell| !cell.is_null()).collect::<NullBuffer>());
        Arc::new(PrimitiveArray::<T::Arrow>::new(self.values.clone(), nulls))
    }

    /// Null slots hold the cell's own "none" value, so the validity bitmap is not consulted.
    pub(crate) fn from_arrow(array: &ArrayRef) -> Option<Self> {
        Some(Self { values: array.as_primitive_opt::<T::Arrow>()?.values().clone(), index: PhantomData })
    }

    pub(crate) fn is_sound(&self, rows: &RowCounts) -> bool {
        // No early exit, so that the loop vectorises.
        self.iter().fold(true, |sound, cell| sound & cell.is_sound(rows))
    }
}

impl<I, T: Cell> From<Vec<T>> for Column<I, T> {
    fn from(cells: Vec<T>) -> Self {
        Self { values: bytemuck::cast_vec(cells).into(), index: PhantomData }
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
