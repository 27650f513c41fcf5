//! One writer's file. Times stay on its host's monotonic clock.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use perfloom_input::stream::{Stream, refusal};
use perfloom_input::{ReadError, ReadOptions};
use perfloom_model::{Losses, Nanos, limits};
use perfloom_recording_codec::chunk::Found;
use perfloom_recording_codec::{FILE_HEADER_BYTES, Record, VERSION, version_of};
use rayon::prelude::*;

use crate::chunk_stream::ChunkStream;
use crate::defects;
use crate::fields::{Writer, text, time};
use crate::gpus::GpuLog;
use crate::monitor::MonitorLog;
use crate::mpi::MpiLog;
use crate::openmp::OpenMpLog;
use crate::samples::SampleLog;
use crate::stamps::{StampLog, StampReader};

/// When and why a writer stopped.
#[derive(Clone, Copy)]
pub struct Stop {
    pub time: Nanos,
    pub reason: u8,
}

pub struct File {
    pub path: PathBuf,
    /// `None` if no chunk could be read.
    pub writer: Option<Writer>,
    /// `None` if the writer was killed, or is still running.
    pub stop: Option<Stop>,
    /// It has no stop, and the caller says that its writer is at work.
    pub is_growing: bool,
    pub monitor: MonitorLog,
    pub gpus: GpuLog,
    pub openmp: OpenMpLog,
    pub stamps: StampLog,
    pub samples: SampleLog,
    pub mpi: MpiLog,
    pub losses: Losses,
}

impl File {
    pub fn read_all(paths: &[&PathBuf], options: &ReadOptions) -> Result<Vec<Self>, ReadError> {
        let files: Vec<_> = paths.par_iter().map(|path| Self::read(path, options)).collect();
        files.into_iter().collect()
    }

