//! The sections on findings and on efficiency.

use perfloom_model::Profile;

use super::page::Page;
use crate::findings::{Finding, LEAST_SHARE};
use crate::units::counted;
use crate::work::{Balance, Work};

const WIDTH: usize = 100;

pub fn findings(profile: &Profile, findings: &[Finding], page: &mut Page) {
    if findings.is_empty() && profile.is_blank() {
        page.heading("Findings: none can be given");
        return page.line("Nothing was measured, or the flags leave none of it.");
    }
    if findings.is_empty() {
        page.heading("Findings: none");
        return page
            .line(&format!("No fault that the rules know cost {:.0}% of the run.", 100.0 * LEAST_SHARE));
    }
    page.heading("Findings, the costliest first");
    for (number, finding) in (1..).zip(findings) {
        page.line(&format!("{number}. {} ({}): {}", finding.rule, finding.severity(), finding.headline()));
        for text in [&finding.message, &format!("Try: {}", finding.advice)] {
            textwrap::wrap(text, WIDTH).iter().for_each(|line| page.line(&format!("   {line}")));
        }
    }
}

pub fn efficiency(profile: &Profile, page: &mut Page) {
    let work = Work::of(profile);
    let Some(balance) = Balance::of(&work).filter(|balance| balance.parties.len() > 1) else { return };
    let noun = if balance.heaviest().rank.is_some() { "rank" } else { "worker" };
    page.heading(&format!(
        "Parallel efficiency: {:.2} over {}",
        balance.parallel_efficiency(work.length),
        counted(balance.parties.len() as u64, noun)
    ));
    page.line(&format!(
        "That is a load balance of {:.2} times a communication efficiency of {:.2}.",
        balance.load_balance(),
        balance.communication_efficiency(work.length)
    ));
}
