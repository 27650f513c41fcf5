//! What a column can hold, and what each type of cell needs when rows are checked or renumbered.

use arrow_array::types::{ArrowPrimitiveType, Float64Type, Int64Type, UInt8Type, UInt32Type, UInt64Type};
use bytemuck::Pod;

use crate::ids::{Maybe, Nullable, StoredId, Target};
use crate::remap::Remap;
use crate::time::{Logged, RemoteTime, TIME_LIMIT};

/// The length of each table that cells can refer to.
#[derive(Default)]
pub struct RowCounts([usize; Target::COUNT]);

impl RowCounts {
    pub(crate) fn set(&mut self, target: Target, rows: usize) {
        self.0[target as usize] = rows;
    }
}

/// Plain data with the layout of an Arrow primitive.
pub trait Cell: Pod + Send + Sync {
    type Arrow: ArrowPrimitiveType<Native: Pod>;
    const NULLABLE: bool = false;
    /// The table whose rows it refers to, if it is an id.
    const REFERS_TO: Option<Target> = None;

    fn is_null(self) -> bool {
        false
    }

    /// Whether analyses can use the value without a check of their own.
    fn is_valid(self, _rows: &RowCounts) -> bool {
        true
    }

    /// The value after rows were copied, or `None` if it needs a row that was dropped.
    fn remap(self, _map: &Remap) -> Option<Self> {
        Some(self)
    }

    /// The value after the table that it refers to was sorted. `positions` has each old row's new one.
    fn renumber(self, _positions: &[u32]) -> Self {
        self
    }
}

impl Cell for i64 {
    type Arrow = Int64Type;

    #[inline]
    fn is_valid(self, _: &RowCounts) -> bool {
        (-2 * TIME_LIMIT..=2 * TIME_LIMIT).contains(&self)
    }
}

impl Cell for Logged {
    type Arrow = Int64Type;

    #[inline]
    fn is_valid(self, rows: &RowCounts) -> bool {
        self.0.is_valid(rows)
    }
}

impl Cell for RemoteTime {
    type Arrow = Int64Type;

    #[inline]
    fn is_valid(self, rows: &RowCounts) -> bool {
        self.on_its_clock().is_valid(rows)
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

impl<I: StoredId> Cell for I {
    type Arrow = UInt32Type;
    const REFERS_TO: Option<Target> = I::TARGET;

    #[inline]
    fn is_valid(self, rows: &RowCounts) -> bool {
        I::TARGET.is_none_or(|target| self.index() < rows.0[target as usize])
    }

    #[inline]
    fn remap(self, map: &Remap) -> Option<Self> {
        map.get(self)
    }

    #[inline]
    fn renumber(self, positions: &[u32]) -> Self {
        I::new(positions[self.index()] as usize)
    }
}

/// An optional reference to a row that was dropped becomes "none", and its own row stays.
impl<T: Cell + Nullable> Cell for Maybe<T> {
    type Arrow = T::Arrow;
    const NULLABLE: bool = true;
    const REFERS_TO: Option<Target> = T::REFERS_TO;

    #[inline]
    fn is_null(self) -> bool {
        self.get().is_none()
    }

    #[inline]
    fn is_valid(self, rows: &RowCounts) -> bool {
        // Both sides are always worked out, so that a loop over a column has no branch.
        self.is_null() | bytemuck::cast::<Self, T>(self).is_valid(rows)
    }

    #[inline]
    fn remap(self, map: &Remap) -> Option<Self> {
        Some(self.get().and_then(|value| value.remap(map)).into())
    }

    #[inline]
    fn renumber(self, positions: &[u32]) -> Self {
        self.get().map(|value| value.renumber(positions)).into()
    }
}
