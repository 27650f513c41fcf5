//! The calls on each file, and the places in the program that made them.

mod call_sites;
#[cfg(test)]
mod tests;
mod totals;

pub use call_sites::{Amounts, CallsOnFile, call_sites, calls_on_files, table as call_sites_table};
pub use totals::{File, files, table};

use perfloom_model::FileOperation;

use crate::printable;
use crate::units::counted;

/// For example `2,000 writes`.
pub fn counted_calls(calls: f64, operation: FileOperation) -> String {
    let noun = if operation == FileOperation::METADATA { "metadata call" } else { operation.name() };
    counted(calls.round() as u64, noun)
}

/// `path` made printable, and cut to `width` characters at its start, which says least.
pub fn fitted_path(path: &str, width: usize) -> String {
    let path = printable(path);
    match path.chars().count() {
        length if length > width => "...".chars().chain(path.chars().skip(length - width + 3)).collect(),
        _ => path.into_owned(),
    }
}
