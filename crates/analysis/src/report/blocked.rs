//! The section on the workers' time off the CPU. Each wait is named by the call that blocked, and by the user's own
//! code that led to it.

use std::collections::BTreeMap;

use perfloom_model::meaning::languages::has_standard_name;
use perfloom_model::*;

use super::call_words::{LEAST_PERCENT, amount, place, title};
use super::page::{Page, Priority, share};
use crate::calls;
use crate::ledger::Worker;
use crate::units::{counted, fitted_name, percent};

const ROWS: usize = 5;

/// Waits below this share of the workers' time are a detail.
const NOTABLE_SHARE: f64 = 0.05;

/// What lies above one context, or is that context.
#[derive(Clone, Copy, Default)]
struct Lineage {
    /// The nearest context whose source was found.
    in_source: Option<ContextId>,
    /// The nearest context in another module.
    elsewhere: Option<ContextId>,
    /// The outermost frame that is below both.
    call: Option<ContextId>,
}

/// Whether the context only says what kind of descriptor its caller waits on.
fn is_descriptor(profile: &Profile, context: ContextId) -> bool {
    let scope = profile.scope_of(context);
    let is_of_descriptor =
        [Mechanism::EMPTY_QUEUE, Mechanism::FULL_QUEUE, Mechanism::REMOTE].contains(&scope.mechanism);
    is_of_descriptor && scope.code == CodeKind::NATIVE
}

fn lineages(profile: &Profile, frames: &[Option<ContextId>]) -> Vec<Lineage> {
    let has_source: foldhash::HashSet<StrId> = profile.sources.file.iter().copied().collect();
    let function = |context: ContextId| frames[context.index()].map(|frame| profile.scope_of(frame));
    let is_standard = |context| function(context).is_some_and(|scope| has_standard_name(profile, scope));
    // A standard library that is compiled into the program counts as a module of its own.
    let module = |context: ContextId| function(context).map(|scope| (scope.module, is_standard(context)));
    let is_standard_python = |context: ContextId| {
        let frame = profile.scope_of(frames[context.index()].unwrap_or(context));
        frame.code == CodeKind::INTERPRETED && frame.is_system != 0
    };
    let mut lineages: Vec<Lineage> = Vec::with_capacity(frames.len());
    for context in profile.contexts.ids() {
        let parent = profile.contexts.parent[context].get();
        let mut lineage = parent.map(|parent| lineages[parent.index()]).unwrap_or_default();
        if is_descriptor(profile, context) {
            lineages.push(lineage);
            continue;
        }
        if let Some(parent) = parent.filter(|&parent| module(parent) != module(context)) {
            // The agent stands in for the calls of OpenMP's runtime, whose own frames may have no names.
            let is_waiting = |frame| {
                let Scope { activity, mechanism, .. } = profile.scope_of(frame);
                activity == Activity::THREAD_WAIT && mechanism != Mechanism::PLAIN
            };
            // A call of Python's own library, such as `Thread.join`, says more than what it has come down to.
            let is_in_python_call = lineage.in_source.and(lineage.call).is_some_and(is_standard_python);
            let is_same_call =
                if is_waiting(context) { lineage.call.is_some_and(is_waiting) } else { is_in_python_call };
            let serves_standard_call = is_standard(parent) && profile.scope_of(context).is_system != 0;
            if !is_same_call && !serves_standard_call {
                lineage.elsewhere = module(parent).is_some().then_some(parent);
                lineage.call = None;
            }
        }
        if has_source.contains(&profile.scope_of(context).file) && !is_standard_python(context) {
            lineage.in_source = Some(context);
            lineage.call = None;
        } else if profile.is_frame(context) {
            lineage.call.get_or_insert(context);
        }
        lineages.push(lineage);
    }
    lineages
}

/// The blocked time of the workers at each context. A worker on standby loses nothing, so its idle waits count less.
fn blocked_time(profile: &Profile, metric: MetricId, threads: &[Worker]) -> BTreeMap<ContextId, f64> {
    let mut by_context: BTreeMap<ContextId, f64> = BTreeMap::new();
    for worker in threads.iter().filter(|thread| !thread.is_helper) {
        let blocked = worker.times.total() - worker.on_cpu.total();
        let weight = (1.0 - worker.standby / blocked.max(1.0)).max(0.0);
        for (context, value) in profile.costs_in(worker.track(), metric) {
            *by_context.entry(context).or_default() += weight * value;
        }
    }
    by_context
}

pub fn write(profile: &Profile, threads: &[Worker], page: &mut Page) {
    let is_of_waits = |&metric: &MetricId| profile.metrics.kind[metric] == MetricKind::BLOCKED_TIME;
    for metric in calls::metrics(profile).into_iter().filter(is_of_waits) {
        write_metric(profile, metric, threads, page);
    }
}

fn write_metric(profile: &Profile, metric: MetricId, threads: &[Worker], page: &mut Page) {
    let by_context = blocked_time(profile, metric, threads);
    if by_context.values().all(|&time| time <= 0.0) {
        return;
    }
    let frames = calls::frames(profile);
    let lineages = lineages(profile, &frames);
    let mut waits: BTreeMap<[String; 2], f64> = BTreeMap::new();
    for (&context, value) in &by_context {
        let Lineage { in_source, elsewhere, call } = lineages[context.index()];
        let origin = in_source.or(elsewhere);
        let call = origin.and(call).or(frames[context.index()]).unwrap_or(context);
        let origin = origin.map(|origin| {
            let function = title(profile, frames[origin.index()].unwrap_or(origin));
            format!("{function} {}", place(profile, profile.scope_of(origin)))
        });
        let mut call_words = title(profile, call);
        if call != context && is_descriptor(profile, context) {
            call_words += &format!(" {}", title(profile, context));
        }
        *waits.entry([call_words, origin.unwrap_or_default()]).or_default() += value;
    }
    let unit = profile.metrics.unit[metric];
    let total: f64 = by_context.values().sum();
    let mut waits: Vec<_> =
        waits.into_iter().filter(|&(_, time)| percent(time, total) >= LEAST_PERCENT).collect();
    waits.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    page.heading(&format!("Off the CPU: {} blocked, summed over workers", amount(unit, total)));
    let lifetimes: f64 = threads.iter().filter(|thread| !thread.is_helper).map(Worker::age).sum();
    if total * unit.seconds().unwrap_or(1.0) * 1e9 < NOTABLE_SHARE * lifetimes {
        page.set_priority(Priority::Low);
    }
    let rows = waits.into_iter().take(ROWS).map(|([call, origin], value)| {
        [amount(unit, value), share(percent(value, total)), fitted_name(&call, 44), origin]
    });
    page.table(["blocked", "share", "<in", "<from"], rows);
    let helpers = threads.iter().filter(|thread| thread.is_helper).count();
    if helpers > 0 {
        let helpers = counted(helpers as u64, "helper thread");
        page.line(&format!(
            "This leaves out {helpers}, whose waiting costs nothing; see `perfloom table workers`."
        ));
    }
}
