//! The sections that say in which functions and lines the cost arose.

use perfloom_model::vocabulary::{fact, metric};
use perfloom_model::*;

use super::page::{Page, TOP, share};
use crate::calls::tables::thread_totals;
use crate::calls::{self, Grouping, SourceLines, Totals, metric_name};
use crate::resources::{Job, sum};
use crate::units::{self, counted, fitted, percent};

/// What has a smaller share, in percent, is not listed.
pub const LEAST_PERCENT: f64 = 0.5;

/// Of a longer hot path, the middle is left out.
const PATH_ROWS: usize = 16;

pub fn amount(metric: &str, value: f64) -> String {
    match calls::seconds_per_unit(metric) {
        Some(seconds) => units::duration((value * seconds * 1e9) as Nanos),
        None if metric.ends_with("(B)") || metric.contains("Bytes") => units::bytes(value),
        None if value >= 100.0 => units::count(value.round() as u64),
        None => ((value * 100.0).round() / 100.0).to_string(),
    }
}

pub fn place(profile: &Profile, scope: Scope) -> String {
    if scope.line == 0 { String::new() } else { format!("{}:{}", profile.base_name(scope.file), scope.line) }
}

pub fn title(profile: &Profile, context: ContextId) -> String {
    profile.scope_title(profile.contexts.scope[context]).into_owned()
}

pub fn write(profile: &Profile, jobs: &[Job], page: &mut Page) {
    let (blocked, metrics): (Vec<MetricId>, Vec<MetricId>) =
        calls::metrics(profile).into_iter().partition(|&id| metric_name(profile, id) == metric::BLOCKED_TIME);
    let was_sampled =
        profile.facts_named(fact::SAMPLER).next().is_some() || profile.sampled_tracks().next().is_some();
    if let Some(absence) = calls::absence(profile).filter(|_| was_sampled) {
        page.heading("Call paths");
        page.line(&format!("T{}.", &absence[1..]));
    }
    if let Some((&first, others)) = metrics.split_first() {
        let totals = Totals::of_metric(profile, first);
        functions(profile, first, &totals, page);
        unsampled_time(profile, first, &totals, jobs, page);
        other_metrics(profile, others, page);
        hot_path(profile, &totals, page);
        hot_lines(profile, first, &totals, page);
    }
    blocked.into_iter().for_each(|metric| super::blocked::write(profile, metric, page));
}

fn functions(profile: &Profile, metric: MetricId, totals: &Totals, page: &mut Page) {
    let (name, threads) =
        (metric_name(profile, metric), Spread::of(thread_totals(profile, metric).map(|total| total.1)));
    let range = format!(
        " in {}, {} to {} each",
        counted(threads.count.into(), "thread"),
        amount(name, threads.min),
        amount(name, threads.max)
    );
    page.heading(&format!(
        "Functions by {name}: {}{}",
        amount(name, totals.total),
        if threads.count > 1 { &range } else { "" }
    ));
    // Code without names is listed by its module.
    let grouping = Grouping::by(profile, |context| {
        let Scope { kind, name, module, .. } = profile.scope_of(context);
        matches!(kind, ScopeKind::FUNCTION | ScopeKind::INSTRUCTION).then_some((name, module))
    });
    let groups = grouping.sums(totals);
    let shown = groups
        .iter()
        .take(TOP)
        .take_while(|group| percent(group.exclusive, totals.total) >= LEAST_PERCENT)
        .count();
    let shown = shown.max(groups.len().min(1));
    let rows = groups[..shown].iter().map(|group| {
        let scope = profile.scope_of(group.example);
        let function = if scope.kind == ScopeKind::FUNCTION {
            &profile.strings[scope.name]
        } else {
            "(code without names)"
        };
        let [own, whole] =
            [group.exclusive, group.inclusive].map(|value| share(percent(value, totals.total)));
        [
            amount(name, group.exclusive),
            own,
            whole,
            fitted(function, 56),
            profile.base_name(scope.module).to_owned(),
        ]
    });
    page.table(["self", "share", "with callees", "<function", "<module"], rows);
    page.rest(groups.len(), shown, "functions");
}

