//! Sets the clocks of MPI ranks by offsets alone, so that the ranks leave their barriers together.
//!
//! The middle of a clock's range is no good guess there. A rank that is always late leaves that range wide open on one
//! side, and the middle would turn half of every wait into transfer.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::evidence::{Evidence, Member};
use super::links::Links;
use super::repair;
use crate::clock::TimeMap;
use crate::codes::ClockMethod;
use crate::ids::Id;
use crate::tables::Clock;
use crate::time::Nanos;

/// Ranks that mostly leave a barrier further apart than this have clocks that disagree.
const MOST_EXIT_LAG: Nanos = 1_000_000;

/// For each clock, how much later than the first member it leaves the largest barriers and all-reduces, by the median.
fn exit_lags(evidence: &Evidence, clocks: &[Clock]) -> Vec<Nanos> {
    let team = evidence.team;
    let usable = || evidence.synchronizations().filter(|members| members.iter().all(|it| it.is_blocking));
    let exit = |member: &Member| TimeMap::new(clocks[member.clock.index()]).place(member.exit);
    let largest = usable().map(|members| (members.len(), Reverse(members[0].clock))).max();
    let first_clock = team.combine(largest, Option::max).map(|(_, Reverse(clock))| clock);

    let lags = usable().filter(|members| Some(members[0].clock) == first_clock).flat_map(|members| {
        members[1..].iter().map(|member| (member.clock.index(), exit(member) - exit(&members[0])))
    });
    let mut lags = team.deliver(lags.map(|(clock, lag)| (clock % team.size(), (clock, lag))));
    lags.par_sort_unstable();
    let own_medians = lags.chunk_by(|one, other| one.0 == other.0).map(|lags| lags[lags.len() / 2]);
    let mut medians = vec![0; clocks.len()];
    for (clock, median) in team.concatenate(own_medians.collect()) {
        medians[clock] = median;
    }
    medians
}

/// Whether the exits show that a clock is off, where nothing else bounds its error.
pub fn disagree(evidence: &Evidence, clocks: &[Clock]) -> bool {
    let lags = exit_lags(evidence, clocks);
    clocks.iter().zip(lags).any(|(clock, lag)| clock.error < 0 && lag.abs() > MOST_EXIT_LAG)
}

/// The corrected clocks, or `None` if no offsets make every message possible.
pub fn corrected(evidence: &Evidence, links: &Links, before: &[Clock]) -> Option<Vec<Clock>> {
    let mut clocks = before.to_vec();
    repair::bring_close(links, &mut clocks);
    let lags = exit_lags(evidence, &clocks);
    clocks.iter_mut().zip(lags).for_each(|(clock, lag)| repair::shift(clock, -lag));
    if !repair::push_offsets(links, &mut clocks) {
        return None;
    }
    for &clock in &links.order {
        clocks[clock].method = ClockMethod::MESSAGES;
    }
    Some(clocks)
}
