//! The section on who waited for whom in MPI.

use perfloom_model::*;

use super::page::{Page, share};
use crate::graph::WaitKind;
use crate::mpi::Communication;
use crate::mpi::call_sites::Sums;
use crate::mpi::wait_states::{Circumstances, Group, grouped};
use crate::units::{count, counted, duration, fitted_name, percent};

const TOP: usize = 5;
const FUNCTION_WIDTH: usize = 48;

/// What the wait states of one row have in common. Ranks are left out, as a large run has thousands of pairs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pattern {
    kind: WaitKind,
    call: StrId,
    cause_function: StrId,
}

impl Pattern {
    fn of(wait: &Circumstances) -> Self {
        Self { kind: wait.kind, call: wait.call, cause_function: wait.cause_function }
    }
}

pub fn write(profile: &Profile, communication: &Communication, page: &mut Page) {
    let mut all = Sums::default();
    communication.sites.iter().for_each(|site| all.add(&site.sums));
    page.heading(&format!(
        "MPI: {} in {}, summed over ranks",
        duration(all.total),
        counted(all.count, "call")
    ));
    let other = all.total.saturating_sub(all.wait).saturating_sub(all.transfer).saturating_sub(all.setup);
    let parts = [
        ("waiting", all.wait),
        ("transfer", all.transfer),
        ("starting and ending", all.setup),
        ("other", other),
    ];
    let shares = parts.iter().filter(|(_, time)| *time > 0);
    let shares: Vec<String> = shares
        .map(|(name, time)| format!("{name} {}", share(percent(*time as f64, all.total as f64))))
        .collect();
    if !shares.is_empty() {
        page.line(&shares.join(", "));
    }
    if communication.share_not_kept > 0.0 {
        page.line(&format!(
            "Single calls were kept for {} of the run, and the waits are estimated from those. Counts and times \
             are exact. PERFLOOM_MPI_EVENT_KIB keeps more.",
            share(100.0 * (1.0 - communication.share_not_kept))
        ));
    }

    let states = &communication.wait_states;
    let patterns = grouped(states, |wait| Some(Pattern::of(wait)));
    if patterns.is_empty() {
        return;
    }
    let row = |pattern: &Group<Pattern>| {
        let ranks = |rank_of: fn(&Circumstances) -> Maybe<Rank>| {
            rank_words(&grouped(states, |wait| {
                rank_of(wait).get().filter(|_| Pattern::of(wait) == pattern.key)
            }))
        };
        [
            duration(pattern.waiting.time),
            count(pattern.waiting.count),
            pattern.key.kind.name().to_owned(),
            profile.strings[pattern.key.call].to_owned(),
            ranks(|wait| wait.rank),
            ranks(|wait| wait.cause_rank),
            fitted_name(&profile.strings[pattern.key.cause_function], FUNCTION_WIDTH),
        ]
    };
    let titles = ["wait", "count", "<kind", "<in", "<on", "<caused by", "<running"];
    page.table(titles, patterns.iter().take(TOP).map(row));
    page.rest(patterns.len(), TOP, "wait-states");
}

/// The rank with the most time comes first in `ranks`.
fn rank_words(ranks: &[Group<Rank>]) -> String {
    match ranks {
        [] => String::new(),
        [only] => format!("rank {}", only.key),
        [most, others @ ..] => format!("rank {} and {} more", most.key, count(others.len() as u64)),
    }
}
