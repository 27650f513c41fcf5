//! Writes the files of each thread, and gathers the columns of `experiment.xml`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use foldhash::{HashMap, HashSet};
use perfloom_model::*;
use rayon::prelude::*;

use super::elements::{Elements, Role};
use super::write_tree::{self, Document, Quantity};
use super::{FILE, metric_db};
use crate::CallPaths;
use crate::hpctoolkit::identity::ThreadInfo;
use crate::hpctoolkit::{SourceReport, WriteOptions, trace};

/// What the first look at all threads finds.
#[derive(serde::Serialize, serde::Deserialize)]
struct Survey {
    is_sampled: Vec<bool>,
    is_traced: Vec<bool>,
    /// For each group, the metrics that it has values of.
    metrics: Vec<BTreeSet<MetricId>>,
    /// The first and last time of any trace.
    times: Option<(u64, u64)>,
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
        later.times.into_iter().flat_map(<[u64; 2]>::from).for_each(|time| self.add_time(time));
        self.has_idle |= later.has_idle;
        self
    }

    fn add_time(&mut self, time: u64) {
        self.times = Some(self.times.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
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
            data.costs.iter().for_each(|cost| survey.is_sampled[cost.1.index()] = true);
            survey.metrics[group].extend(data.costs.chunk_by(|a, b| a.0 == b.0).map(|costs| costs[0].0));
            for (time, context) in data.trace {
                survey.add_time(time);
                match context.get() {
                    Some(context) => {
                        (survey.is_sampled[context.index()], survey.is_traced[context.index()]) = (true, true)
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
            values.extend(
                elements
                    .values(&paths.profile, &of_contexts)
                    .into_iter()
                    .map(|(node, sides)| (node, position as u32, sides)),
            );
        }
        values.sort_by_key(|value| value.0);
        if options.thread_values {
            let cells = values.iter().flat_map(|&(node, metric, sides)| {
                [0, 1].map(|side| (node, 2 * metric + side, sides[side as usize]))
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
        let thread = Some((info.rank(), info.number()));
        quantities.extend(survey.metrics[group].iter().map(|&metric| Quantity {
            group,
            metric,
            threads: 1,
            thread,
        }));
    }
    // By node and quantity: the inclusive and the exclusive values.
    let start = HashMap::<(u32, u32), [Spread; 2]>::default;
    let spreads = paths.sum_in_order(directory, write_thread, start, |spreads, thread, values| {
        for (node, metric, sides) in values {
            for first in
                [&first_of_group[paths.groups[thread]]].into_iter().chain(first_of_thread.get(thread))
            {
                let pair = spreads.entry((node, first + metric)).or_default();
                pair.iter_mut()
                    .zip(sides)
                    .filter(|(_, value)| *value != 0.0)
                    .for_each(|(spread, value)| spread.add(value));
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
