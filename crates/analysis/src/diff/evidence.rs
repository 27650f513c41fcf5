//! Whether the runs can be compared at all, and whether they are good enough to show a slowdown.

use std::collections::BTreeSet;

use super::breakdown::{Breakdown, ROOT, Source};
use super::changes::Changes;
use super::comparison::Side;
use super::row::Subject;
use super::totals::{CPU_TIME, WALL_TIME};
use crate::units::{count, counted};

/// Runs are of the same code if this much of one side's time is in names that both have.
const LEAST_IN_COMMON: f64 = 0.1;

/// Below this many samples, their errors are far from normal.
const FEWEST_SAMPLES: f64 = 25.0;

impl Changes<'_> {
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

    /// Whether the spans or functions of the two sides are largely the same ones, or neither side has any.
    pub(super) fn has_code_in_common(&self) -> bool {
        let is_code = |source: Source| !source.is_flat();
        match self.rows.iter().any(|row| !row.is_whole() && row.source().is_some_and(is_code)) {
            false => !self.rows.is_empty(),
            true => {
                self.has_in_common(Source::Spans)
                    || self.has_in_common(Source::Samples)
                    || (self.is_mostly_blocked() && self.has_in_common(Source::Blocked))
            }
        }
    }

    /// Whether all runs started the same programs. Their totals then compare, even if the costly code was rewritten.
    pub(super) fn are_of_one_program(&self) -> bool {
        let runs = &self.comparison.runs;
        !runs[0].totals.programs.is_empty()
            && runs.iter().all(|run| run.totals.programs == runs[0].totals.programs)
    }

    /// Whether a side has so few samples that they may well have fallen into other functions than the other side's.
    pub(super) fn is_thinly_sampled(&self) -> bool {
        self.samples(Side::Base).min(self.samples(Side::New)) < FEWEST_SAMPLES
            && self.figure(CPU_TIME).is_some()
    }

    /// Why growth by `limit` would not show in the total, if it would not. A count of `n` samples
    /// is good to one part in its square root.
    pub(super) fn too_few_samples(&self, limit: f64) -> Option<String> {
        let [base, new] = [Side::Base, Side::New].map(|side| self.samples(side));
        // Many threads with few samples each leave the total vaguer than that.
        let relative_error = (self.totals().filter(|row| row.source() == Some(Source::Samples)))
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
    pub(super) fn different_endings(&self) -> Option<String> {
        let [base, new] = [Side::Base, Side::New].map(|side| {
            let runs = self.comparison.runs_of(side);
            runs.flat_map(|run| &self.comparison.runs[run].totals.bad_endings).collect::<BTreeSet<_>>()
        });
        let of_new = new.difference(&base).next().map(|bad_ending| ("new", bad_ending));
        let (side, bad_ending) =
            of_new.or_else(|| base.difference(&new).next().map(|bad_ending| ("base", bad_ending)))?;
        Some(format!("a {side} run {bad_ending}, unlike the other side, so they did not do the same work"))
    }
}

/// A limit as the user gave it, such as `2.5%`.
pub fn percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1e8).round() / 1e6)
}
