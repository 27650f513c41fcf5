//! Gives an experiment its threads. Their values come from the most exact place that has them:
//! metric-db files, then per-thread columns, then the sums.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use perfloom_input::stream::{self, source_name};
use perfloom_input::{MetricInfo, Progress};
use perfloom_model::vocabulary::entry;
use perfloom_model::*;
use rayon::prelude::*;

use super::columns::{Column, Side};
use super::read_tree::{Cell, ExperimentTree};
use super::{merged_traces, metric_db};
use crate::identity::{Element, Identity, Streams, ThreadId, ThreadInfo, TrackTree};
use crate::sums::{NodeValue, own_costs};
use crate::trace;

/// The XML has six digits, and a node may have many children.
const TEXT_ROUNDING: f64 = 2e-5;
const BINARY_ROUNDING: f64 = 1e-9;

const BAD_METRIC_DB: Defect = Defect {
    kind: "unreadable_profile",
    description: "the file is cut or damaged, so its thread's values are left out",
};

const MISSING_THREADS: Defect = Defect {
    kind: "missing_profiles",
    description: "the metric-db files add up to less than the sums in the XML, so some threads are missing",
};

/// Inclusive values are the better, as they keep what was pruned from the tree.
fn preference(column: &Column) -> usize {
    [None, Some(Side::Inclusive), Some(Side::Exclusive)]
        .iter()
        .position(|side| *side == column.side)
        .unwrap_or(0)
}

/// Chooses the most useful of the columns that share a key.
fn best<'a, K: Ord, T>(columns: impl Iterator<Item = (K, &'a Column, T)>) -> BTreeMap<K, (&'a Column, T)> {
    let mut chosen: BTreeMap<K, (&Column, T)> = BTreeMap::new();
    for (key, column, rest) in columns.filter(|(_, column, _)| column.holds_sum()) {
        if chosen.get(&key).is_none_or(|(other, _)| preference(column) < preference(other)) {
            chosen.insert(key, (column, rest));
        }
    }
    chosen
}

/// The value of one column at one node.
struct ColumnValue {
    metric: MetricId,
    side: Option<Side>,
    node: u32,
    value: f64,
}

impl ExperimentTree {
    /// The costs at exactly each node.
    fn costs(&self, values: impl Iterator<Item = ColumnValue>, rounding: f64) -> Vec<NodeValue> {
        let (mut sums, mut costs) = (Vec::new(), Vec::new());
        for ColumnValue { metric, side, node, value } in values {
            match side {
                Some(Side::Inclusive) => sums.push(NodeValue { metric, node, value }),
                Some(_) if !self.nodes[node as usize].is_statement => {}
                _ => costs.push(NodeValue { metric, node, value }),
            }
        }
        costs.extend(own_costs(sums.into_iter(), |_, node| self.nodes[node as usize].parent, rounding));
        costs
    }

    fn thread_costs(&self, path: &Path, metrics: &HashMap<&str, MetricId>) -> Option<Vec<NodeValue>> {
        let name = path.file_name()?.to_string_lossy();
        let own = self.thread_columns.iter().filter(|it| name.starts_with(&it.file_prefix));
        let chosen = best(own.map(|it| (&it.column.metric, &it.column, it.position)));
        let columns: HashMap<usize, _> =
            chosen.into_values().map(|(column, at)| (at, (metrics[&*column.metric], column.side))).collect();
        let file = stream::whole(path, &Progress::default(), &mut Losses::default()).ok()?;
        let values = metric_db::read(&file)?.filter_map(|cell| {
            let &(metric, side) = columns.get(&(cell.column as usize))?;
            let &node = self.by_id.get(&cell.node)?;
            Some(ColumnValue { metric, side, node, value: cell.value })
        });
        Some(self.costs(values, BINARY_ROUNDING))
    }
}

struct Threads<'a> {
    experiment: &'a ExperimentTree,
    builder: &'a mut Builder,
    tree: TrackTree,
    by_stem: HashMap<String, TrackId>,
    /// The key `None` stands for the sum over all threads.
    by_id: HashMap<Option<ThreadId>, TrackId>,
}

impl Threads<'_> {
    fn of_stem(&mut self, stem: &str) -> TrackId {
        let info = ThreadInfo::of_stem(stem).unwrap_or_default();
        let track =
            *self.by_stem.entry(stem.to_owned()).or_insert_with(|| self.tree.add(self.builder, &info));
        self.by_id.entry(Some(info.id())).or_insert(track);
        track
    }

    fn of_id(&mut self, id: Option<ThreadId>) -> TrackId {
        let elements = id.map(|id| vec![Element::new("RANK", id.rank), Element::new("THREAD", id.number)]);
        let info = ThreadInfo {
            identity: Identity(elements.unwrap_or_default()),
            program: self.experiment.title.clone(),
            ..ThreadInfo::default()
        };
        *self.by_id.entry(id).or_insert_with(|| self.tree.add(self.builder, &info))
    }

    fn add_costs(&mut self, track: TrackId, costs: Vec<NodeValue>) {
        for NodeValue { metric, node, value } in costs {
            let context = self.experiment.nodes[node as usize]
                .context
                .unwrap_or_else(|| self.builder.entry(entry::UNKNOWN));
            self.builder.costs.push(Cost { track, metric, context, value });
        }
    }
}

