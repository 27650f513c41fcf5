//! The files that make up one job.

use std::collections::BTreeMap;

use perfloom_model::{Nanos, vocabulary};

use super::summary::JobSummary;
use crate::fields::Writer;
use crate::file::File;

/// The files of one rank on one host, the monitor's first.
pub struct JobFiles {
    /// The writer of the first file.
    pub writer: Writer,
    pub files: Vec<(Writer, File)>,
}

impl JobFiles {
    /// Sorts `files` into jobs, in the order of their ranks. It returns those without a writer too.
    pub fn group(files: Vec<File>) -> (Vec<Self>, Vec<File>) {
        let mut grouped: BTreeMap<(u32, String, u64), Vec<(Writer, File)>> = BTreeMap::new();
        let mut unreadable = Vec::new();
        for mut file in files {
            match file.writer.take() {
                Some(writer) => grouped.entry(writer.job()).or_default().push((writer, file)),
                None => unreadable.push(file),
            }
        }
        let job = |mut files: Vec<(Writer, File)>| {
            files.sort_by_key(|(writer, file)| (file.monitor.is_empty(), writer.started, writer.pid));
            let mut job = Self { writer: files[0].0.clone(), files };
            job.close_calls();
            job
        };
        (grouped.into_values().map(job).collect(), unreadable)
    }

    pub fn summary(&self) -> JobSummary {
        JobSummary {
            writer: self.writer.clone(),
            origin: self.origin(),
            launch_size: self.fact("launch_size").and_then(|size| size.parse().ok()),
            cpu_affinity: self.fact("cpu_affinity").map(str::to_owned),
            cpu_limit_cores: self.fact("cpu_limit_cores").and_then(|cores| cores.parse().ok()),
            wall_clock_error: self
                .fact(vocabulary::fact::WALL_CLOCK_ERROR)
                .and_then(|error| error.parse().ok()),
            call_gaps: self.files.iter().flat_map(|(_, file)| file.mpi.gaps.iter().cloned()).collect(),
            mapped_growth: self.files[0].1.monitor.mapped.growth.clone(),
        }
    }

    /// Ends the MPI calls that were open when their processes ended.
    fn close_calls(&mut self) {
        let (_, first) = &self.files[0];
        let ends: Vec<Nanos> =
            self.files.iter().map(|(writer, file)| file.end(&first.monitor, writer.pid)).collect();
        for ((_, file), end) in self.files.iter_mut().zip(ends) {
            file.mpi.close(end);
        }
    }

    pub fn fact(&self, key: &str) -> Option<&str> {
        let (_, first) = &self.files[0];
        first.monitor.facts.get(key).map(String::as_str)
    }

    /// The time from which its logged times count.
    fn origin(&self) -> Nanos {
        let marks = self
            .files
            .iter()
            .flat_map(|(_, file)| file.stamps.threads.values())
            .flat_map(|thread| &thread.marks);
        self.files
            .iter()
            .map(|(writer, _)| writer.started)
            .chain(marks.map(|mark| mark.time))
            .chain(self.files.iter().filter_map(|(_, file)| file.stamps.earliest_own_time))
            .min()
            .unwrap_or(0)
    }
}
