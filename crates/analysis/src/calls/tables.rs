//! The tables of the call tree. Each has rows for every metric, and none for zeros.

use arrow_array::RecordBatch;
use perfloom_model::vocabulary::thread;
use perfloom_model::*;
use rayon::prelude::*;

use super::{Group, Grouping, SourceLines, Totals, frames, metric_name, metrics, split_lines};
use crate::table::Table;

struct Row {
    metric: MetricId,
    group: Group,
    scope: Scope,
    spread: Spread,
}

fn rows(profile: &Profile, grouping: &Grouping) -> Vec<Row> {
    let of_metric = |metric| {
        let (groups, spreads) = rayon::join(
            || grouping.sums(&Totals::of_metric(profile, metric)),
            || grouping.spreads(profile, metric),
        );
        groups.into_iter().map(move |group| Row {
            metric,
            group,
            scope: profile.scope_of(group.example),
            spread: spreads[group.id as usize],
        })
    };
    metrics(profile).into_par_iter().flat_map_iter(of_metric).collect()
}

impl<'a, R> Table<'a, R> {
    fn spread(self, of: impl Fn(&R) -> Spread) -> Self {
        self.int("threads", |row| of(row).count)
            .float("mean", |row| of(row).mean())
            .float("stddev", |row| of(row).deviation())
            .float("cv", |row| of(row).variation())
            .float("min", |row| of(row).min)
            .float("max", |row| of(row).max)
    }
}

impl<'a> Table<'a, Row> {
    fn of_metric(profile: &'a Profile, rows: &'a [Row]) -> Self {
        Self::of(rows).text("metric", |row| metric_name(profile, row.metric))
    }

    fn values(self) -> Self {
        self.float("inclusive", |row| row.group.inclusive).float("exclusive", |row| row.group.exclusive)
    }

    fn place(self, profile: &'a Profile, of: impl Fn(&Row) -> Scope) -> Self {
        self.text("file", |row| profile.base_name(of(row).file)).int("line", |row| {
            Some(of(row)).filter(|scope| scope.file != StrId::EMPTY).map(|scope| scope.line)
        })
    }
}

pub fn functions(profile: &Profile) -> RecordBatch {
    let rows = rows(profile, &Grouping::functions(profile));
    Table::of_metric(profile, &rows)
        .text("function", |row| &profile.strings[row.scope.name])
        .text("module", |row| profile.base_name(row.scope.module))
        .values()
        .place(profile, |row| row.scope)
        .spread(|row| row.spread)
        .finish()
}

pub fn modules(profile: &Profile) -> RecordBatch {
    let rows = rows(profile, &Grouping::modules(profile));
    Table::of_metric(profile, &rows)
        .text("module", |row| profile.base_name(row.scope.module))
        .values()
        .spread(|row| row.spread)
        .text("path", |row| &profile.strings[row.scope.module])
        .finish()
}

pub fn contexts(profile: &Profile) -> RecordBatch {
    let mut rows = rows(profile, &Grouping::by(profile, Some));
    rows.chunk_by_mut(|a, b| a.metric == b.metric)
        .for_each(|rows| rows.par_sort_unstable_by_key(|row| row.group.example));
    let mut depths: Vec<u32> = Vec::new();
    for parent in profile.contexts.parent.iter() {
        depths.push(parent.get().map_or(0, |parent| depths[parent.index()] + 1));
    }
    let context = |row: &Row| profile.contexts.get(row.group.example);
    Table::of_metric(profile, &rows)
        .id("context", |row| row.group.example)
        .int("parent", |row| context(row).parent)
        .int("depth", |row| depths[row.group.example.index()])
        .text("relation", |row| context(row).parent.get().map_or("", |_| context(row).relation.name()))
        .text("kind", |row| row.scope.kind.name())
        .text("name", |row| match row.scope.kind {
            ScopeKind::LOOP | ScopeKind::INSTRUCTION if row.scope.module != StrId::EMPTY => {
                format!("{:#x}", row.scope.address)
            }
            _ => profile.strings[row.scope.name].to_owned(),
        })
        .text("module", |row| profile.base_name(row.scope.module))
        .place(profile, |row| row.scope)
        .values()
        .spread(|row| row.spread)
        .finish()
}