fn files_ending(directory: &Path, ending: &str) -> Vec<PathBuf> {
    let entries = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<PathBuf> = entries
        .filter(|path| path.extension().is_some_and(|found| found == ending) && path.is_file())
        .collect();
    paths.sort();
    paths
}

pub fn add(experiment: &ExperimentTree, directory: &Path, builder: &mut Builder, losses: &mut Losses) {
    let names = experiment
        .columns
        .iter()
        .map(|(_, column)| column)
        .chain(experiment.thread_columns.iter().map(|it| &it.column));
    let metrics: HashMap<&str, MetricId> =
        names.map(|column| (&*column.metric, MetricInfo::named(&column.metric).add_to(builder))).collect();
    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();

    let files = if experiment.thread_columns.is_empty() {
        Vec::new()
    } else {
        files_ending(directory, metric_db::ENDING)
    };
    let trace_files = files_ending(directory, trace::ENDING);
    // The merged file is only a copy while the threads' own traces are still there.
    let merged_path =
        Some(directory.join(merged_traces::FILE)).filter(|path| trace_files.is_empty() && path.is_file());
    let mut merged_losses = Losses::default();
    let merged_file = merged_path
        .as_ref()
        .map(|path| stream::whole(path, &Progress::default(), &mut merged_losses).unwrap_or_default());
    let merged = merged_file.as_deref().map(merged_traces::split);
    merged_losses.add(trace::BAD_TRACE, matches!(merged, Some(None)).into(), String::new);
    let merged = merged.flatten().unwrap_or_default();

    let named =
        files.iter().chain(&trace_files).filter_map(|path| Some(ThreadInfo::of_stem(&stem(path))?.id()));
    let listed = experiment.columns.iter().filter_map(|(_, column)| column.thread);
    let streams = Streams::among(named.chain(listed).chain(merged.iter().map(|&(id, _)| id)));
    let (by_stem, by_id) = Default::default();
    let mut threads = Threads { experiment, builder, tree: TrackTree::with_streams(streams), by_stem, by_id };

    let costs: Vec<Option<Vec<NodeValue>>> =
        files.par_iter().map(|path| experiment.thread_costs(path, &metrics)).collect();
    let mut totals: HashMap<MetricId, f64> = HashMap::default();
    for (path, costs) in files.iter().zip(costs) {
        let track = threads.of_stem(stem(path).split_once('.').map_or("", |(_group, stem)| stem));
        let mut own = Losses::default();
        own.add(BAD_METRIC_DB, costs.is_none().into(), String::new);
        threads.builder.report(&source_name(path), &own);
        costs.iter().flatten().for_each(|cost| *totals.entry(cost.metric).or_default() += cost.value);
        threads.add_costs(track, costs.unwrap_or_default());
    }

    let mut traces = Vec::new();
    let context = |id, _| Some(experiment.nodes[*experiment.by_trace_id.get(&id)? as usize].context.into());
    for (id, bytes) in merged {
        let trace = trace::decode(bytes, experiment.nanoseconds_per_tick, context, &mut merged_losses);
        traces.push((threads.of_id(Some(id)), trace));
    }
    merged_path.iter().for_each(|path| threads.builder.report(&source_name(path), &merged_losses));
    for path in trace_files {
        let mut own = Losses::default();
        traces.push((
            threads.of_stem(&stem(&path)),
            trace::read(&path, experiment.nanoseconds_per_tick, context, &mut own),
        ));
        threads.builder.report(&source_name(&path), &own);
    }
    losses.add(trace::STRAY_RECORD, trace::add_all(threads.builder, traces), String::new);

    let by_thread: foldhash::HashSet<&str> = experiment
        .columns
        .iter()
        .filter(|(_, column)| column.thread.is_some())
        .map(|(_, column)| &*column.metric)
        .collect();
    let usable = experiment
        .columns
        .iter()
        .filter(|(_, column)| column.thread.is_some() == by_thread.contains(&*column.metric));
    let chosen = best(usable.map(|(id, column)| ((column.thread, &column.metric), column, *id)));
    let columns: HashMap<u32, &Column> = chosen.into_values().map(|(column, id)| (id, column)).collect();
    let mut values: BTreeMap<Option<ThreadId>, Vec<ColumnValue>> = BTreeMap::new();
    for &Cell { node, column, value } in &experiment.values {
        let Some(column) = columns.get(&column) else { continue };
        let metric = metrics[&*column.metric];
        match totals.get(&metric) {
            // The metric-db files gave this metric, so the XML only serves to check their total.
            Some(total) => {
                let is_grand_total = node == 0 && column.thread.is_none();
                losses.add(MISSING_THREADS, (is_grand_total && value > total * 1.0001).into(), String::new);
            }
            None => values.entry(column.thread).or_default().push(ColumnValue {
                metric,
                side: column.side,
                node,
                value,
            }),
        }
    }
    for (id, values) in values {
        let track = threads.of_id(id);
        threads.add_costs(track, experiment.costs(values.into_iter(), TEXT_ROUNDING));
    }
}
