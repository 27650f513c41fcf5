//! HPCToolkit: the measurements of `hpcrun`, and both generations of `hpcprof`'s databases.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod agents;
mod bytes;
mod companions;
mod database;
mod database_formats;
mod experiment;
mod identity;
mod in_order;
mod limits;
mod measurements;
mod options;
mod own_files;
mod source_copies;
mod strangers;
mod sums;
mod trace;

use std::io;
use std::path::Path;

use perfloom_input::CallPaths;

pub use agents::Agent;
pub use database_formats::{Database, Experiment};
pub use measurements::Measurement;
pub use options::{Statistics, WriteOptions};
pub use own_files::own_files;
pub use source_copies::SourceReport;

/// What a database came to hold.
pub struct Written {
    pub has_values: bool,
    pub sources: SourceReport,
}

/// Writes a database into the empty `directory`, with all ranks of the team. The first knows the outcome.
pub fn write(paths: &CallPaths, options: &WriteOptions, directory: &Path) -> io::Result<Written> {
    let sources = source_copies::copy(&paths.profile, directory, options.sources && paths.team.is_first())?;
    let program = paths
        .threads
        .iter()
        .find_map(|&track| paths.profile.fact(track, perfloom_model::vocabulary::thread::PROGRAM)?.as_text());
    let title = options.title.as_deref().or(program.map(perfloom_model::base_name)).unwrap_or("profile");
    let write = if options.xml { experiment::write } else { database::write };
    Ok(Written { has_values: write(paths, title, options, &sources, directory)?, sources })
}
