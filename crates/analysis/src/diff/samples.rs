//! One run's call paths, with the error that sampling leaves in each.
//!
//! A sampler ticks evenly, so it errs only where the program moves between two ticks. The variance is
//! therefore taken from how each sample differs from the two before it. For code that alternates quickly
//! this comes to the binomial variance, and for a long phase to a third of a sample squared.

use perfloom_model::meaning::code::is_users_code;
use perfloom_model::*;

use super::breakdown::{Breakdown, ROOT, Source, Traits, Tree, Values};
use super::noise::{Amount, Unit, heap_period};
use super::totals::BLUR_SECONDS;
use crate::units::source_place;

/// With fewer costs than this, the small ones may well be many samples each.
const TELLING_COSTS: usize = 20;
const LONGEST_USUAL_PERIOD: f64 = 0.01;

/// What a difference from the last sample adds, and one from the sample before that, in samples squared.
/// They sum to a half, as independent samples need; a lasting move differs once and twice, and gives a sixth.
const MOVE_WEIGHTS: [f64; 2] = [5.0 / 6.0, -1.0 / 3.0];

/// Stolen time falls unevenly, so a part may have this many times its share of it.
const STOLEN_UNEVENNESS: f64 = 2.0;

/// The variance that the moves between samples add.
struct Moves<'a> {
    tree: &'a Tree,
    by_node: Vec<f64>,
    by_name: Vec<f64>,
}

impl Moves<'_> {
    /// A thread's first sample comes from nowhere, and its last leads nowhere.
    fn add_end(&mut self, node: usize, value: f64) {
        self.add(node, ROOT, value * value / 2.0);
        self.by_node[ROOT] += value * value / 2.0;
    }

    fn add(&mut self, mut from: usize, mut to: usize, variance: f64) {
        let names = [from, to].map(|node| self.tree.nodes[node].name);
        if names[0] != names[1] {
            names.into_iter().for_each(|name| self.by_name[name] += variance);
        }
        while from != to {
            let deeper = if from > to { &mut from } else { &mut to };
            self.by_node[*deeper] += variance;
            *deeper = self.tree.nodes[*deeper].parent;
        }
    }
}

fn name_of(profile: &Profile, id: ScopeId, tree: &mut Tree) -> usize {
    let (name, scope) = (tree.name(&profile.scope_title(id)), profile.scopes.get(id));
    let is_waiting = scope.activity.is_waiting_for_others();
    let is_unplaced = scope.mechanism == Mechanism::UNPLACED;
    let is_users = is_users_code(profile, scope) && !is_waiting && !is_unplaced;
    let place =
        if is_users { source_place(profile.base_name(scope.file), scope.line) } else { String::new() };
    tree.traits[name] = Traits { is_users, is_waiting, place };
    if is_unplaced {
        tree.unplaced = Some(name);
    }
    name
}

/// The node that each context's cost belongs to.
fn nodes(profile: &Profile, tree: &mut Tree) -> Vec<usize> {
    let (mut nodes, mut names) = (Vec::<usize>::new(), vec![None; profile.scopes.len()]);
    for (context, Context { parent, scope, .. }) in profile.contexts.ids().zip(profile.contexts.rows()) {
        let mut node = parent.get().map_or(ROOT, |parent| nodes[parent.index()]);
        if profile.is_frame(context) {
            let name = *names[scope.index()].get_or_insert_with(|| name_of(profile, scope, tree));
            node = tree.child(node, name);
        }
        nodes.push(node);
    }
    nodes
}

/// What one sample is worth, where only sums are known: the smallest sums are single samples.
fn period(mut costs: Vec<f64>, unit: Unit) -> f64 {
    if unit == Unit::Bytes {
        return heap_period(costs.iter().sum());
    }
    costs.sort_unstable_by(f64::total_cmp);
    let small = costs.get(costs.len() / TELLING_COSTS).copied().unwrap_or(1.0);
    if costs.len() < TELLING_COSTS && unit == Unit::Seconds { small.min(LONGEST_USUAL_PERIOD) } else { small }
}

