//! The bound on what is kept of all processes' JIT code, and the counts of what was left out.

/// The memory that the functions of all processes may take.
const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct JitAccount {
    held_bytes: usize,
    /// Entries that made no sense, or for which there was no room.
    pub skipped_entries: u64,
    /// Files that someone other than the job's user may have put there, or that are older than their process.
    pub refused_files: u64,
}

impl JitAccount {
    /// Whether there is room for `bytes` more.
    pub(super) fn admit(&mut self, bytes: usize) -> bool {
        let has_room = self.held_bytes + bytes <= MOST_BYTES;
        self.held_bytes += if has_room { bytes } else { 0 };
        self.skipped_entries += u64::from(!has_room);
        has_room
    }
}
