//! One figure of both sides, with its verdict.

use super::breakdown::{Breakdown, ROOT, Source, Traits};
use super::noise::{Estimate, Unit};
use super::totals::FIGURES;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeKind {
    Total,
    Span,
    Function,
    Path,
    Mpi,
    Allocation,
    File,
}

impl ChangeKind {
    pub const ALL: [Self; 7] =
        [Self::Total, Self::Span, Self::Function, Self::Path, Self::Mpi, Self::Allocation, Self::File];

    pub fn name(self) -> &'static str {
        match self {
            Self::Total => "total",
            Self::Span => "span",
            Self::Function => "function",
            Self::Path => "path",
            Self::Mpi => "mpi",
            Self::Allocation => "allocation",
            Self::File => "file",
        }
    }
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
    /// The part of its growth that other parts of the run did not lose. It is 0 if the cost only moved here.
    pub net_growth: f64,
}

impl<'a> Change<'a> {
    pub fn new(subject: Subject<'a>, estimate: Estimate) -> Self {
        Self {
            subject,
            estimate,
            noise: 0.0,
            verdict: Verdict::Same,
            is_informative: true,
            net_growth: estimate.change(),
        }
    }

    pub fn judge(&mut self, noise: f64, smallest: f64) {
        let Estimate { base, new, .. } = self.estimate;
        self.noise = noise;
        self.verdict = match (new - base).abs() {
            size if size <= noise => Verdict::Same,
            size if size < smallest => Verdict::Minor,
            _ if base == 0.0 && !self.is_whole() => Verdict::New,
            _ if new == 0.0 && !self.is_whole() => Verdict::Gone,
            _ if new > base => Verdict::More,
            _ => Verdict::Less,
        };
    }

    /// Time that lacks samples in one run may have them in another, with no change in the program. So a change is
    /// slack as far as the other kind of time changed the opposite way. The arguments are those two changes.
    pub fn allow_for_unplaced(&mut self, unplaced: f64, placed: f64) {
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
        match (self.subject, self.source()) {
            (_, Some(Source::Mpi)) => ChangeKind::Mpi,
            (_, Some(Source::Held | Source::Allocated)) => ChangeKind::Allocation,
            (_, Some(Source::Files)) => ChangeKind::File,
            _ if self.is_whole() => ChangeKind::Total,
            (Subject::Path(..), _) => ChangeKind::Path,
            (_, Some(Source::Spans)) => ChangeKind::Span,
            _ => ChangeKind::Function,
        }
    }

    /// Whether it is of the whole run, and not of one part.
    pub fn is_whole(&self) -> bool {
        matches!(self.subject, Subject::Figure(_) | Subject::Path(_, ROOT))
    }

    pub fn is_figure(&self, figure: usize) -> bool {
        matches!(self.subject, Subject::Figure(own) if own == figure)
    }

    /// The breakdown and the name within it, for a row that is about a name.
    pub fn named(&self) -> Option<(&'a Breakdown, usize)> {
        match self.subject {
            Subject::Own(of, name) | Subject::Inclusive(of, name) => Some((of, name)),
            _ => None,
        }
    }

    pub fn traits(&self) -> Option<&'a Traits> {
        self.named().map(|(of, name)| &of.tree.traits[name])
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
