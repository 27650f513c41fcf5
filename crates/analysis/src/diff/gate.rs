//! Which rows fail the gate, and which others are named beside them because they say why.

use super::breakdown::Source;
use super::changes::Changes;
use super::noise::{UNSEEN_SPREAD, Unit};
use super::row::{Change, Verdict};
use super::totals::{CPU_TIME, PEAK_MEMORY, WALL_TIME};

pub(super) struct Gate<'a> {
    changes: &'a Changes<'a>,
    pub limit: f64,
    /// How much further than the limit a time must grow, for what one run a side does not show.
    doubt: f64,
    /// Whether the runs are long enough for their wall time and spans to be judged.
    is_clock_good: bool,
    /// Whether the job is so much faster that nothing fails which the user did not ask for.
    pub is_excused: bool,
    /// Whether the wall time is over the limit.
    is_later: bool,
}

impl Changes<'_> {
    pub(super) fn gate(&self) -> Option<Gate<'_>> {
        let limit = self.thresholds.fail_above?;
        let is_watched = self.figure(CPU_TIME).is_some() || self.breakdowns(Source::Samples).next().is_some();
        let unseen = if is_watched && self.comparison.runs.len() == 2 { UNSEEN_SPREAD } else { 0.0 };
        let wall = self.figure(WALL_TIME);
        let is_faster = wall.is_some_and(|wall| {
            wall.verdict == Verdict::Less
                && -wall.estimate.change() - wall.estimate.slack > unseen * wall.estimate.base
        });
        let mut gate = Gate {
            changes: self,
            limit,
            doubt: unseen.min(limit / 2.0),
            is_clock_good: self.too_few_samples(limit).is_none(),
            is_excused: is_faster && self.thresholds.fail_on.is_empty() && !self.thresholds.is_strict,
            is_later: false,
        };
        gate.is_later = gate.is_figure_over(WALL_TIME);
        Some(gate)
    }
}

impl Gate<'_> {
    fn exceeds(&self, row: &Change, growth: f64) -> bool {
        let limit = if row.unit() == Unit::Seconds { self.limit + self.doubt } else { self.limit };
        let needs_clock = row.is_figure(WALL_TIME) || row.source() == Some(Source::Spans);
        row.verdict == Verdict::More
            && growth - row.estimate.slack > limit * row.estimate.base
            && (self.is_clock_good || !needs_clock)
    }

    /// Whether the row grew by more than the limit, wherever its cost came from.
    pub fn has_grown(&self, row: &Change) -> bool {
        self.exceeds(row, row.estimate.change())
    }

    /// The same without the cost that only moved there, unless the gate is strict.
    pub fn is_over(&self, row: &Change) -> bool {
        if self.changes.thresholds.is_strict {
            self.has_grown(row)
        } else {
            self.exceeds(row, row.net_growth)
        }
    }

    fn is_figure_over(&self, figure: usize) -> bool {
        self.changes.figure(figure).is_some_and(|row| self.is_over(row))
    }

    /// Whether the gate watches rows of this sort, whether or not the job got faster.
    pub fn watches(&self, row: &Change) -> bool {
        let is_chosen = match self.changes.thresholds.fail_on.as_slice() {
            [] => !row.source().is_some_and(Source::is_flat),
            targets => targets.iter().any(|target| target.covers(row)),
        };
        // Idle threads wait longer for all sorts of reasons. Waits only explain a longer run.
        is_chosen && (row.source() != Some(Source::Blocked) || self.is_later)
    }

    pub fn fails(&self, row: &Change) -> bool {
        let is_asked_for = row.source() == Some(Source::Samples) && self.changes.comparison.has_chosen_metric;
        self.is_over(row) && self.watches(row) && (is_asked_for || !self.is_excused)
    }

    /// The sources whose growth can be the reason for the rows that fail.
    pub fn explaining_sources(&self) -> Vec<Source> {
        let failing = || self.changes.rows.iter().filter(|row| self.fails(row));
        let mut sources: Vec<Source> = failing().filter_map(Change::source).collect();
        sources.dedup();
        if failing().any(|row| row.is_figure(PEAK_MEMORY)) {
            sources.push(Source::Held);
        }
        if failing().any(|row| row.unit() == Unit::Seconds && !row.source().is_some_and(Source::is_flat)) {
            sources.extend([Source::Spans, Source::Samples, Source::Allocated]);
            sources.extend(self.is_later.then_some(Source::Blocked));
            let slower = self.changes.rows.iter().filter(|row| row.is_whole() && row.unit() == Unit::Seconds);
            let slower = slower.filter(|row| self.has_grown(row)).filter_map(Change::source);
            sources.extend(slower.filter(|source| source.is_flat()));
        }
        sources
    }
}
