//! Turns the values by thread, which lie on disk, into `cct.db` and the summary.
//!
//! It takes a stretch of contexts at a time, so its memory is bounded. Each context's threads are
//! added in their order, so no byte depends on how the contexts were divided among cores and ranks.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use perfloom_model::Spread;
use perfloom_team::Team;
use rayon::prelude::*;

use super::layout::{self, INDEX_BYTES, Out, VALUE_BYTES, count_and_size};
use super::metric_ids::MetricIds;
use super::portion::{Finished, Portion, open_jointly};
use super::sparse::{Block, IndexEntry, Sparse};

/// How many values are in memory at once, unless one context has more.
const STRETCH_VALUES: u64 = 1 << 20;

/// A stretch is divided among the cores in pieces of this many, which fit a core's cache.
const PIECE_VALUES: u64 = 1 << 15;

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub file: &'a File,
    pub blocks: &'a [Block],
    /// How many values each context has over all threads.
    pub per_context: &'a [u64],
    pub ids: &'a MetricIds,
}

/// Consecutive parts of `contexts`, each with about `most` values.
fn divided(per_context: &[u64], contexts: Range<usize>, most: u64) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut held) = (Vec::new(), contexts.start, 0);
    for context in contexts.clone() {
        held += per_context[context] + 1;
        if held >= most || context + 1 == contexts.end {
            parts.push(start..context + 1);
            (start, held) = (context + 1, 0);
        }
    }
    parts
}

