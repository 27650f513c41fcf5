//! One run's spans, and its ranges between marks. Durations are as logged.

use perfloom_model::*;
use rayon::prelude::*;

use super::breakdown::{ROOT, Traits, Tree, Values};
use super::noise::Amount;
use crate::Options;
use crate::names::Nesting;
use crate::stamps::ranges::Ranges;

/// Spans of one name differ by chance, but also by their work, which is the same in the next run.
/// So no more than this share of their sum is taken for its standard deviation.
const MOST_CHANCE: f64 = 0.04;

/// Work that repeats after up to this many spans of a name is told from chance.
const LONGEST_CYCLE: usize = 8;

/// A cycle is believed once this many spans have been compared with the one a cycle before, and half of all.
const FEWEST_PAIRS: u32 = 8;

/// The durations of one name or path, in the order in which each track ran them.
///
/// A kernel that is called on a large and a small problem in turn has durations far apart, and yet the same sum in
/// every run. What is left to chance is how each duration differs from the one a cycle before.
#[derive(Clone, Default)]
struct Durations {
    all: Spread,
    track: Option<TrackId>,
    /// The latest durations on `track`, the newest first. The first `known` of them are valid.
    latest: [f32; LONGEST_CYCLE],
    known: usize,
    /// For each length of a cycle, the sum of the squared differences, and how many there are.
    squares: [f32; LONGEST_CYCLE],
    pairs: [u32; LONGEST_CYCLE],
}

impl Durations {
    fn add(&mut self, track: Option<TrackId>, seconds: f64) {
        self.all.add(seconds);
        if std::mem::replace(&mut self.track, track) != track {
            self.known = 0;
        }
        for back in 0..self.known {
            self.squares[back] += (seconds as f32 - self.latest[back]).powi(2);
            self.pairs[back] += 1;
        }
        self.latest.rotate_right(1);
        self.latest[0] = seconds as f32;
        self.known = LONGEST_CYCLE.min(self.known + 1);
    }

    fn amount(&self) -> Amount {
        let cycles = self.squares.iter().zip(self.pairs);
        let of_one = (cycles.filter(|&(_, pairs)| pairs >= FEWEST_PAIRS.max(self.all.count / 2)))
            .map(|(&squares, pairs)| f64::from(squares) / f64::from(pairs) / 2.0)
            .fold(self.all.deviation().powi(2), f64::min);
        let variance = (f64::from(self.all.count) * of_one).min((MOST_CHANCE * self.all.sum).powi(2));
        Amount { value: self.all.sum, variance, slack: 0.0 }
    }
}

fn add(all: &mut Vec<Durations>, at: usize, track: Option<TrackId>, time: Nanos) {
    if all.len() <= at {
        all.resize_with(at + 1, Durations::default);
    }
    all[at].add(track, time as f64 / 1e9);
}

fn amounts(all: &[Durations], count: usize) -> Vec<Amount> {
    (0..count).map(|at| all.get(at).map(Durations::amount).unwrap_or_default()).collect()
}

fn name_of(profile: &Profile, label: Label, tree: &mut Tree) -> usize {
    let (name, is_waiting) =
        (tree.name(&profile.strings[label.name]), label.activity.is_waiting_for_others());
    tree.traits[name] = Traits { is_users: !is_waiting, is_waiting, place: String::new() };
    name
}

/// `starved` is how long its threads waited for a core, which may have been inside any span.
pub fn measure(profile: &Profile, options: &Options, starved: f64, tree: &mut Tree) -> Values {
    let spans = &profile.spans;
    let names: Vec<usize> = profile.labels.rows().map(|label| name_of(profile, label, tree)).collect();
    let is_compared = |&span: &SpanId| match profile.span_role(span) {
        Role::ALLOCATION => false,
        // Where calls have exact totals, only some of them may have spans.
        Role::MPI_CALL => profile.call_totals.is_empty(),
        _ => true,
    };
    let mut callers_first: Vec<SpanId> = profile.shown_spans().filter(is_compared).collect();
    let mut nesting = Nesting::new(profile, &names);
    let mut is_nested = vec![false; spans.len()];
    callers_first.iter().for_each(|&span| is_nested[span.index()] = nesting.is_nested(span));
    callers_first.par_sort_by_key(|&span| spans.depth[span]);

    let (mut of_nodes, mut own, mut inclusive) = (Vec::new(), Vec::new(), Vec::new());
    let mut count = |node: usize, name: usize, track: Option<TrackId>, self_time: Nanos, duration: Nanos| {
        add(&mut of_nodes, node, track, self_time);
        add(&mut own, name, track, self_time);
        add(&mut inclusive, name, track, duration);
    };
    let mut nodes = vec![ROOT; spans.len()];
    for span in callers_first {
        let Span { track, label, start, end, parent, self_time, .. } = spans.get(span);
        let (parent, name) =
            (parent.get().map_or(ROOT, |parent| nodes[parent.index()]), names[label.index()]);
        nodes[span.index()] = tree.child(parent, name);
        // The time of a span within another of its name is already part of that one's.
        let inclusive_time = if is_nested[span.index()] { 0 } else { end - start };
        count(nodes[span.index()], name, Some(track), self_time, inclusive_time);
    }
    for range in Ranges::of(profile, options.ranges.as_deref()).ranges {
        let name = tree.name(&range.label);
        tree.traits[name].is_users = true;
        count(tree.child(ROOT, name), name, None, range.duration(), range.duration());
    }

    let of_nodes = amounts(&of_nodes, tree.nodes.len());
    let has_events = |&track: &TrackId| {
        profile.spans_of(track).next().is_some() || profile.marks_of(track).next().is_some()
    };
    let mut values = Values {
        own: amounts(&own, tree.names.len()),
        inclusive: amounts(&inclusive, tree.names.len()),
        work: tree.work_by_name(&of_nodes),
        counts: own.iter().map(|it| Amount { value: it.all.count.into(), ..Amount::default() }).collect(),
        paths: tree.inclusive(of_nodes),
        samples: 0.0,
        tracks: profile.shown_tracks().filter(has_events).count(),
    };
    for amount in [&mut values.own, &mut values.inclusive, &mut values.paths].into_iter().flatten() {
        amount.slack = starved.min(amount.value);
    }
    values
}
