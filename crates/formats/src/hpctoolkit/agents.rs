//! The agents of the 2019 `hpcprof`, which tell overhead and waiting from work.

use std::io;

use perfloom_model::*;

use crate::CallPaths;
use crate::call_paths::MetricInfo;

/// The starts of the names of the metrics that agents act on, with their units.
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
            TIME_METRICS.iter().find(|known| metric.name.starts_with(known.0)).map(|known| known.1)
        };
        let timed: Vec<(usize, &str)> =
            paths.metrics.iter().enumerate().filter_map(|(at, metric)| Some((at, unit(metric)?))).collect();
        if self == Self::Cilk && !timed.is_empty() {
            merge_cilk_mains(paths);
        }
        for (position, &(at, unit)) in timed.iter().enumerate() {
            let name =
                |name: &str| if position == 0 { name.to_owned() } else { format!("{name} {}", position + 1) };
            let mut new = |title: &str| {
                paths.metrics.push(MetricInfo::named(&name(title)));
                MetricId::new(paths.metrics.len() - 1)
            };
            if self == Self::Mpi {
                let made = [new("idleness"), new("imbalance")];
                blame_waiting(paths, MetricId::new(at), made)?;
            } else {
                let overhead = new("overhead");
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
            let moved =
                data.costs.iter_mut().filter(|cost| cost.0 == work && marks[cost.1.index()].is_some());
            moved.for_each(|cost| cost.0 = overhead);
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

fn merge_cilk_mains(paths: &mut CallPaths) {
    let profile = &paths.profile;
    let (merged, moved) = profile.regrafted(|builder, old, context| {
        let is_main = profile.strings[profile.scope_of(old).name].contains("cilk_main");
        builder.context(Context { site: if is_main { 0 } else { context.site }, ..context })
    });
    paths.profile = merged;
    paths.edit(move |data| {
        data.costs.iter_mut().for_each(|cost| cost.1 = moved[cost.1.index()]);
        data.trace
            .iter_mut()
            .for_each(|record| record.1 = record.1.get().map(|context| moved[context.index()]).into());
    });
}

/// Time in a waiting frame is idleness there, and imbalance at the nearest balanced context above.
fn blame_waiting(
    paths: &mut CallPaths,
    time: MetricId,
    [idleness, imbalance]: [MetricId; 2],
) -> io::Result<()> {
    let profile = &paths.profile;
    // A thread's total, and its inclusive values.
    type Values = Option<(f64, Vec<(ContextId, f64)>)>;
    let values = |thread| -> io::Result<Values> {
        let data = paths.thread(thread, false);
        let rows = paths.propagate(&data).find(|(metric, _)| *metric == time).map(|(_, rows)| rows);
        Ok(rows.map(|rows| {
            (
                rows.iter().map(|row| row.point).sum(),
                rows.iter().map(|row| (row.context, row.inclusive)).collect(),
            )
        }))
    };
    let start = || (vec![Spread::default(); profile.contexts.len()], Spread::default());
    let sums = paths.sum_in_order(&std::env::temp_dir(), values, start, |(spreads, whole), _, values| {
        if let Some((total, rows)) = values {
            whole.add(total);
            rows.into_iter().for_each(|(context, value)| spreads[context.index()].add(value));
        }
    })?;
    let (spreads, whole) = paths.team.broadcast(sums);
    let mut balanced: Vec<ContextId> = Vec::new();
    for (id, context) in profile.contexts.ids().zip(profile.contexts.rows()) {
        let (name, mut spread) = (&profile.strings[profile.scopes.name[context.scope]], spreads[id.index()]);
        // A thread that never got here is the greatest imbalance of all.
        (spread.count..whole.count).for_each(|_| spread.add(0.0));
        let is_in_mpi = name.starts_with("MPI") || name.starts_with("PMPI");
        let is_candidate = profile.scopes.kind[context.scope] != ScopeKind::LINE && !is_in_mpi;
        let is_balanced = is_candidate && spread.variation() <= BALANCED * whole.variation() + 1e-12;
        balanced.push(
            context.parent.get().filter(|_| !is_balanced).map_or(id, |parent| balanced[parent.index()]),
        );
    }
    let waiting = outermost(profile, |scope| {
        WAITING_FUNCTIONS.iter().any(|name| profile.strings[scope.name].contains(name))
    });
    paths.edit(move |data| {
        let waits = data
            .costs
            .iter()
            .filter(|cost| cost.0 == time)
            .filter_map(|cost| Some((waiting[cost.1.index()]?, cost.2)));
        let blame = |(frame, value): (ContextId, f64)| {
            [(idleness, frame, value), (imbalance, balanced[frame.index()], value)]
        };
        data.costs.extend(waits.flat_map(blame).collect::<Vec<_>>());
    });
    Ok(())
}
