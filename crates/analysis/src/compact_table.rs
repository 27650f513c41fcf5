//! A whole table in which each distinct text is kept once, however many rows show it.

use std::sync::Arc;

use arrow_array::builder::{Float64Builder, Int64Builder, LargeStringDictionaryBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, Float64Array, Int32Array, Int64Array, LargeStringArray,
    PrimitiveArray, RecordBatch,
};

use crate::cells::{Cell, Column};

pub enum CompactColumn {
    Int(Int64Array),
    Float(Float64Array),
    /// Each row has a position in `texts`. It is signed, as some libraries take no other in a dictionary.
    Text {
        positions: Int32Array,
        texts: LargeStringArray,
    },
}

enum GrowingColumn {
    Int(Int64Builder),
    Float(Float64Builder),
    Text(Box<LargeStringDictionaryBuilder<Int32Type>>),
}

impl GrowingColumn {
    fn like(array: &ArrayRef) -> Self {
        match Column::of(array) {
            Column::Int(_) => Self::Int(Int64Builder::new()),
            Column::Float(_) => Self::Float(Float64Builder::new()),
            Column::Text(_) => Self::Text(Box::default()),
        }
    }

    fn add(&mut self, array: &ArrayRef) {
        match self {
            Self::Int(numbers) => numbers.append_array(array.as_primitive()),
            Self::Float(numbers) => numbers.append_array(array.as_primitive()),
            Self::Text(texts) => texts.extend(array.as_string::<i64>()),
        }
    }

    fn finish(self) -> CompactColumn {
        match self {
            Self::Int(mut numbers) => CompactColumn::Int(numbers.finish()),
            Self::Float(mut numbers) => CompactColumn::Float(numbers.finish()),
            Self::Text(mut texts) => {
                let (positions, texts) = texts.finish().into_parts();
                CompactColumn::Text { positions, texts: texts.as_string().clone() }
            }
        }
    }
}

/// Arrow's own `take_iter` would give a value for a null too.
fn cells_at<T: ArrowPrimitiveType>(
    numbers: &PrimitiveArray<T>,
    rows: impl Iterator<Item = usize>,
) -> impl Iterator<Item = Option<T::Native>> {
    rows.map(|row| numbers.is_valid(row).then(|| numbers.value(row)))
}

impl CompactColumn {
    pub fn cell(&self, row: u32) -> Cell<'_> {
        match self {
            Self::Int(numbers) => Column::Int(numbers).cell(row as usize),
            Self::Float(numbers) => Column::Float(numbers).cell(row as usize),
            Self::Text { positions, texts } => {
                Cell::Text(texts.value(positions.value(row as usize) as usize))
            }
        }
    }

    /// Tells for a row whether it has a text that `is_wanted`, which is asked once for each distinct text.
    pub fn matcher<F: Fn(&str) -> bool>(&self, is_wanted: F) -> impl Fn(u32) -> bool + use<'_, F> {
        let judged = match self {
            Self::Text { positions, texts } => {
                Some((positions, Vec::from_iter(texts.iter().flatten().map(is_wanted))))
            }
            _ => None,
        };
        move |row| {
            judged.as_ref().is_some_and(|(positions, wanted)| wanted[positions.value(row as usize) as usize])
        }
    }

    fn array_of(&self, rows: &[u32]) -> ArrayRef {
        let rows = rows.iter().map(|&row| row as usize);
        match self {
            Self::Int(numbers) => Arc::new(Int64Array::from_iter(cells_at(numbers, rows))),
            Self::Float(numbers) => Arc::new(Float64Array::from_iter(cells_at(numbers, rows))),
            Self::Text { positions, texts } => {
                let text = |row| texts.value(positions.value(row) as usize);
                Arc::new(LargeStringArray::from_iter_values(rows.map(text)))
            }
        }
    }
}

pub struct CompactTable {
    pub names: Vec<String>,
    pub columns: Vec<CompactColumn>,
    pub rows: usize,
}

impl CompactTable {
    /// The batches must have the same columns.
    pub fn of(batches: impl IntoIterator<Item = RecordBatch>) -> Self {
        let (mut names, mut columns, mut rows) = (Vec::new(), Vec::new(), 0);
        for batch in batches {
            if columns.is_empty() {
                names.extend(batch.schema_ref().fields().iter().map(|field| field.name().clone()));
                columns.extend(batch.columns().iter().map(GrowingColumn::like));
            }
            columns.iter_mut().zip(batch.columns()).for_each(|(column, array)| column.add(array));
            rows += batch.num_rows();
        }
        Self { names, columns: columns.into_iter().map(GrowingColumn::finish).collect(), rows }
    }

    pub fn column_named(&self, name: &str) -> Option<&CompactColumn> {
        self.names.iter().position(|own| own == name).map(|position| &self.columns[position])
    }

    pub fn batch_of(&self, rows: &[u32]) -> RecordBatch {
        let columns =
            self.names.iter().zip(&self.columns).map(|(name, column)| (name, column.array_of(rows), true));
        RecordBatch::try_from_iter_with_nullable(columns).expect("every column has one cell per row")
    }
}

#[test]
fn a_text_is_kept_once_for_all_batches() {
    let batch = |names: &[&str], numbers: Vec<Option<i64>>| {
        let names: ArrayRef = Arc::new(LargeStringArray::from(names.to_vec()));
        let numbers: ArrayRef = Arc::new(Int64Array::from(numbers));
        RecordBatch::try_from_iter_with_nullable([("name", names, true), ("n", numbers, true)]).unwrap()
    };
    let table = CompactTable::of([batch(&["a", "b"], vec![Some(1), None]), batch(&["a"], vec![Some(3)])]);
    let CompactColumn::Text { texts, .. } = &table.columns[0] else { panic!("names are texts") };
    assert_eq!((table.rows, texts.value_data()), (3, &b"ab"[..]));
    assert_eq!(table.batch_of(&[2, 1]), batch(&["a", "b"], vec![Some(3), None]));
    assert_eq!([0, 1, 2].map(table.columns[0].matcher(|text| text == "a")), [true, false, true]);
}
