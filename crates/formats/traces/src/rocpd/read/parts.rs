//! The rows that have been read so far, kept apart for each guid.

use foldhash::HashMap;
use perfloom_model::*;

use crate::capture::{Capture, LaneId};
use crate::sqlite::Cell;

pub struct Agent {
    /// Its number among the agents of its type.
    pub index: i64,
    pub name: String,
    pub is_gpu: bool,
}

pub struct Pmc {
    pub name: String,
    pub symbol: String,
    pub unit: String,
    pub agent: i64,
}

/// What ties a span or a sample to its details.
#[derive(Default)]
pub struct Event {
    pub category: i64,
    pub stack: u64,
    pub extdata: Option<Box<str>>,
    pub span: Maybe<SpanId>,
    /// The track and time of its first sample.
    pub sample: Option<(i64, Nanos)>,
    pub has_values: bool,
}

/// The rows of one guid, by their ids, which mean nothing outside it.
#[derive(Default)]
pub struct Part {
    pub capture: Capture,
    pub strings: HashMap<i64, String>,
    pub threads: HashMap<i64, LaneId>,
    pub agents: HashMap<i64, Agent>,
    pub streams: HashMap<i64, String>,
    pub kernels: HashMap<i64, String>,
    pub pmcs: HashMap<i64, Pmc>,
    /// The lane of each track, with the id of the track's name.
    pub tracks: HashMap<i64, (LaneId, i64)>,
    pub events: HashMap<i64, Event>,
}

pub struct Parts<'a> {
    pub new_capture: &'a dyn Fn() -> Capture,
    pub manifest: Option<String>,
    pub parts: Vec<Part>,
    pub positions: HashMap<String, usize>,
}

impl Parts<'_> {
    pub fn of(&mut self, guid: Cell) -> &mut Part {
        let position = self.position(guid);
        &mut self.parts[position]
    }

    pub fn position(&mut self, guid: Cell) -> usize {
        let guid = guid.text();
        self.positions.get(&*guid).copied().unwrap_or_else(|| {
            let mut capture = (self.new_capture)();
            if let Some(manifest) = self.manifest.take() {
                capture.restore(manifest.as_bytes());
            }
            self.parts.push(Part { capture, ..Part::default() });
            *self.positions.entry(guid.into_owned()).or_insert(self.parts.len() - 1)
        })
    }
}

pub fn text_of(texts: &HashMap<i64, String>, id: i64) -> &str {
    texts.get(&id).map_or("", String::as_str)
}
