//! HPCToolkit: the measurements of `hpcrun`, and both generations of `hpcprof`'s databases.

mod agents;
mod bytes;
mod database;
mod experiment;
mod identity;
mod measurements;
mod source_copies;
mod sums;
mod trace;

use std::io;
use std::path::Path;

pub use agents::Agent;
pub(crate) use database::FORMAT as DATABASE;
pub(crate) use experiment::FORMAT as EXPERIMENT;
pub(crate) use measurements::{FORMAT as MEASUREMENTS, call_paths};
pub use source_copies::SourceReport;

use crate::CallPaths;

/// Formulas are a line long. This bounds the recursion, and what operands may expand to.
const LONGEST_FORMULA: usize = 1 << 10;

/// The files that are known by their ending, even if they are empty or damaged.
pub(crate) const PROFILE_ENDING: &str = "hpcrun";
pub(crate) const COMPANION_ENDINGS: [&str; 2] = [trace::ENDING, experiment::METRIC_DB_ENDING];
pub(crate) const COMPANION_ADVICE: &str =
    "name the directory that holds it, with its .hpcrun files or its experiment.xml";

/// Why a file that belongs to a profile cannot be read by itself, if it is such a file.
pub(crate) fn companion_advice(head: &[u8]) -> Option<&'static str> {
    let is_structure = || memchr::memmem::find(head, b"HPCToolkitStructure").is_some();
    if head.starts_with(trace::MAGIC) || head.starts_with(experiment::METRIC_DB_MAGIC) {
        Some(COMPANION_ADVICE)
    } else {
        (crate::text::start(head).starts_with(b"<") && is_structure())
            .then_some("give it with -S, beside the measurements")
    }
}

/// Which statistics over threads a database holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub sum: bool,
    /// Mean, standard deviation and coefficient of variation.
    pub normal: bool,
    /// Minimum and maximum.
    pub extrema: bool,
    /// In `experiment.xml`: columns for each thread.
    pub threads: bool,
}

impl Statistics {
    /// As hpcviewer knows them.
    fn names(self) -> impl Iterator<Item = &'static str> {
        let groups = [
            (self.sum, &["Sum"][..]),
            (self.normal, &["Mean", "StdDev", "CfVar"]),
            (self.extrema, &["Min", "Max"]),
        ];
        groups.into_iter().filter(|group| group.0).flat_map(|group| group.1.iter().copied())
    }
}

#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// By default, the name of the program.
    pub title: Option<String>,
    /// Write `experiment.xml` and not a version 4 database.
    pub xml: bool,
    pub statistics: Statistics,
    pub thread_values: bool,
    pub traces: bool,
    pub sources: bool,
    /// Functions of one name, file and module share one entry.
    pub merge_names: bool,
    /// The rest is for `experiment.xml`: nodes carry the ids of the structure files, nodes carry
    /// addresses, and lines are indented.
    pub structure_ids: bool,
    pub addresses: bool,
    pub indent: bool,
}

/// What a database came to hold.
pub struct Written {
    pub has_values: bool,
    pub sources: SourceReport,
}

/// Whether `directory` is a database of either generation.
pub fn is_database(directory: &Path) -> bool {
    [(database::META, DATABASE), (experiment::FILE, EXPERIMENT)].iter().any(|(name, format)| {
        crate::stream::head(&directory.join(name), 1 << 12).is_ok_and(|head| (format.recognises)(&head))
    })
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
