//! What the sampler wrote: a tree of stacks, the samples that point into it, and names for its addresses.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use perfloom_model::{Losses, Nanos, limits};
use perfloom_recording::{Record, stack};
use perfloom_symbols::{Chain, Kind, Link};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::defects;
use super::file::{text, time};
use crate::call_paths::{Entry, Frame, FrameId, Module, UNREADABLE_DWARF};

/// By the numbers that a recording gives them.
const KINDS: [Kind; 4] = [Kind::Function, Kind::Inlined, Kind::Loop, Kind::Line];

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

#[derive(Default)]
pub struct SampledThread {
    pub name: String,
    pub program: String,
    pub samples: Vec<LoggedSample>,
}

pub struct LoggedMetric {
    pub name: String,
    period: u64,
    unit: f64,
}

#[derive(Default)]
pub struct SampleLog {
    pub modules: Vec<Module>,
    pub frames: Vec<Frame>,
    pub metrics: BTreeMap<u8, LoggedMetric>,
    /// By process and thread.
    pub threads: BTreeMap<(u64, u64), SampledThread>,
    /// Each with its module and its address.
    pub names: Vec<(u32, u64, Chain)>,
    /// These two by their ids in the file, which a lost chunk leaves with gaps.
    module_ids: HashMap<u64, u32>,
    frame_ids: HashMap<u64, (FrameId, bool)>,
    /// These three hold until the chunk ends.
    texts: HashMap<u64, Arc<str>>,
    current: Option<((u64, u64), u64)>,
    /// With the number of its links.
    unfinished_name: Option<((u32, u64, Chain), u64)>,
}

impl SampleLog {
    pub fn start_chunk(&mut self) {
        (self.current, self.unfinished_name) = (None, None);
        self.texts.clear();
    }

    fn module(&mut self, id: u64, new: impl FnOnce() -> Module) -> u32 {
        *self.module_ids.entry(id).or_insert_with(|| {
            self.modules.push(new());
            self.modules.len() as u32 - 1
        })
    }

    /// Also says whether the frame's stack is whole. One that was lost counts as the root of cut stacks.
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
                _ = self.module(id, || Module { path: text(path), build_id: build_id.to_vec() })
            }
            Record::Frame { id, parent, module, address } => {
                let ((parent, is_whole), module) = (self.frame(parent), self.module(module, Module::default));
                self.frames.push(Frame::new(parent, module, address));
                self.frame_ids.insert(id, (self.frames.len() as FrameId - 1, is_whole));
            }
            Record::SampledThread { pid, tid, name, program } => {
                let thread = self.threads.entry((pid, tid)).or_default();
                (thread.name, thread.program) = (text(name), text(program));
            }
            Record::Samples { pid, tid, time } => self.current = Some(((pid, tid), time)),
            Record::Sample { after, frame, metric, amount } => {
                let (thread, now) = self.current.as_mut()?;
                *now = now.checked_add(after)?;
                let (thread, time, LoggedMetric { period, unit, .. }) =
                    (*thread, time(*now)?, self.metrics.get(&metric)?);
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
            Record::NotSampled { samples, threads } => {
                losses.add(defects::LOST_SAMPLES, samples, String::new);
                losses.add(defects::HIDDEN_WAITS, threads, String::new);
            }
            Record::Text { id, text: bytes } => _ = self.texts.insert(id, text(bytes).into()),
            Record::Place { links, .. } if links > limits::SCOPES.most as u64 => {
                losses.beyond(limits::SCOPES);
                return None;
            }
            Record::Place { module, address, links } => {
                self.unfinished_name =
                    Some(((self.module(module, Module::default), address, Chain::new()), links));
            }
            Record::Link { kind, name, file, line, address } => {
                let kind = *KINDS.get(usize::from(kind))?;
                let (name, file, line) =
                    (self.texts.get(&name)?.clone(), self.texts.get(&file)?.clone(), line.try_into().ok()?);
                self.unfinished_name.as_mut()?.0.2.push(Link { kind, name, file, line, address, element: 0 });
            }
            Record::UnreadableDwarf { module } => {
                let module = self.module(module, Module::default);
                losses.add(UNREADABLE_DWARF, 1, || format!("first {}", self.modules[module as usize].path));
            }
            _ => {}
        }
        self.names.extend(
            self.unfinished_name.take_if(|(name, links)| name.2.len() as u64 == *links).map(|(name, _)| name),
        );
        Some(())
    }
}
