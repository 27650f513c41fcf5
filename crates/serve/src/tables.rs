//! The tables of `perfloom table`: filtered, sorted and a page at a time.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, LargeStringArray, RecordBatch};
use perfloom_analysis::cells::{Cell, Column};
use perfloom_model::Profile;
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use crate::tiles::json;

/// About how many rows a table has, if that grows with the run. It is known without making the table.
pub fn growth(profile: &Profile, name: &str) -> usize {
    match name {
        "spans" => profile.spans.len(),
        "waits" => profile.waits.len(),
        "attributes" => profile.attributes.len() + 4 * profile.launches.len() + profile.spans.len(),
        "causes" => profile.edges.len(),
        // Without causes it passes through nearly every span of a thread.
        "critical-path" if profile.edges.is_empty() => profile.spans.len(),
        "counters" => profile.points.len(),
        "marks" | "range-list" => profile.marks.len(),
        "contexts" => profile.contexts.len() * profile.metrics.len().min(4),
        _ => 0,
    }
}

/// The most rows that one answer of the server has.
pub const ROWS_PER_PAGE: usize = 200;

/// A table that grows past this many rows is made only when it is wanted.
pub const LONG_TABLE_ROWS: usize = 5000;

/// JavaScript's numbers lose digits of larger integers.
const LARGEST_EXACT: u64 = 1 << 53;

#[derive(Clone, Copy, PartialEq)]
pub struct Sorting {
    pub column: usize,
    pub descending: bool,
}

/// Which rows of a table are listed, and in what order.
#[derive(Clone, Default, PartialEq)]
pub struct Listing {
    pub sorting: Option<Sorting>,
    /// Unless it is empty, a row must have it in one of its texts, in either case.
    pub text: String,
    /// Unless it is empty, it is the metric of each row. A table without metrics ignores it.
    pub metric: String,
}

pub struct Sorted {
    pub table: RecordBatch,
    listing: Listing,
    order: Vec<u32>,
}

/// A cell as the page gets it.
struct Exact<'a>(Cell<'a>);

impl Serialize for Exact<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Cell::Int(number) if number.unsigned_abs() > LARGEST_EXACT => serializer.collect_str(&number),
            ref cell => cell.serialize(serializer),
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TableRows<'a> {
    columns: Vec<&'a str>,
    /// How many rows pass the filters.
    total: usize,
    /// How many rows the table has.
    all: usize,
    #[cfg_attr(test, ts(type = "Array<Array<Cell>>"))]
    rows: Vec<Vec<Exact<'a>>>,
}

impl Sorted {
    pub fn new(table: RecordBatch) -> Self {
        Self { order: (0..table.num_rows() as u32).collect(), table, listing: Listing::default() }
    }

    fn columns(&self) -> Vec<Column<'_>> {
        self.table.columns().iter().map(Column::of).collect()
    }

    fn rows_that_pass(&self, listing: &Listing) -> Vec<u32> {
        let (columns, text) = (self.columns(), listing.text.to_lowercase());
        let metrics =
            self.table.column_by_name("metric").filter(|_| !listing.metric.is_empty()).map(Column::of);
        let has_text = |cell| matches!(cell, Cell::Text(own) if own.to_lowercase().contains(&text));
        let passes = |&row: &u32| {
            metrics.as_ref().is_none_or(|metrics| metrics.cell(row as usize) == Cell::Text(&listing.metric))
                && (text.is_empty() || columns.iter().any(|column| has_text(column.cell(row as usize))))
        };
        (0..self.table.num_rows() as u32).into_par_iter().filter(passes).collect()
    }

    /// Equal cells keep the table's own order. A sorting must name one of its columns.
    pub fn list(&mut self, listing: Listing) {
        if self.listing == listing {
            return;
        }
        self.order = self.rows_that_pass(&listing);
        if let Some(Sorting { column, descending }) = listing.sorting {
            let column = Column::of(self.table.column(column));
            let key = |row: &u32| column.cell(*row as usize);
            self.order.sort_by(|a, b| {
                let ascending = key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal);
                if descending { ascending.reverse() } else { ascending }
            });
        }
        self.listing = listing;
    }

    pub fn page(&self, offset: usize, length: usize) -> Vec<u8> {
        let columns = self.columns();
        let cells = |&row: &u32| columns.iter().map(|column| Exact(column.cell(row as usize))).collect();
        json(&TableRows {
            columns: self.table.schema_ref().fields().iter().map(|field| field.name().as_str()).collect(),
            total: self.order.len(),
            all: self.table.num_rows(),
            rows: self.order.iter().skip(offset).take(length).map(cells).collect(),
        })
    }

    /// The rows that are listed, in their order.
    pub fn listed(&self) -> RecordBatch {
        if self.listing == Listing::default() {
            return self.table.clone();
        }
        let rows = || self.order.iter().map(|&row| row as usize);
        let reordered = |column: Column| -> ArrayRef {
            match column {
                Column::Int(all) => Arc::new(Int64Array::from_iter(all.take_iter(rows().map(Some)))),
                Column::Float(all) => Arc::new(Float64Array::from_iter(all.take_iter(rows().map(Some)))),
                Column::Text(all) => Arc::new(LargeStringArray::from_iter(all.take_iter(rows().map(Some)))),
            }
        };
        RecordBatch::try_new(self.table.schema(), self.columns().into_iter().map(reordered).collect())
            .expect("the columns keep their types, and have one length")
    }
}
