//! The verdict, and the findings with what the page needs to go to their places.

use std::cell::LazyCell;

use perfloom_analysis::calls::metric_name;
use perfloom_analysis::findings::{Finding, Verdict};
use perfloom_analysis::{Options, report};
use perfloom_model::{Nanos, Profile};
use serde::Serialize;

use crate::calls::Shapes;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CallPlace<'a> {
    metric: &'a str,
    /// Of the flame graph.
    keys: Vec<u32>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Finding"))]
pub struct FindingEntry<'a> {
    rule: &'static str,
    severity: &'static str,
    headline: String,
    message: &'a str,
    advice: &'static str,
    span: Option<u32>,
    time: Option<(Nanos, Nanos)>,
    call: Option<CallPlace<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Overview<'a> {
    /// The first section is the headline.
    #[cfg_attr(test, ts(type = "Array<Section>"))]
    verdict: Vec<report::Section>,
    findings: Vec<FindingEntry<'a>>,
    notes: &'a [String],
}

impl<'a> Overview<'a> {
    pub fn of(profile: &'a Profile, options: &Options, verdict: &'a Verdict) -> Self {
        let shapes = LazyCell::new(|| Shapes::of(profile));
        let entry = |finding: &'a Finding| FindingEntry {
            rule: finding.rule,
            severity: finding.severity(),
            headline: finding.headline(),
            advice: finding.advice,
            span: finding.place.span.map(|span| span.0),
            time: finding.place.time.as_ref().map(|time| (time.start, time.end)),
            call: finding.place.context.map(|(context, metric)| CallPlace {
                metric: metric_name(profile, metric),
                keys: shapes.flame_keys(profile, context),
            }),
            message: &finding.message,
        };
        let findings = verdict.findings.iter().map(entry).collect();
        Self {
            verdict: report::without_findings(profile, options, verdict),
            findings,
            notes: &profile.frame.notes,
        }
    }
}
