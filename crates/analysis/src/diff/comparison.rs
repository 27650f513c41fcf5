//! The runs of both sides, each boiled down to its figures.

use perfloom_model::{Metric, MetricId, MetricKind, Profile};

use super::breakdown::{Breakdown, Source};
use super::noise::{Amount, Estimate, Unit, student};
use super::totals::Totals;
use super::{samples, spans};
use crate::Options;
use crate::calls::usual_metrics;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Base,
    New,
}

/// What counts as a change. Both are fractions.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    /// What grew by more than this fails the gate.
    pub fail_above: Option<f64>,
    /// A part that changed by less than this share of the whole is minor.
    pub min_share: f64,
}

pub(super) struct Run {
    side: Side,
    pub totals: Totals,
}

#[derive(Default)]
pub struct Comparison {
    pub(super) runs: Vec<Run>,
    pub(super) breakdowns: Vec<Breakdown>,
}

impl Comparison {
    /// Adds a run. Its call paths are compared by `metric`, or else by its most telling one and by blocked time.
    pub fn add(&mut self, side: Side, profile: &Profile, metric: Option<MetricId>, options: &Options) {
        let (run, totals) = (self.runs.len(), Totals::of(profile));
        let named = self.breakdown("span time", Unit::Seconds, Source::Spans);
        let values = spans::measure(profile, options, totals.starved_in_all, &mut named.tree);
        named.set(run, values);

        let is_blocked = |&metric: &MetricId| profile.metrics.kind[metric] == MetricKind::BLOCKED_TIME;
        let all = usual_metrics(profile);
        let usual = [all.iter().copied().find(|id| !is_blocked(id)), all.iter().copied().find(is_blocked)];
        for id in metric.map_or(usual, |metric| [Some(metric), None]).into_iter().flatten() {
            let source = if is_blocked(&id) { Source::Blocked } else { Source::Samples };
            // Tools differ in their unit of time.
            let Metric { name, quantity, unit, kind, .. } = profile.metrics.get(id);
            let (name, unit, scale) = match unit.seconds() {
                Some(scale) => (format!("{} (sec)", &profile.strings[quantity]), Unit::Seconds, scale),
                None if kind.is_of_heap() => (profile.strings[name].to_owned(), Unit::Bytes, 1.0),
                None => (profile.strings[name].to_owned(), Unit::Events, 1.0),
            };
            let sampled = self.breakdown(&name, unit, source);
            let values = samples::measure(profile, id, scale, sampled);
            sampled.set(run, values);
        }
        self.runs.push(Run { side, totals });
    }

    fn breakdown(&mut self, metric: &str, unit: Unit, source: Source) -> &mut Breakdown {
        let known = self.breakdowns.iter().position(|it| it.metric == metric && it.source == source);
        let at = known.unwrap_or_else(|| {
            self.breakdowns.push(Breakdown::new(metric, unit, source));
            self.breakdowns.len() - 1
        });
        &mut self.breakdowns[at]
    }

    pub(super) fn runs_of(&self, side: Side) -> impl Iterator<Item = usize> + Clone {
        (0..self.runs.len()).filter(move |&run| self.runs[run].side == side)
    }

    /// `amount` gives the figure of a run, by its number.
    pub(super) fn estimate(&self, amount: impl Fn(usize) -> Amount) -> Estimate {
        let (mut variance, mut squares, mut inverse_counts) = (0.0, 0.0, 0.0);
        let [base, new] = [Side::Base, Side::New].map(|side| {
            let (mut sum, count) = (Amount::default(), self.runs_of(side).count() as f64);
            self.runs_of(side).for_each(|run| sum += amount(run));
            let mean = sum.value / count;
            squares += self.runs_of(side).map(|run| (amount(run).value - mean).powi(2)).sum::<f64>();
            variance += sum.variance / (count * count);
            inverse_counts += 1.0 / count;
            Amount { value: mean, variance: 0.0, slack: sum.slack / count }
        });
        let spread = match self.runs.len() - 2 {
            0 => 0.0,
            freedom => student(freedom) * (squares / freedom as f64 * inverse_counts).sqrt(),
        };
        let slack = if new.value >= base.value { new.slack } else { base.slack };
        Estimate { base: base.value, new: new.value, deviation: variance.sqrt(), slack, spread }
    }
}
