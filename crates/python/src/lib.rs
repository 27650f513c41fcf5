//! `perfloom._native`, on which the Python package in `python/perfloom` is built.
//! `_native.pyi` there lists what it has.
//!
//! This crate is internal to perfloom: its interface may change in any release.

#![cfg(feature = "extension")]

mod diff;
mod front_end;
mod outputs;
mod profile;
mod scaling;
mod stamps;
mod table;

#[global_allocator]
static ALLOCATOR: perfloom_resources::spill::Spilling = perfloom_resources::spill::Spilling;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::diff::{Compared, Comparison, compare};
    #[pymodule_export]
    use crate::profile::{Loaded, load};
    #[pymodule_export]
    use crate::scaling::{Studied, Study, study};
    #[pymodule_export]
    use crate::stamps::{begin, begin_range, counter, end, end_range, stamp};
    #[pymodule_export]
    use crate::table::Table;

    #[pymodule_init]
    fn add_constants(module: &Bound<PyModule>) -> PyResult<()> {
        module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
        module.add("TABLES", Vec::from_iter(perfloom_analysis::TABLES.iter().map(|table| table.name)))
    }
}
