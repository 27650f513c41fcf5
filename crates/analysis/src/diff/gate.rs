//! Whether the new runs pass. They never pass where a slowdown could not have been seen.

use std::collections::BTreeSet;

use super::breakdown::{Breakdown, ROOT, Source};
use super::changes::{Change, ChangeKind, Changes, Subject, Verdict};
use super::comparison::Side;
use super::noise::Unit;
use super::totals::{CPU_TIME, WALL_TIME};
use crate::units::{count, counted};

/// Runs are of the same program if this much of one side's time is in names that both have.
const LEAST_IN_COMMON: f64 = 0.1;

/// Below this many samples, their errors are far from normal.
const FEWEST_SAMPLES: f64 = 25.0;

/// A shared machine's speed differs between runs, and one run a side does not show by how much. So such
/// a time must pass the limit by this much more, or by half the limit if that is less.
const UNSEEN_SPREAD: f64 = 0.05;

/// How many rows of each kind a failure names.
const NAMED: usize = 5;

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The sentences say what limits the result.
    Passed(Vec<String>),
    /// The lines say what grew.
    Failed(Vec<String>),
    /// The text gives the reason, and says what to do.
    Undecided(String),
}

impl<'a> Changes<'a> {
    fn figure(&self, figure: usize) -> Option<&Change<'a>> {
        let mut totals = self.rows.iter().take_while(|row| row.kind() == ChangeKind::Total);
        totals.find(|row| matches!(row.subject, Subject::Figure(at) if at == figure))
    }

    fn breakdowns(&self, source: Source) -> impl Iterator<Item = &'a Breakdown> {
        self.comparison.breakdowns.iter().filter(move |breakdown| breakdown.source == source)
    }

    fn samples(&self, side: Side) -> f64 {
        let of =
            |breakdown: &Breakdown| self.comparison.runs_of(side).map(|run| breakdown.samples(run)).sum();
        self.breakdowns(Source::Samples).map(of).fold(0.0, f64::max)
    }

    fn has_in_common(&self, source: Source) -> bool {
        self.breakdowns(source).any(|of| {
            let whole = self.comparison.estimate(|run| of.amount(run, |values| &values.paths, ROOT));
            let own = self.rows.iter().filter(|row| matches!(row.subject, Subject::Own(..)) && row.is_of(of));
            let shared = own.map(|row| row.estimate).filter(|it| it.base > 0.0 && it.new > 0.0);
            let (base, new) = shared.fold((0.0, 0.0), |(base, new), it| (base + it.base, new + it.new));
            base / whole.base >= LEAST_IN_COMMON || new / whole.new >= LEAST_IN_COMMON
        })
    }

    /// Whether the job was mostly blocked. Its few samples of CPU time then say little, and its waits say much.
    fn is_mostly_blocked(&self) -> bool {
        let both = self.figure(WALL_TIME).zip(self.figure(CPU_TIME));
        both.is_some_and(|(wall, cpu)| {
            cpu.estimate.larger() < (wall.estimate.larger() - wall.estimate.slack) / 2.0
        })
    }

    fn are_comparable(&self) -> bool {
        match self.rows.iter().any(|row| row.kind() != ChangeKind::Total) {
            false => !self.rows.is_empty(),
            true => {
                self.has_in_common(Source::Spans)
                    || self.has_in_common(Source::Samples)
                    || (self.is_mostly_blocked() && self.has_in_common(Source::Blocked))
            }
        }
    }

    /// Why growth by `limit` would not show in the total, if it would not. A count of `n` samples
    /// is good to one part in its square root.
    fn too_few_samples(&self, limit: f64) -> Option<String> {
        let [base, new] = [Side::Base, Side::New].map(|side| self.samples(side));
        // Many threads with few samples each leave the total vaguer than that.
        let totals = self.rows.iter().take_while(|row| row.kind() == ChangeKind::Total);
        let relative_error = (totals.filter(|row| row.source() == Some(Source::Samples)))
            .map(|row| 3.0 * row.estimate.deviation / row.estimate.larger())
            .fold(0.0, f64::max);
        let needed = limit.powi(-2).max(base.max(new) * relative_error / limit).max(FEWEST_SAMPLES).round();
        let is_timed =
            self.figure(WALL_TIME).is_some_and(|wall| wall.estimate.slack <= limit * wall.estimate.larger());
        let needs_no_samples =
            base + new == 0.0 || self.has_in_common(Source::Spans) || self.is_mostly_blocked();
        let are_too_few = base.max(new) < needed && !(is_timed && needs_no_samples);
        are_too_few.then(|| {
            format!(
                "there are too few samples to see a change of {}: the base has {} and the new side {}, where \
                 it takes {}; run for longer, raise --freq, or give several runs with --base and --new",
                percent(limit),
                counted(base as u64, "sample"),
                count(new as u64),
                count(needed as u64)
            )
        })
    }

    /// Says so if only one side has a run that ended badly. A job that dies early would pass for a fast one.
    fn different_endings(&self) -> Option<String> {
        let [base, new] = [Side::Base, Side::New].map(|side| {
            let runs = self.comparison.runs_of(side);
            runs.flat_map(|run| &self.comparison.runs[run].totals.bad_endings).collect::<BTreeSet<_>>()
        });
        let of_new = new.difference(&base).next().map(|bad_ending| ("new", bad_ending));
        let (side, bad_ending) =
            of_new.or_else(|| base.difference(&new).next().map(|bad_ending| ("base", bad_ending)))?;
        Some(format!("a {side} run {bad_ending}, unlike the other side, so they did not do the same work"))
    }

    /// A test for the rows that fail the gate, if there is a gate.
    pub(super) fn failing(&self) -> Option<impl Fn(&Change) -> bool + use<>> {
        let limit = self.thresholds.fail_above?;
        let is_watched = self.figure(CPU_TIME).is_some() || self.breakdowns(Source::Samples).next().is_some();
        let doubt =
            if is_watched && self.comparison.runs.len() == 2 { UNSEEN_SPREAD.min(limit / 2.0) } else { 0.0 };
        let is_over = move |row: &Change| {
            let limit = if row.unit() == Unit::Seconds { limit + doubt } else { limit };
            row.verdict == Verdict::More
                && row.estimate.change() - row.estimate.slack > limit * row.estimate.base
        };
        let is_clock_good = self.too_few_samples(limit).is_none();
        let is_later = is_clock_good && self.figure(WALL_TIME).is_some_and(is_over);
        Some(move |row: &Change| {
            is_over(row)
                && match (row.subject, row.source()) {
                    // Idle threads wait longer for all sorts of reasons. Waits only explain a longer run.
                    (_, Some(Source::Blocked)) => is_later,
                    (Subject::Figure(WALL_TIME), _) | (_, Some(Source::Spans)) => is_clock_good,
                    _ => true,
                }
        })
    }

    /// The failing rows that tell most, with what is new.
    fn culprits(&self, fails: impl Fn(&Change) -> bool) -> Vec<String> {
        let is_any_informative = self.rows.iter().any(|row| fails(row) && row.is_informative);
        let is_later = self.figure(WALL_TIME).is_some_and(&fails);
        let is_new =
            |row: &Change| row.verdict == Verdict::New && (is_later || row.source() != Some(Source::Blocked));
        let mut rows: Vec<&Change> = self.rows.iter().filter(|row| fails(row) || is_new(row)).collect();
        rows.retain(|row| row.is_informative || (!is_any_informative && fails(row)));
        let (mut named, mut lines) = (BTreeSet::new(), Vec::new());
        for of_kind in rows.chunk_by(|a, b| a.kind() == b.kind()) {
            let unnamed = of_kind.iter().filter(|row| named.insert((row.metric(), row.name())));
            lines.extend(unnamed.take(NAMED).map(|row| row.sentence()));
        }
        lines
    }

    fn caveats(&self, limit: f64) -> Vec<String> {
        let times =
            self.rows.iter().filter(|row| row.kind() == ChangeKind::Total && row.breakdown().is_none());
        let hidden = times.filter(|row| row.noise > limit * row.estimate.base && row.unit() == Unit::Seconds);
        let caveat = |row: &Change| {
            let why = match row.noise == row.estimate.spread {
                true => "the runs of one side differ that much; give more runs",
                false if matches!(row.subject, Subject::Figure(WALL_TIME)) => {
                    "the run was short, or its threads waited for cores"
                }
                false => "there is little of it",
            };
            format!("in {}, no change below {} could be seen: {why}", row.name(), row.shown(row.noise))
        };
        let is_spared = |row: &&Change| {
            let is_time = row.unit() == Unit::Seconds && row.source() != Some(Source::Blocked);
            is_time && row.is_informative && row.verdict == Verdict::More && row.estimate.growth() > limit
        };
        let spared = self.rows.iter().find(is_spared).map(|row| {
            format!(
                "{}; the machine alone may have done that, which more runs a side would show",
                row.sentence()
            )
        });
        hidden.map(caveat).chain(spared).collect()
    }

    pub fn outcome(&self) -> Outcome {
        let too_few_samples = self.thresholds.fail_above.and_then(|limit| self.too_few_samples(limit));
        let different_endings = self.different_endings();
        if !self.are_comparable() {
            let unrelated = "the runs have nothing in common: no span name or function has much of the time \
                             on both sides; compare runs of one program, measured in the same way";
            // A few samples may well fall into different functions.
            let is_sampled = self.samples(Side::Base).min(self.samples(Side::New)) < FEWEST_SAMPLES;
            let too_few_samples = too_few_samples.filter(|_| is_sampled && self.figure(CPU_TIME).is_some());
            return Outcome::Undecided(
                different_endings.or(too_few_samples).unwrap_or_else(|| unrelated.to_owned()),
            );
        }
        let Some((limit, fails)) = self.thresholds.fail_above.zip(self.failing()) else {
            return Outcome::Passed(different_endings.into_iter().collect());
        };
        match (different_endings, too_few_samples) {
            (Some(why), _) => Outcome::Undecided(why),
            _ if self.rows.iter().any(&fails) => Outcome::Failed(self.culprits(fails)),
            (_, Some(why)) => Outcome::Undecided(why),
            _ => Outcome::Passed(self.caveats(limit)),
        }
    }

    /// The first line of the result, if there is a gate or a reason to doubt the figures.
    pub fn headline(&self, outcome: &Outcome) -> Option<String> {
        let limit = self.thresholds.fail_above.map(percent);
        match outcome {
            Outcome::Passed(_) => Some(format!("nothing grew by more than {}, beyond the noise", limit?)),
            Outcome::Failed(_) => Some(format!("these grew by more than {}, or are new:", limit?)),
            Outcome::Undecided(why) => Some(why.clone()),
        }
    }
}

fn percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1e8).round() / 1e6)
}
