//! The tables as Parquet files, and the `duckdb` command over such files.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod duckdb;
pub mod files;
mod needs;
mod source;
mod tables;

pub use duckdb::DuckDb;
pub use needs::tables_for;
pub use source::Source;
pub use tables::TableRows;
