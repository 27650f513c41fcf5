//! Typed 32-bit row numbers, so that an id of one table cannot index another.

use std::fmt;
use std::ops::Range;

use arrow_array::types::UInt32Type;
use bytemuck::{Pod, Zeroable};

use crate::column::Cell;

/// The number of a row.
pub trait Id: Copy + Ord {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Tables that nothing points into are indexed by plain position.
impl Id for usize {
    #[inline]
    fn new(index: usize) -> Self {
        index
    }

    #[inline]
    fn index(self) -> usize {
        self
    }
}

/// The ids of a range of rows.
pub fn ids<I: Id>(rows: Range<usize>) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone {
    rows.map(I::new)
}

const NONE: u32 = u32::MAX;

/// An optional id in four bytes.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, serde::Serialize, serde::Deserialize,
)]
#[repr(transparent)]
pub struct Maybe<I>(I);

impl<I: Id> Maybe<I> {
    #[inline]
    pub fn none() -> Self {
        Self(I::new(NONE as usize))
    }

    #[inline]
    pub fn get(self) -> Option<I> {
        (self.0.index() != NONE as usize).then_some(self.0)
    }
}

impl<I: Id> Default for Maybe<I> {
    fn default() -> Self {
        Self::none()
    }
}

impl<I: Id> From<I> for Maybe<I> {
    #[inline]
    fn from(id: I) -> Self {
        Self(id)
    }
}

impl<I: Id> From<Option<I>> for Maybe<I> {
    #[inline]
    fn from(id: Option<I>) -> Self {
        id.map_or_else(Self::none, Self)
    }
}

impl<I: Id + fmt::Debug> fmt::Debug for Maybe<I> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl<I: Id + Cell> Cell for Maybe<I> {
    type Arrow = I::Arrow;
    const NULLABLE: bool = true;

    #[inline]
    fn is_null(self) -> bool {
        self.get().is_none()
    }

    #[inline]
    fn is_sound(self, rows: &RowCounts) -> bool {
        self.is_null() | self.0.is_sound(rows)
    }

    #[inline]
    fn remap(self, map: &Remap) -> Option<Self> {
        Some(self.get().and_then(|id| id.remap(map)).into())
    }
}

macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl Id for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

macro_rules! row_ids {
    ($($name:ident in $table:ident),* $(,)?) => {
        /// The length of each table that ids point into.
        pub struct RowCounts {
            $(pub(crate) $table: usize,)*
        }

        /// For each table, the new id of every old row that was kept.
        #[derive(Default)]
        pub struct Remap {
            $(pub(crate) $table: Vec<Maybe<$name>>,)*
        }

        $(
            id_type!(#[doc = concat!("A row of `", stringify!($table), "`.")] $name);

            impl Cell for $name {
                type Arrow = UInt32Type;

                #[inline]
                fn is_sound(self, rows: &RowCounts) -> bool {
                    self.index() < rows.$table
                }

                #[inline]
                fn remap(self, map: &Remap) -> Option<Self> {
                    map.$table.get(self.index())?.get()
                }
            }
        )*
    };
}

row_ids! {
    StrId in strings,
    ClockId in clocks,
    TrackId in tracks,
    LabelId in labels,
    SpanId in spans,
    WaitId in waits,
    SeriesId in series,
    ScopeId in scopes,
    ContextId in contexts,
    MetricId in metrics,
}

impl StrId {
    /// The empty string, which every profile holds first. It stands for "no text".
    pub const EMPTY: Self = Self(0);
}

id_type! {
    /// A process of a parallel job, as its launcher numbers it.
    Rank
}

impl Cell for Rank {
    type Arrow = UInt32Type;
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
