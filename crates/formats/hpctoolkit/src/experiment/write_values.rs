//! Writes the files of each thread, and gathers the columns of `experiment.xml`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use foldhash::{HashMap, HashSet};
use perfloom_input::CallPaths;
use perfloom_model::*;
use rayon::prelude::*;

use super::document::{Document, FILE, Quantity};
use super::elements::{Elements, NodeValues, Role};
use super::write_tree::ValueKey;
use super::{metric_db, write_tree};
use crate::identity::ThreadInfo;
use crate::in_order::sum_in_order;
use crate::options::WriteOptions;
use crate::source_copies::SourceReport;
use crate::trace::{self, TraceTimes};

/// What the first look at all threads finds.
#[derive(serde::Serialize, serde::Deserialize)]
struct Survey {
    is_sampled: Vec<bool>,
    is_traced: Vec<bool>,
    /// For each group, the metrics that it has values of.
    metrics: Vec<BTreeSet<MetricId>>,
    times: Option<TraceTimes>,
    has_idle: bool,
}

impl Survey {
    fn join(mut self, later: Self) -> Self {
        for (marks, more) in
            [(&mut self.is_sampled, later.is_sampled), (&mut self.is_traced, later.is_traced)]
        {
            marks.iter_mut().zip(more).for_each(|(mark, more)| *mark |= more);
        }
        self.metrics.iter_mut().zip(later.metrics).for_each(|(metrics, more)| metrics.extend(more));
        self.times = TraceTimes::join(self.times, later.times);
        self.has_idle |= later.has_idle;
        self
    }
}

fn survey(paths: &CallPaths, with_traces: bool) -> Survey {
    let (contexts, groups) =
        (paths.profile.contexts.len(), paths.groups.iter().max().map_or(0, |last| last + 1));
    let (is_sampled, is_traced) = (vec![false; contexts], vec![false; contexts]);
    let mut survey = Survey {
        is_sampled,
        is_traced,
        metrics: vec![BTreeSet::new(); groups],
        times: None,
        has_idle: false,
    };
    for batch in paths.batches() {
        let threads: Vec<_> =
            batch.into_par_iter().map(|at| (paths.groups[at], paths.thread(at, with_traces))).collect();
        for (group, data) in threads {
            data.costs.iter().for_each(|cost| survey.is_sampled[cost.context.index()] = true);
            survey.metrics[group]
                .extend(data.costs.chunk_by(|a, b| a.metric == b.metric).map(|costs| costs[0].metric));
            survey.times = TraceTimes::join(survey.times, TraceTimes::of(&data.trace));
            for (_, context) in data.trace {
                match context.get() {
                    Some(context) => {
                        survey.is_sampled[context.index()] = true;
                        survey.is_traced[context.index()] = true;
                    }
                    None => survey.has_idle = true,
                }
            }
        }
    }
    paths.team.combine(survey, Survey::join)
}

/// Readers take the rank and the thread from these names. No two are the same.
fn stems(threads: &[ThreadInfo], title: &str) -> Vec<String> {
    let (mut taken, mut next_pids) = (HashSet::default(), HashMap::default());
    let stem = |info: &ThreadInfo| {
        let program = Some(base_name(&info.program)).filter(|name| !name.is_empty()).unwrap_or(title);
        let program: String =
            program.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let (rank, number, host) = (info.rank(), info.number(), info.identity.get("NODE").unwrap_or(0));
        let (start, pid) = (format!("{program}-{rank:06}-{number:03}-{host:08x}"), info.pid.unwrap_or(0));
        // Threads that are alike go on from the pid that the last of them took.
        let next: &mut u64 = next_pids.entry((start.clone(), pid)).or_insert(pid);
        let made =
            std::iter::repeat_with(|| format!("{start}-{}-0", std::mem::replace(next, next.wrapping_add(1))));
        let recorded =
            Some(info.stem.clone()).filter(|stem| !stem.contains('/') && ThreadInfo::of_stem(stem).is_some());
        recorded.into_iter().chain(made).find(|stem| taken.insert(stem.clone())).unwrap_or_default()
    };
    threads.iter().map(stem).collect()
}

