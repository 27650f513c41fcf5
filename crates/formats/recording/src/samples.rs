//! What the sampler wrote: a tree of stacks, the samples that point into it, and names for its addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use perfloom_call_paths::{Entry, Frame, FrameId, Module, UNREADABLE_DWARF};
use perfloom_model::{Losses, Nanos, limits};
use perfloom_recording_codec::{Record, stack};
use perfloom_symbols::{Chain, Link, LinkKind};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::defects;
use crate::fields::{text, time};
use crate::file_totals::FileLog;
use crate::heap::HeapLog;

/// The id of the metric that every sampler's file has.
pub const CPU_TIME: u8 = 0;

/// No file has a metric with this id. It marks a stack that measures nothing.
const NO_METRIC: u8 = u8::MAX;

/// What the code that a process compiled is listed under.
const JIT_MODULE: &str = "[jit]";

/// The kinds of link, indexed by the numbers that a recording gives them.
const KINDS: [LinkKind; 4] = [LinkKind::Function, LinkKind::Inlined, LinkKind::Loop, LinkKind::Line];

/// A chain that can go from one rank to another.
pub struct PortableChain(pub Chain);

impl Serialize for PortableChain {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_seq(self.0.iter().map(|it| (it.kind as u8, &*it.name, &*it.file, it.line, it.address)))
    }
}

impl<'de> Deserialize<'de> for PortableChain {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let link = |(kind, name, file, line, address): (u8, &str, &str, u32, u64)| Link {
            kind: KINDS[usize::from(kind)],
            name: name.into(),
            file: file.into(),
            line,
            address,
            element: 0,
        };
        Ok(Self(Vec::deserialize(deserializer)?.into_iter().map(link).collect()))
    }
}

#[derive(Clone, Copy)]
pub struct LoggedSample {
    pub time: Nanos,
    pub frame: FrameId,
    pub metric: u8,
    pub value: f64,
}

/// The stack of a call that a probe intercepted. The key and the weight are that probe's own.
#[derive(Clone, Copy)]
pub struct LoggedCallPath {
    pub pid: u64,
    pub tid: u64,
    pub time: Nanos,
    pub probe: u8,
    pub key: u64,
    pub weight: u64,
    pub frame: FrameId,
}

#[derive(Default)]
pub struct SampledThread {
    pub name: String,
    pub program: String,
    pub samples: Vec<LoggedSample>,
    /// The signal that the thread crashed with. Its sample without a metric is the stack that crashed.
    pub crash_signal: Option<u8>,
    /// For each pipe that it waited on: whether it was writing, and a process that had the other end.
    pub pipe_peers: BTreeSet<(bool, u64)>,
    /// When it was last found in a long wait without a time limit.
    pub endless_wait: Option<Nanos>,
}

pub struct LoggedMetric {
    pub name: String,
    period: u64,
    unit: f64,
}

/// What the recording itself says is at an address.
pub struct NamedAddress {
    /// A position in [`SampleLog::modules`].
    pub module: u32,
    pub address: u64,
    pub chain: Chain,
}

/// A named address whose links are still arriving, one record each.
struct UnfinishedName {
    name: NamedAddress,
    expected_links: u64,
}

/// The thread that the next samples belong to, and the time of its last one.
#[derive(Clone, Copy)]
struct SampleCursor {
    pid: u64,
    tid: u64,
    time: u64,
}

#[derive(Default)]
pub struct SampleLog {
    pub modules: Vec<Module>,
    pub frames: Vec<Frame>,
    pub metrics: BTreeMap<u8, LoggedMetric>,
    /// The threads, by pid and tid.
    pub threads: BTreeMap<(u64, u64), SampledThread>,
    pub call_paths: Vec<LoggedCallPath>,
    /// The names that Python has for threads, by pid and tid.
    pub python_thread_names: HashMap<(u64, u64), String>,
    /// The binaries that are Pythons whose frames could not be read.
    pub unknown_interpreters: Vec<String>,
    pub files: FileLog,
    pub names: Vec<NamedAddress>,
    pub heap: HeapLog,
    /// The modules whose names lack lines, which their binaries have.
    pub without_lines: Vec<u32>,
    /// The time in which the samples should add up to the job's CPU time, if the sampler says so.
    pub window: Option<Range<Nanos>>,
    /// The causes that the sampler knew for time without samples.
    pub gaps: Vec<String>,
    /// The positions of modules and frames, by their ids in the file. A lost chunk leaves gaps in those ids.
    module_ids: HashMap<u64, u32>,
    frame_ids: HashMap<u64, (FrameId, bool)>,
    /// The texts, the cursor and the unfinished name are valid only within the current chunk.
    texts: HashMap<u64, Arc<str>>,
    cursor: Option<SampleCursor>,
    unfinished_name: Option<UnfinishedName>,
}

