//! Builds a record batch from rows, a column at a time.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, LargeStringArray, RecordBatch};
use perfloom_model::{Id, Maybe, Nullable};

/// A whole number that a column can hold, or null.
pub trait Integer {
    fn to_i64(self) -> Option<i64>;
}

impl Integer for i64 {
    fn to_i64(self) -> Option<i64> {
        Some(self)
    }
}

impl Integer for u64 {
    fn to_i64(self) -> Option<i64> {
        Some(self.try_into().unwrap_or(i64::MAX))
    }
}

impl Integer for u32 {
    fn to_i64(self) -> Option<i64> {
        Some(self.into())
    }
}

impl<I: Id + Nullable> Integer for Maybe<I> {
    fn to_i64(self) -> Option<i64> {
        self.get().map(|id| id.index() as i64)
    }
}

impl<T: Integer> Integer for Option<T> {
    fn to_i64(self) -> Option<i64> {
        self?.to_i64()
    }
}

/// A table's rows, in order. There is at least one batch, so that the columns are known.
pub type Batches<'a> = Box<dyn Iterator<Item = RecordBatch> + 'a>;

/// Holds no more than `most` of the `rows` at a time.
pub fn in_batches<'a, R: 'a>(
    rows: impl Iterator<Item = R> + 'a,
    most: usize,
    columns: impl Fn(&[R]) -> RecordBatch + 'a,
) -> Batches<'a> {
    let mut rows = rows.fuse();
    let mut take = move || Vec::from_iter(rows.by_ref().take(most));
    let (first, later) = (take(), std::iter::repeat_with(take).take_while(|rows| !rows.is_empty()));
    Box::new(std::iter::once(first).chain(later).map(move |rows| columns(&rows)))
}

pub struct Table<'a, R> {
    rows: &'a [R],
    columns: Vec<(&'static str, ArrayRef)>,
}

impl<'a, R> Table<'a, R> {
    pub fn of(rows: &'a [R]) -> Self {
        Self { rows, columns: Vec::new() }
    }

    fn column(mut self, name: &'static str, array: ArrayRef) -> Self {
        self.columns.push((name, array));
        self
    }

    pub fn int<T: Integer>(self, name: &'static str, cell: impl Fn(&'a R) -> T) -> Self {
        let array: Int64Array = self.rows.iter().map(|row| cell(row).to_i64()).collect();
        self.column(name, Arc::new(array))
    }

    pub fn id<I: Id>(self, name: &'static str, cell: impl Fn(&'a R) -> I) -> Self {
        self.int(name, |row| cell(row).index() as u64)
    }

    /// What is not finite becomes null, as JSON cannot hold it.
    pub fn float<T: Into<Option<f64>>>(self, name: &'static str, cell: impl Fn(&'a R) -> T) -> Self {
        let array: Float64Array =
            self.rows.iter().map(|row| cell(row).into().filter(|value| value.is_finite())).collect();
        self.column(name, Arc::new(array))
    }

    pub fn text<T: AsRef<str>>(self, name: &'static str, cell: impl Fn(&'a R) -> T) -> Self {
        let array = LargeStringArray::from_iter_values(self.rows.iter().map(cell));
        self.column(name, Arc::new(array))
    }

    pub fn finish(self) -> RecordBatch {
        // Every column is declared nullable, so that the schema does not depend on the data.
        let columns = self.columns.into_iter().map(|(name, array)| (name, array, true));
        RecordBatch::try_from_iter_with_nullable(columns).expect("every column has one cell per row")
    }
}
