//! The sampler's file. Each frame of the tree of stacks is written once, and a sample names its last.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use perfloom_recording::host::{Identity, monotonic_ns};
use perfloom_recording::{Record, chunk, file_header, naming, stack, stop};

use super::Plan;
use super::binaries::Binaries;
use super::processes::Place;
use crate::hardware::Rate;

/// It bounds the recorder's memory. Later stacks that are new keep only their innermost frame.
const MOST_FRAMES: usize = 1 << 22;

const CHUNK_BYTES: usize = 1 << 20;

pub type StackId = u32;

/// The metrics that every file has. The events of the plan follow them.
pub const CPU_TIME: u8 = 0;
pub const BLOCKED_TIME: u8 = 1;

#[derive(Clone, Copy)]
pub struct Entry {
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    pub metric: u8,
    pub stack: StackId,
    pub amount: u64,
}

pub struct Log {
    stem: PathBuf,
    identity: Identity,
    /// It is made when there is something to write.
    file: Option<File>,
    pub has_failed: bool,
    on_failure: fn(&io::Error),
    /// They open every chunk.
    metrics: Vec<u8>,
    periods: Vec<u64>,
    records: Vec<u8>,
    entries: Vec<Entry>,
    frames: HashMap<(StackId, Place), StackId>,
    binaries_written: usize,
    /// Samples that were lost, and threads that could not be looked into.
    pub losses: [u64; 2],
}

impl Log {
    pub fn new(stem: &Path, identity: Identity, on_failure: fn(&io::Error), plan: &Plan) -> Self {
        let own = [("CPUTIME (sec)", plan.period_ns(), 1e-9), ("BLOCKTIME (sec)", 0, 1e-9)];
        let events = plan.events.iter().map(|choice| {
            (choice.event.name, if let Some(Rate::Period(period)) = choice.rate { period } else { 0 }, 1.0)
        });
        let (mut metrics, mut periods) = (Vec::new(), Vec::new());
        for (id, (name, period, unit)) in (0..).zip(own.into_iter().chain(events)) {
            // So a reader can tell a job that never blocked from one whose waits were not looked for.
            if id != BLOCKED_TIME || plan.with_blocked {
                Record::Metric { id, period, unit, name: name.as_bytes() }.encode(&mut metrics);
            }
            periods.push(period);
        }
        let (records, entries, frames, losses) = Default::default();
        Self {
            stem: stem.to_owned(),
            identity,
            file: None,
            has_failed: false,
            on_failure,
            metrics,
            periods,
            records,
            entries,
            frames,
            binaries_written: 0,
            losses,
        }
    }

    /// `places` are innermost first.
    pub fn stack(
        &mut self,
        places: &[Place],
        is_whole: bool,
        is_main_thread: bool,
        binaries: &Binaries,
    ) -> StackId {
        for (id, binary) in (0..).zip(&binaries.all).skip(self.binaries_written) {
            Record::Module { id, path: &binary.path, build_id: &binary.info.build_id }
                .encode(&mut self.records);
        }
        self.binaries_written = binaries.all.len();
        let root = if !is_whole {
            stack::CUT
        } else if is_main_thread {
            stack::MAIN_THREAD
        } else {
            stack::OTHER_THREAD
        };
        let is_full = self.frames.len() >= MOST_FRAMES;
        let known = || {
            places.iter().rev().try_fold(root, |parent, &place| self.frames.get(&(parent, place)).copied())
        };
        let (root, places) =
            if is_full && known().is_none() { (stack::CUT, &places[..1]) } else { (root, places) };
        places.iter().rev().fold(root, |parent, &(module, address)| {
            let id = stack::FIRST_FRAME + self.frames.len() as StackId;
            *self.frames.entry((parent, (module, address))).or_insert_with(|| {
                Record::Frame { id: id.into(), parent: parent.into(), module: module.into(), address }
                    .encode(&mut self.records);
                id
            })
        })
    }

