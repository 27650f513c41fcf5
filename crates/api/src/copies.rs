//! Finds the files that only repeat another, such as one beside its compressed copy.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};

use perfloom_input::stream::Stream;
use perfloom_input::{Format, Progress};
use rayon::prelude::*;

use crate::identify::compression_of;

/// Files that differ mostly do so this early, so only few are read to their end.
const HEAD_BYTES: u64 = 1 << 16;

/// Asking a format about every pair of files would be too slow for more files than this.
const MOST_PAIRED: usize = 1 << 10;

/// A hash of the first plain `bytes` of a file.
fn digest(path: &Path, bytes: u64) -> Option<u64> {
    let mut stream = Stream::open(path, &Progress::default()).ok()?.take(bytes);
    let (mut hasher, mut piece) = (DefaultHasher::new(), Vec::new());
    while stream.by_ref().take(HEAD_BYTES).read_to_end(&mut piece).ok()? > 0 {
        hasher.write(&piece);
        piece.clear();
    }
    Some(hasher.finish())
}

/// The groups of files that start with the same plain `bytes`, though they are not all compressed alike.
/// Equal files that are compressed alike were copied on purpose, to stand for several ranks.
fn alike(group: &[usize], files: &[PathBuf], bytes: u64) -> Vec<Vec<usize>> {
    let is_mixed = |group: &[usize]| {
        let mut compressions = group.iter().map(|&file| compression_of(&files[file]));
        group.len() > 1 && compressions.next().is_some_and(|first| compressions.any(|other| other != first))
    };
    if !is_mixed(group) {
        return Vec::new();
    }
    let digests: Vec<_> =
        group.par_iter().filter_map(|&file| Some((digest(&files[file], bytes)?, file))).collect();
    let mut groups: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
    digests.into_iter().for_each(|(digest, file)| groups.entry(digest).or_default().push(file));
    groups.into_values().filter(|group| is_mixed(group)).collect()
}

/// The position of each copy among `files`, with that of its original.
pub(crate) fn originals_of_copies(format: &dyn Format, files: &[PathBuf]) -> BTreeMap<usize, usize> {
    let mut originals = BTreeMap::new();
    // Most runs have one ending for all their files, of which there may be too many to open once more.
    let has_one_ending = files.windows(2).all(|pair| pair[0].extension() == pair[1].extension());
    let candidates = if has_one_ending { Vec::new() } else { Vec::from_iter(0..files.len()) };
    let same_start = alike(&candidates, files, HEAD_BYTES);
    for group in same_start.iter().flat_map(|group| alike(group, files, u64::MAX)) {
        let compression = |file: usize| compression_of(&files[file]);
        // A plain file comes first, and is the quickest to read.
        let Some(&original) = group.iter().min_by_key(|&&file| compression(file)) else { continue };
        let copies = group.iter().filter(|&&file| compression(file) != compression(original));
        originals.extend(copies.map(|&copy| (copy, original)));
    }
    for copy in (0..files.len()).filter(|_| files.len() <= MOST_PAIRED) {
        let is_original =
            |file: &usize| !originals.contains_key(file) && format.is_copy_of(&files[copy], &files[*file]);
        if let Some(original) = (0..files.len()).find(is_original) {
            originals.entry(copy).or_insert(original);
        }
    }
    originals
}
