//! Reads the cells of a table back.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, LargeStringArray};
use serde::Serialize;

#[derive(PartialEq, PartialOrd, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(untagged)]
pub enum Cell<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(&'a str),
}

/// The three types that tables have.
pub enum Column<'a> {
    Int(&'a Int64Array),
    Float(&'a Float64Array),
    Text(&'a LargeStringArray),
}

impl<'a> Column<'a> {
    pub fn of(array: &'a ArrayRef) -> Self {
        let numbers =
            array.as_primitive_opt().map(Self::Int).or_else(|| array.as_primitive_opt().map(Self::Float));
        numbers.unwrap_or_else(|| Self::Text(array.as_string()))
    }

    pub fn cell(&self, row: usize) -> Cell<'a> {
        match *self {
            Self::Int(array) if array.is_valid(row) => Cell::Int(array.value(row)),
            Self::Float(array) if array.is_valid(row) => Cell::Float(array.value(row)),
            Self::Text(array) => Cell::Text(array.value(row)),
            _ => Cell::Null,
        }
    }
}
