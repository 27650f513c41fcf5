//! Typed 32-bit row numbers, so that an id of one table cannot index another.

use std::fmt;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// The most rows that a table may have. The one number that is left stands for "no row".
pub const MAX_ROWS: u64 = u32::MAX as u64;

/// A table would have more than [`MAX_ROWS`] rows, so its ids would not fit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "this profile has {rows} rows of {table}, and perfloom holds at most {MAX_ROWS}; \
     name fewer files at a time, or measure a shorter run"
)]
pub struct TooManyRows {
    pub table: &'static str,
    pub rows: u64,
}

impl TooManyRows {
    pub(crate) fn check(table: &'static str, rows: u64) -> Result<(), Self> {
        if rows > MAX_ROWS { Err(Self { table, rows }) } else { Ok(()) }
    }
}

/// The number of a row.
pub trait Id: Copy + Ord {
    /// Which table it numbers the rows of, if cells can refer to that table.
    const TARGET: Option<Target> = None;

    /// An index that does not fit gives the highest number, and never wraps around to another row's.
    /// Only a draft can be that long, and its builder then refuses to finish.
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

/// An id that is four bytes long, so that a column can hold it.
pub trait StoredId: Id + Pod + Send + Sync {}

/// The ids of a range of rows.
pub fn ids<I: Id>(rows: Range<usize>) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone {
    rows.map(I::new)
}

/// A type that can spare one value to mean "none".
pub trait Nullable: Copy + PartialEq {
    const NULL: Self;
}

impl Nullable for u32 {
    const NULL: Self = Self::MAX;
}

impl Nullable for u64 {
    const NULL: Self = Self::MAX;
}

/// An optional id or number that is no larger than the value itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, Serialize, Deserialize)]
#[repr(transparent)]
pub struct Maybe<T>(T);

impl<T: Nullable> Maybe<T> {
    #[inline]
    pub fn none() -> Self {
        Self(T::NULL)
    }

    #[inline]
    pub fn get(self) -> Option<T> {
        (self.0 != T::NULL).then_some(self.0)
    }
}

impl<T: Nullable> Default for Maybe<T> {
    fn default() -> Self {
        Self::none()
    }
}

impl<T: Nullable> From<T> for Maybe<T> {
    #[inline]
    fn from(value: T) -> Self {
        Self(value)
    }
}

impl<T: Nullable> From<Option<T>> for Maybe<T> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or_else(Self::none, Self)
    }
}

impl<T: Nullable + fmt::Debug> fmt::Debug for Maybe<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.get().fmt(f)
    }
}

macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident, $target:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
        #[derive(Serialize, Deserialize)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl Id for $name {
            const TARGET: Option<Target> = $target;

            #[inline]
            fn new(index: usize) -> Self {
                Self(u32::try_from(index).unwrap_or(u32::MAX))
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl StoredId for $name {}

        impl Nullable for $name {
            const NULL: Self = Self(u32::NULL);
        }
    };
}

macro_rules! row_ids {
    ($($name:ident),* $(,)?) => {
        /// A table that cells can refer to, named by the type of its ids.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(clippy::enum_variant_names)]
        pub enum Target {
            $($name,)*
        }

        impl Target {
            pub(crate) const COUNT: usize = [$(Self::$name),*].len();
        }

        $(id_type!(#[doc = "A row of the table that is declared with this id."] $name, Some(Target::$name));)*
    };
}

// A table needs an entry here only if cells refer to its rows.
row_ids! {
    StrId,
    ClockId,
    TrackId,
    LabelId,
    SpanId,
    WaitId,
    SeriesId,
    ScopeId,
    ContextId,
    MetricId,
}

impl StrId {
    /// The empty string, which every profile holds first. It stands for "no text".
    pub const EMPTY: Self = Self(0);
}

id_type! {
    /// A process of a parallel job, as its launcher numbers it.
    Rank, None
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
