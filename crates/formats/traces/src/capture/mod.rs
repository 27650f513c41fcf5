//! What a reader has decoded of one file, or of one rank within a file.
//!
//! Events go straight into a builder's columns. Until `assemble` has run, their times are the
//! file's own, and their `track` holds a lane: which tracks there are is known only at the end.

mod append;
mod device;
mod frames;
mod lanes;
mod mpi;
mod restored;
mod time;

use std::fmt::Write;
use std::hash::{BuildHasher, Hash};
use std::path::Path;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use perfloom_input::ReadOptions;
use perfloom_input::stream::source_name;
use perfloom_model::*;

use crate::kinds::SliceKind;
use crate::{defects, manifest};
pub use append::keys_in_order;
pub use device::{AwaitedEvent, Device, Synchronization};
pub use frames::{FrameCost, Frames};
pub use lanes::{AsyncBracket, Bracket, DISCARDED, Lane, LaneId, LaneKind, Process, ProcessRank, Side};
pub use mpi::{Direction, MessageEnd};
pub use restored::Restored;
pub use time::RAW_LIMIT;

/// A key for things that a file tells apart by text, or by several values.
pub fn key_of(parts: impl Hash) -> u64 {
    FixedState::default().hash_one(parts)
}

/// As much of an argument's key as the keys of those inside it repeat.
pub fn outer_key(key: &str) -> &str {
    let mut ends = (0..=key.len().min(limits::OUTER_KEY.most)).rev();
    ends.find_map(|end| key.get(..end)).unwrap_or_default()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Stage {
    Start,
    /// A step counts as the start if nothing else starts its flow.
    Step,
    End,
}

#[derive(Clone, Copy)]
pub enum Binding {
    Enclosing(LaneId),
    /// The next span to begin on the lane.
    Next(LaneId),
    Span(SpanId),
    /// The span that the end of this number closes.
    Closed(u32),
}

#[derive(Clone, Copy)]
pub struct FlowPoint {
    pub key: u64,
    pub time: Nanos,
    pub stage: Stage,
    pub binding: Binding,
    pub name: StrId,
    /// The flow's id means nothing outside its process.
    pub is_local: bool,
}

impl FlowPoint {
    pub fn is_on_span(&self) -> bool {
        matches!(self.binding, Binding::Span(_))
    }
}

pub struct Counter {
    /// The file's own number for it, by which a manifest knows it.
    pub number: u64,
    pub lane: LaneId,
    pub name: String,
    pub unit: String,
}

/// What an instant says besides its name.
#[derive(Default)]
pub struct MarkDetails {
    text: String,
    vm_bytes: Option<i64>,
    rss_bytes: Option<i64>,
}

impl MarkDetails {
    pub fn add(&mut self, key: &str, value: Value) {
        let size = || value.as_f64().map(|bytes| (bytes as i64).clamp(-1, TIME_LIMIT));
        let comma = if self.text.is_empty() { "" } else { "," };
        // Writing to a string cannot fail.
        let _ = match (key, value) {
            (manifest::VM_BYTES, Value::Int(_) | Value::Unsigned(_)) => return self.vm_bytes = size(),
            (manifest::RSS_BYTES, Value::Int(_) | Value::Unsigned(_)) => return self.rss_bytes = size(),
            (manifest::META, Value::Text(text)) => write!(self.text, "{comma}{text}"),
            (_, Value::Text(text) | Value::Link(text, _)) => write!(self.text, "{comma}{key}={text}"),
            (_, Value::Int(number)) => write!(self.text, "{comma}{key}={number}"),
            (_, Value::Unsigned(number) | Value::Bytes(number)) => write!(self.text, "{comma}{key}={number}"),
            (_, Value::Float(number)) => write!(self.text, "{comma}{key}={number}"),
        };
    }
}

#[derive(PartialEq, Eq, Hash)]
pub struct LabelKey {
    pub name: StrId,
    pub category: StrId,
    /// The kind, if the file states it. Otherwise it follows from the name and the category.
    pub stated_kind: Option<SliceKind>,
}

#[derive(Default)]
pub struct Capture {
    pub builder: Builder,
    pub source: String,
    pub losses: Losses,
    pub is_full: bool,
    /// Adding this to a time that does not count from 1970 makes it a wall-clock time.
    pub base: Option<Nanos>,
    pub rank: Option<u32>,
    pub host: Option<String>,
    pub is_from_clang: bool,
    pub processes: Vec<Process>,
    pub lanes: Vec<Lane>,
    /// The kind of each label.
    pub kinds: Vec<SliceKind>,
    /// The counters, indexed by the `series` of the builder's points.
    pub counters: Vec<Counter>,
    pub async_brackets: Vec<AsyncBracket>,
    /// The name that each end gives, by its number. It is empty for one that gives none.
    pub end_names: Vec<StrId>,
    /// The details of ends. The column `span` holds the end's number, as its span is not known yet.
    pub end_details: AttributeDraft,
    pub flows: Vec<FlowPoint>,
    /// Flows from calls to the device, which matter only if no span has a correlation id.
    pub launch_flows: Vec<FlowPoint>,
    pub device: Device,
    pub frames: Frames,
    pub message_ends: Vec<MessageEnd<SpanId>>,
    pub restored: Option<Restored>,
    pub labels: HashMap<LabelKey, LabelId>,
    process_of: HashMap<u64, usize>,
    lane_of: HashMap<(u64, u64), LaneId>,
}

impl Capture {
    pub fn new(format: &str, path: &Path, options: &ReadOptions) -> Self {
        Self {
            builder: Builder::new(format),
            source: source_name(path),
            ..Self::nameless(options.detail == Detail::Full)
        }
    }

    pub fn nameless(is_full: bool) -> Self {
        Self { is_full, lanes: vec![Lane::default()], ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.builder.spans.is_empty() && self.builder.marks.is_empty() && self.builder.points.is_empty()
    }

    pub fn process(&mut self, key: u64) -> usize {
        *self.process_of.entry(key).or_insert_with(|| {
            self.processes.push(Process::default());
            self.processes.len() - 1
        })
    }

    /// The lane that the file knows by `key` within `scope`. `describe` is called if it is new.
    #[inline(always)]
    pub fn lane(&mut self, (scope, key): (u64, u64), describe: impl FnOnce(&mut Self) -> Lane) -> LaneId {
        if let Some(&lane) = self.lane_of.get(&(scope, key)) {
            return lane;
        }
        let mut lane = describe(self);
        lane.kind = self.restored.as_ref().and_then(|restored| restored.lane_kind(key)).unwrap_or(lane.kind);
        let id = self.add_lane(lane);
        self.lane_of.insert((scope, key), id);
        id
    }

    pub fn add_lane(&mut self, lane: Lane) -> LaneId {
        self.lanes.push(lane);
        LaneId::new(self.lanes.len() - 1)
    }

    /// The lane for what belongs to a process as a whole.
    pub fn process_lane(&mut self, process: usize) -> LaneId {
        let describe = |_: &mut Self| Lane { process, kind: LaneKind::Process, ..Lane::default() };
        self.lane((key_of(("process", process)), u64::MAX), describe)
    }

    #[inline]
    pub fn label(&mut self, name: &str, category: &str) -> LabelId {
        self.label_as(name, category, None)
    }

    /// `kind` is for a format that says what a span is.
    pub fn label_as(&mut self, name: &str, category: &str, kind: Option<SliceKind>) -> LabelId {
        let is_restored = self.restored.is_some();
        let key = LabelKey {
            name: self.builder.intern(name),
            category: self.builder.intern(category),
            stated_kind: kind.filter(|_| !is_restored),
        };
        *self.labels.entry(key).or_insert_with(|| {
            let kind = if is_restored {
                SliceKind::Work
            } else {
                kind.unwrap_or_else(|| SliceKind::of(name, category))
            };
            self.kinds.push(kind);
            self.builder.label(name, category, kind.role())
        })
    }

    /// A label with the name of `label`, for spans that have turned out to be of another kind. Labels that read alike
    /// are summed together, so one without a category gets that of its kind.
    pub fn relabel(&mut self, label: LabelId, kind: SliceKind) -> LabelId {
        let Label { name, mut category, .. } = self.builder.labels.get(label);
        if category == StrId::EMPTY {
            category = self.builder.intern(kind.category());
        }
        *self.labels.entry(LabelKey { name, category, stated_kind: Some(kind) }).or_insert_with(|| {
            self.kinds.push(kind);
            self.builder.labels.push(Label { name, category, role: kind.role(), ..Label::default() })
        })
    }

    /// A new label for one of the implementations of `name`.
    pub fn label_of_variant(
        &mut self,
        name: &str,
        variant: &str,
        category: &str,
        kind: SliceKind,
    ) -> LabelId {
        let label = self.builder.label(name, category, kind.role());
        self.builder.labels.variant[label.index()] = self.builder.intern(variant);
        self.kinds.push(kind);
        label
    }

    pub fn kind(&self, span: SpanId) -> SliceKind {
        self.kinds[self.builder.spans.label[span.index()].index()]
    }

    #[inline]
    pub fn slice(&mut self, lane: LaneId, label: LabelId, start: Nanos, end: Nanos) -> SpanId {
        if end < start {
            self.losses.note(defects::BACKWARDS);
        }
        self.lanes[lane.index()].needs_nesting = true;
        self.builder.span(lane, label, Logged(start), Logged(end.min(RAW_LIMIT)))
    }

    pub fn begin(&mut self, lane: LaneId, label: LabelId, time: Nanos) -> SpanId {
        let span = self.builder.span(lane, label, Logged(time), Logged(time));
        self.lanes[lane.index()].brackets.push(Bracket { time, side: Side::Begin(span) });
        span
    }

    /// Returns the end's number.
    pub fn end(&mut self, lane: LaneId, name: &str, time: Nanos) -> u32 {
        let number = self.new_end(name);
        self.lanes[lane.index()].brackets.push(Bracket { time, side: Side::End(number) });
        number
    }

    pub fn new_end(&mut self, name: &str) -> u32 {
        self.end_names.push(self.builder.intern(name));
        (self.end_names.len() - 1) as u32
    }

    /// Whether [`Self::detail`] would keep anything.
    #[inline]
    pub fn wants_details(&self, span: SpanId) -> bool {
        self.is_full || self.restored.is_some() || self.kind(span).needs_details()
    }

    #[inline]
    pub fn detail(&mut self, span: SpanId, key: &str, value: Value) {
        if let Some(restored) = &mut self.restored {
            let lane = &self.lanes[self.builder.spans.track[span.index()].index()];
            match (lane.kind, value) {
                (LaneKind::Restored { is_stacks: true, .. }, _) => {
                    return self.frames.add(&mut self.builder, span, key, value);
                }
                (_, Value::Text(note)) if key == manifest::KEY => {
                    return restored.add(&mut self.builder, &mut self.losses, span, note);
                }
                _ => {}
            }
        }
        let kind = self.kind(span);
        match kind {
            SliceKind::Work => self.device.add_of_unknown(span, key, value),
            _ => self.device.add(span, kind, key, value),
        }
        if self.is_full {
            let key = self.builder.intern(key);
            self.builder.attribute(span, key, value);
        }
    }

    pub fn end_detail(&mut self, end: u32, key: &str, value: Value) {
        let key = self.builder.intern(key);
        // Only the builder can encode a value, so it borrows this table in place of its own.
        std::mem::swap(&mut self.builder.attributes, &mut self.end_details);
        self.builder.attribute(SpanId(end), key, value);
        std::mem::swap(&mut self.builder.attributes, &mut self.end_details);
    }

    pub fn mark(&mut self, lane: LaneId, name: &str, time: Nanos, details: &MarkDetails) {
        let (name, meta) = (self.builder.intern(name), self.builder.intern(&details.text));
        let (vm_bytes, rss_bytes) = (details.vm_bytes.unwrap_or(-1), details.rss_bytes.unwrap_or(-1));
        self.builder.marks.push(Mark { track: lane, name, time: Logged(time), vm_bytes, rss_bytes, meta });
    }

    pub fn counter(&mut self, counter: Counter) -> SeriesId {
        self.counters.push(counter);
        SeriesId::new(self.counters.len() - 1)
    }

    pub fn point(&mut self, series: SeriesId, time: Nanos, value: f64) {
        match value.is_finite() {
            true => drop(self.builder.points.push(Point { series, time: Logged(time), value })),
            false => self.losses.note(defects::BAD_RECORD),
        }
    }
}
