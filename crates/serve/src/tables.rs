//! The tables of `perfloom table`: filtered, sorted and a page at a time.

use std::cmp::Ordering;

use arrow_array::RecordBatch;
use perfloom_analysis::cells::Cell;
use perfloom_analysis::compact_table::CompactTable;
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
    pub table: CompactTable,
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
    pub fn new(batches: impl IntoIterator<Item = RecordBatch>) -> Self {
        let table = CompactTable::of(batches);
        Self { order: (0..table.rows as u32).collect(), table, listing: Listing::default() }
    }

    fn rows_that_pass(&self, listing: &Listing) -> Vec<u32> {
        let text = listing.text.to_lowercase();
        let metrics = self.table.column_named("metric").filter(|_| !listing.metric.is_empty());
        let has_metric = metrics.map(|metrics| metrics.matcher(|own| own == listing.metric));
        let searched = self.table.columns.iter().filter(|_| !text.is_empty());
        let has_text = searched.map(|column| column.matcher(|own| own.to_lowercase().contains(&text)));
        let has_text = Vec::from_iter(has_text);
        let passes = |&row: &u32| {
            has_metric.as_ref().is_none_or(|has_metric| has_metric(row))
                && (text.is_empty() || has_text.iter().any(|has_text| has_text(row)))
        };
        (0..self.table.rows as u32).into_par_iter().filter(passes).collect()
    }

    /// Equal cells keep the table's own order. A sorting must name one of its columns.
    pub fn list(&mut self, listing: Listing) {
        if self.listing == listing {
            return;
        }
        self.order = self.rows_that_pass(&listing);
        if let Some(Sorting { column, descending }) = listing.sorting {
            let key = |row: &u32| self.table.columns[column].cell(*row);
            self.order.sort_by(|a, b| {
                let ascending = key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal);
                if descending { ascending.reverse() } else { ascending }
            });
        }
        self.listing = listing;
    }

    pub fn page(&self, offset: usize, length: usize) -> Vec<u8> {
        let cells = |&row: &u32| self.table.columns.iter().map(|column| Exact(column.cell(row))).collect();
        json(&TableRows {
            columns: self.table.names.iter().map(String::as_str).collect(),
            total: self.order.len(),
            all: self.table.rows,
            rows: self.order.iter().skip(offset).take(length).map(cells).collect(),
        })
    }

    /// The rows that are listed, in their order. The first batch is empty, and gives the columns.
    pub fn listed(&self) -> impl Iterator<Item = RecordBatch> {
        std::iter::once(&[][..]).chain(self.order.chunks(ROWS_PER_PAGE)).map(|rows| self.table.batch_of(rows))
    }
}
