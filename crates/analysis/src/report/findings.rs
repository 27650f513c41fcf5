//! The sections on findings and on efficiency.

use perfloom_model::{Nanos, Profile};

use super::page::Page;
use crate::findings::{Finding, LEAST_SHARE};
use crate::units::{counted, duration};
use crate::work::{Balance, Work};

const WIDTH: usize = 100;

pub fn findings(findings: &[Finding], page: &mut Page) {
    if findings.is_empty() {
        page.heading("Findings: none");
        return page
            .line(&format!("No fault that the rules know cost {:.0}% of the run.", 100.0 * LEAST_SHARE));
    }
    page.heading("Findings, the costliest first");
    for (number, finding) in (1..).zip(findings) {
        let (cost, percent) = (duration(finding.cost as Nanos), 100.0 * finding.share);
        page.line(&format!(
            "{number}. {} ({}): costs {cost}, {percent:.0}% of the run",
            finding.rule,
            finding.severity()
        ));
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