impl SampleLog {
    pub fn start_chunk(&mut self) {
        self.cursor = None;
        self.unfinished_name = None;
        self.texts.clear();
        self.heap.start_chunk();
    }

    /// The seconds of CPU time that one sample usually stands for.
    pub fn cpu_period(&self) -> Option<f64> {
        self.metrics.get(&CPU_TIME).map(|metric| metric.period as f64 * metric.unit)
    }

    /// The seconds of CPU time that the samples stand for.
    pub fn cpu_seconds(&self) -> f64 {
        let samples = self.threads.values().flat_map(|thread| &thread.samples);
        samples.filter(|sample| sample.metric == CPU_TIME).map(|sample| sample.value).sum()
    }

    fn module(&mut self, id: u64, new: impl FnOnce() -> Module) -> u32 {
        *self.module_ids.entry(id).or_insert_with(|| {
            self.modules.push(new());
            self.modules.len() as u32 - 1
        })
    }

    /// The frame with this id in the file, and whether its stack is whole. A frame that was lost counts as
    /// the root of cut stacks.
    fn frame(&mut self, id: u64) -> (FrameId, bool) {
        *self.frame_ids.entry(id).or_insert_with(|| {
            let entry = match u32::try_from(id) {
                Ok(stack::MAIN_THREAD) => Entry::MainThread,
                Ok(stack::OTHER_THREAD) => Entry::OtherThread,
                _ => Entry::Unknown,
            };
            self.frames.push(Frame::entry(entry));
            (self.frames.len() as FrameId - 1, !matches!(entry, Entry::Unknown))
        })
    }

    /// Every place that refers to a stack.
    pub fn innermost_frames(&mut self) -> impl Iterator<Item = &mut FrameId> {
        let samples = self.threads.values_mut().flat_map(|thread| &mut thread.samples);
        samples.map(|sample| &mut sample.frame).chain(self.call_paths.iter_mut().map(|path| &mut path.frame))
    }

    /// Follows a change to `frames`, after which no record may be added.
    pub fn renumber_frames(&mut self, new_ids: &[FrameId]) {
        self.innermost_frames().for_each(|frame| *frame = new_ids[*frame as usize]);
        self.frame_ids.clear();
    }

    /// The root of the stacks whose outer frames are missing.
    pub fn unknown_entry(&mut self) -> FrameId {
        self.frame(stack::CUT.into()).0
    }