/// Returns, on the first rank, whether any thread had a value.
pub fn write(
    paths: &CallPaths,
    title: &str,
    options: &WriteOptions,
    sources: &SourceReport,
    directory: &Path,
) -> io::Result<bool> {
    let survey = survey(paths, options.traces);
    let elements = Elements::of(&paths.profile, &survey.is_sampled);
    // An idle thread is at a frame and a statement of their own, after all other nodes.
    let idle = survey.has_idle.then_some(elements.last() + 2);
    let threads: Vec<ThreadInfo> =
        paths.threads.iter().map(|&track| ThreadInfo::of_track(&paths.profile, track)).collect();
    let stems = stems(&threads, title);

    let write_thread = |thread: usize| {
        let (data, group) = (paths.thread(thread, options.traces), paths.groups[thread]);
        let metrics = &survey.metrics[group];
        let mut values = Vec::new();
        for (metric, of_contexts) in paths.propagate(&data) {
            let Some(position) = metrics.iter().position(|&known| known == metric) else { continue };
            let of_nodes = elements.values(&paths.profile, &of_contexts);
            values.extend(of_nodes.into_iter().map(|of_node| (position as u32, of_node)));
        }
        values.sort_by_key(|(_, of_node)| of_node.node);
        if options.thread_values {
            let cells = values.iter().flat_map(|&(metric, NodeValues { node, inclusive, exclusive })| {
                [
                    metric_db::Cell { node, column: 2 * metric, value: inclusive },
                    metric_db::Cell { node, column: 2 * metric + 1, value: exclusive },
                ]
            });
            let path = directory.join(format!("{}.{}.{}", group + 1, stems[thread], metric_db::ENDING));
            metric_db::write(&path, idle.unwrap_or(elements.last()), 2 * metrics.len() as u32, cells)?;
        }
        if !data.trace.is_empty() {
            let node = |context: Maybe<ContextId>| {
                context.get().map_or(idle, |context| elements.node(context, Role::Statement))
            };
            let file = File::create_new(directory.join(format!("{}.{}", stems[thread], trace::ENDING)))?;
            trace::write(
                data.trace.iter().filter_map(|&(time, context)| Some((time, node(context)?))),
                &mut BufWriter::new(file),
            )?;
        }
        io::Result::Ok(values)
    };

    let mut group_sizes = vec![0; survey.metrics.len()];
    paths.groups.iter().for_each(|&group| group_sizes[group] += 1);
    let (wanted, mut quantities, mut first_of_group) = (options.statistics, Vec::new(), Vec::new());
    for (group, metrics) in survey.metrics.iter().enumerate() {
        first_of_group.push(quantities.len() as u32);
        let threads = group_sizes[group];
        quantities.extend(metrics.iter().map(|&metric| Quantity { group, metric, threads, thread: None }));
    }
    let mut first_of_thread = Vec::new();
    for (info, &group) in threads.iter().zip(&paths.groups).filter(|_| wanted.threads) {
        first_of_thread.push(quantities.len() as u32);
        let thread = Some(info.id());
        quantities.extend(survey.metrics[group].iter().map(|&metric| Quantity {
            group,
            metric,
            threads: 1,
            thread,
        }));
    }
    let start = HashMap::<ValueKey, [Spread; 2]>::default;
    let spreads = sum_in_order(paths, directory, write_thread, start, |spreads, thread, values| {
        // A value counts towards its group's quantity, and towards its thread's own if there is one.
        let firsts = [Some(first_of_group[paths.groups[thread]]), first_of_thread.get(thread).copied()];
        for (metric, NodeValues { node, inclusive, exclusive }) in values {
            for first in firsts.into_iter().flatten() {
                let pair = spreads.entry(ValueKey { node, quantity: first + metric }).or_default();
                for (spread, value) in pair.iter_mut().zip([inclusive, exclusive]) {
                    if value != 0.0 {
                        spread.add(value);
                    }
                }
            }
        }
    })?;
    let Some(spreads) = spreads else { return Ok(false) };
    let document = Document {
        paths,
        title,
        options,
        sources,
        elements: &elements,
        is_traced: &survey.is_traced,
        times: survey.times,
        idle,
        has_groups: survey.metrics.len() > 1,
        quantities: &quantities,
    };
    write_tree::write(
        &document,
        &spreads,
        &mut BufWriter::with_capacity(1 << 16, File::create_new(directory.join(FILE))?),
    )?;
    Ok(!spreads.is_empty())
}
