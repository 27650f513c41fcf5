//! What is wrong with a run, what that cost, where, and what to try.
//!
//! A rule is a function from a [`Run`] to its findings. Rules that see a cause come before those
//! that see only its symptom, and the later ones take off what the earlier have explained.

mod advice;
#[cfg(test)]
mod core_tests;
mod cores;
mod doubts;
mod exposure;
mod file_cost;
mod file_use;
mod file_words;
mod finding;
#[cfg(test)]
mod gpu_tests;
#[cfg(test)]
mod heap_tests;
mod levels;
mod rules;
mod run;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod thread_tests;
mod words;

use arrow_array::RecordBatch;
use perfloom_model::*;

use crate::Options;
use crate::balance::Efficiencies;
use crate::critical_path::{self, Step};
use crate::ledger::{Timeline, Worker};
use crate::mpi::{Communication, call_sites, wait_states};
use crate::running::placed_interval;
use crate::table::Table;
pub use doubts::Doubt;
pub use finding::{Finding, LEAST_SHARE, Place};
use run::Run;

pub fn rule_names() -> impl Iterator<Item = &'static str> {
    rules::ALL.iter().flat_map(|rule| rule.names).copied()
}

/// The findings with the analyses that they rest on, which are too costly to make twice.
pub struct Verdict {
    /// The costliest finding comes first.
    pub findings: Vec<Finding>,
    pub doubts: Vec<Doubt>,
    /// The path is empty unless the profile says what its spans waited for.
    pub path: Vec<Step>,
    /// `None` unless the profile has measured MPI calls.
    pub(crate) communication: Option<Communication>,
    pub(crate) efficiencies: Option<Efficiencies>,
    /// Helpers are among these.
    pub(crate) threads: Vec<Worker>,
    /// The devices or processors, if the work was meant for them.
    pub(crate) other_workers: Vec<Worker>,
}

impl Verdict {
    /// The tables that [`Self::table`] may give.
    pub const TABLES: [&str; 4] = ["findings", "critical-path", "mpi-calls", "wait-states"];

    /// The table of that name, if it can be made from what is here.
    pub fn table(&self, profile: &Profile, name: &str) -> Option<RecordBatch> {
        match name {
            "findings" => Some(table_of(profile, &self.findings)),
            "critical-path" if !self.path.is_empty() => Some(critical_path::table_of(profile, &self.path)),
            "mpi-calls" => Some(call_sites::table_of(profile, &self.communication.as_ref()?.sites)),
            "wait-states" => Some(wait_states::table_of(profile, &self.communication.as_ref()?.wait_states)),
            _ => None,
        }
    }
}

pub fn verdict(profile: &Profile, options: &Options) -> Verdict {
    judge(Run::of(profile, options))
}

/// Also gives the picture of the ledger that the verdict rests on, in `columns` and at most `most_rows`.
pub fn verdict_with_timeline(
    profile: &Profile,
    options: &Options,
    columns: usize,
    most_rows: usize,
) -> (Verdict, Timeline) {
    let run = Run::of(profile, options);
    let timeline = run.ledger.timeline(columns, most_rows);
    (judge(run), timeline)
}

fn judge(mut run: Run) -> Verdict {
    for rules::Rule { check, names } in rules::ALL {
        for mut finding in check(&run) {
            debug_assert!(names.contains(&finding.rule), "{} is not listed", finding.rule);
            finding.cost = finding.cost.max(0.0).min(run.length());
            finding.share = finding.cost / run.length().max(1.0);
            let Place { span, context, time, .. } = &mut finding.place;
            if span.is_none() && context.is_none() {
                time.get_or_insert(0..run.ledger.length);
            }
            let is_plain = finding.is_plain && finding.share >= LEAST_SHARE;
            if finding.is_danger || is_plain || run.matters(finding.cost) {
                finding.advice = advice::choose(&run, &finding);
                run.found.push(finding);
            }
        }
    }
    run.found.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    let (doubts, ledger) = (doubts::of(&run), run.ledger);
    let others = if ledger.is_of_threads() { Vec::new() } else { ledger.main_workers() };
    Verdict {
        findings: run.found,
        doubts,
        path: run.path,
        efficiencies: Efficiencies::in_ledger(&ledger),
        other_workers: others.into_iter().cloned().collect(),
        communication: ledger.mpi.map(|mpi| mpi.communication),
        threads: ledger.threads,
    }
}

pub fn table(profile: &Profile, options: &Options) -> RecordBatch {
    table_of(profile, &verdict(profile, options).findings)
}

fn table_of(profile: &Profile, findings: &[Finding]) -> RecordBatch {
    let time = |finding: &Finding| {
        let of_span = finding.place.span.map(|span| placed_interval(profile, span));
        finding.place.time.clone().or(of_span)
    };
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
        .int("start_ns", |finding| time(finding).map(|time| time.start))
        .int("end_ns", |finding| time(finding).map(|time| time.end))
        .finish()
}
