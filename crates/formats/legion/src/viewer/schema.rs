//! The values of prof-viewer's files and responses. Each is CBOR inside zstd.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Read};

use perfloom_model::limits::{self, CBOR_NESTING};
use perfloom_resources::memory::Checked;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A stretch of time, which also serves as the id of a tile. `stop` is excluded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Interval {
    pub start: i64,
    pub stop: i64,
}

pub type Color = [u8; 4];

/// Child indices from the root. A last index of [`SUMMARY`] means that panel's summary.
pub type EntryId = Vec<i64>;

pub const SUMMARY: i64 = -1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    Panel { short_name: String, long_name: String, summary: Option<Box<Entry>>, slots: Vec<Entry> },
    Slot { short_name: String, long_name: String, max_rows: u64 },
    Summary { color: Color },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TileSet {
    /// Coarsest level first. Empty for a server, which takes any interval.
    pub tiles: Vec<Vec<Interval>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FieldSchema {
    pub field_ids: BTreeMap<String, u64>,
    pub field_names: BTreeMap<u64, String>,
    pub searchable: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Info {
    pub entry_info: Entry,
    pub interval: Interval,
    pub tile_set: TileSet,
    pub field_schema: FieldSchema,
    #[serde(default)]
    pub warning_message: Option<String>,
    /// The other tiles of a slot that is listed here are empty.
    #[serde(default)]
    pub nonempty_tiles: BTreeMap<EntryId, Vec<Interval>>,
    /// Our own key: the whole profile lies beside the tiles, as [`super::packed::NAME`].
    #[serde(default)]
    pub perfloom_store: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Tile<T> {
    pub entry_id: EntryId,
    pub tile_id: Interval,
    pub data: T,
}

#[derive(Debug, Serialize)]
pub struct Utilization {
    pub utilization: Vec<UtilPoint>,
}

#[derive(Debug, Serialize)]
pub struct UtilPoint {
    pub time: i64,
    pub util: f32,
}

/// The items of a tile, row by row.
#[derive(Debug, Serialize, Deserialize)]
pub struct Items<T> {
    pub items: Vec<Vec<T>>,
}

#[derive(Debug, Serialize)]
pub struct Item {
    pub item_uid: u64,
    pub interval: Interval,
    pub color: Color,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ItemMeta<T, F> {
    pub item_uid: u64,
    pub original_interval: Interval,
    pub title: T,
    pub fields: F,
}

/// An id of the schema, the value, and a highlight, which old archives lack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemField<'a>(pub u64, pub Field<'a>, #[serde(default)] pub Option<Color>);

/// The parts have no names in the struct, because archives hold them as an array.
impl<'a> ItemField<'a> {
    pub fn id(&self) -> u64 {
        self.0
    }

    pub fn value(&self) -> &Field<'a> {
        &self.1
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Field<'a> {
    I64(i64),
    U64(u64),
    String(Cow<'a, str>),
    Interval(Interval),
    ItemLink(ItemLink<'a>),
    Vec(Vec<Field<'a>>),
    Empty,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemLink<'a> {
    pub item_uid: u64,
    pub title: Cow<'a, str>,
    pub interval: Interval,
    pub entry_id: Cow<'a, [i64]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TileKind {
    Summary,
    Slot,
    SlotMeta,
}

impl TileKind {
    pub const ALL: [Self; 3] = [Self::Summary, Self::Slot, Self::SlotMeta];

    pub fn directory(self) -> &'static str {
        match self {
            Self::Summary => "summary_tile",
            Self::Slot => "slot_tile",
            Self::SlotMeta => "slot_meta_tile",
        }
    }

    /// Where a tile is, below the archive's directory or the server's address.
    pub fn path(self, entry: &[i64], tile: Interval) -> String {
        let entry: Vec<String> = entry.iter().map(i64::to_string).collect();
        format!("{}/{}/{}_{}", self.directory(), entry.join("_"), tile.start, tile.stop)
    }
}

/// Takes a bare value, or one that a server wrapped in `Ok` or `Err`.
pub(super) fn decode<T: DeserializeOwned>(packed: &[u8]) -> io::Result<T> {
    let mut plain = Vec::new();
    limits::WHOLE_FILE
        .guard(limits::unpacked(Checked(zstd::Decoder::new(packed)?), packed.len() as u64))
        .read_to_end(&mut plain)?;
    if let Some(text) = plain.strip_prefix(b"\xa1\x63Err") {
        return Err(io::Error::other(ciborium::from_reader::<String, _>(text).unwrap_or_default()));
    }
    let value = plain.strip_prefix(b"\xa1\x62Ok").unwrap_or(&plain);
    ciborium::de::from_reader_with_recursion_limit(value, CBOR_NESTING.most).map_err(|error| match error {
        ciborium::de::Error::RecursionLimitExceeded => io::Error::other(CBOR_NESTING),
        other => io::Error::other(other),
    })
}