    /// `None` if the record cannot be right.
    pub fn add(&mut self, record: Record, losses: &mut Losses) -> Option<()> {
        match record {
            Record::Metric { id, period, unit, name } => {
                self.metrics.entry(id).or_insert(LoggedMetric {
                    name: text(name),
                    period,
                    unit: Some(unit).filter(|unit| unit.abs() < 1e18)?,
                });
            }
            Record::Module { id, path, build_id } => {
                _ = self.module(id, || Module::binary(text(path), build_id.to_vec()))
            }
            Record::PythonFunction { id, name, file, first_line } => {
                let first_line = first_line.try_into().ok()?;
                self.module(id, || Module::interpreted(&text(name), &text(file), first_line));
            }
            Record::PythonThread { pid, tid, name } => {
                _ = self.python_thread_names.insert((pid, tid), text(name))
            }
            Record::TornPythonFrames { stacks } => {
                losses.add(defects::TORN_PYTHON_FRAMES, stacks, String::new)
            }
            Record::UnknownInterpreter { path } => self.unknown_interpreters.push(text(path)),
            Record::JitModule { id, process } => _ = self.module(id, || Module::jit(JIT_MODULE, process)),
            Record::JitLoss { skipped_entries, refused_files } => {
                losses.add(defects::SKIPPED_JIT_ENTRY, skipped_entries, String::new);
                losses.add(defects::REFUSED_JIT_FILE, refused_files, String::new);
            }
            Record::EndlessWait { pid, tid, time: at } => {
                self.threads.entry((pid, tid)).or_default().endless_wait = Some(time(at)?)
            }
            Record::PipePeer { pid, tid, peer, is_writing } => {
                self.threads.entry((pid, tid)).or_default().pipe_peers.insert((is_writing != 0, peer));
            }
            Record::Frame { id, parent, module, address } => {
                let (parent, is_whole) = self.frame(parent);
                let module = self.module(module, Module::default);
                self.frames.push(Frame::new(parent, module, address));
                self.frame_ids.insert(id, (self.frames.len() as FrameId - 1, is_whole));
            }
            Record::SampledThread { pid, tid, name, program } => {
                let thread = self.threads.entry((pid, tid)).or_default();
                (thread.name, thread.program) = (text(name), text(program));
            }
            Record::Samples { pid, tid, time } => self.cursor = Some(SampleCursor { pid, tid, time }),
            Record::Sample { after, frame, metric, amount } => {
                let cursor = self.cursor.as_mut()?;
                cursor.time = cursor.time.checked_add(after)?;
                let thread = (cursor.pid, cursor.tid);
                let time = time(cursor.time)?;
                let LoggedMetric { period, unit, .. } = self.metrics.get(&metric)?;
                let value = (if amount == 0 { *period } else { amount }) as f64 * unit;
                let (frame, is_whole) = self.frame(frame);
                losses.add(defects::CUT_STACK, (!is_whole).into(), String::new);
                self.threads.entry(thread).or_default().samples.push(LoggedSample {
                    time,
                    frame,
                    metric,
                    value,
                });
            }
            Record::SampledWindow { from, until } => {
                self.window = Some(time(from)?..time(until).unwrap_or(Nanos::MAX))
            }
            Record::Gap { cause } => self.gaps.push(text(cause)),
            Record::Crash { pid, tid, time: at, frame, signal } => {
                let (time, (frame, _)) = (time(at)?, self.frame(frame));
                let thread = self.threads.entry((pid, tid)).or_default();
                thread.samples.push(LoggedSample { time, frame, metric: NO_METRIC, value: 0.0 });
                thread.crash_signal = Some(signal);
            }
            Record::CallPath { pid, tid, time: at, probe, key, weight, frame } => {
                let (time, (frame, _)) = (time(at)?, self.frame(frame));
                self.call_paths.push(LoggedCallPath { pid, tid, time, probe, key, weight, frame });
            }
            Record::HeapProcess { .. } | Record::HeapPath { .. } | Record::HeapLoss { .. } => {
                self.heap.add(record, losses)?
            }
            Record::NotSampled { samples, threads, cpus, throttles } => {
                losses.add(defects::THROTTLED, throttles, String::new);
                losses.add(defects::UNSAMPLED_CPUS, cpus, String::new);
                losses.add(defects::LOST_SAMPLES, samples, String::new);
                losses.add(defects::HIDDEN_WAITS, threads, String::new);
            }
            Record::Text { id, text: bytes } => _ = self.texts.insert(id, text(bytes).into()),
            Record::Place { links, .. } if links > limits::SCOPES.most as u64 => {
                losses.beyond(limits::SCOPES);
                return None;
            }
            Record::Place { module, address, links } => {
                let module = self.module(module, Module::default);
                let name = NamedAddress { module, address, chain: Chain::new() };
                self.unfinished_name = Some(UnfinishedName { name, expected_links: links });
            }
            Record::Link { kind, name, file, line, address } => {
                let kind = *KINDS.get(usize::from(kind))?;
                let name = self.texts.get(&name)?.clone();
                let file = self.texts.get(&file)?.clone();
                let line = line.try_into().ok()?;
                let chain = &mut self.unfinished_name.as_mut()?.name.chain;
                chain.push(Link { kind, name, file, line, address, element: 0 });
            }
            Record::LinesLeftOut { module } => {
                let module = self.module(module, Module::default);
                self.without_lines.push(module);
            }
            Record::UnreadableDwarf { module } => {
                let module = self.module(module, Module::default);
                losses.add(UNREADABLE_DWARF, 1, || format!("first {}", self.modules[module as usize].path));
            }
            _ => {}
        }
        let finished = self.unfinished_name.take_if(|it| it.name.chain.len() as u64 == it.expected_links);
        self.names.extend(finished.map(|finished| finished.name));
        Some(())
    }
}
