//! What is wrong with a run, what that cost, where, and what to try.
//!
//! A rule is a function from a [`Run`] to its findings. Rules that see a cause come before those
//! that see only its symptom, and the later ones take off what the earlier have explained.

mod cores;
mod exposure;
mod rules;
mod run;
#[cfg(test)]
mod tests;

use arrow_array::RecordBatch;
use perfloom_model::*;

use crate::Options;
use crate::critical_path::{self, Step};
use crate::table::Table;
use crate::units::{bytes, duration};
use crate::work::Site;
use run::Run;

/// A cost below this share of the run is no finding.
pub const LEAST_SHARE: f64 = 0.1;

/// What to look at. A finding has at least a span, a context or a time range.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub track: Option<TrackId>,
    pub span: Option<SpanId>,
    /// With the metric that shows the cost.
    pub context: Option<(ContextId, MetricId)>,
    pub time: Option<(Nanos, Nanos)>,
}

impl Place {
    fn at(track: TrackId, site: Option<&Site>) -> Self {
        let (span, context) = site.map_or((None, None), |site| (site.span, site.context));
        Self { track: Some(track), span, context, time: None }
    }

    fn span(profile: &Profile, span: SpanId) -> Self {
        Self { track: Some(profile.spans.track[span]), span: Some(span), ..Self::default() }
    }

    fn during(self, time: (Nanos, Nanos)) -> Self {
        Self { time: Some(time), ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub rule: &'static str,
    /// Nanoseconds of wall time.
    pub cost: f64,
    /// The cost over the length of the run.
    pub share: f64,
    pub bytes: Option<f64>,
    pub message: String,
    pub advice: &'static str,
    pub place: Place,
    /// It is a danger, and is reported however little it has cost so far.
    is_danger: bool,
}

impl Finding {
    fn new(rule: &'static str, cost: f64, place: Place, message: String, advice: &'static str) -> Self {
        Self { rule, cost, place, message, advice, ..Self::default() }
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

pub fn rule_names() -> impl Iterator<Item = &'static str> {
    rules::ALL.into_iter().flat_map(|(_, names)| names).copied()
}

/// The findings with the critical path that they rest on, which is too costly to walk twice.
pub struct Verdict {
    /// The costliest first.
    pub findings: Vec<Finding>,
    /// Empty unless the profile says what its spans waited for.
    pub path: Vec<Step>,
}

impl Verdict {
    /// The tables that [`Self::table`] may give.
    pub const TABLES: [&str; 2] = ["findings", "critical-path"];

    /// The table of that name, if it can be made from what is here.
    pub fn table(&self, profile: &Profile, name: &str) -> Option<RecordBatch> {
        match name {
            "findings" => Some(table_of(profile, &self.findings)),
            "critical-path" if !self.path.is_empty() => Some(critical_path::table_of(profile, &self.path)),
            _ => None,
        }
    }
}

pub fn verdict(profile: &Profile, options: &Options) -> Verdict {
    let mut run = Run::of(profile, options);
    for (check, names) in rules::ALL {
        for mut finding in check(&run) {
            debug_assert!(names.contains(&finding.rule), "{} is not listed", finding.rule);
            finding.cost = finding.cost.max(0.0).min(run.length());
            finding.share = finding.cost / run.length().max(1.0);
            let Place { span, context, time, .. } = &mut finding.place;
            if span.is_none() && context.is_none() {
                time.get_or_insert((0, run.work.length));
            }
            if finding.is_danger || run.matters(finding.cost) {
                run.found.push(finding);
            }
        }
    }
    run.found.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    Verdict { findings: run.found, path: run.path }
}

pub fn table(profile: &Profile, options: &Options) -> RecordBatch {
    table_of(profile, &verdict(profile, options).findings)
}

fn table_of(profile: &Profile, findings: &[Finding]) -> RecordBatch {
    let time = |finding: &Finding| finding.place.time.or(finding.place.span.map(|span| profile.placed(span)));
    Table::of(findings)
        .text("rule", |finding| finding.rule)
        .text("severity", Finding::severity)
        .int("cost_ns", |finding| finding.cost as Nanos)
        .text("message", |finding| &finding.message)
        .text("advice", |finding| finding.advice)
        .int("cost_bytes", |finding| finding.bytes.map(|bytes| bytes as i64))
        .int("rank", |finding| finding.place.track.map(|track| profile.tracks.rank[track]))
        .int("track", |finding| Maybe::from(finding.place.track))
        .int("span", |finding| Maybe::from(finding.place.span))
        .int("context", |finding| Maybe::from(finding.place.context.map(|(context, _)| context)))
        .int("start_ns", |finding| time(finding).map(|(start, _)| start))
        .int("end_ns", |finding| time(finding).map(|(_, end)| end))
        .finish()
}
