//! Every figure of both sides, each with a verdict.

use foldhash::HashSet;

use super::breakdown::{Breakdown, Column, ROOT, Source};
use super::comparison::Comparison;
use super::moves::take_off_moves;
use super::noise::{MOST_DRIFT, Unit, deviations};
use super::row::{Change, ChangeKind, Subject, Verdict};
use super::thresholds::Thresholds;
use super::totals::{CPU_TIME, FIGURES, PEAK_MEMORY, WALL_TIME};

/// A path is not where its change arose if one path below it has this much of that change.
const INHERITED: f64 = 0.75;

pub struct Changes<'a> {
    pub(super) comparison: &'a Comparison,
    pub(super) thresholds: Thresholds,
    /// The rows are sorted by kind, and flat ones then by metric. Wholes come first, and then the largest change.
    pub(super) rows: Vec<Change<'a>>,
}

impl Comparison {
    /// Each side must have a run.
    pub fn changes(&self, thresholds: Thresholds) -> Changes<'_> {
        let mut rows = Vec::new();
        // A total that has passed the limit of a gate is never minor.
        let least_growth = thresholds.min_share.min(thresholds.fail_above.unwrap_or(f64::INFINITY));
        for figure in 0..FIGURES.len() {
            let Some(estimate) = self.figure(figure) else { continue };
            let mut row = Change::new(Subject::Figure(figure), estimate);
            row.judge(estimate.noise(0.0, 0.0), least_growth * estimate.base);
            rows.push(row);
        }
        for breakdown in self.breakdowns.iter().filter(|of| self.side_without(of).is_none()) {
            rows.extend(self.parts(breakdown, thresholds.min_share));
        }
        let size = |row: &Change| if row.is_whole() { f64::INFINITY } else { row.estimate.change().abs() };
        let flat_position =
            |row: &Change| self.breakdowns.iter().position(|of| of.source.is_flat() && row.is_of(of));
        let group = |row: &Change| (row.kind(), flat_position(row));
        rows.sort_by(|a, b| group(a).cmp(&group(b)).then(size(b).total_cmp(&size(a))));
        Changes { comparison: self, thresholds, rows }
    }

    /// A metric may cover little of a run, as spans and waits do. Its parts are then held against this.
    fn least_whole(&self, of: &Breakdown) -> f64 {
        let figure = match (of.source, of.unit) {
            (Source::Samples, _) => None,
            (Source::Held | Source::Allocated, _) => self.figure(PEAK_MEMORY),
            (_, Unit::Seconds) => self.figure(WALL_TIME),
            _ => None,
        };
        figure.map_or(0.0, |figure| figure.base)
    }

    /// The most by which all spans together can have grown without taking time that was outside of spans before.
    fn room_for_growth(&self, of: &Breakdown) -> Option<f64> {
        let wall = self.figure(WALL_TIME).filter(|_| of.source == Source::Spans)?;
        let tracks = (0..self.runs.len()).filter_map(|run| Some(of.values(run)?.tracks)).max().unwrap_or(0);
        let on_all_tracks = wall.change() * tracks.max(1) as f64;
        Some(self.figure(CPU_TIME).map_or(on_all_tracks, |cpu| on_all_tracks.max(cpu.change())))
    }

    fn parts<'a>(&self, of: &'a Breakdown, min_share: f64) -> Vec<Change<'a>> {
        let rows = |subject: fn(&'a Breakdown, usize) -> Subject<'a>, column: Column, count: usize| {
            let row = |at| Change::new(subject(of, at), self.estimate(|run| of.amount(run, column, at)));
            (0..count).map(row).collect::<Vec<_>>()
        };
        let mut own = rows(Subject::Own, |values| &values.own, of.tree.names.len());
        let mut inclusive = rows(Subject::Inclusive, |values| &values.inclusive, of.tree.names.len());
        let mut paths = rows(Subject::Path, |values| &values.paths, of.tree.nodes.len());
        let whole = paths[ROOT].estimate;
        let smallest = min_share * whole.base.max(self.least_whole(of));
        if let Some(name) = of.tree.unplaced {
            let unplaced = own[name].estimate.change();
            for row in [&mut own, &mut inclusive, &mut paths].into_iter().flatten() {
                row.allow_for_unplaced(unplaced, whole.change() - unplaced);
            }
        }

        // A chain of callers has the same figures all along, and is one chance of a false alarm.
        let estimates = own.iter().chain(&inclusive).chain(&paths).map(|row| row.estimate);
        let tries: HashSet<_> = (estimates.filter(|it| it.larger() >= smallest))
            .map(|it| [it.base, it.new].map(|value| (value as f32).to_bits()))
            .collect();
        let deviations = deviations(tries.len());
        for row in [&mut own, &mut inclusive, &mut paths].into_iter().flatten() {
            let (part, rest) = (row.estimate, whole.base - row.estimate.base);
            let drift = (whole.change() - part.change()) / rest * part.change().signum();
            // A machine's speed does not change how many calls or bytes there are.
            let can_drift = !of.source.is_flat() || of.unit == Unit::Seconds;
            let drift =
                if can_drift && rest > whole.base * 1e-6 { drift.clamp(0.0, MOST_DRIFT) } else { 0.0 };
            row.judge(part.noise(deviations, drift * part.base), smallest);
        }

        for (own, inclusive) in own.iter_mut().zip(&mut inclusive) {
            let (inner, outer) = (own.estimate, inclusive.estimate);
            if matches!(own.verdict, Verdict::More | Verdict::Less) && outer.change() / inner.change() < 0.5 {
                own.verdict = Verdict::Moved;
            }
            let is_repeated =
                own.verdict == inclusive.verdict && inner.change() / outer.change() >= INHERITED;
            let is_nearly_all = outer.base >= 0.9 * whole.base && of.source != Source::Spans;
            inclusive.is_informative = !is_repeated && !is_nearly_all && outer.change() != inner.change();
        }
        for node in 1..paths.len() {
            let (below, parent) = (paths[node], of.tree.nodes[node].parent);
            let above = &mut paths[parent];
            let inherits = below.estimate.change() / above.estimate.change() >= INHERITED;
            above.is_informative &= parent == ROOT || !inherits || (above.is_marked() && !below.is_marked());
        }
        take_off_moves(&of.tree, [&mut own, &mut inclusive, &mut paths], self.room_for_growth(of));

        if of.source.is_flat() {
            inclusive.clear();
            paths.truncate(1);
        }
        let all = own.into_iter().skip(1).chain(inclusive.into_iter().skip(1)).chain(paths);
        all.filter(|row| row.estimate.larger() != 0.0).collect()
    }
}

impl<'a> Changes<'a> {
    /// The row of one of [`FIGURES`].
    pub(super) fn figure(&self, figure: usize) -> Option<&Change<'a>> {
        self.totals().find(|row| row.is_figure(figure))
    }

    pub(super) fn totals(&self) -> impl Iterator<Item = &Change<'a>> {
        self.rows.iter().take_while(|row| row.kind() == ChangeKind::Total)
    }

    pub(super) fn breakdowns(&self, source: Source) -> impl Iterator<Item = &'a Breakdown> + use<'a> {
        self.comparison.breakdowns.iter().filter(move |breakdown| breakdown.source == source)
    }

    /// The mean number of spans on each side, for a row that is about a span's name.
    pub(super) fn counts(&self, row: &Change) -> Option<[f64; 2]> {
        let (of, name) = row.named().filter(|(of, _)| of.source == Source::Spans)?;
        let counts = self.comparison.estimate(|run| of.amount(run, |values| &values.counts, name));
        Some([counts.base, counts.new])
    }
}
