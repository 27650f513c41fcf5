//! The directory of tiles that prof-viewer opens, from a disk or from any web server.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use perfloom_model::Profile;
use rayon::prelude::*;

use crate::pieces::pieces;
use crate::schema::{Info, Interval, TileKind, TileSet};
use crate::{Encoder, Presentation, packed};

/// Past this, writing would take hours or use up the file system's inodes.
pub const FILE_LIMIT: usize = 5_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// At least 1.
    pub levels: u32,
    /// At least 2.
    pub branch_factor: u32,
    /// A tile whose fullest slot has no more items than this is not split.
    pub min_tile_size: u64,
    pub zstd_level: i32,
}

/// The levels, and for each distinct tile whether it is written full.
fn plan(presentation: &Presentation, tuning: Tuning) -> io::Result<(TileSet, BTreeMap<Interval, bool>)> {
    let Presentation { profile, slots, slot_entries, summaries, info, .. } = presentation;
    let is_small = |tile: Interval| {
        let size = |slot| {
            pieces(profile, slot, tile, false)
                .iter()
                .flatten()
                .map(|piece| piece.items + piece.hidden_waits)
                .sum::<u64>()
        };
        tile.stop - tile.start < 2 || slots.par_iter().all(|slot| size(slot) <= tuning.min_tile_size)
    };
    let (mut levels, mut written) = (vec![vec![info.interval]], BTreeMap::new());
    loop {
        let (mut next, is_last) = (Vec::new(), levels.len() >= tuning.levels as usize);
        for &tile in &levels[levels.len() - 1] {
            if *written.entry(tile).or_insert_with(|| is_last || is_small(tile)) {
                next.push(tile);
                continue;
            }
            let length = i128::from(tile.stop - tile.start);
            let parts = length.min(tuning.branch_factor.into());
            if (written.len() + next.len() + parts as usize) * (2 * slot_entries.len() + summaries.len())
                > FILE_LIMIT
            {
                let advice = "lower --levels or --branch-factor, or raise --min-tile-size";
                return Err(io::Error::other(format!(
                    "it would have more than {FILE_LIMIT} files; {advice}"
                )));
            }
            let edge = |part| tile.start + (length * part / parts) as i64;
            next.extend((0..parts).map(|part| Interval { start: edge(part), stop: edge(part + 1) }));
        }
        if next.len() == levels[levels.len() - 1].len() {
            return Ok((TileSet { tiles: levels }, written));
        }
        levels.push(next);
    }
}

/// Fills the empty `directory` with all but `index.html`. Empty tiles are written too, as viewers
/// before 0.8 ask for them.
pub fn write(profile: &Profile, tuning: Tuning, directory: &Path) -> io::Result<()> {
    let presentation = Presentation::new(profile);
    let (tile_set, tiles) = plan(&presentation, tuning)?;
    let slots = presentation
        .slot_entries
        .keys()
        .flat_map(|entry| [(TileKind::SlotMeta, entry), (TileKind::Slot, entry)]);
    let mut files = Vec::new();
    for (kind, entry) in slots.chain(presentation.summaries.keys().map(|entry| (TileKind::Summary, entry))) {
        fs::create_dir_all(directory.join(kind.path(entry, Interval::default())).with_file_name(""))?;
        files.extend(tiles.iter().map(|(&tile, &is_full)| (kind, entry, tile, is_full)));
    }
    fs::create_dir_all(directory.join(TileKind::SlotMeta.directory()))?;

    let new_encoder = || Encoder::new(&presentation, tuning.zstd_level);
    let write_tiles = || {
        files.par_chunks(tiles.len().min(32)).with_max_len(1).try_for_each(|files| {
            let mut encoder = new_encoder()?;
            files.iter().try_for_each(|&(kind, entry, tile, is_full)| {
                let bytes =
                    encoder.tile(kind, entry.clone(), tile, is_full).ok_or(io::ErrorKind::NotFound)??;
                fs::write(directory.join(kind.path(entry, tile)), bytes)
            })
        })
    };
    let write_store = || {
        let mut out = BufWriter::new(File::create(directory.join(packed::NAME))?);
        packed::write(profile, &mut out).and_then(|()| out.flush())
    };
    let (stored, tiled) = rayon::join(write_store, write_tiles);
    stored.and(tiled)?;

    let nonempty = presentation.slot_entries.par_iter().map(|(entry, &slot)| {
        let slot = &presentation.slots[slot];
        let has_items =
            |&tile: &Interval| pieces(profile, slot, tile, false).iter().any(|row| !row.is_empty());
        (entry.clone(), tiles.keys().copied().filter(has_items).collect())
    });
    let info = Info { tile_set, nonempty_tiles: nonempty.collect(), ..presentation.info.clone() };
    fs::write(directory.join("info"), new_encoder()?.encode(&info)?)
}
