//! The job's calls on files, pipes, sockets and terminals.
//!
//! No event is written, and no file. Each call adds to totals in a table that the recorder shares with all
//! processes of the job, and a few calls, chosen by their time, send it their stacks.
//!
//! `exports` takes the place of the C library's functions, and `stdio` sees the calls that the library makes
//! for its streams. Both hand over to `calls`. Nothing here allocates or takes a lock, and no state is held
//! across a call, so a signal handler may call and a thread may be cancelled.

mod calls;
mod descriptors;
mod exports;
mod measure;
mod names;
mod real;
mod stdio;

use std::sync::atomic::Ordering;

use perfloom_recording_codec::file_table::FileTable;

/// Call it once, when the process has reached its recorder.
pub fn start(table: &'static FileTable) {
    if table.is_in_use() {
        measure::start(table);
        if real::c_library().and_then(stdio::hook).is_none() {
            table.unseen_streams.fetch_add(1, Ordering::Relaxed);
        }
    }
}

pub use real::remember_libraries;
