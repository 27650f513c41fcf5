//! Joins the pieces of one slot's finest tiles into whole items.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use perfloom_model::{Defect, Losses};

use super::fetch::{Fetch, fetch_value};
use super::schema::*;

const UNREADABLE_TILE: Defect = Defect {
    kind: "unreadable_tile",
    description: "a tile of the archive is missing or damaged; the items in it are lacking",
};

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

pub fn read(info: &Info, entry: &EntryId, fetch: Fetch) -> (Vec<WholeItem>, Losses) {
    let names = Names(&info.field_schema);
    let finest = info.tile_set.tiles.last().map_or(std::slice::from_ref(&info.interval), Vec::as_slice);
    let listed = info.nonempty_tiles.get(entry);
    // If the archive lists any slot, then a slot that it does not list has no items, and may have no files.
    let may_lack_files = listed.is_none() && !info.nonempty_tiles.is_empty();
    let query = if info.tile_set.tiles.is_empty() { "?full=true" } else { "" };

    let (mut items, mut positions, mut losses) = (Vec::new(), HashMap::default(), Losses::default());
    let listed = listed.map(BTreeSet::from_iter);
    for &tile in finest.iter().filter(|tile| listed.as_ref().is_none_or(|listed| listed.contains(tile))) {
        let path = TileKind::SlotMeta.path(entry, tile);
        let pieces =
            match fetch_value::<Tile<Items<ItemMeta<String, Fields>>>>(fetch, &(path.clone() + query)) {
                Ok(tile) => tile.data.items,
                Err(cause) if may_lack_files && cause.kind() == std::io::ErrorKind::NotFound => continue,
                Err(cause) => {
                    losses.add(UNREADABLE_TILE, 1, || format!("{path}: {cause}"));
                    continue;
                }
            };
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
                fields.retain(|field| !item.fields.contains(field));
                item.waits.insert(waiting, fields);
            }
        }
    }
    (items, losses)
}
