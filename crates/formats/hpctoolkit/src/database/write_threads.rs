//! Writes `profile.db` and `trace.db`, each thread as it is fetched, by the rank that has it.

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::{fs, io};

use foldhash::HashMap;
use perfloom_input::{CallPaths, ThreadData};
use perfloom_model::Id;
use rayon::prelude::*;

use super::layout::{self, Out, count_and_size};
use super::metric_ids::MetricIds;
use super::portion::{Portion, open_jointly};
use super::sparse::{Block, Sparse};
use super::transpose;
use crate::identity::{Element, KINDS, ThreadInfo};
use crate::options::WriteOptions;
use crate::trace::{self, TraceTimes};

/// The identities of the threads, as `profile.db` holds them.
pub struct Tuples {
    /// The names of the kinds of identity, by their numbers.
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
    rows.sort_by_key(|&(context, ..)| context);
    let mut sparse = Sparse::default();
    for (context, metric, values) in &rows {
        let own = ids.metrics[metric.index()];
        (own.first..).zip(own.scopes).for_each(|(id, scope)| sparse.push(*context, id, scope.of(values)));
    }
    sparse
}

fn encode_trace(mut records: trace::Trace) -> (Vec<u8>, Option<TraceTimes>) {
    trace::tidy(&mut records);
    let mut bytes = Vec::with_capacity(12 * records.len());
    for (time, context) in &records {
        bytes.extend(time.to_le_bytes());
        bytes.extend(context.get().map_or(0, |context| context.0 + 1).to_le_bytes());
    }
    let ends = records.first().zip(records.last());
    (bytes, ends.map(|(&(first, _), &(last, _))| TraceTimes { first, last }))
}

/// Where the values and the trace of each thread lie.
struct Placed {
    blocks: Vec<Block>,
    traces: Vec<Range<u64>>,
    values_end: u64,
    traces_end: u64,
    /// `None` if no thread has a trace.
    times: Option<TraceTimes>,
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
    let mut per_context = vec![0u64; paths.profile.contexts.len() + 1];
    let (mut blocks, mut lines, mut times) = (Vec::new(), Vec::new(), None);
    let (mut end, mut trace_end) = (values.start, traces.start);
    for batch in paths.batches() {
        let fetch = |thread| {
            let data = paths.thread(thread, with_traces);
            (encode(paths, ids, &data), encode_trace(data.trace))
        };
        let encoded: Vec<_> = batch.into_par_iter().map(fetch).collect();
        let done = blocks.len();
        for (sparse, (trace, trace_times)) in &encoded {
            let block = Block { start: end, values: sparse.len(), contexts: sparse.index.len() as u64 };
            blocks.push(block);
            lines.push(trace_end..trace_end + trace.len() as u64);
            end = block.end();
            trace_end = (trace_end + trace.len() as u64).next_multiple_of(8);
            times = TraceTimes::join(times, *trace_times);
        }
        // Threads have mostly the same contexts, so several counters at once would contend for each count.
        let count = || {
            for (sparse, _) in &encoded {
                for (at, entry) in sparse.index.iter().enumerate() {
                    let Range { start, end } = sparse.values_of(at);
                    per_context[entry.context as usize] += end - start;
                }
            }
        };
        let placed = encoded.par_iter().zip(&blocks[done..]).zip(&lines[done..]);
        let write = || {
            placed.try_for_each(|(((sparse, (trace, _)), block), line)| {
                values.write_all_at(&sparse.values, block.start)?;
                values.write_all_at(&sparse.index_bytes(), block.index())?;
                traces.write_all_at(trace, line.start)
            })
        };
        rayon::join(write, count).0?;
    }
    let team = &paths.team;
    let values = values.finish(team, end)?;
    let traces = traces.finish(team, trace_end)?;
    for block in &mut blocks {
        block.start += values.shift;
    }
    for line in &mut lines {
        *line = line.start + traces.shift..line.end + traces.shift;
    }
    Ok(Placed {
        blocks: team.concatenate(blocks),
        traces: team.concatenate(lines),
        values_end: values.end,
        traces_end: traces.end,
        times: team.combine(times, TraceTimes::join),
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
    let Placed { mut blocks, traces: places, values_end, traces_end, times, per_context } =
        write_own(paths, ids, options.traces, portions)?;

    let source = transpose::Source { file: &values, blocks: &blocks, per_context: &per_context, ids };
    let summary_start = if options.thread_values { values_end } else { head.at() };
    let summary = transpose::write(team, source, options.thread_values, directory, &profiles, summary_start)?;
    if !team.is_first() {
        return Ok(summary.values > 0);
    }

    if let Some(TraceTimes { first, last }) = times {
        trace_head.set(lines, &[lines + 32, count_and_size(count, 24), first, last]);
        for (thread, Range { start, end }) in (0..).zip(places) {
            trace_head.set(lines + 32 + 24 * thread, &[thread + 1, start, end]);
        }
        traces.write_all_at(&trace_head.0, 0)?;
        traces.write_all_at(layout::TRACES.footer, traces_end)?;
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
    // This flag marks the first profile as the summary.
    head.set(info + 16 + 40, &[1]);
    profiles.write_all_at(&head.0, 0)?;
    profiles.write_all_at(layout::PROFILES.footer, summary.end())?;
    Ok(summary.values > 0)
}
