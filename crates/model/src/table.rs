//! The macro that declares tables, and the traits through which all else treats any table alike.
//!
//! Sorting (`finish.rs`), merging and selecting (`copy.rs`), dividing (`parts.rs`) and the store with its
//! checks each go over every declared table, so a new table cannot be forgotten by any of them.

use arrow_array::{ArrayRef, RecordBatch};

use crate::cell::RowCounts;
use crate::ids::{Id, SeriesId, SpanId, Target, TrackId};
use crate::remap::Remap;
use crate::time::Window;

/// What a table holds, which decides who has its rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    /// The table names or describes things. Every part of a divided profile has all of it.
    Names,
    /// The table grows with the run. Each part of a divided profile has the rows of its own tracks.
    Events,
    /// As `Events`, and it may be left out where only times are asked for.
    Details,
}

/// The row through which another row belongs to a track.
pub(crate) enum Owner {
    Track(TrackId),
    Span(SpanId),
    Series(SeriesId),
}

impl From<TrackId> for Owner {
    fn from(track: TrackId) -> Self {
        Self::Track(track)
    }
}

impl From<SpanId> for Owner {
    fn from(span: SpanId) -> Self {
        Self::Span(span)
    }
}

impl From<SeriesId> for Owner {
    fn from(series: SeriesId) -> Self {
        Self::Series(series)
    }
}

/// A column as the store writes it.
pub(crate) struct ArrowColumn {
    pub name: &'static str,
    pub array: ArrayRef,
    pub is_nullable: bool,
}

/// A finished table.
pub(crate) trait Table: Clone + Default + FromIterator<Self::Row> {
    type Row: Copy;
    type Id: Id;
    type Draft: Draft<Table = Self>;

    const NAME: &'static str;
    const CONTENT: Content;
    const COLUMNS: &'static [&'static str];
    /// For each column, the table that it refers to.
    #[cfg(test)]
    const REFERS_TO: &'static [Option<Target>];

    fn row_count(&self) -> usize;

    /// The size of all cells.
    fn bytes(&self) -> usize;

    fn row(&self, index: usize) -> Self::Row;

    /// The row with the ids that `map` gives, or `None` if it needs a row that was dropped.
    fn remap(row: Self::Row, map: &Remap) -> Option<Self::Row>;

    /// The part of the row that lies in the window of its track. A row without times is kept whole.
    fn trim(row: Self::Row, window_of: impl FnOnce(Owner) -> Option<Window>) -> Option<Self::Row>;

    fn to_arrow(&self) -> Vec<ArrowColumn>;

    /// A column that `batch` lacks gets its default. The error names one that has another type.
    fn from_arrow(batch: &RecordBatch) -> Result<Self, &'static str>;

    /// The name of a column that holds a value out of range.
    fn invalid_column(&self, rows: &RowCounts) -> Option<&'static str>;

    /// Whether the rows are sorted as declared, and the times within each row ascend.
    fn is_in_order(&self) -> bool;
}

/// A table while its rows are being gathered.
pub(crate) trait Draft: Default + Send {
    type Table: Table;

    fn add(&mut self, row: <Self::Table as Table>::Row) -> <Self::Table as Table>::Id;

    /// Sorts the rows as declared; those that tie keep their order. If any moved, it returns the old
    /// position of each.
    fn sort(&mut self) -> Option<Vec<u32>>;

    /// Follows the rows of `target` to their new `positions`.
    fn renumber(&mut self, target: Target, positions: &[u32]);

    fn finish(self) -> Self::Table;
}

