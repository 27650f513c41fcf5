//! The answers of a one-file page, each a compressed line.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::bufread::DeflateEncoder;
use rayon::prelude::*;

pub fn line(name: &str, json: &[u8]) -> String {
    let mut packed = Vec::new();
    let read = DeflateEncoder::new(json, Compression::new(2)).read_to_end(&mut packed);
    read.expect("deflating from memory to memory cannot fail");
    format!("{name} {}\n", BASE64_STANDARD.encode(packed))
}

/// Makes the lines of `jobs` in parallel, up to the first that would take `lines` past `limit`.
/// Returns what else each made.
pub fn fill<J: Sync, S, T: Send>(
    lines: &mut String,
    limit: usize,
    jobs: &[J],
    prepare: impl Fn() -> S + Sync,
    make: impl Fn(&mut S, &J) -> (String, T) + Sync,
) -> Vec<T> {
    let mut made = Vec::new();
    for batch in jobs.chunks(64 * rayon::current_num_threads()) {
        let shares =
            batch.par_chunks(batch.len().div_ceil(4 * rayon::current_num_threads())).flat_map_iter(|share| {
                let mut state = prepare();
                share.iter().map(|job| make(&mut state, job)).collect::<Vec<_>>()
            });
        for (line, more) in shares.collect::<Vec<_>>() {
            if lines.len() + line.len() > limit {
                return made;
            }
            lines.push_str(&line);
            made.push(more);
        }
    }
    made
}
