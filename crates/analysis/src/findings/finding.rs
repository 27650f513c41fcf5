//! One finding, and the place that it points to.

use std::ops::Range;

use perfloom_model::*;

use crate::ledger::Site;
use crate::units::{bytes, duration};

/// A cost below this share of the run is no finding.
pub const LEAST_SHARE: f64 = 0.1;

/// What to look at. A finding has at least a span, a context or a time range.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub track: Option<TrackId>,
    pub span: Option<SpanId>,
    /// A call path, with the metric that shows the cost.
    pub context: Option<(ContextId, MetricId)>,
    pub time: Option<Range<Nanos>>,
}

impl Place {
    pub(super) fn at(track: TrackId, site: Option<&Site>) -> Self {
        let (span, context) = site.map_or((None, None), |site| (site.span, site.context));
        Self { track: Some(track), span, context, time: None }
    }

    pub(super) fn span(profile: &Profile, span: SpanId) -> Self {
        Self { track: Some(profile.spans.track[span]), span: Some(span), ..Self::default() }
    }

    pub(super) fn during(self, time: Range<Nanos>) -> Self {
        Self { time: Some(time), ..self }
    }
}

/// The language, the runtime or the shape of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Python,
    Cpp,
    Fortran,
    /// Compiled code with parallel regions.
    OpenMp,
    /// The workers of a rank are processes, and not threads of one.
    Processes,
    /// They are a runtime's processors, or devices.
    Tasks,
    /// Several ranks.
    Ranks,
}

/// Advice for particular settings. The first that applies takes the place of a rule's general advice.
pub type Fitted = &'static [(Setting, &'static str)];

#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub rule: &'static str,
    /// The wall time that the fault cost, in nanoseconds.
    pub cost: f64,
    /// The cost over the length of the run.
    pub share: f64,
    pub bytes: Option<f64>,
    pub message: String,
    pub advice: &'static str,
    pub(super) fitted: Fitted,
    pub place: Place,
    /// Whether the finding is a danger, which is reported however little it has cost so far.
    pub(super) is_danger: bool,
    /// Whether its rule has made sure of it, though it may cost too little to be told from a program's start.
    pub(super) is_plain: bool,
}

impl Finding {
    pub(super) fn new(
        rule: &'static str,
        cost: f64,
        place: Place,
        message: String,
        advice: &'static str,
    ) -> Self {
        Self { rule, cost, place, message, advice, ..Self::default() }
    }

    pub(super) fn fitted(self, fitted: Fitted) -> Self {
        Self { fitted, ..self }
    }

    /// A leak wastes memory, and its cost in time only ranks it among the others.
    pub fn headline(&self) -> String {
        match self.bytes.filter(|_| self.rule == "leak") {
            Some(lost) => format!("holds {} by the end", bytes(lost)),
            None => format!("costs {}, {:.0}% of the run", duration(self.cost as Nanos), 100.0 * self.share),
        }
    }

    pub fn severity(&self) -> &'static str {
        match self.share {
            0.3.. => "high",
            0.15.. => "medium",
            _ if self.is_danger => "medium",
            _ => "low",
        }
    }
}
