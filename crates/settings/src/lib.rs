//! One typed registry of settings. Environment names, validation, `avail`, generated config
//! files and the manual's page all come from it.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod cfg;
mod error;
pub mod generate;
mod inherited;
mod keys;
mod limits;
mod load;
pub mod manual;
mod names;
mod registry;
mod tree;
mod values;

pub use error::{Origin, SettingsError};
pub use inherited::Inherited;
pub use keys::{KeyContext, OUTPUT_KEYS};
pub use load::Sources;
pub use registry::*;
pub use values::{Settings, parse_flag};
