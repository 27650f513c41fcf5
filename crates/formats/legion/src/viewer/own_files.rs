//! Which files in an archive's directory are the archive's own.

use std::path::Path;

use super::packed;
use super::schema::TileKind;

/// How many numbers `name` has, if it is numbers joined by `_`, as the names of entries and of tiles are.
fn numbers_in(name: &str) -> Option<usize> {
    name.split('_').map(|number| number.parse::<i64>().ok().map(|_| 1)).sum()
}

/// If `directory` is an archive: whether a path within it is part of it.
pub fn own_files(directory: &Path) -> Option<fn(&Path) -> bool> {
    let is_own = |path: &Path| {
        let parts: Vec<&str> = path.to_str().unwrap_or_default().split('/').collect();
        let holds_tiles = |name: &str| TileKind::ALL.iter().any(|kind| kind.directory() == name);
        match parts[..] {
            [name] => name == "info" || name == packed::NAME || holds_tiles(name),
            [kind, entry] => holds_tiles(kind) && numbers_in(entry).is_some(),
            [kind, entry, tile] => {
                holds_tiles(kind) && numbers_in(entry).is_some() && numbers_in(tile) == Some(2)
            }
            _ => false,
        }
    };
    let is_archive =
        directory.join("info").is_file() && directory.join(TileKind::SlotMeta.directory()).is_dir();
    is_archive.then_some(is_own)
}
