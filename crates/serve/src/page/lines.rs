//! The answers of a one-file page, each a compressed line.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::bufread::DeflateEncoder;
use rayon::prelude::*;

/// Batches of jobs start small and double up to this many for each thread, so that little is made in vain.
const MOST_JOBS_PER_THREAD: usize = 64;

pub fn line(name: &str, json: &[u8]) -> String {
    let mut packed = Vec::new();
    let read = DeflateEncoder::new(json, Compression::new(2)).read_to_end(&mut packed);
    read.expect("deflating from memory to memory cannot fail");
    format!("{name} {}\n", BASE64_STANDARD.encode(packed))
}

/// Adds `more` unless that takes `lines` past `limit`. Returns whether it did.
pub fn add_if_room(lines: &mut String, limit: usize, more: &str) -> bool {
    let fits = more.is_empty() || lines.len() + more.len() <= limit;
    if fits {
        lines.push_str(more);
    }
    fits
}

/// Makes the lines of `jobs` in parallel, up to the first that would take `lines` past `limit`.
/// Returns what else each made.
pub fn fill<J: Sync, S, T: Send>(
    lines: &mut String,
    limit: usize,
    mut jobs: &[J],
    prepare: impl Fn() -> S + Sync,
    make: impl Fn(&mut S, &J) -> (String, T) + Sync,
) -> Vec<T> {
    let (mut made, threads) = (Vec::new(), rayon::current_num_threads());
    while !jobs.is_empty() {
        let batch;
        (batch, jobs) =
            jobs.split_at(made.len().clamp(threads, MOST_JOBS_PER_THREAD * threads).min(jobs.len()));
        let shares = batch.par_chunks(batch.len().div_ceil(4 * threads)).flat_map_iter(|share| {
            let mut state = prepare();
            share.iter().map(|job| make(&mut state, job)).collect::<Vec<_>>()
        });
        for (line, more) in shares.collect::<Vec<_>>() {
            if !add_if_room(lines, limit, &line) {
                return made;
            }
            made.push(more);
        }
    }
    made
}

/// One kind of a page's answers, of which it may hold more or less.
pub trait Portion {
    /// Grows, the most telling answers first, until it is whole or `limit` bytes long.
    fn grow(&mut self, limit: usize);

    fn lines(&self) -> &str;

    /// A sentence for each thing that it lacks.
    fn omissions(&self) -> Vec<String>;
}
