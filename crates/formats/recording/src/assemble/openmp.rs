//! Puts one process's OpenMP totals on its threads.

use perfloom_model::*;

use super::job::Job;
use crate::openmp::{Code, SourcePlace, SourcePlaces, Tally};

impl Job<'_> {
    /// An interval that is still open lasts until `end`.
    pub fn add_openmp(&mut self, pid: u64, tallies: &[Tally], places: &SourcePlaces, end: Nanos) {
        for tally in tallies.iter().filter(|tally| tally.count() > 0 || tally.time(end) > 0) {
            let SourcePlace { function, file, line } = places.of(tally);
            let (module, address) = match &tally.region {
                Some(Code { module, address }) => (module.path.as_str(), *address),
                None => ("", 0),
            };
            let total = OpenMpTotal {
                track: self.thread(pid, tally.tid, ""),
                kind: tally.kind,
                region_module: self.builder.intern(module),
                region_address: address,
                function: self.builder.intern(&function),
                file: self.builder.intern(&file),
                line,
                count: tally.count(),
                time: tally.time(end),
                thread_time: tally.thread_time(end),
            };
            self.builder.openmp_totals.push(total);
        }
    }
}