    pub fn announce(&mut self, pid: u32, tid: u32, name: &[u8], program: &[u8]) {
        Record::SampledThread { pid: pid.into(), tid: tid.into(), name, program }.encode(&mut self.records);
    }

    pub fn add(&mut self, entry: Entry) {
        self.entries.push(entry);
    }

    pub fn flush(&mut self) {
        self.entries.sort_unstable_by_key(|entry| (entry.pid, entry.tid, entry.time));
        for entries in self.entries.chunk_by(|a, b| (a.pid, a.tid) == (b.pid, b.tid)) {
            let Entry { pid, tid, mut time, .. } = entries[0];
            Record::Samples { pid: pid.into(), tid: tid.into(), time }.encode(&mut self.records);
            for entry in entries {
                let (after, metric) = (entry.time - std::mem::replace(&mut time, entry.time), entry.metric);
                let amount = if entry.amount == self.periods[usize::from(metric)] { 0 } else { entry.amount };
                Record::Sample { after, frame: entry.stack.into(), metric, amount }.encode(&mut self.records);
            }
        }
        self.entries.clear();
        if let [samples, threads] = std::mem::take(&mut self.losses)
            && samples + threads > 0
        {
            Record::NotSampled { samples, threads }.encode(&mut self.records);
        }
        let records = std::mem::take(&mut self.records);
        if !records.is_empty() && !self.has_failed {
            self.has_failed = self.write(&records).inspect_err(self.on_failure).is_err();
        }
    }

    fn write(&mut self, records: &[u8]) -> io::Result<()> {
        let (mut opening, mut bytes) = (Vec::new(), Vec::new());
        self.identity.record().encode(&mut opening);
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                bytes.extend(file_header());
                none.insert(naming::create(&self.stem, &self.identity, naming::CHUNKS)?.0)
            }
        };
        chunk::write_sealed(&[&opening, &self.metrics, records].concat(), &mut bytes);
        file.write_all(&bytes)
    }

    /// Adds the names and lines of every address, so that the recording needs no binary.
    pub fn finish(mut self, binaries: &Binaries) {
        self.flush();
        if self.file.is_none() || self.has_failed {
            return;
        }
        let mut places: Vec<Place> = self.frames.keys().map(|key| key.1).collect();
        places.sort_unstable();
        places.dedup();
        for of_binary in places.chunk_by(|a, b| a.0 == b.0) {
            let (module, addresses) =
                (of_binary[0].0, of_binary.iter().map(|place| place.1).collect::<Vec<u64>>());
            let mut texts: HashMap<Arc<str>, u64> = HashMap::default();
            let (chains, dwarf_loss) = binaries.all[module as usize].chains(&addresses).unwrap_or_default();
            if dwarf_loss.is_some() {
                Record::UnreadableDwarf { module: module.into() }.encode(&mut self.records);
            }
            for (address, chain) in addresses.iter().zip(chains) {
                let mut text = |text: &Arc<str>| {
                    let id = texts.len() as u64;
                    *texts.entry(text.clone()).or_insert_with(|| {
                        Record::Text { id, text: text.as_bytes() }.encode(&mut self.records);
                        id
                    })
                };
                let ids: Vec<[u64; 2]> =
                    chain.iter().map(|link| [&link.name, &link.file].map(&mut text)).collect();
                Record::Place { module: module.into(), address: *address, links: chain.len() as u64 }
                    .encode(&mut self.records);
                for (link, [name, file]) in chain.iter().zip(ids) {
                    Record::Link {
                        kind: link.kind as u8,
                        name,
                        file,
                        line: link.line.into(),
                        address: link.address,
                    }
                    .encode(&mut self.records);
                }
                if self.records.len() > CHUNK_BYTES {
                    self.flush();
                    texts.clear();
                }
            }
            self.flush();
        }
        Record::Stop { time: monotonic_ns(), reason: stop::ENDED }.encode(&mut self.records);
        self.flush();
    }
}
