//! The sections that say in which functions and lines the cost arose.

use perfloom_model::meaning::activities::start_of_program;
use perfloom_model::meaning::code::is_in_agent;
use perfloom_model::vocabulary::{fact, sampler};
use perfloom_model::*;

use super::call_words::{LEAST_PERCENT, amount, place, title};
use super::page::{Page, Priority, TOP, share};
use crate::calls::tables::thread_totals;
use crate::calls::{self, Grouping, SourceLines, Totals, metric_name};
use crate::resources::{Job, sum};
use crate::units::{counted, fitted, fitted_name, percent};

/// Of a longer hot path, the middle is left out.
const PATH_ROWS: usize = 16;

pub fn write(profile: &Profile, jobs: &[Job], page: &mut Page) {
    let mut metrics = calls::usual_metrics(profile);
    metrics.retain(|&id| profile.metrics.kind[id] != MetricKind::BLOCKED_TIME);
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
        causes_of_unplaced_time(profile, page);
        super::debug_info::advise(profile, &totals, page);
        other_metrics(profile, others, page);
        hot_path(profile, &totals, page);
        super::hot_lines::write(profile, first, &totals, page);
    }
}

/// Whether a function is the agent's own, and does not stand in for one of the job's calls.
fn is_probe(profile: &Profile, scope: Scope) -> bool {
    is_in_agent(profile, scope) && scope.activity == Activity::COMPUTE
}

fn functions(profile: &Profile, metric: MetricId, totals: &Totals, page: &mut Page) {
    let (name, threads) =
        (metric_name(profile, metric), Spread::of(thread_totals(profile, metric).map(|(_, total)| total)));
    let unit = profile.metrics.unit[metric];
    let range = format!(
        " in {}, {} to {} each",
        counted(threads.count.into(), "thread"),
        amount(unit, threads.min),
        amount(unit, threads.max)
    );
    page.heading(&format!(
        "Functions by {name}: {}{}",
        amount(unit, totals.total),
        if threads.count > 1 { &range } else { "" }
    ));
    // Code without names is listed by its module.
    let grouping = Grouping::by(profile, |context| {
        let scope @ Scope { kind, name, module, .. } = profile.scope_of(context);
        let name = if is_probe(profile, scope) { StrId::EMPTY } else { name };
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
        let function = match scope.kind {
            _ if is_probe(profile, scope) => "(perfloom's own measuring)",
            ScopeKind::FUNCTION => &profile.strings[scope.name],
            _ => "(code without names)",
        };
        let [own, whole] =
            [group.exclusive, group.inclusive].map(|value| share(percent(value, totals.total)));
        [
            amount(unit, group.exclusive),
            own,
            whole,
            fitted_name(function, 56),
            profile.base_name(scope.module).to_owned(),
        ]
    });
    page.table(["self", "share", "with callees", "<function", "<module"], rows);
    page.rest(groups.len(), shown, "functions");
}

/// Ranks mostly have the same causes, so each distinct one is listed once.
fn causes_of_unplaced_time(profile: &Profile, page: &mut Page) {
    let causes = profile.facts_named(fact::UNPLACED_CAUSE).filter_map(|(_, value)| value.as_text());
    for cause in std::collections::BTreeSet::from_iter(causes).into_iter().take(3) {
        page.line(&format!("{} is CPU time without samples: {cause}.", vocabulary::function::UNPLACED));
    }
}

/// Reports CPU time that is not even listed as unplaced. Such time lies outside a window that the user chose,
/// or in a recording that does not say when it was sampled.
fn unsampled_time(profile: &Profile, metric: MetricId, totals: &Totals, jobs: &[Job], page: &mut Page) {
    let by_perf = profile.facts_named(fact::SAMPLER).any(|(_, value)| value.as_text() == Some(sampler::PERF));
    let used = sum(jobs, Job::cpu_seconds)
        .filter(|_| by_perf && profile.seconds_of_kind(MetricKind::CPU_TIME) == Some(metric));
    if let Some(rest) =
        used.map(|used| used - totals.total).filter(|&rest| rest > 0.1 && rest > 0.15 * totals.total)
    {
        let rest = amount(Unit::SECONDS, rest);
        page.line(&format!("Another {rest} of CPU time was not sampled."));
    }
}

fn other_metrics(profile: &Profile, metrics: &[MetricId], page: &mut Page) {
    let described = metrics.iter().take(3).map(|&metric| {
        let name = metric_name(profile, metric);
        let total = thread_totals(profile, metric).map(|(_, total)| total).sum();
        format!("{name} {}", amount(profile.metrics.unit[metric], total))
    });
    if !metrics.is_empty() {
        page.line(&format!("Also measured: {}", described.collect::<Vec<_>>().join(", ")));
        page.rest(metrics.len(), 3, "metrics");
    }
}

/// A function or a loop on the hot path.
struct PathRow {
    value: f64,
    title: String,
    /// The line at which the path leaves it.
    line: Option<Scope>,
}

fn hot_path(profile: &Profile, totals: &Totals, page: &mut Page) {
    let mut rows: Vec<PathRow> = Vec::new();
    for (context, value) in calls::hot_path(profile, totals).into_iter().skip(1) {
        let (scope, relation) = (profile.scope_of(context), profile.contexts.relation[context]);
        match rows.last_mut().filter(|_| scope.kind == ScopeKind::LINE && relation == Relation::LEXICAL) {
            Some(row) => row.line = Some(scope),
            None => {
                let remark = if relation == Relation::INLINED { " (inlined)" } else { "" };
                rows.push(PathRow { value, title: title(profile, context) + remark, line: None });
            }
        }
    }
    // What the C library does to start a program or a thread tells nothing.
    rows.drain(..start_of_program(rows.iter().map(|row| row.title.as_str())));
    if rows.is_empty() {
        return;
    }
    let lines = rows.iter().filter_map(|row| row.line);
    let sources = SourceLines::read(profile, lines.map(|line| (line.file, line.line)));
    let cells = |row: PathRow| {
        let line = row.line.unwrap_or_default();
        [
            share(percent(row.value, totals.total)),
            fitted_name(&row.title, 44),
            place(profile, line),
            fitted(sources.get(line.file, line.line), 48),
        ]
    };
    let mut rows: Vec<[String; 4]> = rows.into_iter().map(cells).collect();
    if rows.len() > PATH_ROWS {
        let left_out = 4..rows.len() + 5 - PATH_ROWS;
        let gap = [String::new(), format!("({} more)", left_out.len()), String::new(), String::new()];
        rows.splice(left_out, [gap]);
    }
    page.heading("Hot path");
    page.set_priority(Priority::Low);
    page.table(["share", "<in", "<at", "<"], rows);
    page.keep_whole();
}
