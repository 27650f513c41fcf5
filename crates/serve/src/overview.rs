//! The verdict, and the findings with what the page needs to go to their places.

use perfloom_analysis::calls::metric_name;
use perfloom_analysis::charts::activities::ActivityChart;
use perfloom_analysis::findings::{Finding, Verdict};
use perfloom_analysis::{Options, report};
use perfloom_model::{ContextId, Nanos, Profile};
use serde::Serialize;

use crate::calls::{Mention, flame_keys, mentions};
use crate::finding_places::ranks_and_tracks;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CallPlace<'a> {
    metric: &'a str,
    /// Of the flame graph.
    keys: Vec<u32>,
    function: String,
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
    ranks: Vec<u32>,
    tracks: Vec<u32>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Overview<'a> {
    /// The first section is the headline.
    #[cfg_attr(test, ts(type = "Array<Section>"))]
    verdict: Vec<report::Section>,
    findings: Vec<FindingEntry<'a>>,
    notes: &'a [String],
    doubts: Vec<&'a str>,
    can_be_judged: bool,
    #[cfg_attr(test, ts(type = "ActivityChart | null"))]
    activities: Option<ActivityChart>,
    /// The functions that its texts name.
    functions: Vec<Mention<'a>>,
}

/// The name of the function that `context` is, or lies in.
fn function_at(profile: &Profile, context: ContextId) -> String {
    let frame = profile.context_lineage(context).find(|&above| profile.is_frame(above)).unwrap_or(context);
    profile.scope_title(profile.contexts.scope[frame]).into_owned()
}

impl<'a> Overview<'a> {
    pub fn of(
        profile: &'a Profile,
        options: &Options,
        verdict: &'a Verdict,
        activities: Option<ActivityChart>,
    ) -> Self {
        let entry = |finding: &'a Finding| {
            let (ranks, tracks) = ranks_and_tracks(profile, finding);
            FindingEntry {
                ranks,
                tracks,
                rule: finding.rule,
                severity: finding.severity(),
                headline: finding.headline(),
                advice: finding.advice,
                span: finding.place.span.map(|span| span.0),
                time: finding.place.time.as_ref().map(|time| (time.start, time.end)),
                call: finding.place.context.map(|(context, metric)| CallPlace {
                    metric: metric_name(profile, metric),
                    keys: flame_keys(profile, context),
                    function: function_at(profile, context),
                }),
                message: &finding.message,
            }
        };
        let findings = verdict.findings.iter().map(entry).collect();
        let unlinked = Self {
            verdict: report::without_findings(profile, options, verdict),
            findings,
            notes: &profile.frame.notes,
            doubts: verdict.doubts.iter().map(|doubt| doubt.text.as_str()).collect(),
            can_be_judged: !profile.is_blank() && verdict.doubts.iter().all(|doubt| !doubt.is_grave),
            activities,
            functions: Vec::new(),
        };
        Self { functions: mentions(profile, &unlinked), ..unlinked }
    }
}
