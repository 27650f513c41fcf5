//! The entries of a profile, from which all three tables are made.

use std::sync::Arc;

use arrow_array::builder::{LargeStringBuilder, ListBuilder};
use arrow_array::{ArrayRef, LargeStringArray, RecordBatch};
use foldhash::HashMap;
use perfloom_model::{Profile, SpanId, TrackId};

use super::columns::Intervals;
use crate::Presentation;
use crate::listing::{Listed, UniqueNames};

/// The rows of this many spans make one batch.
const SPANS_PER_BATCH: usize = 4096;

/// The column that is the primary key of `entries`.
pub const ENTRY_KEY: &str = "entry_slug";

pub struct Database {
    pub presentation: Presentation,
    pub entries: Vec<Listed>,
    /// The slug of each entry.
    pub slugs: Vec<String>,
    /// The entry that links to a track's spans lead to.
    pub homes: HashMap<TrackId, usize>,
}

/// Spans of one entry, whose rows make one batch of `items`.
pub struct Portion {
    pub entry: usize,
    pub slot: usize,
    pub spans: Vec<SpanId>,
}

fn slug_part(short_name: &str) -> String {
    let letters = short_name.chars().filter(|&letter| letter != ' ');
    letters
        .map(|letter| if letter.is_alphanumeric() { letter } else { '_' })
        .collect::<String>()
        .to_lowercase()
}

pub fn batch<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef, bool)>) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns).expect("every column has one cell per row")
}

fn texts<'a>(cells: impl IntoIterator<Item = Option<&'a str>>) -> ArrayRef {
    Arc::new(LargeStringArray::from_iter(cells))
}

impl Database {
    pub fn new(profile: &Profile) -> Self {
        let presentation = Presentation::new(profile);
        let entries = presentation.listing();
        let (mut slugs, mut unique, mut homes) = (Vec::new(), UniqueNames::default(), HashMap::default());
        for (position, Listed { path, slot, .. }) in entries.iter().enumerate() {
            slugs.push(unique.take(path.iter().map(|name| slug_part(name)).collect::<Vec<_>>().join("_")));
            for &track in slot.iter().flat_map(|&slot| &presentation.slots[slot].tracks) {
                homes.entry(track).or_insert(position);
            }
        }
        Self { presentation, entries, slugs, homes }
    }

    /// `locators` say where the profile was read from.
    pub fn data_source(&self, locators: &[String]) -> RecordBatch {
        let info = &self.presentation.info;
        let (mut list, mut interval) = (ListBuilder::new(LargeStringBuilder::new()), Intervals::default());
        list.append_value(locators.iter().map(Some));
        interval.push(Some(info.interval));
        batch([
            ("source_locator", Arc::new(list.finish()) as ArrayRef, true),
            ("interval", interval.finish(), true),
            ("warning_message", texts([info.warning_message.as_deref()]), true),
        ])
    }

    pub fn entries(&self) -> RecordBatch {
        let (entries, slug) = (self.entries.iter(), |entry: usize| self.slugs[entry].as_str());
        let kind = |entry: &Listed| Some(if entry.slot.is_some() { "slot" } else { "panel" });
        batch([
            (ENTRY_KEY, texts((0..entries.len()).map(slug).map(Some)), false),
            ("short_name", texts(entries.clone().map(|entry| entry.path.last().map(String::as_str))), false),
            ("long_name", texts(entries.clone().map(|entry| Some(entry.long_name.as_str()))), false),
            ("parent_slug", texts(entries.clone().map(|entry| entry.parent.map(slug))), true),
            ("type", texts(entries.map(kind)), false),
        ])
    }

    /// What `items` is made from, in order.
    pub fn portions(&self) -> Vec<Portion> {
        let Presentation { profile, slots, .. } = &self.presentation;
        let mut portions = Vec::new();
        for (entry, listed) in self.entries.iter().enumerate() {
            let Some(slot) = listed.slot else { continue };
            let spans = slots[slot].spans(profile);
            portions.extend(spans.chunks(SPANS_PER_BATCH).map(|spans| Portion {
                entry,
                slot,
                spans: spans.into(),
            }));
        }
        portions
    }
}