/// `scale` takes the metric's values to the unit of `into`. Up to `held_up` of the cost in waits may be a busy machine's doing.
pub fn measure(
    profile: &Profile,
    tracks: &[TrackId],
    metric: MetricId,
    scale: f64,
    held_up: f64,
    into: &mut Breakdown,
) -> Values {
    let (nodes, tree) = (nodes(profile, &mut into.tree), &into.tree);
    let mut own = vec![Amount::default(); tree.nodes.len()];
    let mut moves = Moves { tree, by_node: vec![0.0; own.len()], by_name: vec![0.0; tree.names.len()] };
    let (mut samples, mut untimed) = (0.0, Vec::new());
    for &track in tracks {
        let mut last: [Option<(usize, f64)>; 2] = [None; 2];
        for sample in profile.samples_of(track).map(|row| profile.samples.get(row)) {
            let Some(context) = sample.context.get().filter(|_| sample.metric.get() == Some(metric)) else {
                continue;
            };
            let (node, value) = (nodes[context.index()], sample.value * scale);
            if into.source == Source::Blocked {
                // A wait is one sample, whose ends are as vague as the looks are rare. They grow rarer with time.
                moves.add_end(node, value.min((sample.time.0 as f64 / 1e11).clamp(0.01, 0.5)));
            } else if last[0].is_none() {
                moves.add_end(node, value);
            } else {
                for (&(from, earlier), weight) in last.iter().flatten().zip(MOVE_WEIGHTS) {
                    moves.add(from, node, weight * earlier * value);
                }
            }
            last = [Some((node, value)), last[0]];
            own[node].value += value;
            samples += 1.0;
        }
        match last[0] {
            Some(_) if into.source == Source::Blocked => {}
            Some((node, value)) => moves.add_end(node, value),
            None => untimed.push(track),
        }
    }

    let costs = || {
        let all = untimed.iter().flat_map(|&track| profile.costs_in(track, metric));
        all.map(|(context, cost)| (nodes[context.index()], cost * scale))
            .filter(|&(_, cost)| cost > 0.0 && cost.is_finite())
    };
    let period = period(costs().map(|(_, cost)| cost).collect(), into.unit);
    costs().for_each(|(node, value)| own[node].value += value);
    let sum: f64 = costs().map(|(_, cost)| cost).sum();
    samples += sum / period;
    untimed.retain(|&track| profile.costs_in(track, metric).next().is_some());

    for (own, _) in own.iter_mut().zip(tree.nodes_in_waits()).filter(|&(_, waits)| waits) {
        own.slack = own.value;
    }

    let of_moves = |&variance: &f64| Amount { variance: variance.max(0.0), ..Amount::default() };
    let mut by_name: Vec<Amount> = moves.by_name.iter().map(of_moves).collect();
    tree.nodes.iter().zip(&own).for_each(|(node, &amount)| by_name[node.name] += amount);
    let work = tree.work_by_name(&own);
    let mut paths = tree.inclusive(own);
    paths.iter_mut().zip(&moves.by_node).for_each(|(path, variance)| path.variance += variance.max(0.0));
    let mut inclusive = tree.outermost_by_name(&paths);
    // Without their order, samples are taken as independent. Each thread's total is good to one sample.
    for amount in [&mut by_name, &mut inclusive, &mut paths].into_iter().flatten().filter(|_| sum > 0.0) {
        let share = (amount.value / sum).clamp(0.0, 1.0);
        amount.variance += share * period * (sum * (1.0 - share) + untimed.len() as f64 * period);
    }
    for amount in [&mut by_name, &mut inclusive, &mut paths].into_iter().flatten() {
        amount.slack = amount.slack.min(held_up);
    }
    Values { own: by_name, inclusive, work, paths, samples, ..Values::default() }
}

/// Perf events go on counting while a virtual machine's host has taken the core, and the kernel's own count of
/// `cpu_seconds` does not. So what the samples have beyond that count is not the program's doing.
pub fn allow_for_stolen_time(values: &mut Values, cpu_seconds: f64) {
    let sampled = values.paths[ROOT].value;
    if sampled <= cpu_seconds + BLUR_SECONDS {
        return;
    }
    let share = (STOLEN_UNEVENNESS * (sampled - cpu_seconds) / sampled).min(1.0);
    let Values { own, inclusive, work, paths, .. } = values;
    [own, inclusive, work, paths]
        .into_iter()
        .flatten()
        .for_each(|amount| amount.slack += share * amount.value);
}
