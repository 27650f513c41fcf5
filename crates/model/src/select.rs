//! Narrowing a profile to some ranks, a time window and its longer calls.
//!
//! This works on the model, so that logs and their store give the same result.

use std::ops::RangeInclusive;
use std::str::FromStr;

use perfloom_team::Team;

use crate::codes::ClockMethod;
use crate::codes::TrackKind;
use crate::copy::{Destination, Filter};
use crate::ids::{Id, Maybe, Rank, TooManyRows};
use crate::profile::Profile;
use crate::tables::Clock;
use crate::time::{Logged, Nanos, TIME_LIMIT, Window};

/// Ranks written as `0,2,4-7`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RankSet(Vec<RangeInclusive<u32>>);

impl RankSet {
    pub fn contains(&self, rank: Rank) -> bool {
        self.0.iter().any(|range| range.contains(&rank.0))
    }
}

impl FromStr for RankSet {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match (first.trim().parse::<u32>(), last.trim().parse::<u32>()) {
                (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
                _ => Err(format!("'{part}' is not a rank or a rising range; write, for example, 0,2,4-7")),
            }
        };
        text.split(',').map(range).collect::<Result<_, _>>().map(Self)
    }
}

/// The part of a profile that the user asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// The window, in placed time. Placed times then count from its start.
    pub start: Option<Nanos>,
    pub stop: Option<Nanos>,
    pub ranks: Option<RankSet>,
    /// Hide the other ranks instead of dropping them, so that messages and causes still reach them.
    pub keep_other_ranks: bool,
    /// Calls shorter than this become part of their caller.
    pub call_threshold: Nanos,
    /// Leave each rank on its own clock.
    pub unaligned: bool,
}

/// Narrowing gives spans new ids, which the rows of other parts could not follow.
const NARROWED_BY_ONE: &str =
    "rank 0 holds all of this run in order to narrow it, as its ranks refer to each other";

impl Selection {
    fn trims(&self) -> bool {
        self.start.is_some() || self.stop.is_some()
    }

    fn drops_rows(&self) -> bool {
        self.trims() || self.ranks.is_some() || self.call_threshold > 0
    }

    /// As [`Selection::apply`], for a profile that lies in parts. The second value is a note for the user.
    pub fn apply_to_part(
        &self,
        part: Profile,
        team: &Team,
    ) -> Result<(Profile, Option<&'static str>), TooManyRows> {
        let needs_whole = self.drops_rows() && !team.is_alone() && team.any(part.refers_to_other_parts());
        let mut part = self.apply(if needs_whole { part.gathered(team)? } else { part })?;
        // Each part has ended the window with its own rows.
        part.frame.window_ns = team.combine(part.frame.window_ns, Option::max);
        Ok((part, needs_whole.then_some(NARROWED_BY_ONE)))
    }

    pub fn apply(&self, mut profile: Profile) -> Result<Profile, TooManyRows> {
        if self.unaligned {
            profile.clocks = profile.clocks.rows().map(unaligned).collect();
        }
        if !self.drops_rows() {
            return Ok(profile);
        }

        let mut filter = Filter { call_threshold: self.call_threshold, ..Filter::everything(&profile) };
        if let Some(ranks) = &self.ranks {
            self.choose_ranks(ranks, &mut profile, &mut filter);
        }
        if self.trims() {
            self.choose_window(&mut profile, &mut filter);
        }
        let mut selected = Destination::default();
        selected.copy(&profile, &filter);
        selected.builder.frame = profile.frame.clone();
        drop(profile);
        selected.builder.finish()
    }

    fn choose_window(&self, profile: &mut Profile, filter: &mut Filter) {
        for (track, window) in profile.tracks.ids().zip(&mut filter.tracks) {
            let map = profile.time_map(track);
            let start = self.start.map_or(Logged::MIN, |time| map.logged(time));
            let end = self.stop.map_or(Logged::MAX, |time| map.logged(time));
            *window = window.map(|_| Window { start, end });
        }

        let duration = profile.duration();
        let start = self.start.unwrap_or(0).clamp(0, TIME_LIMIT);
        let stop = self.stop.map_or(duration, |stop| stop.clamp(0, duration)).max(start);
        let earlier_trim = profile.frame.window_ns.map_or(0, |(start, _)| start);
        let on_timeline = |time: Nanos| (earlier_trim + time).min(TIME_LIMIT);
        profile.frame.window_ns = Some((on_timeline(start), on_timeline(stop)));
        if profile.has_untimed_costs() {
            let note = "these call paths have costs without times, so the trim narrows only their traces";
            profile.frame.notes.push(note.to_owned());
        }
    }

    /// A channel is chosen if either end is. A track that only holds chosen ones stays, hidden
    /// unless it is a host.
    fn choose_ranks(&self, ranks: &RankSet, profile: &mut Profile, filter: &mut Filter) {
        let tracks = &profile.tracks;
        let is_chosen = |rank: Maybe<Rank>| rank.get().is_some_and(|rank| ranks.contains(rank));
        let chosen: Vec<bool> = tracks.rows().map(|row| is_chosen(row.rank) || is_chosen(row.peer)).collect();
        let mut needed = chosen.clone();
        for track in tracks.ids().rev() {
            if let Some(parent) = tracks.parent[track].get() {
                needed[parent.index()] |= needed[track.index()];
            }
        }
        let hidden = tracks.rows().enumerate().map(|(at, row)| {
            let shown = chosen[at] || (needed[at] && row.kind == TrackKind::HOST);
            row.hidden | u8::from(!shown)
        });
        profile.tracks.hidden = hidden.collect();

        if !self.keep_other_ranks {
            for (window, needed) in filter.tracks.iter_mut().zip(needed) {
                window.take_if(|_| !needed);
            }
            filter.clocks = profile.clocks.rank.iter().map(|&rank| ranks.contains(rank)).collect();
        }
    }
}

fn unaligned(clock: Clock) -> Clock {
    let was_moved = clock.offset != 0 || clock.drift != 0.0 || clock.method != ClockMethod::AS_LOGGED;
    if was_moved { Clock { origin: clock.origin, ..Clock::as_logged(clock.rank) } } else { clock }
}