pub fn callers(profile: &Profile) -> RecordBatch {
    let (mut rows, frames) = (rows(profile, &Grouping::calls(profile)), frames(profile));
    let parent = |row: &Row| profile.contexts.parent[row.group.example].get().unwrap_or(row.group.example);
    let caller = |row: &Row| profile.contexts.scope[frames[parent(row).index()].unwrap_or(parent(row))];
    // The callers of a function stay together, and the function with the most cost of its own comes first.
    for rows in rows.chunk_by_mut(|a, b| a.metric == b.metric) {
        let function = |row: &Row| (row.scope.name, row.scope.module);
        let mut own: foldhash::HashMap<_, f64> = Default::default();
        rows.iter().for_each(|row| *own.entry(function(row)).or_default() += row.group.exclusive);
        let title = |row: &Row| (&profile.strings[row.scope.name], &profile.strings[row.scope.module]);
        rows.sort_by(|a, b| {
            own[&function(b)].total_cmp(&own[&function(a)]).then_with(|| title(a).cmp(&title(b)))
        });
    }
    Table::of_metric(profile, &rows)
        .text("function", |row| &profile.strings[row.scope.name])
        .text("module", |row| profile.base_name(row.scope.module))
        .text("caller", |row| profile.scope_title(caller(row)))
        .text("caller_module", |row| profile.base_name(profile.scopes.module[caller(row)]))
        .place(profile, |row| profile.scope_of(parent(row)))
        .values()
        .finish()
}

pub fn lines(profile: &Profile) -> RecordBatch {
    let (rows, frames) = (rows(profile, &Grouping::lines(profile)), frames(profile));
    let function =
        |row: &Row| profile.contexts.scope[frames[row.group.example.index()].unwrap_or(row.group.example)];
    let sources = SourceLines::read(profile, rows.iter().map(|row| (row.scope.file, row.scope.line)));
    let split = |metric| (metric, split_lines(profile, &Totals::of_metric(profile, metric), |_| true));
    let is_interpreted = |row: &Row| row.scope.code == CodeKind::INTERPRETED;
    let splits: foldhash::HashMap<_, _> = match rows.iter().any(is_interpreted) {
        true => metrics(profile).into_iter().map(split).collect(),
        false => Default::default(),
    };
    let split_of = |row: &Row| {
        let split = splits.get(&row.metric)?.get(&(row.scope.file, row.scope.line));
        is_interpreted(row).then(|| split.copied().unwrap_or_default())
    };
    Table::of_metric(profile, &rows)
        .place(profile, |row| row.scope)
        .text("function", |row| profile.scope_title(function(row)))
        .text("module", |row| profile.base_name(profile.scopes.module[function(row)]))
        .values()
        .text("source", |row| sources.get(row.scope.file, row.scope.line))
        .text("path", |row| &profile.strings[row.scope.file])
        .float("interpreter", |row| split_of(row).map(|split| split.interpreter))
        .float("native", |row| split_of(row).map(|split| split.native))
        .finish()
}

/// The total of each thread that has one.
pub fn thread_totals(profile: &Profile, metric: MetricId) -> impl Iterator<Item = (TrackId, f64)> {
    let total = move |track| (track, profile.costs_in(track, metric).fold(0.0, |sum, (_, cost)| sum + cost));
    profile.shown_tracks().map(total).filter(|&(_, total)| total != 0.0)
}

pub fn threads(profile: &Profile) -> RecordBatch {
    struct ThreadTotal {
        metric: MetricId,
        track: TrackId,
        total: f64,
    }
    let of_metric = |metric| {
        thread_totals(profile, metric).map(move |(track, total)| ThreadTotal { metric, track, total })
    };
    let rows: Vec<ThreadTotal> = metrics(profile).into_iter().flat_map(of_metric).collect();
    Table::of(&rows)
        .text("metric", |row| metric_name(profile, row.metric))
        .int("thread", |row| profile.fact(row.track, thread::NUMBER)?.as_f64().map(|number| number as u64))
        .int("rank", |row| profile.tracks.rank[row.track])
        .float("total", |row| row.total)
        .id("track", |row| row.track)
        .text("name", |row| {
            let identity = profile.fact(row.track, thread::IDENTITY).and_then(Value::as_text);
            identity.unwrap_or(profile.track_name(row.track))
        })
        .finish()
}

pub fn metric_list(profile: &Profile) -> RecordBatch {
    let spread = |metric| (metric, Spread::of(thread_totals(profile, metric).map(|(_, total)| total)));
    let rows: Vec<(MetricId, Spread)> = metrics(profile).into_iter().map(spread).collect();
    Table::of(&rows)
        .text("metric", |&(metric, _)| metric_name(profile, metric))
        .float("total", |(_, spread)| spread.sum)
        .spread(|&(_, spread)| spread)
        .text("description", |&(metric, _)| &profile.strings[profile.metrics.description[metric]])
        .finish()
}
