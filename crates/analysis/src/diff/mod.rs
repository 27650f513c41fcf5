//! What changed between two sets of runs, and whether that is more than noise.
//!
//! Each run is boiled down to its totals and to trees of names, so only one profile is in memory at a time.

mod breakdown;
mod changes;
mod flame;
mod gate;
mod listing;
mod noise;
mod samples;
mod spans;
#[cfg(test)]
mod tests;
mod totals;

use perfloom_model::vocabulary::metric::BLOCKED_TIME;
use perfloom_model::{MetricId, Profile};

use crate::Options;
use crate::calls::{metric_name, metrics, seconds_per_unit};
use breakdown::{Breakdown, Source};
pub use changes::{Changes, Kind};
pub use gate::Outcome;
use totals::Totals;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Base,
    New,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Seconds,
    Bytes,
    Events,
}

/// What counts as a change. Both are fractions.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    /// What grew by more than this fails the gate.
    pub fail_above: Option<f64>,
    /// A part that changed by less than this share of the whole is minor.
    pub min_share: f64,
}

#[derive(Default)]
pub struct Comparison {
    runs: Vec<(Side, Totals)>,
    breakdowns: Vec<Breakdown>,
}

impl Comparison {
    /// Its call paths are compared by `metric`, or else by its most telling one and by blocked time.
    pub fn add(&mut self, side: Side, profile: &Profile, metric: Option<MetricId>, options: &Options) {
        let (run, totals) = (self.runs.len(), Totals::of(profile));
        let named = self.breakdown("span time", Unit::Seconds, Source::Spans);
        let values = spans::measure(profile, options, totals.starved_in_all, &mut named.tree);
        named.set(run, values);

        let is_blocked = |&metric: &MetricId| metric_name(profile, metric) == BLOCKED_TIME;
        let all = metrics(profile);
        let usual = [all.iter().copied().find(|id| !is_blocked(id)), all.iter().copied().find(is_blocked)];
        for id in metric.map_or(usual, |metric| [Some(metric), None]).into_iter().flatten() {
            let source = if is_blocked(&id) { Source::Blocked } else { Source::Samples };
            // Tools differ in their unit of time.
            let name = metric_name(profile, id);
            let (name, unit, scale) = match seconds_per_unit(name).zip(name.rsplit_once('(')) {
                Some((scale, (stem, _))) => (format!("{} (sec)", stem.trim_end()), Unit::Seconds, scale),
                None => (name.to_owned(), Unit::Events, 1.0),
            };
            let sampled = self.breakdown(&name, unit, source);
            let values = samples::measure(profile, id, scale, sampled);
            sampled.set(run, values);
        }
        self.runs.push((side, totals));
    }

    fn breakdown(&mut self, metric: &str, unit: Unit, source: Source) -> &mut Breakdown {
        let known = self.breakdowns.iter().position(|it| it.metric == metric && it.source == source);
        let at = known.unwrap_or_else(|| {
            self.breakdowns.push(Breakdown::new(metric, unit, source));
            self.breakdowns.len() - 1
        });
        &mut self.breakdowns[at]
    }

    fn runs_of(&self, side: Side) -> impl Iterator<Item = usize> + Clone {
        (0..self.runs.len()).filter(move |&run| self.runs[run].0 == side)
    }
}
