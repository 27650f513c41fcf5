//! The agents of the 2019 `hpcprof`, which tell overhead and waiting from work.

use std::io;

use perfloom_input::{CallPaths, MetricInfo, ThreadCost};
use perfloom_model::*;

use crate::in_order::sum_in_order;

/// The starts of the names of the metrics that agents act on, with their units. [`MetricKind`] cannot pick
/// them out: it has no kind for cycles, and gives `WALLCLOCK` the kind of `REALTIME`, which agents leave alone.
const TIME_METRICS: [(&str, &str); 2] = [("PAPI_TOT_CYC", "cyc"), ("WALLCLOCK", "us")];

const WAITING_FUNCTIONS: [&str; 3] =
    ["MPIDI_CRAY_Progress_wait", "MPID_Progress_wait", "MPIDI_CH3I_Progress"];

/// A context is balanced if it varies over the threads by no more than this times the whole run.
const BALANCED: f64 = 1.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Cilk,
    Mpi,
    Pthread,
}

impl Agent {
    /// Returns whether there was a metric to act on.
    pub fn apply(self, paths: &mut CallPaths) -> io::Result<bool> {
        let unit = |metric: &MetricInfo| {
            TIME_METRICS.iter().find(|(prefix, _)| metric.name.starts_with(prefix)).map(|&(_, unit)| unit)
        };
        let timed: Vec<(usize, &str)> =
            paths.metrics.iter().enumerate().filter_map(|(at, metric)| Some((at, unit(metric)?))).collect();
        if self == Self::Cilk && !timed.is_empty() {
            merge_cilk_mains(paths).map_err(io::Error::other)?;
        }
        for (position, &(at, unit)) in timed.iter().enumerate() {
            let name =
                |name: &str| if position == 0 { name.to_owned() } else { format!("{name} {}", position + 1) };
            let mut add_metric = |title: &str| {
                paths.metrics.push(MetricInfo::named(&name(title)));
                MetricId::new(paths.metrics.len() - 1)
            };
            if self == Self::Mpi {
                let idleness = add_metric("idleness");
                let imbalance = add_metric("imbalance");
                blame_waiting(paths, MetricId::new(at), idleness, imbalance)?;
            } else {
                let overhead = add_metric("overhead");
                paths.metrics[at].name = name(&format!("work ({unit})"));
                self.split_overhead(paths, MetricId::new(at), overhead);
            }
        }
        Ok(!timed.is_empty())
    }

    fn split_overhead(self, paths: &mut CallPaths, work: MetricId, overhead: MetricId) {
        let profile = &paths.profile;
        let marks = outermost(profile, |scope| match self {
            Self::Pthread => profile.strings[scope.module].contains("/libpthread"),
            _ => profile.strings[scope.file].ends_with("lush:parallel-overhead"),
        });
        paths.edit(move |data| {
            let moved = data
                .costs
                .iter_mut()
                .filter(|cost| cost.metric == work && marks[cost.context.index()].is_some());
            moved.for_each(|cost| cost.metric = overhead);
        });
    }
}

/// For each context, the outermost one at or above it whose scope `is_marked`.
fn outermost(profile: &Profile, is_marked: impl Fn(Scope) -> bool) -> Vec<Option<ContextId>> {
    let marked: Vec<bool> = profile.scopes.rows().map(is_marked).collect();
    let mut found: Vec<Option<ContextId>> = Vec::new();
    for (id, context) in profile.contexts.ids().zip(profile.contexts.rows()) {
        let above = context.parent.get().and_then(|parent| found[parent.index()]);
        found.push(above.or(marked[context.scope.index()].then_some(id)));
    }
    found
}

fn merge_cilk_mains(paths: &mut CallPaths) -> Result<(), TooManyRows> {
    let profile = &paths.profile;
    let (merged, moved) = profile.rebuild_call_tree(|builder, old, context| {
        let is_main = profile.strings[profile.scope_of(old).name].contains("cilk_main");
        builder.context(Context { site: if is_main { 0 } else { context.site }, ..context })
    })?;
    paths.profile = merged;
    paths.edit(move |data| {
        for cost in &mut data.costs {
            cost.context = moved[cost.context.index()];
        }
        for (_, context) in &mut data.trace {
            *context = context.get().map(|context| moved[context.index()]).into();
        }
    });
    Ok(())
}

/// Time in a waiting frame is idleness there, and imbalance at the nearest balanced context above.
fn blame_waiting(
    paths: &mut CallPaths,
    time: MetricId,
    idleness: MetricId,
    imbalance: MetricId,
) -> io::Result<()> {
    let profile = &paths.profile;
    // A thread's total, and its inclusive values.
    type Values = Option<(f64, Vec<(ContextId, f64)>)>;
    let values = |thread| -> io::Result<Values> {
        let data = paths.thread(thread, false);
        let rows = paths.propagate(&data).find(|(metric, _)| *metric == time).map(|(_, rows)| rows);
        Ok(rows.map(|rows| {
            let total = rows.iter().map(|row| row.point).sum();
            let inclusive = rows.iter().map(|row| (row.context, row.inclusive)).collect();
            (total, inclusive)
        }))
    };
    let start = || (vec![Spread::default(); profile.contexts.len()], Spread::default());
    let sums = sum_in_order(paths, &std::env::temp_dir(), values, start, |(spreads, whole), _, values| {
        if let Some((total, rows)) = values {
            whole.add(total);
            rows.into_iter().for_each(|(context, value)| spreads[context.index()].add(value));
        }
    })?;
    let (spreads, whole) = paths.team.broadcast(sums);
    // For each context, this holds the nearest balanced context at or above it.
    let mut balanced: Vec<ContextId> = Vec::new();
    for (id, context) in profile.contexts.ids().zip(profile.contexts.rows()) {
        let name = &profile.strings[profile.scopes.name[context.scope]];
        let mut spread = spreads[id.index()];
        // A thread that never got here is the greatest imbalance of all.
        (spread.count..whole.count).for_each(|_| spread.add(0.0));
        let is_in_mpi = name.starts_with("MPI") || name.starts_with("PMPI");
        let is_candidate = profile.scopes.kind[context.scope] != ScopeKind::LINE && !is_in_mpi;
        let is_balanced = is_candidate && spread.variation() <= BALANCED * whole.variation() + 1e-12;
        balanced.push(match context.parent.get() {
            Some(parent) if !is_balanced => balanced[parent.index()],
            _ => id,
        });
    }
    let waiting = outermost(profile, |scope| {
        WAITING_FUNCTIONS.iter().any(|name| profile.strings[scope.name].contains(name))
    });
    paths.edit(move |data| {
        let waits = data
            .costs
            .iter()
            .filter(|cost| cost.metric == time)
            .filter_map(|cost| Some((waiting[cost.context.index()]?, cost.value)));
        let blame = |(frame, value): (ContextId, f64)| {
            [
                ThreadCost { metric: idleness, context: frame, value },
                ThreadCost { metric: imbalance, context: balanced[frame.index()], value },
            ]
        };
        data.costs.extend(waits.flat_map(blame).collect::<Vec<_>>());
    });
    Ok(())
}
