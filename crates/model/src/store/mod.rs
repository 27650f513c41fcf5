//! The store: a directory with a versioned manifest and one uncompressed Arrow IPC file per table.

mod arrow_file;
mod check;
mod error;
mod joint_file;
mod manifest;
mod mapping;
mod read;
pub mod unnamed;
mod write;

pub use error::OpenError;
pub use manifest::{INDEX, VERSION, fingerprint, is_store, own_files, sources, table_bytes};
pub use read::open;
pub use unnamed::open_copy;
pub use write::{write, write_together};
