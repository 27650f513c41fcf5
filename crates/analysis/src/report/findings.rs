//! The sections on findings and on efficiency.

use perfloom_model::Profile;

use super::page::Page;
use crate::balance::{Balance, transfer_efficiency};
use crate::findings::{Finding, LEAST_SHARE};
use crate::mpi::Communication;
use crate::units::counted;
use crate::work::Work;

const WIDTH: usize = 100;

pub fn findings(profile: &Profile, findings: &[Finding], page: &mut Page) {
    if findings.is_empty() && profile.is_blank() {
        page.heading("Findings: none can be given");
        return page.line("Nothing was measured, or the flags leave none of it.");
    }
    if findings.is_empty() {
        page.heading("Findings: none");
        return page.line(&format!(
            "Nothing that perfloom checks for took {:.0}% of the run or more.",
            100.0 * LEAST_SHARE
        ));
    }
    page.heading("Findings, the costliest first");
    for (number, finding) in (1..).zip(findings) {
        page.line(&format!("{number}. {} ({}): {}", finding.rule, finding.severity(), finding.headline()));
        for text in [&finding.message, &format!("Try: {}", finding.advice)] {
            textwrap::wrap(text, WIDTH).iter().for_each(|line| page.line(&format!("   {line}")));
        }
    }
}

pub fn efficiency(profile: &Profile, communication: Option<&Communication>, page: &mut Page) {
    let work = Work::of(profile);
    let Some(balance) = Balance::of(&work).filter(|balance| balance.participants.len() > 1) else { return };
    let noun = if balance.heaviest().rank.is_some() { "rank" } else { "worker" };
    page.heading(&format!(
        "Parallel efficiency: {:.2} over {}",
        balance.parallel_efficiency(work.length),
        counted(balance.participants.len() as u64, noun)
    ));
    page.line(&format!(
        "That is a load balance of {:.2} times a communication efficiency of {:.2}.",
        balance.load_balance(),
        balance.communication_efficiency(work.length)
    ));
    if let Some(communication) = communication {
        let ideal_network_length = communication.ideal_network_length;
        page.line(&format!(
            "The latter is a serialization efficiency of {:.2} times a transfer efficiency of {:.2}.",
            balance.serialization_efficiency(ideal_network_length),
            transfer_efficiency(ideal_network_length, work.length)
        ));
        let setup: f64 = communication.sites.iter().map(|site| site.sums.setup as f64).sum();
        let setup_share = setup / communication.rank_count as f64 / work.length as f64;
        if setup_share >= LEAST_SHARE {
            page.line(&format!(
                "Starting and ending MPI took {:.0}% of the run, and counts as serialization; trim it off to judge the rest.",
                100.0 * setup_share
            ));
        }
    }
}
