//! Writes `profile.db` and `trace.db`, each thread as it is fetched, by the rank that has it.

use std::fs;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use perfloom_model::Id;
use rayon::prelude::*;

use super::layout::{self, INDEX_BYTES, Out, VALUE_BYTES, count_and_size};
use super::metric_ids::MetricIds;
use super::portion::{Portion, open_jointly};
use super::transpose;
use crate::CallPaths;
use crate::call_paths::ThreadData;
use crate::hpctoolkit::identity::{Element, KINDS, ThreadInfo};
use crate::hpctoolkit::{WriteOptions, trace};

/// The identities of the threads, as `profile.db` holds them.
pub struct Tuples {
    /// Of the kinds, by their numbers.
    pub names: Vec<String>,
    words: Vec<Vec<u64>>,
}

impl Tuples {
    pub fn of(paths: &CallPaths) -> io::Result<Self> {
        let mut tuples = Self { names: KINDS.map(str::to_owned).to_vec(), words: Vec::new() };
        // Physical things are counted from 0 within what precedes them in the tuple.
        let mut counted: HashMap<(Vec<Element>, usize), HashMap<u64, u64>> = HashMap::default();
        for &track in &paths.threads {
            let elements = ThreadInfo::of_track(&paths.profile, track).identity.0;
            let mut words = vec![elements.len() as u64];
            for (at, Element { kind, value, is_physical }) in elements.iter().enumerate() {
                let kind = tuples.names.iter().position(|name| name == kind).unwrap_or_else(|| {
                    tuples.names.push(kind.clone());
                    tuples.names.len() - 1
                });
                let mut logical = *value;
                if *is_physical {
                    let seen = counted.entry((elements[..at].to_vec(), kind)).or_default();
                    let next = seen.len() as u64;
                    logical = *seen.entry(*value).or_insert(next);
                }
                words.extend([kind as u64 | u64::from(*is_physical) << 16 | logical << 32, *value]);
            }
            tuples.words.push(words);
            if tuples.names.len() > u8::MAX.into() {
                return Err(io::Error::other(
                    "the threads have more kinds of identity than a database can hold",
                ));
            }
        }
        Ok(tuples)
    }
}

/// Where the values of one profile lie. Its index follows them.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Block {
    pub start: u64,
    pub values: u64,
    pub contexts: u64,
}

impl Block {
    pub fn index(self) -> u64 {
        (self.start + VALUE_BYTES as u64 * self.values).next_multiple_of(4)
    }

    pub fn end(self) -> u64 {
        (self.index() + INDEX_BYTES as u64 * self.contexts).next_multiple_of(8)
    }
}

/// A profile's values and index while they are being made.
#[derive(Default)]
pub struct Sparse {
    pub values: Vec<u8>,
    /// Each context's id, and the position of its first value.
    pub index: Vec<(u32, u64)>,
}

impl Sparse {
    pub fn len(&self) -> u64 {
        (self.values.len() / VALUE_BYTES) as u64
    }

    /// Values must come by rising context, then id. Zeros are left out.
    #[inline]
    pub fn push(&mut self, context: u32, id: u16, value: f64) {
        if value == 0.0 {
            return;
        }
        if self.index.last().is_none_or(|last| last.0 != context) {
            self.index.push((context, self.len()));
        }
        let mut bytes = [0; VALUE_BYTES];
        bytes[..2].copy_from_slice(&id.to_le_bytes());
        bytes[2..].copy_from_slice(&value.to_le_bytes());
        self.values.extend_from_slice(&bytes);
    }

    pub fn index_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(INDEX_BYTES * self.index.len());
        for (context, first) in &self.index {
            bytes.extend(context.to_le_bytes());
            bytes.extend(first.to_le_bytes());
        }
        bytes
    }
}

fn encode(paths: &CallPaths, ids: &MetricIds, data: &ThreadData) -> Sparse {
    let mut rows = Vec::new();
    for (metric, values) in paths.propagate(data) {
        let roots = values.iter().filter(|row| paths.profile.contexts.parent[row.context].get().is_none());
        let whole = perfloom_model::Propagated {
            inclusive: roots.map(|row| row.inclusive).sum(),
            ..Default::default()
        };
        rows.push((0, metric, whole));
        rows.extend(values.into_iter().map(|row| (row.context.0 + 1, metric, row)));
    }
    rows.sort_by_key(|row| row.0);
    let mut sparse = Sparse::default();
    for (context, metric, values) in &rows {
        let own = ids.metrics[metric.index()];
        (own.first..).zip(own.scopes).for_each(|(id, scope)| sparse.push(*context, id, scope.of(values)));
    }
    sparse
}

fn encode_trace(mut records: trace::Trace) -> (Vec<u8>, Option<(u64, u64)>) {
    trace::tidy(&mut records);
    let mut bytes = Vec::with_capacity(12 * records.len());
    for (time, context) in &records {
        bytes.extend(time.to_le_bytes());
        bytes.extend(context.get().map_or(0, |context| context.0 + 1).to_le_bytes());
    }
    (bytes, records.first().zip(records.last()).map(|(first, last)| (first.0, last.0)))
}

/// Where the values and the trace of each thread lie.
struct Placed {
    blocks: Vec<Block>,
    traces: Vec<[u64; 2]>,
    /// The ends of all blocks, and of all traces.
    ends: [u64; 2],
    /// The first and last time of any trace.
    times: (u64, u64),
    /// How many values each context has.
    per_context: Vec<u64>,
}

