//! What records of every kind have: their writer, and times and texts that must be checked.

use perfloom_model::{Nanos, TIME_LIMIT};

#[derive(Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Writer {
    pub run: u64,
    pub rank: u32,
    pub host: String,
    pub pid: u64,
    pub started: Nanos,
    pub started_wall: u64,
}

/// Unsealed and cut chunks have no checksum, so even our own times must be checked.
pub fn time(monotonic: u64) -> Option<Nanos> {
    (monotonic < TIME_LIMIT as u64 / 2).then_some(monotonic as Nanos)
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Writer {
    /// What the writers of one job have in common. Jobs are in this order.
    pub fn job(&self) -> (u32, String, u64) {
        (self.rank, self.host.clone(), self.run)
    }
}
