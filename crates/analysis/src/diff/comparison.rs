//! The runs of both sides, each boiled down to its figures.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use perfloom_model::{Metric, MetricId, MetricKind, Profile};

use super::breakdown::{Breakdown, ROOT, Source};
use super::noise::{Amount, Estimate, Unit, student};
use super::totals::{CPU_TIME, Totals};
use super::{samples, spans, tallies};
use crate::Options;
use crate::calls::{metric_name, usual_metrics};
use crate::graph::has_mpi_calls;
use crate::ledger::Ledger;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Base,
    New,
}

pub(super) struct Run {
    side: Side,
    pub totals: Totals,
}

#[derive(Default)]
pub struct Comparison {
    pub(super) runs: Vec<Run>,
    pub(super) breakdowns: Vec<Breakdown>,
    /// Whether the user chose the metric of the call paths.
    pub(super) has_chosen_metric: bool,
    /// The metrics of call paths that some run has, and that are not compared.
    pub(super) other_metrics: BTreeSet<String>,
}

impl Comparison {
    /// Adds a run. Its call paths are compared by `metric`, or else by its most telling one and by blocked time.
    pub fn add(&mut self, side: Side, profile: &Profile, metric: Option<MetricId>, options: &Options) {
        let (run, mut totals) = (self.runs.len(), Totals::of(profile));
        let named = self.breakdown("span time", Unit::Seconds, Source::Spans);
        named.noun = "time".to_owned();
        let values = spans::measure(profile, options, totals.starved_in_all, &mut named.tree);
        named.set(run, values);

        let ledger = LazyCell::new(|| Ledger::of(profile));
        // While one worker has no core, the others spin in their waits for it.
        let workers = if totals.delay > 0.0 { ledger.working_threads().len() } else { 0 };
        let held_up = totals.delay * workers.saturating_sub(1) as f64;
        let is_blocked = |&metric: &MetricId| profile.metrics.kind[metric] == MetricKind::BLOCKED_TIME;
        let all = usual_metrics(profile);
        let usual = [all.iter().copied().find(|id| !is_blocked(id)), all.iter().copied().find(is_blocked)];
        let compared = metric.map_or(usual, |metric| [Some(metric), None]);
        self.has_chosen_metric = metric.is_some();
        let others = all.iter().filter(|&&id| !compared.contains(&Some(id)));
        self.other_metrics.extend(others.map(|&id| metric_name(profile, id).to_owned()));
        for id in compared.into_iter().flatten() {
            let source = if is_blocked(&id) { Source::Blocked } else { Source::Samples };
            // Tools differ in their unit of time.
            let Metric { name, quantity, unit, kind, .. } = profile.metrics.get(id);
            let (name, unit, scale) = match unit.seconds() {
                Some(scale) => (format!("{} (sec)", &profile.strings[quantity]), Unit::Seconds, scale),
                None if kind.is_of_heap() => (profile.strings[name].to_owned(), Unit::Bytes, 1.0),
                None => (profile.strings[name].to_owned(), Unit::Events, 1.0),
            };
            let tracks = match source {
                // A helper thread is blocked for as long as the run lasts, which says nothing.
                Source::Blocked => {
                    Vec::from_iter(ledger.working_threads().iter().map(|thread| thread.track()))
                }
                _ => profile.shown_tracks().collect(),
            };
            let sampled = self.breakdown(&name, unit, source);
            match kind {
                MetricKind::CPU_TIME => sampled.noun = "CPU time".to_owned(),
                MetricKind::BLOCKED_TIME => sampled.noun = "blocked time".to_owned(),
                _ => {}
            }
            let held_up = if unit == Unit::Seconds { held_up } else { 0.0 };
            let mut values = samples::measure(profile, &tracks, id, scale, held_up, sampled);
            if let Some(cpu) = totals.figures[CPU_TIME].as_mut().filter(|_| kind == MetricKind::CPU_TIME) {
                cpu.slack += values.paths[ROOT].slack;
                samples::allow_for_stolen_time(&mut values, cpu.value);
            }
            sampled.set(run, values);
        }
        let mpi = if has_mpi_calls(profile) { ledger.mpi.as_ref() } else { None };
        for tally in tallies::measure(profile, mpi, &totals) {
            let flat = self.breakdown(tally.metric, tally.unit, tally.source);
            let values = tally.into_values(&mut flat.tree);
            flat.set(run, values);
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

    /// The side of a run that did not measure a flat metric. Such a metric is not compared, as all of it would look new or gone.
    pub(super) fn side_without(&self, of: &Breakdown) -> Option<Side> {
        let run = (0..self.runs.len()).find(|&run| of.source.is_flat() && of.values(run).is_none())?;
        Some(self.runs[run].side)
    }

    /// One of [`super::totals::FIGURES`], if every run has it.
    pub(super) fn figure(&self, figure: usize) -> Option<Estimate> {
        let of_run = |run: usize| self.runs[run].totals.figures[figure];
        let is_in_all = (0..self.runs.len()).all(|run| of_run(run).is_some());
        is_in_all.then(|| self.estimate(|run| of_run(run).unwrap_or_default()))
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