/// Declares the tables of a profile. Each entry reads:
///
/// ```text
/// field: Table of Row by Id, drafted in Draft,
/// holding Names | Events | Details,                  see `Content`
/// sorted by owner, column...;                        optional; the first column is an id
/// trimmed by column... of owner;                     optional; the row's times, ascending
/// { column: Cell, column: Cell = default, ... }
/// ```
///
/// A column may refer only to its own table and to those declared before it. A row is dropped with any
/// row that it refers to, unless the column is a `Maybe`.
///
/// It also makes two macros. `for_each_table!(each)` calls `each!(field)` for every table in order, and
/// `with_all_tables!(all)` calls `all!` once, on the list of them as `field: Table, Draft;`.
macro_rules! tables {
    ($(
        $(#[doc = $doc:literal])*
        $(#[cfg($condition:meta)])?
        $field:ident: $table:ident of $row:ident by $id:ty, drafted in $draft:ident,
        holding $content:ident,
        $(sorted by $($key:ident),+;)?
        $(trimmed by $($time:ident),+ of $owner:ident;)?
        { $($columns:tt)* }
    )*) => {
        $(
            $(#[cfg($condition)])?
            crate::table::table! {
                $(#[doc = $doc])*
                $field, $table, $row, $id, $draft, $content,
                [$($($key),+)?], [$($owner: $($time),+)?],
                { $($columns)* }
            }
        )*

        macro_rules! for_each_table {
            ($each:ident) => { $($(#[cfg($condition)])? $each!($field);)* };
        }

        macro_rules! with_all_tables {
            ($all:ident) => { $all! { $($(#[cfg($condition)])? $field: $table, $draft;)* } };
        }

        pub(crate) use {for_each_table, with_all_tables};
    };
}

/// The declared default of a column, or else that of its type.
macro_rules! or_default {
    () => {
        Default::default()
    };
    ($declared:expr) => {
        $declared
    };
}

/// Makes the row type, the table and the draft of one entry of [`tables`].
macro_rules! table {
    (
        $(#[doc = $doc:literal])*
        $name:ident, $table:ident, $row:ident, $id:ty, $draft:ident, $content:ident,
        [$($first_key:ident $(, $key:ident)*)?], [$($owner:ident: $($time:ident),+)?],
        {$(
            $(#[doc = $column_doc:literal])*
            $(#[cfg($condition:meta)])?
            $column:ident: $cell:ty $(= $default:expr)?,
        )*}
    ) => {
        $(#[doc = $doc])*
        #[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        pub struct $row {
            $($(#[doc = $column_doc])* $(#[cfg($condition)])? pub $column: $cell,)*
        }

        #[doc = concat!("Every [`", stringify!($row), "`] of a profile, as columns.")]
        #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
        pub struct $table {
            $($(#[cfg($condition)])? pub $column: crate::column::Column<$id, $cell>,)*
        }

        #[doc = concat!("[`", stringify!($table), "`] while they are being gathered.")]
        #[derive(Default)]
        pub struct $draft {
            $($(#[cfg($condition)])? pub $column: Vec<$cell>,)*
        }

        const _: () = {
            use crate::cell::{Cell, RowCounts};
            use crate::column::Column;
            use crate::ids::{Id, Target, ids};
            use crate::remap::Remap;
            use crate::table::{ArrowColumn, Content, Draft, Owner, Table, or_default};
            use crate::time::Window;

            #[allow(clippy::derivable_impls, reason = "some columns declare a default")]
            impl Default for $row {
                fn default() -> Self {
                    Self { $($(#[cfg($condition)])? $column: or_default!($($default)?),)* }
                }
            }

            impl $table {
                #[inline]
                pub fn len(&self) -> usize {
                    [$($(#[cfg($condition)])? self.$column.len()),*][0]
                }

                pub fn is_empty(&self) -> bool {
                    self.len() == 0
                }

                #[inline]
                pub fn get(&self, id: $id) -> $row {
                    $row { $($(#[cfg($condition)])? $column: self.$column[id],)* }
                }

                pub fn ids(&self) -> impl DoubleEndedIterator<Item = $id> + ExactSizeIterator + Clone + use<> {
                    ids(0..self.len())
                }

                pub fn rows(&self) -> impl DoubleEndedIterator<Item = $row> + ExactSizeIterator + Clone {
                    self.ids().map(|id| self.get(id))
                }
            }

            impl $draft {
                #[inline]
                pub fn len(&self) -> usize {
                    [$($(#[cfg($condition)])? self.$column.len()),*][0]
                }

                pub fn is_empty(&self) -> bool {
                    self.len() == 0
                }

                #[inline]
                pub fn push(&mut self, row: $row) -> $id {
                    let id = <$id>::new(self.len());
                    $($(#[cfg($condition)])? self.$column.push(row.$column);)*
                    id
                }

                #[inline]
                pub fn get(&self, id: $id) -> $row {
                    $row { $($(#[cfg($condition)])? $column: self.$column[id.index()],)* }
                }

                pub fn reserve(&mut self, rows: usize) {
                    $($(#[cfg($condition)])? self.$column.reserve(rows);)*
                }

                /// Puts old row `order[i]` at position `i`, a column at a time to keep the peak low.
                /// Columns that are yet to be worked out are empty, and stay so.
                pub(crate) fn reorder(&mut self, order: &[u32]) {
                    $(
                        $(#[cfg($condition)])?
                        if !self.$column.is_empty() {
                            self.$column = crate::sort::gather(&self.$column, order);
                        }
                    )*
                }
            }

            /// The rows must be in the table's order.
            impl FromIterator<$row> for $table {
                fn from_iter<R: IntoIterator<Item = $row>>(rows: R) -> Self {
                    let mut draft = $draft::default();
                    for row in rows {
                        draft.push(row);
                    }
                    draft.finish()
                }
            }

            #[allow(unused_mut, unused_variables, reason = "a table need not be sorted, nor have times")]
            impl Table for $table {
                type Row = $row;
                type Id = $id;
                type Draft = $draft;

                const NAME: &'static str = stringify!($name);
                const CONTENT: Content = Content::$content;
                const COLUMNS: &'static [&'static str] = &[$($(#[cfg($condition)])? stringify!($column)),*];
                #[cfg(test)]
                const REFERS_TO: &'static [Option<Target>] = &[$($(#[cfg($condition)])? <$cell>::REFERS_TO),*];

                fn row_count(&self) -> usize {
                    self.len()
                }

                #[inline]
                fn row(&self, index: usize) -> $row {
                    self.get(<$id>::new(index))
                }

                #[inline]
                fn remap(row: $row, map: &Remap) -> Option<$row> {
                    Some($row { $($(#[cfg($condition)])? $column: row.$column.remap(map)?,)* })
                }

                #[inline]
                fn trim(mut row: $row, window_of: impl FnOnce(Owner) -> Option<Window>) -> Option<$row> {
                    $(
                        let window = window_of(row.$owner.into())?;
                        let times = [$(row.$time),+];
                        if !window.touches(times[0], times[times.len() - 1]) {
                            return None;
                        }
                        $(row.$time = window.clamp(row.$time);)+
                    )?
                    Some(row)
                }

                fn bytes(&self) -> usize {
                    [$($(#[cfg($condition)])? size_of_val::<[$cell]>(&self.$column),)*].iter().sum()
                }

                fn to_arrow(&self) -> Vec<ArrowColumn> {
                    vec![$(
                        $(#[cfg($condition)])?
                        ArrowColumn {
                            name: stringify!($column),
                            array: self.$column.to_arrow(),
                            is_nullable: <$cell>::NULLABLE,
                        },
                    )*]
                }

                fn from_arrow(batch: &arrow_array::RecordBatch) -> Result<Self, &'static str> {
                    let defaults = $row::default();
                    Ok(Self {$(
                        $(#[cfg($condition)])?
                        $column: match batch.column_by_name(stringify!($column)) {
                            Some(array) => Column::from_arrow(array).ok_or(stringify!($column))?,
                            None => vec![defaults.$column; batch.num_rows()].into(),
                        },
                    )*})
                }

                fn invalid_column(&self, rows: &RowCounts) -> Option<&'static str> {
                    $(
                        $(#[cfg($condition)])?
                        if !self.$column.is_valid(rows) {
                            return Some(stringify!($column));
                        }
                    )*
                    None
                }

                fn is_in_order(&self) -> bool {
                    let mut is_in_order = true;
                    $(
                        is_in_order &= (self.ids())
                            .is_sorted_by_key(|id| (self.$first_key[id], $(self.$key[id],)*));
                    )?
                    $(is_in_order &= self.ids().all(|id| [$(self.$time[id]),+].is_sorted());)?
                    is_in_order
                }
            }

            #[allow(unused_mut, unused_assignments, reason = "a table need not be sorted")]
            impl Draft for $draft {
                type Table = $table;

                #[inline]
                fn add(&mut self, row: $row) -> $id {
                    self.push(row)
                }

                fn finish(self) -> $table {
                    $table { $($(#[cfg($condition)])? $column: self.$column.into(),)* }
                }

                fn sort(&mut self) -> Option<Vec<u32>> {
                    let mut moved = None;
                    $(
                        #[allow(unused_variables, clippy::unused_unit, reason = "there may be no further key")]
                        let further_keys = |row: usize| ($(self.$key[row],)*);
                        moved = crate::sort::order_unless_sorted(&self.$first_key, further_keys);
                    )?
                    moved.inspect(|order: &Vec<u32>| self.reorder(order))
                }

                fn renumber(&mut self, target: Target, positions: &[u32]) {
                    $(
                        $(#[cfg($condition)])?
                        if <$cell>::REFERS_TO == Some(target) {
                            self.$column.iter_mut().for_each(|cell| *cell = cell.renumber(positions));
                        }
                    )*
                }
            }
        };
    };
}

pub(crate) use {or_default, table, tables};
