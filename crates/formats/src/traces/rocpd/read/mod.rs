//! Schema 3. Each table is scanned once and joined here, since the files have no indexes, and a
//! row that lacks its event or its thread must not vanish as it would in an inner join.

mod about;
mod spans;
mod values;

use foldhash::HashMap;
use perfloom_model::*;

use super::database::{Cell, Database};
use crate::traces::capture::{Capture, LaneId};

struct Agent {
    name: String,
    is_gpu: bool,
}

struct Pmc {
    name: String,
    symbol: String,
    unit: String,
    agent: i64,
}

/// What ties a span or a sample to its details.
#[derive(Default)]
struct Event {
    category: i64,
    stack: u64,
    extdata: Option<Box<str>>,
    span: Maybe<SpanId>,
    /// The track and time of its first sample.
    sample: Option<(i64, Nanos)>,
    has_values: bool,
}

/// The rows of one guid, by their ids, which mean nothing outside it.
#[derive(Default)]
struct Part {
    capture: Capture,
    strings: HashMap<i64, String>,
    threads: HashMap<i64, LaneId>,
    agents: HashMap<i64, Agent>,
    streams: HashMap<i64, String>,
    kernels: HashMap<i64, String>,
    pmcs: HashMap<i64, Pmc>,
    /// Each with the id of its name.
    tracks: HashMap<i64, (LaneId, i64)>,
    events: HashMap<i64, Event>,
}

struct Parts<'a> {
    new_capture: &'a dyn Fn() -> Capture,
    manifest: Option<String>,
    parts: Vec<Part>,
    positions: HashMap<String, usize>,
}

impl Parts<'_> {
    fn of(&mut self, guid: Cell) -> &mut Part {
        let position = self.position(guid);
        &mut self.parts[position]
    }

    fn position(&mut self, guid: Cell) -> usize {
        let guid = guid.text();
        self.positions.get(&*guid).copied().unwrap_or_else(|| {
            let mut capture = (self.new_capture)();
            self.manifest.take().into_iter().for_each(|manifest| capture.restore(manifest.as_bytes()));
            self.parts.push(Part { capture, ..Part::default() });
            *self.positions.entry(guid.into_owned()).or_insert(self.parts.len() - 1)
        })
    }
}

fn text_of(texts: &HashMap<i64, String>, id: i64) -> &str {
    texts.get(&id).map_or("", String::as_str)
}

pub fn read(
    database: &mut Database,
    new_capture: &dyn Fn() -> Capture,
    manifest: Option<String>,
) -> Vec<Capture> {
    let mut parts = Parts { new_capture, manifest, parts: Vec::new(), positions: HashMap::default() };
    about::read(database, &mut parts);
    spans::read(database, &mut parts);
    values::read(database, &mut parts);
    parts.parts.into_iter().map(|part| part.capture).collect()
}
