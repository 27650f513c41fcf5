//! What a caller tells the readers.

use std::path::Path;
use std::time::SystemTime;

use perfloom_model::{Detail, RankSet, base_name};
use perfloom_symbols::SymbolOptions;
use perfloom_team::Team;

use crate::stream::Progress;

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub detail: Detail,
    /// The caller will drop all other ranks, so a reader may skip them.
    pub only_ranks: Option<RankSet>,
    /// The caller shows only durations as logged, so clocks need no correction.
    pub as_logged: bool,
    /// A Mantid disk log that does not say its unit is in bytes, not bits.
    pub disk_log_in_bytes: bool,
    /// The cores to judge a Mantid monitor log by, if no timing log says how many its job had.
    pub assumed_cores: Option<u32>,
    pub symbols: SymbolOptions,
    /// Give each instruction of a line a context of its own.
    pub keep_statements: bool,
    /// If any are named, the caller will drop the threads of other programs, so a reader may skip them.
    pub only_programs: Vec<String>,
    /// The caller keeps the profile for hours, so it must not depend on a store's files staying as they are.
    pub copies_stores: bool,
    /// Says whether a file is still being written, given how many bytes were read and the time of the last
    /// record. A reader cannot tell that from a writer that was killed, as it never looks at the machine.
    pub has_writer: Option<fn(&Path, u64, SystemTime) -> bool>,
    pub progress: Progress,
    /// The ranks that divide the files. Finding the inputs sets it.
    pub team: Team,
}

impl ReadOptions {
    pub fn wants_program(&self, path: &str) -> bool {
        self.only_programs.is_empty() || self.only_programs.iter().any(|name| name == base_name(path))
    }
}