/// How many of one thread's contexts come before `context`.
fn count_before(file: &File, block: Block, context: usize) -> io::Result<u64> {
    let (mut low, mut high) = (0, if context == 0 { 0 } else { block.contexts });
    while low < high {
        let middle = low.midpoint(high);
        let mut id = [0; 4];
        file.read_exact_at(&mut id, block.index() + INDEX_BYTES as u64 * middle)?;
        if (u32::from_le_bytes(id) as usize) < context {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Ok(low)
}

/// Reads one thread's values of the contexts before `end`. `done` counts those already read.
fn read_stretch(file: &File, block: Block, done: &mut u64, end: usize) -> io::Result<Sparse> {
    let (mut index, mut chunk) = (Vec::<IndexEntry>::new(), Vec::new());
    while *done + (index.len() as u64) < block.contexts
        && index.last().is_none_or(|last| (last.context as usize) < end)
    {
        let next = *done + index.len() as u64;
        chunk.resize(INDEX_BYTES * (block.contexts - next).min(64 + 2 * index.len() as u64) as usize, 0);
        file.read_exact_at(&mut chunk, block.index() + INDEX_BYTES as u64 * next)?;
        index.extend(chunk.as_chunks::<INDEX_BYTES>().0.iter().map(|&[a, b, c, d, first @ ..]| IndexEntry {
            context: u32::from_le_bytes([a, b, c, d]),
            first: u64::from_le_bytes(first),
        }));
    }
    let inside = index.partition_point(|entry| (entry.context as usize) < end);
    let position = |entry: usize| index.get(entry).map_or(block.values, |entry| entry.first);
    let (first, last) = (position(0), position(inside));
    let mut values = vec![0; VALUE_BYTES * (last - first) as usize];
    file.read_exact_at(&mut values, block.start + VALUE_BYTES as u64 * first)?;
    *done += inside as u64;
    let index = index[..inside].iter().map(|&entry| IndexEntry { first: entry.first - first, ..entry });
    Ok(Sparse { values, index: index.collect() })
}

#[derive(Clone, Copy, Default)]
struct Value {
    id: u16,
    profile: u32,
    value: f64,
}

/// The values that have one id at one context, over all threads.
struct IdSpread {
    id: u16,
    spread: Spread,
}

/// What some consecutive contexts add to `cct.db` and to the summary.
#[derive(Default)]
struct Piece {
    bytes: Vec<u8>,
    /// The four words of each context's block, with pointers that count from the start of `bytes`.
    blocks: Vec<[u64; 4]>,
    summary: Sparse,
}

impl Piece {
    fn of(source: Source, threads: &[Sparse], contexts: Range<usize>, keeps_values: bool) -> Self {
        let counts = &source.per_context[contexts.clone()];
        // A counting sort groups the values by context. `next` says where each context's next value goes.
        let mut next = Vec::with_capacity(counts.len());
        let mut total = 0;
        for &count in counts {
            next.push(total);
            total += count as usize;
        }
        let mut values = vec![Value::default(); total];
        for (profile, thread) in (1..).zip(threads) {
            let first = thread.index.partition_point(|entry| (entry.context as usize) < contexts.start);
            let records = thread.values.as_chunks::<VALUE_BYTES>().0;
            for (at, entry) in thread.index.iter().enumerate().skip(first) {
                if entry.context as usize >= contexts.end {
                    break;
                }
                let Range { start, end } = thread.values_of(at);
                let next = &mut next[entry.context as usize - contexts.start];
                for &[low, high, value @ ..] in &records[start as usize..end as usize] {
                    values[*next] = Value {
                        id: u16::from_le_bytes([low, high]),
                        profile,
                        value: f64::from_le_bytes(value),
                    };
                    *next += 1;
                }
            }
        }
        let (mut piece, mut rest, mut spreads) = (Self::default(), &mut values[..], Vec::new());
        for (context, &count) in contexts.zip(counts) {
            let values = rest.split_off_mut(..count as usize).unwrap_or_default();
            values.sort_by_key(|value| value.id);
            spreads.clear();
            for of_id in values.chunk_by(|a, b| a.id == b.id) {
                let spread = Spread::of(of_id.iter().map(|one| one.value));
                spreads.push(IdSpread { id: of_id[0].id, spread });
            }
            piece.summarise(context as u32, &spreads, source.ids);
            if keeps_values { piece.add_block(values, &spreads) } else { piece.add_block(&[], &[]) }
        }
        piece
    }

    fn summarise(&mut self, context: u32, spreads: &[IdSpread], ids: &MetricIds) {
        let owner = |id: u16| ids.owners[usize::from(id)];
        for scopes in spreads.chunk_by(|a, b| owner(a.id).first == owner(b.id).first) {
            let metric = owner(scopes[0].id);
            let threads = scopes.iter().map(|scope| scope.spread.count).max().unwrap_or(0);
            for (position, partial) in ids.partials.iter().enumerate() {
                for IdSpread { id, spread } in scopes {
                    self.summary.push(
                        context,
                        ids.summary_id(metric, position, usize::from(id - metric.first)),
                        partial.of(spread, threads),
                    );
                }
            }
        }
    }

    fn add_block(&mut self, values: &[Value], spreads: &[IdSpread]) {
        let (start, mut first) = (self.bytes.len(), 0u64);
        self.bytes.resize(start + 12 * values.len(), 0);
        for (bytes, value) in self.bytes[start..].chunks_exact_mut(12).zip(values) {
            bytes[..4].copy_from_slice(&value.profile.to_le_bytes());
            bytes[4..].copy_from_slice(&value.value.to_le_bytes());
        }
        self.blocks.push([values.len(), start, spreads.len(), self.bytes.len()].map(|word| word as u64));
        for IdSpread { id, spread } in spreads {
            self.bytes.extend(id.to_le_bytes());
            self.bytes.extend(first.to_le_bytes());
            first += u64::from(spread.count);
        }
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }
}

/// Moves the pointers in the blocks of `contexts`, which were written before their place was known.
fn shift_pointers(file: &File, table: u64, contexts: Range<usize>, shift: u64) -> io::Result<()> {
    const BLOCKS_AT_ONCE: usize = 1 << 12;
    for start in contexts.clone().step_by(BLOCKS_AT_ONCE).filter(|_| shift > 0) {
        let mut bytes = vec![0; 32 * BLOCKS_AT_ONCE.min(contexts.end - start)];
        file.read_exact_at(&mut bytes, table + 32 * start as u64)?;
        for pointer in bytes.as_chunks_mut().0.iter_mut().skip(1).step_by(2) {
            *pointer = (u64::from_le_bytes(*pointer) + shift).to_le_bytes();
        }
        file.write_all_at(&bytes, table + 32 * start as u64)?;
    }
    Ok(())
}

/// Writes `cct.db`, with empty blocks unless it `keeps_values`, and the summary at `summary_start` of
/// `profiles`. Each rank takes about as many values, in contexts that follow those of the rank before.
pub fn write(
    team: &Team,
    source: Source,
    keeps_values: bool,
    directory: &Path,
    profiles: &File,
    summary_start: u64,
) -> io::Result<Block> {
    let (file, count) = (open_jointly(&directory.join(layout::CONTEXTS.name))?, source.per_context.len());
    let mut head = Out::header(layout::CONTEXTS);
    let (section, table) = (head.at(), head.at() + 16);
    let mut end = table + 32 * count as u64;
    head.words(&[table, count_and_size(count, 32)]);
    head.set(16, &[end - section, section]);

    let each = (source.per_context.iter().sum::<u64>() + count as u64).div_ceil(team.size() as u64);
    let own = divided(source.per_context, 0..count, each).into_iter().nth(team.rank()).unwrap_or_default();
    let body = Portion::new(team, &file, end, directory)?;
    let summary_values = Portion::new(team, profiles, summary_start, directory)?;
    let (mut summary, mut summary_index) =
        (Block { start: summary_start, ..Block::default() }, Sparse::default());
    let done = source.blocks.par_iter().map(|&block| count_before(source.file, block, own.start));
    let mut done: Vec<u64> = done.collect::<io::Result<_>>()?;
    // Each stretch costs every thread a read, so more threads call for longer stretches.
    for stretch in divided(source.per_context, own.clone(), STRETCH_VALUES.max(64 * done.len() as u64)) {
        let threads = source
            .blocks
            .par_iter()
            .zip(&mut done)
            .map(|(&block, done)| read_stretch(source.file, block, done, stretch.end));
        let threads: Vec<Sparse> = threads.collect::<io::Result<_>>()?;
        let parts = divided(source.per_context, stretch, PIECE_VALUES.max(4 * threads.len() as u64));
        let pieces: Vec<Piece> =
            parts.par_iter().map(|part| Piece::of(source, &threads, part.clone(), keeps_values)).collect();
        let mut starts = Vec::new();
        for piece in &pieces {
            starts.push((end, summary.start + VALUE_BYTES as u64 * summary.values));
            let moved = |&entry: &IndexEntry| IndexEntry { first: entry.first + summary.values, ..entry };
            summary_index.index.extend(piece.summary.index.iter().map(moved));
            end += piece.bytes.len() as u64;
            summary.values += piece.summary.len();
        }
        pieces.par_iter().zip(parts).zip(starts).try_for_each(
            |((piece, part), (start, summary_start))| {
                let mut blocks = Out::default();
                piece.blocks.iter().for_each(|&[values, at, metrics, index]| {
                    blocks.words(&[values, start + at, metrics, start + index])
                });
                file.write_all_at(&blocks.0, table + 32 * part.start as u64)?;
                body.write_all_at(&piece.bytes, start)?;
                summary_values.write_all_at(&piece.summary.values, summary_start)
            },
        )?;
    }
    let Finished { shift, end } = body.finish(team, end)?;
    shift_pointers(&file, table, own, shift)?;
    if team.is_first() {
        file.write_all_at(&head.0, 0)?;
        file.write_all_at(layout::CONTEXTS.footer, end.next_multiple_of(8))?;
    }

    summary_values.finish(team, summary.start + VALUE_BYTES as u64 * summary.values)?;
    let (values_before, values) = (team.prefix_sum(summary.values), team.sum(summary.values));
    let own_contexts = summary_index.index.len() as u64;
    let (contexts_before, contexts) = (team.prefix_sum(own_contexts), team.sum(own_contexts));
    summary_index.index.iter_mut().for_each(|entry| entry.first += values_before);
    let summary = Block { values, contexts, ..summary };
    profiles
        .write_all_at(&summary_index.index_bytes(), summary.index() + INDEX_BYTES as u64 * contexts_before)?;
    Ok(summary)
}
