//! Puts the totals of a job's files on its track, and says what each stack of a call on one stands for.

use foldhash::HashMap;
use perfloom_call_paths::FrameId;
use perfloom_model::*;
use perfloom_recording_codec::files::ChosenCall;
use perfloom_recording_codec::probe;

use super::job::Job;
use crate::file_totals::operation_of;
use crate::samples::SampleLog;

impl Job<'_> {
    /// Returns the samples, each with its frame in `log`. Their contexts are known only once the tree has been named.
    pub fn add_files(&mut self, log: &SampleLog) -> Vec<(FileSample, FrameId)> {
        let (files, track, mut paths) = (&log.files, self.track, HashMap::default());
        let folded = files.folded();
        for (&id, totals) in files.totals.iter().filter(|(_, totals)| !totals.is_empty()) {
            let path = self.builder.intern(&files.path(folded.get(&id).copied().unwrap_or(id)));
            paths.insert(id, path);
            for &(class, sums) in totals {
                self.builder.file_totals.push(FileTotal {
                    track,
                    path,
                    kind: files.kind(id),
                    operation: operation_of(class),
                    least_size: class.least_size(),
                    calls: sums.calls,
                    bytes: sums.bytes,
                    duration: files.nanos(sums.ticks as f64),
                });
            }
        }
        let call_paths = log.call_paths.iter().filter(|call_path| call_path.probe == probe::FILES);
        let samples = call_paths.filter_map(|call_path| {
            let call = ChosenCall::of_key(call_path.key)?;
            let calls = call.calls(call_path.weight);
            let sample = FileSample {
                track,
                time: Logged(call_path.time - self.origin),
                tid: call_path.tid,
                context: Maybe::none(),
                path: *paths.get(&call.name.into())?,
                operation: operation_of(call.class),
                least_size: call.class.least_size(),
                calls,
                bytes: calls * f64::from(call.bytes),
                duration: files.nanos(calls * call_path.weight as f64),
            };
            Some((sample, call_path.frame))
        });
        samples.collect()
    }
}