    /// The file is read, not mapped: a live writer may shorten it.
    fn read(path: &Path, options: &ReadOptions) -> Result<Self, ReadError> {
        let mut losses = Losses::default();
        let size = path.metadata().map_err(ReadError::unreadable(path))?.len();
        let mut stream = Stream::open(path, &options.progress).map_err(ReadError::unreadable(path))?;
        // A live writer can be faster than this reader, so what it adds from now on is left out.
        let most_bytes = if stream.compression.is_some() { u64::MAX } else { size };
        let mut chunks = ChunkStream::new(limits::unpacked(&mut stream, size).take(most_bytes));
        let header = chunks.file_header().map_err(|cause| refusal(path, cause))?;
        match version_of(header) {
            Some(version) if version > VERSION => {
                let problem = format!(
                    "this recording has format version {version}, and this perfloom reads up to version {VERSION}"
                );
                return Err(ReadError::invalid(path, problem, "upgrade perfloom"));
            }
            Some(_) => {}
            None if header.len() < FILE_HEADER_BYTES => losses.note(defects::CUT_CHUNK),
            None => losses.add(defects::DAMAGED_CHUNK, 1, || "first at byte 0".to_owned()),
        }

        let (monitor, stamps, samples, mpi) = Default::default();
        let mut file = Self {
            path: path.to_owned(),
            writer: None,
            stop: None,
            is_growing: false,
            monitor,
            gpus: GpuLog::default(),
            openmp: OpenMpLog::default(),
            stamps,
            samples,
            mpi,
            losses,
        };
        let mut stamps = StampReader::default();
        let walk = chunks.for_each(|found, offset| match found {
            Found::Records(records) => {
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
        });
        walk.map_err(|cause| refusal(path, cause))?;
        let length = chunks.offset() as u64;
        stream.report(&mut file.losses);
        file.stamps = stamps.finish();
        let has_writer = options.has_writer.filter(|_| file.stop.is_none());
        file.is_growing = has_writer.is_some_and(|ask| ask(path, length, file.last_record_time()));
        file.stamps.details.callers.name(&options.symbols);
        Ok(file)
    }

    /// When the process `pid`, which wrote this file, was last known to live. `monitor` is that of its job.
    pub fn end(&self, monitor: &MonitorLog, pid: u64) -> Nanos {
        let seen_until = monitor.processes.get(&pid).and_then(|process| process.ended.or(monitor.now));
        let root_until = monitor.now.filter(|_| monitor.facts.get("pid") == Some(&pid.to_string()));
        self.stop.map(|stop| stop.time).or(seen_until).or(root_until).unwrap_or(0).max(self.stamps.last_time)
    }

    fn last_record_time(&self) -> SystemTime {
        let Some(writer) = &self.writer else { return SystemTime::UNIX_EPOCH };
        let last = self
            .monitor
            .now
            .unwrap_or(0)
            .max(self.stamps.last_time)
            .max(self.mpi.last_time)
            .max(writer.started);
        SystemTime::UNIX_EPOCH
            + Duration::from_nanos(writer.started_wall.saturating_add((last - writer.started) as u64))
    }

    /// `None` if it had to stop before the chunk's end.
    fn read_chunk(&mut self, mut records: &[u8], stamps: &mut StampReader) -> Option<()> {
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
        self.openmp.start_chunk();
        stamps.start_chunk();
        self.samples.start_chunk();
        self.mpi.start_chunk();
        while !records.is_empty() {
            match Record::decode(&mut records)? {
                Record::ShortBegin { ticks, slot } => stamps.add_short_begin(ticks, slot)?,
                Record::ShortEnd { ticks } => stamps.add_short_end(ticks, &mut self.losses)?,
                Record::Stop { time: at, reason } => {
                    self.stop = self.stop.or(Some(Stop { time: time(at)?, reason }))
                }
                Record::Writer { .. } => return None,
                Record::Unknown => self.losses.note(defects::UNKNOWN_RECORD),
                record @ (Record::OpenMpBinary { .. }
                | Record::OpenMpTally { .. }
                | Record::OpenMpLoss { .. }) => self.openmp.add(record, &mut self.losses)?,
                record @ (Record::Gpu { .. } | Record::GpuSample { .. } | Record::GpuLoss { .. }) => {
                    self.gpus.add(record, &writer, &mut self.losses)?
                }
                record @ (Record::Fact { .. }
                | Record::JobSample { .. }
                | Record::Process { .. }
                | Record::ProcessSample { .. }
                | Record::ProcessEnd { .. }
                | Record::Command { .. }
                | Record::ProcessPeak { .. }
                | Record::ProcessExit { .. }
                | Record::MappedMemory { .. }
                | Record::ThreadName { .. }
                | Record::ThreadSample { .. }) => self.monitor.add(record, &writer)?,
                record @ (Record::Metric { .. }
                | Record::Module { .. }
                | Record::Frame { .. }
                | Record::SampledThread { .. }
                | Record::Samples { .. }
                | Record::Sample { .. }
                | Record::NotSampled { .. }
                | Record::SampledWindow { .. }
                | Record::Gap { .. }
                | Record::Crash { .. }
                | Record::CallPath { .. }
                | Record::PythonFunction { .. }
                | Record::PythonThread { .. }
                | Record::TornPythonFrames { .. }
                | Record::UnknownInterpreter { .. }
                | Record::HeapProcess { .. }
                | Record::HeapPath { .. }
                | Record::HeapLoss { .. }
                | Record::JitModule { .. }
                | Record::JitLoss { .. }
                | Record::PipePeer { .. }
                | Record::EndlessWait { .. }
                | Record::Text { .. }
                | Record::Place { .. }
                | Record::Link { .. }
                | Record::LinesLeftOut { .. }
                | Record::UnreadableDwarf { .. }) => self.samples.add(record, &mut self.losses)?,
                Record::UnseenStreams { programs } => {
                    self.losses.add(defects::UNSEEN_STREAMS, programs, String::new)
                }
                record @ (Record::FileName { .. } | Record::FileTotals { .. } | Record::FileClock { .. }) => {
                    self.samples.files.add(record)?
                }
                record @ (Record::MpiSite { .. }
                | Record::MpiPythonSite { .. }
                | Record::MpiOpenCall { .. }
                | Record::MpiCommunicator { .. }
                | Record::MpiThread { .. }
                | Record::MpiCall { .. }
                | Record::MpiGap { .. }) => self.mpi.add(record)?,
                record => stamps.add(record, &writer, &mut self.losses)?,
            }
        }
        Some(())
    }
}
