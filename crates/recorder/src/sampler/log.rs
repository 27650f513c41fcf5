//! The sampler's file. Each frame of the tree of stacks is written once, and a sample names its last.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use perfloom_recording_codec::host::{Identity, monotonic_ns};
use perfloom_recording_codec::{Record, chunk, file_header, naming, stable_hash, stack, stop};
use perfloom_unwind::{Binaries, JitAccount, Place};

use super::event::Missed;
use super::mpi_calls::MpiCalls;
use super::names::{Namer, StandIn, describe_if_settled};
use super::pass_through::PassThrough;
use super::plan::Plan;
use crate::hardware::Rate;

/// It bounds the recorder's memory. Later stacks that are new keep only their innermost frame.
const MOST_FRAMES: usize = 1 << 22;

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
    mpi_calls: MpiCalls,
    pass_through: PassThrough,
    /// The places that get a name besides those of the frames.
    also_named: Vec<Place>,
    /// The stand-ins and the places in JIT code that have been met.
    named_early: HashSet<Place>,
    /// Since the last chunk.
    pub missed: Missed,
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
        Record::SampledWindow { from: plan.window.start, until: plan.window.end }.encode(&mut metrics);
        Self {
            stem: stem.to_owned(),
            identity,
            file: None,
            has_failed: false,
            on_failure,
            metrics,
            periods,
            records: Vec::new(),
            entries: Vec::new(),
            frames: HashMap::default(),
            binaries_written: 0,
            mpi_calls: MpiCalls::default(),
            pass_through: PassThrough::default(),
            also_named: Vec::new(),
            named_early: HashSet::default(),
            missed: Missed::default(),
        }
    }

    fn write_new_binaries(&mut self, binaries: &Binaries) {
        for (id, binary) in (0..).zip(&binaries.all).skip(self.binaries_written) {
            let record = if binary.jit().is_some() {
                let Identity { rank, host, pid, .. } = &self.identity;
                Record::JitModule { id, process: stable_hash(format!("{rank} {host} {pid} {id}").as_bytes()) }
            } else {
                Record::Module { id, path: &binary.path, build_id: &binary.info.build_id }
            };
            record.encode(&mut self.records);
        }
        self.binaries_written = binaries.all.len();
    }

    /// Gives `place` a name at the end, even if no stack has it.
    pub fn name(&mut self, place: Place, binaries: &Binaries) {
        self.write_new_binaries(binaries);
        describe_if_settled(place, binaries, &mut self.records);
        self.also_named.push(place);
    }

    /// `places` are innermost first.
    pub fn stack(
        &mut self,
        places: &[Place],
        is_whole: bool,
        is_main_thread: bool,
        binaries: &Binaries,
    ) -> StackId {
        self.write_new_binaries(binaries);
        let folded = self.mpi_calls.fold(places, binaries, &mut self.records);
        let places = &*self.pass_through.remove(folded.as_deref().unwrap_or(places), binaries);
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
        places.iter().rev().fold(root, |parent, &place| {
            let id = stack::FIRST_FRAME + self.frames.len() as StackId;
            *self.frames.entry((parent, place)).or_insert_with(|| {
                Record::Frame {
                    id: id.into(),
                    parent: parent.into(),
                    module: place.binary.into(),
                    address: place.address,
                }
                .encode(&mut self.records);
                let is_jit = binaries.all.get(place.binary as usize).is_some_and(|it| it.jit().is_some());
                if is_jit && self.named_early.insert(place) {
                    describe_if_settled(place, binaries, &mut self.records);
                }
                id
            })
        })
    }

    /// Call it before the first stack that has `stand_in` among other frames.
    pub fn describe(&mut self, stand_in: &StandIn) {
        stand_in.describe(&mut self.records);
    }

    /// The stack whose only frame is `stand_in`.
    pub fn stand_in(&mut self, stand_in: &StandIn, binaries: &Binaries) -> StackId {
        let place = self.place_of(stand_in);
        self.stack(&[place], true, true, binaries)
    }

    /// The place of `stand_in`, which is named when it is first asked for.
    pub fn place_of(&mut self, stand_in: &StandIn) -> Place {
        if self.named_early.insert(stand_in.place) {
            stand_in.describe(&mut self.records);
        }
        stand_in.place
    }

    pub fn announce(&mut self, pid: u32, tid: u32, name: &[u8], program: &[u8]) {
        Record::SampledThread { pid: pid.into(), tid: tid.into(), name, program }.encode(&mut self.records);
    }

    pub fn add(&mut self, entry: Entry) {
        self.entries.push(entry);
    }

    /// Adds a record to the next chunk.
    pub fn put(&mut self, record: Record) {
        record.encode(&mut self.records);
    }

    pub fn crash(&mut self, pid: u32, tid: u32, time: u64, stack: StackId, signal: u8) {
        Record::Crash { pid: pid.into(), tid: tid.into(), time, frame: stack.into(), signal }
            .encode(&mut self.records);
        self.flush();
    }

    /// Says why some of the job's CPU time may have no samples.
    pub fn gap(&mut self, cause: &str) {
        Record::Gap { cause: cause.as_bytes() }.encode(&mut self.records);
    }

    /// Multiplies the amounts that are not yet written by a factor for each of the plan's events.
    pub fn scale(&mut self, factors: &[f64]) {
        for entry in &mut self.entries {
            if let Some(factor) =
                entry.metric.checked_sub(BLOCKED_TIME + 1).and_then(|event| factors.get(usize::from(event)))
            {
                entry.amount = (entry.amount as f64 * factor).round() as u64;
            }
        }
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
        if self.missed != Missed::default() {
            let Missed { samples, threads, cpus, throttles } = std::mem::take(&mut self.missed);
            Record::NotSampled { samples, threads, cpus, throttles }.encode(&mut self.records);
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
        let JitAccount { skipped_entries, refused_files, .. } = binaries.jit_account;
        if skipped_entries + refused_files > 0 {
            Record::JitLoss { skipped_entries, refused_files }.encode(&mut self.records);
        }
        self.flush();
        let mut places: Vec<Place> =
            std::mem::take(&mut self.frames).into_keys().map(|(_, place)| place).collect();
        places.append(&mut self.also_named);
        // The places that stand for something other than code were named when they were first used.
        places.retain(|place| (place.binary as usize) < binaries.all.len());
        let jit_of = |place: &Place| binaries.all[place.binary as usize].jit();
        places.retain(|place| !jit_of(place).is_some_and(|code| code.is_in_function(place.address)));
        places.sort_unstable();
        places.dedup();
        let namer = Namer::starting_now();
        for of_binary in places.chunk_by(|one, other| one.binary == other.binary) {
            let addresses: Vec<u64> = of_binary.iter().map(|place| place.address).collect();
            namer.describe(binaries, of_binary[0].binary, &addresses, |records| {
                self.records = records;
                self.flush();
            });
        }
        Record::Stop { time: monotonic_ns(), reason: stop::ENDED }.encode(&mut self.records);
        self.flush();
    }
}

#[test]
fn stacks_share_the_frames_of_their_common_callers() {
    let identity = Identity::starting_now(1, 0, 2);
    let (mut log, binaries) =
        (Log::new("/unused/".as_ref(), identity, |_| {}, &Plan::usual()), Binaries::new(0));
    let mut stack = |addresses: &[u64], is_whole| {
        let places: Vec<Place> = addresses.iter().map(|&address| Place { binary: 0, address }).collect();
        log.stack(&places, is_whole, true, &binaries) - stack::FIRST_FRAME
    };
    // The third is the first again. The last is cut, so it has another root and shares nothing.
    let ids =
        [stack(&[3, 2, 1], true), stack(&[4, 2, 1], true), stack(&[3, 2, 1], true), stack(&[2, 1], false)];
    assert_eq!(ids, [2, 3, 2, 5]);
}
