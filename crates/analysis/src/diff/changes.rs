//! Every figure of both sides, each with a verdict.

use foldhash::HashSet;

use super::breakdown::{Breakdown, ROOT, Source, Values};
use super::comparison::{Comparison, Thresholds};
use super::noise::Unit;
use super::noise::{Amount, Estimate, deviations};
use super::totals::FIGURES;

/// A machine's speed wanders, and that slows all parts alike. So up to this much of a part's change
/// counts as noise, as far as the rest of the run changed in the same way.
const MOST_DRIFT: f64 = 0.1;

/// A path is not where its change arose if one path below it has this much of that change.
const INHERITED: f64 = 0.75;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeKind {
    Total,
    Span,
    Function,
    Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Same,
    /// The change is beyond the noise, but is a small share of the whole.
    Minor,
    /// Time went between a function and its callees, as when one is inlined.
    Moved,
    More,
    Less,
    New,
    Gone,
}

#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    /// One of [`FIGURES`].
    Figure(usize),
    Own(&'a Breakdown, usize),
    Inclusive(&'a Breakdown, usize),
    /// The root is the metric's total.
    Path(&'a Breakdown, usize),
}

#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub subject: Subject<'a>,
    pub estimate: Estimate,
    pub noise: f64,
    pub verdict: Verdict,
    /// Whether the row does not just repeat another row, as the callers of what changed do.
    pub is_informative: bool,
}

impl<'a> Change<'a> {
    fn new(subject: Subject<'a>, estimate: Estimate) -> Self {
        Self { subject, estimate, noise: 0.0, verdict: Verdict::Same, is_informative: true }
    }

    fn judge(&mut self, noise: f64, smallest: f64) {
        let Estimate { base, new, .. } = self.estimate;
        self.noise = noise;
        self.verdict = match (new - base).abs() {
            size if size <= noise => Verdict::Same,
            size if size < smallest => Verdict::Minor,
            _ if base == 0.0 && self.kind() != ChangeKind::Total => Verdict::New,
            _ if new == 0.0 && self.kind() != ChangeKind::Total => Verdict::Gone,
            _ if new > base => Verdict::More,
            _ => Verdict::Less,
        };
    }

    /// Time that lacks samples in one run may have them in another, with no change in the program. So a change is
    /// slack as far as the other kind of time changed the opposite way. The arguments are those two changes.
    fn allow_for_unplaced(&mut self, unplaced: f64, placed: f64) {
        let (of, name) = match self.subject {
            Subject::Figure(_) | Subject::Path(_, ROOT) => return,
            Subject::Own(of, name) | Subject::Inclusive(of, name) => (of, name),
            Subject::Path(of, node) => (of, of.tree.nodes[node].name),
        };
        let of_other_kind = if of.tree.unplaced == Some(name) { placed } else { unplaced };
        self.estimate.slack += (-of_other_kind * self.estimate.change().signum()).max(0.0);
    }

    pub fn breakdown(&self) -> Option<&'a Breakdown> {
        match self.subject {
            Subject::Figure(_) => None,
            Subject::Own(of, _) | Subject::Inclusive(of, _) | Subject::Path(of, _) => Some(of),
        }
    }

    pub fn is_of(&self, breakdown: &Breakdown) -> bool {
        self.breakdown().is_some_and(|own| std::ptr::eq(own, breakdown))
    }

    pub fn source(&self) -> Option<Source> {
        self.breakdown().map(|breakdown| breakdown.source)
    }

    pub fn kind(&self) -> ChangeKind {
        match self.subject {
            Subject::Figure(_) | Subject::Path(_, ROOT) => ChangeKind::Total,
            Subject::Path(..) => ChangeKind::Path,
            _ if self.source() == Some(Source::Spans) => ChangeKind::Span,
            _ => ChangeKind::Function,
        }
    }

    pub fn name(&self) -> String {
        match self.subject {
            Subject::Figure(_) | Subject::Path(_, ROOT) => self.metric().to_owned(),
            Subject::Own(of, name) | Subject::Inclusive(of, name) => of.tree.names[name].clone(),
            Subject::Path(of, node) => of.tree.path(node),
        }
    }

    fn measure(&self) -> (&'a str, Unit) {
        match self.subject {
            Subject::Figure(figure) => FIGURES[figure],
            Subject::Own(of, _) | Subject::Inclusive(of, _) | Subject::Path(of, _) => (&of.metric, of.unit),
        }
    }

    pub fn metric(&self) -> &'a str {
        let (metric, _) = self.measure();
        metric
    }

    pub fn unit(&self) -> Unit {
        let (_, unit) = self.measure();
        unit
    }

    pub fn is_marked(&self) -> bool {
        matches!(self.verdict, Verdict::More | Verdict::Less | Verdict::New | Verdict::Gone)
    }
}

pub struct Changes<'a> {
    pub(super) comparison: &'a Comparison,
    pub(super) thresholds: Thresholds,
    /// The rows are sorted by kind. Totals keep their order, and the rest have the largest change first.
    pub(super) rows: Vec<Change<'a>>,
}

impl Comparison {
    /// Each side must have a run.
    pub fn changes(&self, thresholds: Thresholds) -> Changes<'_> {
        let mut rows = Vec::new();
        for figure in
            (0..FIGURES.len()).filter(|&at| self.runs.iter().all(|run| run.totals.figures[at].is_some()))
        {
            let estimate = self.estimate(|run| self.runs[run].totals.figures[figure].unwrap_or_default());
            let mut row = Change::new(Subject::Figure(figure), estimate);
            row.judge(estimate.noise(0.0, 0.0), 0.0);
            rows.push(row);
        }
        // Spans and waits may cover little of a run, and are then held against its wall time.
        let wall =
            self.estimate(|run| self.runs[run].totals.figures[super::totals::WALL_TIME].unwrap_or_default());
        for breakdown in &self.breakdowns {
            let least_whole = if breakdown.source == Source::Samples { 0.0 } else { wall.base };
            rows.extend(self.parts(breakdown, least_whole, thresholds.min_share));
        }
        let size =
            |row: &Change| if row.kind() == ChangeKind::Total { 0.0 } else { row.estimate.change().abs() };
        rows.sort_by(|a, b| a.kind().cmp(&b.kind()).then(size(b).total_cmp(&size(a))));
        Changes { comparison: self, thresholds, rows }
    }

    fn parts<'a>(&self, of: &'a Breakdown, least_whole: f64, min_share: f64) -> Vec<Change<'a>> {
        type Column = fn(&Values) -> &[Amount];
        let rows = |subject: fn(&'a Breakdown, usize) -> Subject<'a>, column: Column, count: usize| {
            let row = |at| Change::new(subject(of, at), self.estimate(|run| of.amount(run, column, at)));
            (0..count).map(row).collect::<Vec<_>>()
        };
        let mut own = rows(Subject::Own, |values| &values.own, of.tree.names.len());
        let mut inclusive = rows(Subject::Inclusive, |values| &values.inclusive, of.tree.names.len());
        let mut paths = rows(Subject::Path, |values| &values.paths, of.tree.nodes.len());
        let whole = paths[ROOT].estimate;
        let smallest = min_share * whole.base.max(least_whole);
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
            let drift = if rest > whole.base * 1e-6 { drift.clamp(0.0, MOST_DRIFT) } else { 0.0 };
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
        let all = own.into_iter().skip(1).chain(inclusive.into_iter().skip(1)).chain(paths);
        all.filter(|row| row.estimate.larger() != 0.0).collect()
    }
}
