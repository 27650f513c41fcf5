//! Joins the pieces of one slot's finest tiles into whole items.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_model::limits::MISSING_TILES;
use perfloom_model::{Defect, Losses};
use rayon::prelude::*;

use super::fetch::{Fetch, fetch_value};
use super::schema::*;

const UNREADABLE_TILE: Defect = Defect {
    kind: "unreadable_tile",
    description: "a tile of the archive is missing or damaged; the items in it are lacking",
};

/// Slots are read this many at a time, and share what [`MISSING_TILES`] allows at their start. So the
/// result does not depend on the threads.
const SLOTS_PER_BATCH: usize = 64;
const FREE_MISSING_TILES_PER_SLOT: usize = 4096;

/// Real items have a few dozen fields. Those of a wait are compared with no more than this many of them.
const MOST_COMPARED_FIELDS: usize = 256;

pub type Fields = Vec<ItemField<'static>>;

pub struct WholeItem {
    pub uid: u64,
    pub interval: Interval,
    pub title: String,
    pub fields: Fields,
    /// For the interval of each wait, the fields that only that wait has.
    pub waits: BTreeMap<Interval, Fields>,
    /// For each time at which the item became ready, the time at which it ran again.
    pub resumed: BTreeMap<i64, i64>,
}

/// Looks fields up by name, as their ids differ between releases.
#[derive(Clone, Copy)]
pub struct Names<'a>(pub &'a FieldSchema);

impl<'a> Names<'a> {
    pub fn of(self, field: &ItemField) -> &'a str {
        self.0.field_names.get(&field.id()).map_or("", String::as_str)
    }

    pub fn find<'f>(self, fields: &'f [ItemField<'static>], name: &str) -> Option<&'f Field<'static>> {
        let id = self.0.field_ids.get(name)?;
        fields.iter().find(|field| field.id() == *id).map(ItemField::value)
    }

    pub fn interval(self, fields: &[ItemField<'static>], name: &str) -> Option<Interval> {
        if let Field::Interval(interval) = self.find(fields, name)? { Some(*interval) } else { None }
    }

    pub fn link(self, fields: &[ItemField<'static>], name: &str) -> Option<u64> {
        if let Field::ItemLink(link) = self.find(fields, name)? { Some(link.item_uid) } else { None }
    }
}

/// What was read of one slot.
#[derive(Default)]
pub struct Slot {
    pub items: Vec<WholeItem>,
    pub losses: Losses,
    found_tiles: usize,
    missing_tiles: usize,
}

/// The tiles of the finest level, each once.
#[derive(Default)]
struct FinestTiles {
    tiles: Vec<Interval>,
    positions: HashMap<Interval, usize>,
}

impl FinestTiles {
    fn of(info: &Info) -> Self {
        let mut finest = Self::default();
        for &tile in info.tile_set.tiles.last().map_or(std::slice::from_ref(&info.interval), Vec::as_slice) {
            finest.positions.entry(tile).or_insert_with(|| {
                finest.tiles.push(tile);
                finest.tiles.len() - 1
            });
        }
        finest
    }

    fn among(&self, listed: &[Interval]) -> Vec<Interval> {
        let mut positions =
            Vec::from_iter(listed.iter().filter_map(|tile| self.positions.get(tile).copied()));
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().map(|position| self.tiles[position]).collect()
    }
}

pub fn read_all(info: &Info, entries: &[&EntryId], fetch: Fetch) -> Vec<Slot> {
    let (finest, mut slots) = (FinestTiles::of(info), Vec::<Slot>::new());
    let mut may_miss = SLOTS_PER_BATCH * FREE_MISSING_TILES_PER_SLOT;
    for batch in entries.chunks(SLOTS_PER_BATCH) {
        let (first, share) = (slots.len(), may_miss / SLOTS_PER_BATCH);
        slots.par_extend(batch.par_iter().map(|entry| read(info, &finest, entry, fetch, share)));
        for slot in &slots[first..] {
            may_miss = (may_miss + slot.found_tiles * MISSING_TILES.most).saturating_sub(slot.missing_tiles);
        }
    }
    slots
}

/// It gives up when more tiles are missing than `may_miss` and the tiles that it has found allow.
fn read(info: &Info, finest: &FinestTiles, entry: &EntryId, fetch: Fetch, may_miss: usize) -> Slot {
    let names = Names(&info.field_schema);
    let listed = info.nonempty_tiles.get(entry).map(|listed| finest.among(listed));
    // If the archive lists any slot, then a slot that it does not list has no items, and may have no files.
    let may_lack_files = listed.is_none() && !info.nonempty_tiles.is_empty();
    let query = if info.tile_set.tiles.is_empty() { "?full=true" } else { "" };

    let (mut slot, mut positions) = (Slot::default(), HashMap::default());
    let Slot { items, losses, found_tiles, missing_tiles } = &mut slot;
    for &tile in listed.as_ref().unwrap_or(&finest.tiles) {
        if *missing_tiles > may_miss + *found_tiles * MISSING_TILES.most {
            if !may_lack_files || *found_tiles > 0 {
                losses.beyond(MISSING_TILES);
            }
            break;
        }
        let path = TileKind::SlotMeta.path(entry, tile);
        let pieces =
            match fetch_value::<Tile<Items<ItemMeta<String, Fields>>>>(fetch, &(path.clone() + query)) {
                Ok(tile) => tile.data.items,
                Err(cause) => {
                    let is_loss = !may_lack_files || cause.kind() != std::io::ErrorKind::NotFound;
                    losses.add(UNREADABLE_TILE, is_loss.into(), || format!("{path}: {cause}"));
                    *missing_tiles += 1;
                    continue;
                }
            };
        *found_tiles += 1;
        for ItemMeta { item_uid: uid, original_interval: interval, title, mut fields } in
            pieces.into_iter().flatten()
        {
            let position = *positions.entry(uid).or_insert(items.len());
            if position == items.len() {
                let (waits, resumed) = Default::default();
                items.push(WholeItem { uid, interval, title, fields: fields.clone(), waits, resumed });
            }
            let item = &mut items[position];
            if let Some(ready) = names.interval(&fields, "Ready").filter(|ready| ready.start < ready.stop) {
                item.resumed.insert(ready.start, ready.stop);
            }
            let is_call = names.find(&fields, "Callee").is_some();
            if let Some(waiting) = names.interval(&fields, "Waiting").filter(|_| !is_call) {
                fields.retain(|field| !item.fields.iter().take(MOST_COMPARED_FIELDS).any(|own| own == field));
                item.waits.insert(waiting, fields);
            }
        }
    }
    slot
}
