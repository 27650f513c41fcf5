//! A table on its way to another library, through Arrow's C interface.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{
    Array, ArrayRef, DictionaryArray, Int32Array, LargeStringArray, RecordBatch, RecordBatchIterator,
    StringViewArray,
};
use perfloom_analysis::compact_table::{CompactColumn, CompactTable};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// A batch of plain strings ends once they take this much, so a reader that streams needs no more.
const PLAIN_BYTES_PER_BATCH: usize = 64 << 20;

/// Gives a column of text one of Arrow's layouts, from each row's position and the distinct texts.
type Layout = fn(Int32Array, &LargeStringArray) -> ArrayRef;

/// Each row has its own copy of its text.
fn plain(positions: Int32Array, texts: &LargeStringArray) -> ArrayRef {
    let rows = positions.values().iter().map(|&position| texts.value(position as usize));
    Arc::new(LargeStringArray::from_iter_values(rows))
}

/// Each row points to its text.
fn views(positions: Int32Array, texts: &LargeStringArray) -> ArrayRef {
    let (distinct, buffers, _) = StringViewArray::from(texts).into_parts();
    let rows = positions.values().iter().map(|&position| distinct[position as usize]).collect();
    // SAFETY: each view is one of a valid array, and comes with that array's buffers.
    Arc::new(unsafe { StringViewArray::new_unchecked(rows, buffers, None) })
}

fn dictionary(positions: Int32Array, texts: &LargeStringArray) -> ArrayRef {
    Arc::new(DictionaryArray::new(positions, Arc::new(texts.clone())))
}

/// It keeps each distinct text once, however many rows have it.
#[derive(Clone)]
#[pyclass(frozen, module = "perfloom._native")]
pub struct Table(Arc<CompactTable>);

impl Table {
    pub fn of(batches: impl IntoIterator<Item = RecordBatch>) -> Self {
        Self(Arc::new(CompactTable::of(batches)))
    }

    /// The numbers share the table's buffers, and keep them alive.
    fn batch(&self, rows: Range<usize>, layout: Layout) -> RecordBatch {
        let array = |column: &CompactColumn| match column {
            CompactColumn::Int(numbers) => Array::slice(numbers, rows.start, rows.len()),
            CompactColumn::Float(numbers) => Array::slice(numbers, rows.start, rows.len()),
            CompactColumn::Text { positions, texts } => {
                layout(positions.slice(rows.start, rows.len()), texts)
            }
        };
        let columns = self.0.names.iter().zip(&self.0.columns).map(|(name, it)| (name, array(it), true));
        RecordBatch::try_from_iter_with_nullable(columns).expect("every column has one cell per row")
    }

    /// What the texts of `row` take as plain strings, with their offsets.
    fn plain_bytes(&self, row: usize) -> usize {
        let of_column = |column: &CompactColumn| match column {
            CompactColumn::Text { positions, texts } => {
                size_of::<i64>() + texts.value_length(positions.value(row) as usize) as usize
            }
            _ => 0,
        };
        self.0.columns.iter().map(of_column).sum()
    }

    fn end_of_plain_batch(&self, start: usize) -> usize {
        let mut bytes = 0;
        let is_full = |&row: &usize| {
            bytes += self.plain_bytes(row);
            bytes >= PLAIN_BYTES_PER_BATCH
        };
        (start..self.0.rows).find(is_full).map_or(self.0.rows, |last| last + 1)
    }
}

#[pymethods]
impl Table {
    #[getter]
    fn rows(&self) -> usize {
        self.0.rows
    }

    #[getter]
    fn columns(&self) -> Vec<String> {
        self.0.names.clone()
    }

    /// A capsule of Arrow's C stream interface. A batch is made when its reader asks for it.
    fn stream<'py>(&self, python: Python<'py>, texts: &str) -> PyResult<Bound<'py, PyCapsule>> {
        let (layout, end_of_batch): (Layout, fn(&Self, usize) -> usize) = match texts {
            "plain" => (plain, Self::end_of_plain_batch),
            "views" => (views, |table, _| table.0.rows),
            "dictionary" => (dictionary, |table, _| table.0.rows),
            _ => return Err(PyValueError::new_err(format!("no layout {texts}"))),
        };
        let (table, mut next) = (self.clone(), Some(0));
        // Even an empty table has one batch.
        let batches = std::iter::from_fn(move || {
            let start = next?;
            let end = end_of_batch(&table, start);
            next = Some(end).filter(|&end| end < table.0.rows);
            Some(Ok(table.batch(start..end, layout)))
        });
        let reader = RecordBatchIterator::new(batches, self.batch(0..0, layout).schema());
        PyCapsule::new_with_value(python, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
    }
}
