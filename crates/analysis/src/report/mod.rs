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
mod layout;
mod openmp;
pub(crate) mod page;
mod post_mortem;
mod resources;
mod shares;
mod signals;
mod stamps;
mod time;
mod waits;

use perfloom_model::{Profile, TrackKind};

use perfloom_model::vocabulary::fact;

use crate::findings::{Verdict, verdict};
use crate::resources::{Job, most};
use crate::units::{counted, duration, fitted};
use crate::{Options, health, printable, summary};
pub use page::Section;
use page::{Page, Priority};

/// The report on one page.
pub fn text(profile: &Profile, options: &Options) -> String {
    layout::one_page(&compose(profile, options, &verdict(profile, options), true).sections)
}

pub fn whole_text(profile: &Profile, options: &Options) -> String {
    compose(profile, options, &verdict(profile, options), true).text()
}

/// For the viewer, which shows the findings and the doubts in its own way.
pub fn without_findings(profile: &Profile, options: &Options, verdict: &Verdict) -> Vec<Section> {
    compose(profile, options, verdict, false).sections
}

fn compose(profile: &Profile, options: &Options, verdict: &Verdict, has_findings: bool) -> Page {
    let jobs = crate::resources::jobs(profile);
    // A section that bears out a finding goes before those that only describe the run.
    let if_found = |rules: &[&str], otherwise| {
        if verdict.findings.iter().any(|finding| rules.contains(&finding.rule)) {
            Priority::High
        } else {
            otherwise
        }
    };
    let mut page = Page::default();
    let mut add = |priority, write: &dyn Fn(&mut Page)| {
        page.priority = priority;
        write(&mut page);
    };
    add(Priority::Essential, &|page| {
        headline(profile, &jobs, page);
        ending(profile, &jobs, page);
        shares::write(profile, verdict, page);
        if has_findings {
            findings::findings(profile, verdict, page);
        }
    });
    add(Priority::High, &|page| resources::overview(profile, &jobs, page));
    add(Priority::Medium, &|page| findings::efficiency(verdict, page));
    if let Some(communication) = &verdict.communication {
        let rules = ["load-imbalance", "serialization", "small-messages", "blocked-on-mpi", "hang"];
        add(if_found(&rules, Priority::Medium), &|page| waits::write(profile, communication, page));
    }
    let rules = ["load-imbalance", "blocked-on-locks", "serial-phase"];
    add(if_found(&rules, Priority::Medium), &|page| openmp::write(profile, page));
    add(Priority::Low, &|page| {
        resources::ranks(profile, &jobs, page);
        resources::busiest(profile, &jobs, page);
    });
    add(Priority::High, &|page| calls::write(profile, &jobs, page));
    let rules = ["idle-time", "blocked-on-io", "blocked-on-locks", "slow-stage", "idle-cores", "gil"];
    add(if_found(&rules, Priority::Medium), &|page| blocked::write(profile, &verdict.threads, page));
    let rules = ["leak", "allocation-churn", "memory-near-limit"];
    add(if_found(&rules, Priority::Medium), &|page| heap::write(profile, &jobs, page));
    let rules = ["small-io", "blocked-on-io", "text-output"];
    add(if_found(&rules, Priority::Medium), &|page| files::write(profile, page));
    add(Priority::High, &|page| {
        time::by_name(profile, page);
        algorithms::write(profile, options, page);
        stamps::tree(profile, options, page);
        stamps::marks(profile, options, page);
    });
    add(Priority::Medium, &|page| time::utilization(profile, page));
    let otherwise = if verdict.communication.is_some() { Priority::Low } else { Priority::Medium };
    add(if_found(&["critical-path"], otherwise), &|page| time::critical_path(profile, &verdict.path, page));
    add(if_found(&["slow-messages"], Priority::Low), &|page| data::messages(profile, options, page));
    add(if_found(&["slow-copies"], Priority::Low), &|page| data::copies(profile, page));
    add(if_found(&["memory-near-limit"], Priority::Low), &|page| data::memories(profile, page));
    add(Priority::Essential, &|page| losses(profile, page));
    page
}

/// What ended the job, if anything did. Of several ranks that ended alike, only the first is essential.
fn ending(profile: &Profile, jobs: &[Job], page: &mut Page) {
    let first = page.sections.len();
    last_stacks::crashes(profile, jobs, page);
    post_mortem::write(profile, jobs, page);
    killed::write(jobs, page);
    let kind = |section: &Section| section.heading.split(':').next().map(str::to_owned);
    for at in first + 1..page.sections.len() {
        if kind(&page.sections[at]) == kind(&page.sections[at - 1]) {
            page.sections[at].priority = Priority::Medium;
        }
    }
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
