//! One writer's file. Times stay on its host's monotonic clock.

use std::path::{Path, PathBuf};

use perfloom_model::{Losses, Nanos, TIME_LIMIT};
use perfloom_recording::chunk::{Chunks, Found};
use perfloom_recording::{FILE_HEADER_BYTES, Record, VERSION, version_of};

use super::defects;
use super::monitor::MonitorLog;
use super::samples::SampleLog;
use super::stamps::{StampLog, StampReader};
use crate::{Progress, ReadError, stream};

#[derive(Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Writer {
    pub run: u64,
    pub rank: u32,
    pub host: String,
    pub pid: u64,
    pub started: Nanos,
    pub started_wall: u64,
}

pub struct File {
    pub path: PathBuf,
    /// `None` if no chunk could be read.
    pub writer: Option<Writer>,
    /// When and why the writer stopped, if it said so.
    pub stop: Option<(Nanos, u8)>,
    pub monitor: MonitorLog,
    pub stamps: StampLog,
    pub samples: SampleLog,
    pub losses: Losses,
}

/// Unsealed and cut chunks have no checksum, so even our own times must be checked.
pub fn time(monotonic: u64) -> Option<Nanos> {
    (monotonic < TIME_LIMIT as u64 / 2).then_some(monotonic as Nanos)
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl File {
    /// The file is read, not mapped: a live writer may shorten it.
    pub fn read(path: &Path, progress: &Progress) -> Result<Self, ReadError> {
        let mut losses = Losses::default();
        let bytes = stream::whole(path, progress, &mut losses)?;
        match version_of(&bytes) {
            Some(version) if version > VERSION => {
                let problem = format!(
                    "this recording has format version {version}, and this perfloom reads up to version {VERSION}"
                );
                return Err(ReadError::invalid(path, problem, "upgrade perfloom"));
            }
            Some(_) => {}
            None if bytes.len() < FILE_HEADER_BYTES => losses.note(defects::CUT_CHUNK),
            None => losses.add(defects::DAMAGED_CHUNK, 1, || "first at byte 0".to_owned()),
        }

        let (monitor, stamps, samples) = Default::default();
        let mut file =
            Self { path: path.to_owned(), writer: None, stop: None, monitor, stamps, samples, losses };
        let mut stamps = StampReader::default();
        for found in Chunks::of(&bytes) {
            match found {
                Found::Records(records) => {
                    let offset = records.as_ptr().addr() - bytes.as_ptr().addr();
                    let is_damaged = file.read_chunk(records, &mut stamps).is_none();
                    file.losses
                        .add(defects::DAMAGED_CHUNK, is_damaged.into(), || format!("first at byte {offset}"));
                }
                Found::Cut(records) => {
                    file.read_chunk(records, &mut stamps);
                    file.losses.note(defects::CUT_CHUNK);
                }
                Found::Damaged(offset) => {
                    file.losses.add(defects::DAMAGED_CHUNK, 1, || format!("first at byte {offset}"))
                }
            }
        }
        file.stamps = stamps.finish();
        Ok(file)
    }

    /// `None` if it had to stop before the chunk's end.
    fn read_chunk<'a>(&mut self, mut records: &'a [u8], stamps: &mut StampReader<'a>) -> Option<()> {
        // A writer can die between mapping a chunk and opening it.
        if records.is_empty() {
            return Some(());
        }
        let Record::Writer { run, rank, host, pid, started, started_wall } = Record::decode(&mut records)?
        else {
            return None;
        };
        let writer = Writer {
            run,
            rank: u32::try_from(rank).ok()?.min(u32::MAX - 1),
            host: text(host),
            pid,
            started: time(started)?,
            started_wall,
        };
        if *self.writer.get_or_insert_with(|| writer.clone()) != writer {
            return None;
        }
        stamps.start_chunk();
        self.samples.start_chunk();
        while !records.is_empty() {
            match Record::decode(&mut records)? {
                Record::Stop { time: at, reason } => self.stop = self.stop.or(Some((time(at)?, reason))),
                Record::Writer { .. } => return None,
                Record::Unknown => self.losses.note(defects::UNKNOWN_RECORD),
                record @ (Record::Fact { .. }
                | Record::JobSample { .. }
                | Record::Process { .. }
                | Record::ProcessSample { .. }
                | Record::ProcessEnd { .. }
                | Record::ThreadName { .. }
                | Record::ThreadSample { .. }) => self.monitor.add(record, &writer)?,
                record @ (Record::Metric { .. }
                | Record::Module { .. }
                | Record::Frame { .. }
                | Record::SampledThread { .. }
                | Record::Samples { .. }
                | Record::Sample { .. }
                | Record::NotSampled { .. }
                | Record::Text { .. }
                | Record::Place { .. }
                | Record::Link { .. }
                | Record::UnreadableDwarf { .. }) => self.samples.add(record, &mut self.losses)?,
                record => stamps.add(record, &writer, &mut self.losses)?,
            }
        }
        Some(())
    }
}
