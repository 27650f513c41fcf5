//! The sections on findings and on efficiency.

use perfloom_model::Profile;

use super::page::Page;
use crate::findings::{Doubt, Finding, LEAST_SHARE, Verdict};
use crate::units::counted;

const WIDTH: usize = 110;

/// How many findings the shorter forms of the section spell out. So many more are listed by name.
const SPELLED_OUT: [usize; 3] = [1, 2, 3];
const NAMED: usize = 3;

fn wrapped(text: &str, indent: &str) -> Vec<String> {
    textwrap::wrap(text, WIDTH).iter().map(|line| format!("{indent}{line}")).collect()
}

fn doubt_lines(doubts: &[Doubt]) -> Vec<String> {
    doubts.iter().flat_map(|doubt| wrapped(&doubt.text, "")).collect()
}

/// The first `spelled_out` findings have their messages and advice.
fn finding_lines(findings: &[Finding], spelled_out: usize) -> Vec<String> {
    let (mut lines, listed) = (Vec::new(), findings.len().min(spelled_out + NAMED));
    for (number, finding) in (1..).zip(&findings[..listed]) {
        lines.push(format!("{number}. {} ({}): {}", finding.rule, finding.severity(), finding.headline()));
        if number <= spelled_out {
            lines.extend(wrapped(&finding.message, "   "));
            lines.extend(wrapped(&format!("Try: {}", finding.advice), "   "));
        }
    }
    if findings.len() > spelled_out {
        lines.push(format!("`perfloom report --all` explains all {}.", findings.len()));
    }
    lines
}

pub fn findings(profile: &Profile, verdict: &Verdict, page: &mut Page) {
    let Verdict { findings, doubts, .. } = verdict;
    if findings.is_empty() && profile.is_blank() {
        page.heading("Findings: none can be given");
        return page.line("Nothing was measured, or the flags leave none of it.");
    }
    if !findings.is_empty() {
        page.heading("Findings, the costliest first");
        let with_doubts = |spelled_out| [finding_lines(findings, spelled_out), doubt_lines(doubts)].concat();
        SPELLED_OUT.into_iter().for_each(|count| page.short_form(&with_doubts(count)));
        return with_doubts(findings.len()).iter().for_each(|line| page.line(line));
    }
    if doubts.iter().any(|doubt| doubt.is_grave) {
        page.heading("Findings: no verdict");
    } else {
        page.heading("Findings: none");
        page.line(&format!(
            "Nothing that perfloom checks for took {:.0}% of the run or more.",
            100.0 * LEAST_SHARE
        ));
    }
    doubt_lines(doubts).iter().for_each(|line| page.line(line));
}

pub fn efficiency(verdict: &Verdict, page: &mut Page) {
    let Some(figures) = verdict.efficiencies.filter(|it| it.ranks.max(it.workers) > 1) else { return };
    let (count, noun) = if figures.ranks > 1 { (figures.ranks, "rank") } else { (figures.workers, "worker") };
    page.heading(&format!(
        "Parallel efficiency: {:.2} over {}",
        figures.parallel,
        counted(count as u64, noun)
    ));
    page.line(&format!(
        "That is a load balance of {:.2} times a communication efficiency of {:.2}. The best of each is 1.",
        figures.load_balance, figures.communication
    ));
    let Some(communication) = &verdict.communication else { return };
    if let Some((serialization, transfer)) = figures.serialization.zip(figures.transfer) {
        page.line(&format!(
            "The latter is a serialization efficiency of {serialization:.2} times a transfer efficiency of {transfer:.2}."
        ));
    }
    let setup: f64 = communication.sites.iter().map(|site| site.sums.setup as f64).sum();
    let setup_share = setup / communication.rank_count as f64 / figures.length as f64;
    if setup_share >= LEAST_SHARE {
        page.line(&format!(
            "Starting and ending MPI took {:.0}% of the run, and counts as serialization; trim it off to judge the rest.",
            100.0 * setup_share
        ));
    }
}
