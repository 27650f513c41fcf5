//! Corrects clocks for offset and drift, by the rule that no message arrives before it is sent.
//!
//! That rule leaves each clock a range of places. Clocks that already lie in theirs stay, since an
//! anchor knows more than a range does. Otherwise they move to the middle. Either way, a clock's
//! error is its distance from the far side of its range, and so a bound and not an estimate.

mod bounds;
mod links;
mod repair;

use crate::*;
use bounds::Bounds;
use links::Links;

/// Real clocks drift by parts in ten thousand. The bounds assume no more than this.
const DRIFT_LIMIT: f64 = 0.01;

/// Each round of centring is made from times that the round before placed better.
const ROUNDS: usize = 3;

/// Placing a time rounds it, at both ends of a message.
const ROUNDING: f64 = 2.0;

/// Corrects the clocks of `profile` by its messages, and works out their errors.
pub fn correct_clocks(profile: &mut Profile) {
    let links = Links::of(profile);
    if links.is_empty() {
        return;
    }
    let mut clocks: Vec<Clock> = profile.clocks.rows().collect();
    let impossible = links::impossible(profile, &clocks);
    if impossible > 0 {
        let corrected = corrected(&links, clocks.clone());
        if links::impossible(profile, &corrected) < impossible {
            clocks = restarted(profile, corrected);
        }
    }
    set_clocks(profile, &clocks);

    let (bounds, end) = (Bounds::of(&links, &clocks), profile.duration());
    let first = links.references().next();
    for (at, clock) in clocks.iter_mut().enumerate().filter(|&(at, _)| links.has(at)) {
        let is_tied_to_first = Some(links.reference_of(at)) == first;
        let error = bounds.as_ref().filter(|_| is_tied_to_first).and_then(|bounds| bounds.error(at, end));
        clock.error = error.map_or(-1, |error| (error.ceil() as Nanos).min(TIME_LIMIT));
    }
    set_clocks(profile, &clocks);
}

fn set_clocks(profile: &mut Profile, clocks: &[Clock]) {
    let mut draft = ClockDraft::default();
    for &clock in clocks {
        draft.push(clock);
    }
    profile.clocks = draft.finish();
}

fn corrected(links: &Links, mut clocks: Vec<Clock>) -> Vec<Clock> {
    let before = clocks.clone();
    repair::bring_close(links, &mut clocks);
    for _ in 0..ROUNDS {
        let Some(bounds) = Bounds::of(links, &clocks) else { break };
        for (at, clock) in clocks.iter_mut().enumerate() {
            bounds.middle(at).into_iter().for_each(|line| line.apply(clock));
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
fn restarted(profile: &mut Profile, mut clocks: Vec<Clock>) -> Vec<Clock> {
    let mut first_times = vec![Nanos::MAX; clocks.len()];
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
    let earliest = |clocks: &mut dyn Iterator<Item = Clock>| {
        let used = clocks.zip(&first_times).filter(|&(_, &time)| time < Nanos::MAX);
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

/// A correction: a placed time `t` moves by `shift + slope * (t - pivot)`.
#[derive(Clone, Copy, Debug, Default)]
struct Line {
    pivot: Nanos,
    shift: f64,
    slope: f64,
}

impl Line {
    fn apply(self, clock: &mut Clock) {
        let drift = (clock.drift + self.slope * (1.0 + clock.drift)).clamp(-DRIFT_LIMIT, DRIFT_LIMIT);
        // Whatever the drift came to, the time at the pivot moves by `shift`.
        let logged = TimeMap::new(*clock).logged(self.pivot);
        let moved = (self.shift - (drift - clock.drift) * logged as f64).round() as Nanos;
        clock.offset = clock.offset.saturating_add(moved).clamp(-TIME_LIMIT, TIME_LIMIT);
        clock.drift = drift;
    }
}
