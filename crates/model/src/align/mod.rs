//! Corrects clocks for offset and drift, by the rule that no message arrives before it is sent.
//!
//! That rule leaves each clock a range of places. Clocks that already lie in theirs stay, since an
//! anchor knows more than a range does. Otherwise they move to the middle. Either way, a clock's
//! error is its distance from the far side of its range, and so a bound and not an estimate.

mod bounds;
mod correction;
mod evidence;
mod exits;
mod links;
mod repair;

use perfloom_team::Team;

use crate::clock::TimeMap;
use crate::codes::{ClockMethod, Role};
use crate::ids::Id;
use crate::profile::Profile;
use crate::tables::Clock;
use crate::time::{Logged, Nanos, TIME_LIMIT};
use bounds::Bounds;
use evidence::Evidence;
use links::Links;

/// Each round of centring is made from times that the round before placed better.
const ROUNDS: usize = 3;

/// Corrects the clocks of `profile` by its messages and MPI collectives, and works out their errors.
/// It may lie in parts on the ranks of `team`.
pub fn correct_clocks(profile: &mut Profile, team: &Team) {
    // The ranks of one host share its clock.
    if profile.clocks.error.iter().all(|&error| error == 0) && team.any(!profile.call_totals.is_empty()) {
        return;
    }
    let evidence = Evidence::of(profile, team);
    let links = Links::of(&evidence);
    if links.is_empty() {
        return;
    }
    let mut clocks: Vec<Clock> = profile.clocks.rows().collect();
    let impossible = links::impossible(&evidence, &clocks);
    let is_mpi_run_off = profile.labels.role.contains(&Role::MPI_CALL)
        && (impossible > 0 || exits::disagree(&evidence, &clocks));
    if is_mpi_run_off && let Some(corrected) = exits::corrected(&evidence, &links, &clocks) {
        clocks = with_zero_at_start(profile, corrected, team);
    } else if impossible > 0 {
        let corrected = corrected(&links, clocks.clone());
        if links::impossible(&evidence, &corrected) < impossible {
            clocks = with_zero_at_start(profile, corrected, team);
        }
    }
    profile.clocks = clocks.iter().copied().collect();

    let (bounds, end) = (Bounds::of(&links, &clocks), team.combine(profile.duration(), Nanos::max));
    let first = links.references().next();
    for (at, clock) in clocks.iter_mut().enumerate().filter(|&(at, _)| links.has(at)) {
        let is_tied_to_first = Some(links.reference_of(at)) == first;
        let error = bounds.as_ref().filter(|_| is_tied_to_first).and_then(|bounds| bounds.error(at, end));
        clock.error = error.map_or(-1, |error| (error.ceil() as Nanos).min(TIME_LIMIT));
    }
    profile.clocks = clocks.iter().copied().collect();
}

fn corrected(links: &Links, mut clocks: Vec<Clock>) -> Vec<Clock> {
    let before = clocks.clone();
    repair::bring_close(links, &mut clocks);
    for _ in 0..ROUNDS {
        let Some(bounds) = Bounds::of(links, &clocks) else { break };
        for (at, clock) in clocks.iter_mut().enumerate() {
            if let Some(correction) = bounds.middle(at) {
                correction.apply(clock);
            }
        }
    }
    if !repair::push_offsets(links, &mut clocks) {
        repair::relax(links, &mut clocks);
    }
    // Clocks that exchanged no impossible message with each other have no reason to move.
    let mut is_moved = vec![false; clocks.len()];
    for link in links.iter().filter(|link| link.least_latency(&before) < 0) {
        is_moved[links.reference_of(link.sender)] = true;
    }
    let choose = |(at, clock): (usize, Clock)| match is_moved[links.reference_of(at)] {
        true => Clock { method: ClockMethod::MESSAGES, ..clock },
        false => before[at],
    };
    clocks.into_iter().enumerate().map(choose).collect()
}

/// Moves the timeline's zero, so that the corrected clocks start at zero as the old ones did.
fn with_zero_at_start(profile: &mut Profile, mut clocks: Vec<Clock>, team: &Team) -> Vec<Clock> {
    let mut first_times = vec![Logged::MAX; clocks.len()];
    let spans = profile.tracks.ids().filter_map(|track| {
        profile.spans_of(track).next().map(|span| (profile.tracks.clock[track], profile.spans.start[span]))
    });
    let points = profile.series.ids().filter_map(|series| {
        Some((profile.tracks.clock[profile.series.track[series]], profile.points_of(series).next()?.time))
    });
    let marks = profile.marks.rows().map(|mark| (profile.tracks.clock[mark.track], mark.time));
    for (clock, time) in spans.chain(points).chain(marks) {
        first_times[clock.index()] = first_times[clock.index()].min(time);
    }
    let first_times = team.combine(first_times, |earlier, later| {
        earlier.into_iter().zip(later).map(|(one, other)| one.min(other)).collect()
    });
    let earliest = |clocks: &mut dyn Iterator<Item = Clock>| {
        let used = clocks.zip(&first_times).filter(|&(_, &time)| time < Logged::MAX);
        used.map(|(clock, &time)| TimeMap::new(clock).place(time)).min().unwrap_or(0)
    };
    let (before, now) = (earliest(&mut profile.clocks.rows()), earliest(&mut clocks.iter().copied()));
    let shift = now.clamp(0, before.max(0)) - now;
    for clock in &mut clocks {
        clock.offset = clock.offset.saturating_add(shift).clamp(-TIME_LIMIT, TIME_LIMIT);
    }
    profile.frame.epoch_ns = profile.frame.epoch_ns.map(|epoch| epoch.saturating_sub(shift));
    clocks
}
