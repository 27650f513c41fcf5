//! The one-page verdict for a terminal. A section appears only if the profile has its data.

mod algorithms;
mod blocked;
pub(crate) mod call_words;
mod calls;
mod data;
mod debug_info;
mod files;
mod findings;
mod heap;
mod hot_lines;
mod killed;
mod last_stacks;
mod openmp;
pub(crate) mod page;
mod post_mortem;
mod resources;
mod signals;
mod stamps;
mod time;
mod waits;

use perfloom_model::{Profile, TrackKind};

use perfloom_model::vocabulary::fact;

use crate::findings::{Finding, Verdict, verdict};
use crate::resources::{Job, most};
use crate::units::{counted, duration, fitted};
use crate::{Options, health, printable, summary};
use page::Page;
pub use page::Section;

pub fn text(profile: &Profile, options: &Options) -> String {
    let verdict = verdict(profile, options);
    compose(profile, options, &verdict, Some(&verdict.findings)).text()
}

/// For the viewer, which shows the findings in its own way.
pub fn without_findings(profile: &Profile, options: &Options, verdict: &Verdict) -> Vec<Section> {
    compose(profile, options, verdict, None).sections
}

fn compose(profile: &Profile, options: &Options, verdict: &Verdict, found: Option<&[Finding]>) -> Page {
    let mut page = Page::default();
    let jobs = crate::resources::jobs(profile);
    headline(profile, &jobs, &mut page);
    if let Some(found) = found {
        findings::findings(profile, found, &mut page);
    }
    last_stacks::crashes(profile, &jobs, &mut page);
    post_mortem::write(profile, &jobs, &mut page);
    killed::write(&jobs, &mut page);
    resources::overview(profile, &jobs, &mut page);
    findings::efficiency(profile, verdict.communication.as_ref(), &mut page);
    if let Some(communication) = &verdict.communication {
        waits::write(profile, communication, &mut page);
    }
    openmp::write(profile, &mut page);
    resources::ranks(profile, &jobs, &mut page);
    resources::busiest(profile, &jobs, &mut page);
    calls::write(profile, &jobs, &mut page);
    heap::write(profile, &jobs, &mut page);
    files::write(profile, &mut page);
    time::by_name(profile, &mut page);
    algorithms::write(profile, options, &mut page);
    stamps::tree(profile, options, &mut page);
    stamps::marks(profile, options, &mut page);
    time::utilization(profile, &mut page);
    time::critical_path(profile, &verdict.path, &mut page);
    data::messages(profile, options, &mut page);
    data::copies(profile, &mut page);
    data::memories(profile, &mut page);
    losses(profile, &mut page);
    page
}

fn headline(profile: &Profile, jobs: &[Job], page: &mut Page) {
    let hosts: Vec<_> =
        profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::HOST).collect();
    let place = match hosts[..] {
        [] => String::new(),
        [host] => format!(" on {}", profile.track_name(host)),
        _ => format!(" on {}", counted(hosts.len() as u64, "host")),
    };
    let trim =
        profile.frame.window_ns.map(|(start, _)| format!(" from {} on", duration(start))).unwrap_or_default();
    let nonzero = |count: usize, noun| (count > 0).then(|| counted(count as u64, noun));
    let parts = [
        Some(profile.duration())
            .filter(|&time| time > 0 || profile.contexts.is_empty())
            .map(|time| duration(time) + &trim),
        Some(counted(profile.ranks().len() as u64, "rank") + &place),
        nonzero(summary::span_count(profile), "span"),
        nonzero(profile.marks.len(), "stamp"),
        nonzero(profile.samples.len(), "sample"),
        most(jobs, |job| job.number(fact::EXIT_CODE))
            .filter(|&code| code != 0.0 || most(jobs, |job| job.number(fact::EXIT_SIGNAL)).is_none())
            .map(|code| format!("exit code {code}")),
        most(jobs, |job| job.number(fact::EXIT_UNKNOWN)).map(|_| "exit status unknown".to_owned()),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    page.heading(&format!("{}: {}", profile.frame.formats.join(" + "), parts.join(", ")));
    if let Some(command) = profile.facts_named(fact::COMMAND).find_map(|(_, value)| value.as_text()) {
        page.line(&fitted(command, 110));
    }
}

fn losses(profile: &Profile, page: &mut Page) {
    let kinds = health::by_kind(profile);
    if !kinds.is_empty() {
        page.alarm("Health");
    }
    for kind in kinds {
        let description = printable(&profile.strings[kind.first.description]);
        page.line(&format!("{} x {description}; in {}", kind.first.count, kind.source(profile)));
    }
}