/// Perf events without privileges see only user space.
fn unsampled_time(profile: &Profile, metric: MetricId, totals: &Totals, jobs: &[Job], page: &mut Page) {
    let by_perf = profile.facts_named(fact::SAMPLER).any(|(_, value)| value.as_text() == Some("perf"));
    let used =
        sum(jobs, Job::cpu_seconds).filter(|_| by_perf && metric_name(profile, metric) == metric::CPU_TIME);
    if let Some(rest) =
        used.map(|used| used - totals.total).filter(|&rest| rest > 0.1 && rest > 0.15 * totals.total)
    {
        let rest = amount(metric::CPU_TIME, rest);
        page.line(&format!("Another {rest} of CPU time has no samples, as time in the kernel and in very short processes has none."));
    }
}

fn other_metrics(profile: &Profile, metrics: &[MetricId], page: &mut Page) {
    let described = metrics.iter().take(3).map(|&metric| {
        let name = metric_name(profile, metric);
        format!("{name} {}", amount(name, thread_totals(profile, metric).map(|total| total.1).sum()))
    });
    if !metrics.is_empty() {
        page.line(&format!("Also measured: {}", described.collect::<Vec<_>>().join(", ")));
        page.rest(metrics.len(), 3, "metrics");
    }
}

fn hot_path(profile: &Profile, totals: &Totals, page: &mut Page) {
    // A row is a function or a loop, with the line at which the path leaves it.
    let mut rows: Vec<(f64, String, Option<Scope>)> = Vec::new();
    for (context, value) in calls::hot_path(profile, totals).into_iter().skip(1) {
        let (scope, relation) = (profile.scope_of(context), profile.contexts.relation[context]);
        match rows.last_mut().filter(|_| scope.kind == ScopeKind::LINE && relation == Relation::LEXICAL) {
            Some(row) => row.2 = Some(scope),
            None if relation == Relation::INLINED => {
                rows.push((value, title(profile, context) + " (inlined)", None))
            }
            None => rows.push((value, title(profile, context), None)),
        }
    }
    // What the C library does to start a program or a thread tells nothing.
    let start = rows
        .iter()
        .position(|row| ["__libc_start_call_main", "start_thread"].contains(&row.1.as_str()))
        .map(|last| last + 1);
    rows.drain(..rows.iter().position(|row| row.1 == "main").or(start).unwrap_or(0));
    if rows.is_empty() {
        return;
    }
    let sources =
        SourceLines::read(profile, rows.iter().filter_map(|row| row.2).map(|line| (line.file, line.line)));
    let mut rows: Vec<[String; 4]> = (rows.into_iter())
        .map(|(value, name, line)| {
            let line = line.unwrap_or_default();
            [
                share(percent(value, totals.total)),
                fitted(&name, 44),
                place(profile, line),
                fitted(sources.get(line.file, line.line), 48),
            ]
        })
        .collect();
    if rows.len() > PATH_ROWS {
        let left_out = 4..rows.len() + 5 - PATH_ROWS;
        let gap = [String::new(), format!("({} more)", left_out.len()), String::new(), String::new()];
        rows.splice(left_out, [gap]);
    }
    page.heading("Hot path");
    page.table(["share", "<in", "<at", "<"], rows);
}

fn hot_lines(profile: &Profile, metric: MetricId, totals: &Totals, page: &mut Page) {
    let mut lines = Grouping::lines(profile).sums(totals);
    lines.retain(|line| percent(line.exclusive, totals.total) >= LEAST_PERCENT);
    lines.truncate(TOP);
    if lines.is_empty() {
        return;
    }
    let scopes = || lines.iter().map(|line| profile.scope_of(line.example));
    let sources = SourceLines::read(profile, scopes().map(|scope| (scope.file, scope.line)));
    page.heading("Hot lines");
    let rows = lines.iter().zip(scopes()).map(|(line, scope)| {
        let (own, part) = (
            amount(metric_name(profile, metric), line.exclusive),
            share(percent(line.exclusive, totals.total)),
        );
        [own, part, place(profile, scope), sources.get(scope.file, scope.line).to_owned()]
    });
    page.table(["self", "share", "<at", "<"], rows);
    if let Some(hottest) = scopes().next().filter(|scope| profile.source_path(scope.file).is_none()) {
        page.line(&format!(
            "{} was not found; -I DIR/+ or -R OLD=NEW says where it is.",
            &profile.strings[hottest.file]
        ));
    }
}
