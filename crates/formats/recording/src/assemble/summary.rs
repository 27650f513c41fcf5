//! What the jobs of a run must know of each other.

use std::ops::Range;

use perfloom_model::*;

use crate::fields::Writer;
use crate::mapped_memory::Growth;

/// What the other jobs need to know of one, which another rank of the team may have read.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct JobSummary {
    pub writer: Writer,
    pub origin: Nanos,
    pub launch_size: Option<u64>,
    pub cpu_affinity: Option<String>,
    pub cpu_limit_cores: Option<f64>,
    pub wall_clock_error: Option<Nanos>,
    /// The times in which its MPI calls were only counted, on its host's monotonic clock.
    pub call_gaps: Vec<Range<Nanos>>,
    pub mapped_growth: Vec<Growth>,
}

impl JobSummary {
    /// How far its times can be off those of `first`. Across hosts, each time service vouches for its own.
    pub fn error_against(&self, first: &Self) -> Option<Nanos> {
        let own = |job: &Self| job.wall_clock_error.filter(|error| (0..TIME_LIMIT / 2).contains(error));
        if self.writer.host == first.writer.host { Some(0) } else { Some(own(self)? + own(first)?) }
    }
}
