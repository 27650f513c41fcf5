//! Sets the clocks of MPI ranks by offsets alone, so that the ranks leave their barriers together.
//!
//! The middle of a clock's range is no good guess there. A rank that is always late leaves that range wide open on one
//! side, and the middle would turn half of every wait into transfer.

use super::links::Links;
use super::repair;
use crate::clock::TimeMap;
use crate::codes::ClockMethod;
use crate::ids::Id;
use crate::operations::Operations;
use crate::profile::Profile;
use crate::tables::Clock;
use crate::time::Nanos;

/// Ranks that mostly leave a barrier further apart than this have clocks that disagree.
const MOST_EXIT_LAG: Nanos = 1_000_000;

/// For each clock, how much later than the first member it leaves the largest barriers and all-reduces, by the median.
fn exit_lags(profile: &Profile, operations: &Operations, clocks: &[Clock]) -> Vec<Nanos> {
    let Profile { collectives, spans, .. } = profile;
    let is_blocking = |&row: &u32| collectives.completed_in[row as usize].get().is_none();
    let usable = || operations.synchronizing(profile).filter(|rows| rows.iter().all(is_blocking));
    let clock_of = |row: u32| profile.clock_of(collectives.span[row as usize]).index();
    let exit =
        |row: u32| TimeMap::new(clocks[clock_of(row)]).place(spans.end[collectives.span[row as usize]]);

    let mut lags = vec![Vec::new(); clocks.len()];
    if let Some(largest) = usable().max_by_key(|rows| rows.len()) {
        for rows in usable().filter(|rows| clock_of(rows[0]) == clock_of(largest[0])) {
            rows[1..].iter().for_each(|&row| lags[clock_of(row)].push(exit(row) - exit(rows[0])));
        }
    }
    let median = |mut lags: Vec<Nanos>| match lags.len() {
        0 => 0,
        count => *lags.select_nth_unstable(count / 2).1,
    };
    lags.into_iter().map(median).collect()
}

/// Whether the exits show that a clock is off, where nothing else bounds its error.
pub fn disagree(profile: &Profile, operations: &Operations, clocks: &[Clock]) -> bool {
    let lags = exit_lags(profile, operations, clocks);
    clocks.iter().zip(lags).any(|(clock, lag)| clock.error < 0 && lag.abs() > MOST_EXIT_LAG)
}

/// The corrected clocks, or `None` if no offsets make every message possible.
pub fn corrected(
    profile: &Profile,
    operations: &Operations,
    links: &Links,
    before: &[Clock],
) -> Option<Vec<Clock>> {
    let mut clocks = before.to_vec();
    repair::bring_close(links, &mut clocks);
    let lags = exit_lags(profile, operations, &clocks);
    clocks.iter_mut().zip(lags).for_each(|(clock, lag)| repair::shift(clock, -lag));
    if !repair::push_offsets(links, &mut clocks) {
        return None;
    }
    for &clock in &links.order {
        clocks[clock].method = ClockMethod::MESSAGES;
    }
    Some(clocks)
}
