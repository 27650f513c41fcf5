//! One `.hpcrun` file in the form that all its versions share.

use foldhash::HashMap;
use perfloom_call_paths::{Entry, Frame, FrameId, Module};
use perfloom_input::MetricInfo;
use perfloom_model::{Defect, Losses, Visibility};
use perfloom_symbols::xml::hex;

use crate::bytes::Bytes;
use crate::identity::{Identity, ThreadInfo};
use crate::limits::LONGEST_FORMULA;

pub const MAGIC: &[u8] = b"HPCRUN-profile____";

/// The module of placeholders, whose addresses are their codes.
pub const NO_MODULE: u32 = 0;

/// The placeholder for code that is in no module.
pub const UNKNOWN_CODE: u64 = u64::from_be_bytes(*b"*Unnorm ");

pub const BROKEN_NODE: Defect = Defect {
    kind: "broken_call_path",
    description: "a node or value names a parent, module or metric that the file lacks, or is no number; \
                  the rest of its cost was kept",
};

#[derive(Clone)]
pub struct Descriptor {
    pub info: MetricInfo,
    /// The metric's costs belong to the function, and not to the line.
    pub is_of_function: bool,
    is_float: bool,
    period: u64,
}

/// What was measured of one metric at one frame.
#[derive(Clone, Copy)]
pub struct FrameValue {
    pub frame: FrameId,
    /// A position among the profile's metrics.
    pub metric: u16,
    pub value: f64,
}

#[derive(Clone, Default)]
pub struct ThreadProfile {
    pub thread: ThreadInfo,
    /// Whether the file has version 2 or 3.
    pub is_dense: bool,
    pub nanoseconds_per_tick: u64,
    pub modules: Vec<Module>,
    /// Parents precede children, and equal paths may repeat.
    pub frames: Vec<Frame>,
    pub metrics: Vec<Descriptor>,
    pub values: Vec<FrameValue>,
    /// What the file's node ids became. A root, or an idle thread, has no frame.
    pub ids: HashMap<u32, Option<FrameId>>,
    pub losses: Losses,
}

pub type Pairs = Vec<(String, String)>;

pub fn pairs(bytes: &mut Bytes) -> Option<Pairs> {
    bytes.list(|bytes| bytes.text().zip(bytes.text()))
}

impl Descriptor {
    pub fn read(bytes: &mut Bytes, has_trailer: bool) -> Option<Self> {
        let (name, description, flags) = (bytes.text()?, bytes.text()?, bytes.array::<16>()?);
        let (period, formula, format) = (bytes.be64()?, bytes.text()?, bytes.text()?);
        bytes.take(if has_trailer { 20 } else { 0 })?;
        let [encoding, is_of_function, show, percent] = match flags {
            [1 | 2, _, encoding, moved, _, _, show, percent, 0, 0, 0, 0, 0, 0, 0, 0] => {
                [encoding, moved, show, percent]
            }
            _ => {
                let bits = Bytes(&flags).be64()?;
                [bits >> 8 & 15, 0, bits >> 28 & 1, bits >> 29 & 1].map(|field| field as u8)
            }
        };
        let visibility = match show {
            0 => Visibility::ON_REQUEST,
            2 => Visibility::INCLUSIVE,
            3 => Visibility::EXCLUSIVE,
            4 => Visibility::NEVER,
            _ => Visibility::SHOWN,
        };
        let info = MetricInfo { name, description, visibility, no_percent: percent == 0, formula, format };
        matches!(encoding, 1 | 2).then_some(Self {
            info,
            is_of_function: is_of_function != 0,
            is_float: encoding == 2,
            period,
        })
    }
}

impl ThreadProfile {
    pub fn new(header: &Pairs) -> Self {
        let text =
            |key: &str| header.iter().find(|(name, _)| name == key).map_or("", |(_, text)| text.as_str());
        let number = |key| text(key).trim().parse::<u64>().ok();
        let (host, rank) = (hex(text("host-id")).unwrap_or(0), number("mpi-rank").unwrap_or(0));
        let program = [text("program-path"), text("program-name")].into_iter().find(|name| !name.is_empty());
        let thread = ThreadInfo {
            identity: Identity::of_thread(host, rank, number("thread-id").unwrap_or(0)),
            number: number("thread-id"),
            pid: number("process-id"),
            stem: String::new(),
            program: program.unwrap_or_default().to_owned(),
        };
        Self { thread, modules: vec![Module::default()], nanoseconds_per_tick: 1, ..Self::default() }
    }

    /// Returns the position in `modules` of each id.
    pub fn read_load_map(&mut self, bytes: &mut Bytes) -> Option<HashMap<u16, u32>> {
        let entries = bytes.list(|bytes| Some((bytes.be16()?, bytes.text()?, bytes.be64()?)))?;
        let add = |(id, path, _)| {
            self.modules.push(Module::binary(path, Vec::new()));
            (id, self.modules.len() as u32 - 1)
        };
        Some(entries.into_iter().map(add).collect())
    }

    /// Formulas name their operands by position, which means nothing outside the file.
    pub fn set_metrics(&mut self, mut metrics: Vec<Descriptor>) {
        let names: Vec<String> = metrics.iter().map(|metric| metric.info.name.clone()).collect();
        for MetricInfo { formula, .. } in metrics.iter_mut().map(|metric| &mut metric.info) {
            let mut parts = formula.split('#');
            let mut named = parts.next().unwrap_or_default().to_owned();
            for part in parts {
                let (digits, rest) =
                    part.split_at(part.find(|c: char| !c.is_ascii_digit()).unwrap_or(part.len()));
                let name = digits.parse().ok().and_then(|at: usize| names.get(at));
                named += &format!("{{{}}}{rest}", name.map_or("", String::as_str));
                if named.len() > LONGEST_FORMULA {
                    break;
                }
            }
            *formula = named;
        }
        self.metrics = metrics;
    }

    pub fn metric_named(&self, name: &str) -> Option<u16> {
        self.metrics.iter().position(|metric| metric.info.name == name).and_then(|at| at.try_into().ok())
    }

    pub fn add_frame(&mut self, frame: Frame) -> FrameId {
        self.frames.push(frame);
        self.frames.len() as FrameId - 1
    }

    /// A cost without a frame goes to the unknown entry.
    pub fn add_value(&mut self, frame: Option<FrameId>, metric: u16, stored: u64) {
        let value = self.metrics.get(usize::from(metric)).map(|metric| {
            (if metric.is_float { f64::from_bits(stored) } else { stored as f64 }) * metric.period as f64
        });
        match value.filter(|value| value.is_finite()) {
            Some(value) if value == 0.0 || self.metrics[usize::from(metric)].info.is_derived() => {}
            Some(value) => {
                let frame = frame.unwrap_or_else(|| self.add_frame(Frame::entry(Entry::Unknown)));
                self.values.push(FrameValue { frame, metric, value });
            }
            None => self.losses.note(BROKEN_NODE),
        }
    }
}
