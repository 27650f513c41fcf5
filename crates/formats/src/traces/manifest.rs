//! What our exports carry beyond their format's own terms, so that reading one gives the model back.
//! Other tools see a metadata entry, and on some spans one more argument.

use perfloom_model::Nanos;
use serde::{Deserialize, Serialize};

/// The name of both the metadata entry and the argument.
pub const KEY: &str = "perfloom";

/// The keys of a mark's details, and of a frame's.
pub const META: &str = "meta";
pub const VM_BYTES: &str = "vm_bytes";
pub const RSS_BYTES: &str = "rss_bytes";
pub const MODULE: &str = "module";

/// Kinds and roles are the numbers of the store format. Ids are positions in these lists.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Manifest {
    /// The timestamp in the file of the profile's time 0.
    pub zero: Nanos,
    pub epoch_ns: Option<i64>,
    /// The length of the window, if the profile was trimmed.
    pub window_ns: Option<Nanos>,
    pub no_causes: Option<String>,
    /// The rank of each clock. All times in the file are on the shared one.
    pub clocks: Vec<u32>,
    pub tracks: Vec<TrackEntry>,
    /// Name, category, variant, heading and role.
    pub labels: Vec<(String, String, String, String, u8)>,
    /// What notes refer to by position.
    pub texts: Vec<String>,
    pub lanes: Vec<LaneEntry>,
    pub counters: Vec<CounterEntry>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct TrackEntry {
    pub parent: Option<u32>,
    pub kind: u8,
    pub name: String,
    pub group: String,
    pub rank: Option<u32>,
    pub peer: Option<u32>,
    pub clock: u32,
    pub capacity: u64,
    pub hidden: u8,
    /// Key, kind, number and text.
    pub facts: Vec<(String, u8, u64, String)>,
}

/// One of the file's threads or tracks.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct LaneEntry {
    pub number: u64,
    pub track: u32,
    /// Its slices are sampled frames, not spans.
    pub is_stacks: bool,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct CounterEntry {
    pub number: u64,
    /// None if the counter follows from the spans, and is no part of the model.
    pub track: Option<u32>,
    pub name: String,
    pub unit: String,
    pub shape: u8,
}

/// What a span has that its slice cannot say. Times are the profile's.
#[derive(Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct SpanNote {
    /// Present if another note refers to the span.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u32>,
    /// Present if an earlier label has the same name and category.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<u32>,
    /// Present if times do not tell it: the parent's id, or the span's own row if it has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// When it was created and when ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<[Nanos; 2]>,
    /// The sender's clock, and when it was sent and received.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<(Option<u32>, Nanos, Nanos)>,
    /// Start, ready, end, and the texts of its provenance and its backtrace.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<(Nanos, Nanos, Nanos, u32, u32)>,
    /// Kind, source, time, the position among `waits`, and the text of its note.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<EdgeNote>,
}

pub type EdgeNote = (u8, Option<u32>, Nanos, Option<u32>, u32);