/// Writes this rank's threads to `values` and `traces`, and returns where those of all ranks lie.
fn write_own(
    paths: &CallPaths,
    ids: &MetricIds,
    with_traces: bool,
    [values, traces]: [Portion; 2],
) -> io::Result<Placed> {
    let per_context: Vec<AtomicU64> = (0..=paths.profile.contexts.len()).map(|_| AtomicU64::new(0)).collect();
    let (mut blocks, mut lines, mut times) = (Vec::new(), Vec::new(), (u64::MAX, 0));
    let (mut end, mut trace_end) = (values.start, traces.start);
    let widest = |times: (u64, u64), more: (u64, u64)| (times.0.min(more.0), times.1.max(more.1));
    for batch in paths.batches() {
        let fetch = |thread| {
            let data = paths.thread(thread, with_traces);
            (encode(paths, ids, &data), encode_trace(data.trace))
        };
        let (encoded, done): (Vec<_>, _) = (batch.into_par_iter().map(fetch).collect(), blocks.len());
        for (sparse, (trace, span)) in &encoded {
            let block = Block { start: end, values: sparse.len(), contexts: sparse.index.len() as u64 };
            blocks.push(block);
            lines.push([trace_end, trace_end + trace.len() as u64]);
            (end, trace_end) = (block.end(), (trace_end + trace.len() as u64).next_multiple_of(8));
            times = span.map_or(times, |span| widest(times, span));
        }
        encoded.par_iter().zip(&blocks[done..]).zip(&lines[done..]).try_for_each(
            |(((sparse, (trace, _)), block), line)| {
                let ends = sparse.index.iter().skip(1).map(|next| next.1).chain([sparse.len()]);
                for (&(context, first), end) in sparse.index.iter().zip(ends) {
                    per_context[context as usize].fetch_add(end - first, Ordering::Relaxed);
                }
                values.write_all_at(&sparse.values, block.start)?;
                values.write_all_at(&sparse.index_bytes(), block.index())?;
                traces.write_all_at(trace, line[0])
            },
        )?;
    }
    let team = &paths.team;
    let ((shift, end), (trace_shift, trace_end)) =
        (values.finish(team, end)?, traces.finish(team, trace_end)?);
    blocks.iter_mut().for_each(|block| block.start += shift);
    lines.as_flattened_mut().iter_mut().for_each(|offset| *offset += trace_shift);
    let per_context: Vec<u64> = per_context.into_iter().map(AtomicU64::into_inner).collect();
    Ok(Placed {
        blocks: team.concatenate(blocks),
        traces: team.concatenate(lines),
        ends: [end, trace_end],
        times: team.combine(times, widest),
        per_context: team.combine(per_context, |mut sums, later| {
            sums.iter_mut().zip(later).for_each(|(sum, count)| *sum += count);
            sums
        }),
    })
}

/// Returns whether any thread had a value.
pub fn write(
    paths: &CallPaths,
    ids: &MetricIds,
    tuples: &Tuples,
    options: &WriteOptions,
    directory: &Path,
) -> io::Result<bool> {
    let count = paths.thread_count();
    let mut head = Out::header(layout::PROFILES);
    let info = head.reserve(2 + 6 * (count + 1));
    head.set(info, &[info + 16, count_and_size(count + 1, 48)]);
    head.end_section(0, info);
    let start = head.at();
    for (thread, words) in tuples.words.iter().enumerate() {
        head.set(info + 16 + 48 * (thread as u64 + 1) + 32, &[head.at()]);
        head.words(words);
    }
    head.end_section(1, start);
    let mut trace_head = Out::header(layout::TRACES);
    let lines = trace_head.reserve(4 + 3 * count);
    trace_head.end_section(0, lines);

    // The summary is made from the threads' values, so they are written even if they are not to stay.
    let (team, scratch) = (&paths.team, directory.join("values"));
    let profiles = open_jointly(&directory.join(layout::PROFILES.name))?;
    let traces = open_jointly(&directory.join(layout::TRACES.name))?;
    let values = if options.thread_values { profiles.try_clone() } else { open_jointly(&scratch) }?;
    let portions = [
        Portion::new(team, &values, head.at(), directory)?,
        Portion::new(team, &traces, trace_head.at(), directory)?,
    ];
    let Placed { mut blocks, traces: places, ends: [end, trace_end], times, per_context } =
        write_own(paths, ids, options.traces, portions)?;

    let source = transpose::Source { file: &values, blocks: &blocks, per_context: &per_context, ids };
    let summary_start = if options.thread_values { end } else { head.at() };
    let summary = transpose::write(team, source, options.thread_values, directory, &profiles, summary_start)?;
    if !team.is_first() {
        return Ok(summary.values > 0);
    }

    if times.0 <= times.1 {
        trace_head.set(lines, &[lines + 32, count_and_size(count, 24), times.0, times.1]);
        for (thread, [start, end]) in (0..).zip(places) {
            trace_head.set(lines + 32 + 24 * thread, &[thread + 1, start, end]);
        }
        traces.write_all_at(&trace_head.0, 0)?;
        traces.write_all_at(layout::TRACES.footer, trace_end)?;
    } else {
        fs::remove_file(directory.join(layout::TRACES.name))?;
    }
    if !options.thread_values {
        fs::remove_file(scratch)?;
        blocks.fill(Block { start: summary_start, ..Block::default() });
    }
    for (at, block) in (0..).zip([summary].iter().chain(&blocks)) {
        head.set(info + 16 + 48 * at, &[block.values, block.start, block.contexts, block.index()]);
    }
    // The flag that marks the summary.
    head.set(info + 16 + 40, &[1]);
    profiles.write_all_at(&head.0, 0)?;
    profiles.write_all_at(layout::PROFILES.footer, summary.end())?;
    Ok(summary.values > 0)
}
