//! The files that belong with a profile, and are none by themselves.

use perfloom_input::Companion;

/// The trace or the metric-db file of one thread.
pub const THREAD_FILE: Companion = Companion {
    advice: "name the directory that holds it, with its .hpcrun files or its experiment.xml",
    is_found_by_reader: true,
};

/// What `hpcstruct` writes.
pub const STRUCTURE_FILE: Companion =
    Companion { advice: "give it with -S, beside the measurements", is_found_by_reader: false };
