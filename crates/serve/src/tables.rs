//! The tables of `perfloom table`, sorted and a page at a time.

use std::cmp::Ordering;

use arrow_array::RecordBatch;
use perfloom_analysis::cells::{Cell, Column};
use perfloom_model::Profile;
use serde::Serialize;

use crate::tiles::json;

/// LaneInfo how many rows a table has, if that grows with the run. It is known without making the table.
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

#[derive(Clone, Copy, PartialEq)]
pub struct Sorting {
    pub column: usize,
    pub descending: bool,
}

pub struct Sorted {
    pub table: RecordBatch,
    sorting: Option<Sorting>,
    order: Vec<u32>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TableRows<'a> {
    columns: Vec<&'a str>,
    total: usize,
    #[cfg_attr(test, ts(type = "Array<Array<Cell>>"))]
    rows: Vec<Vec<Cell<'a>>>,
}

impl Sorted {
    pub fn new(table: RecordBatch) -> Self {
        Self { order: (0..table.num_rows() as u32).collect(), table, sorting: None }
    }

    /// Equal cells keep the table's own order. `sorting` must name one of its columns.
    pub fn sort(&mut self, sorting: Option<Sorting>) {
        if std::mem::replace(&mut self.sorting, sorting) == sorting {
            return;
        }
        self.order.sort_unstable();
        if let Some(Sorting { column, descending }) = sorting {
            let column = Column::of(self.table.column(column));
            let key = |row: &u32| column.cell(*row as usize);
            self.order.sort_by(|a, b| {
                let ascending = key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal);
                if descending { ascending.reverse() } else { ascending }
            });
        }
    }

    pub fn page(&self, offset: usize, length: usize) -> Vec<u8> {
        let cells = |&row: &u32| {
            self.table.columns().iter().map(|column| Column::of(column).cell(row as usize)).collect()
        };
        json(&TableRows {
            columns: self.table.schema_ref().fields().iter().map(|field| field.name().as_str()).collect(),
            total: self.order.len(),
            rows: self.order.iter().skip(offset).take(length).map(cells).collect(),
        })
    }
}
