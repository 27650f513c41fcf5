//! The one entry to profiles for the command line, Python and the server.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod copies;
pub mod diff;
mod error;
mod export;
mod found;
mod front_end;
mod identify;
mod import;
mod inputs;
mod load;
mod lookalikes;
mod memory;
mod metric;
pub mod outputs;
mod registry;
pub mod scaling;
mod tables;
mod unpacked;
mod whatif;

pub use error::Error;
pub use export::{EXPORT_FORMATS, Export, ExportFormat};
pub use front_end::FrontEnd;
pub use import::Import;
pub use inputs::Inputs;
pub use load::{Loader, Needs, title_of};
pub use memory::bound_memory;
pub use registry::format_names;
pub use tables::{Tables, table_named};
pub use whatif::predict;
