//! What a caller tells the readers.

use perfloom_model::{Detail, RankSet, Team, base_name};
use perfloom_symbols::SymbolOptions;

use crate::Progress;

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub detail: Detail,
    /// The caller will drop all other ranks, so a reader may skip them.
    pub only_ranks: Option<RankSet>,
    /// The caller shows only durations as logged, so clocks need no correction.
    pub as_logged: bool,
    /// A Mantid disk log that does not say its unit is in bytes, not bits.
    pub disk_log_in_bytes: bool,
    pub symbols: SymbolOptions,
    /// Give each instruction of a line a context of its own.
    pub keep_statements: bool,
    /// If any are named, the caller will drop the threads of other programs, so a reader may skip them.
    pub only_programs: Vec<String>,
    pub progress: Progress,
    /// The ranks that divide the files. [`crate::Inputs`] sets it.
    pub team: Team,
}

impl ReadOptions {
    pub(crate) fn wants_program(&self, path: &str) -> bool {
        self.only_programs.is_empty() || self.only_programs.iter().any(|name| name == base_name(path))
    }
}
