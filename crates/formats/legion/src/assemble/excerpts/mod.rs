//! Divides the assembly of a run among the ranks of a team.
//!
//! Each rank owns a stretch of the tracks. It gets everything on those, from whichever log has it, and borrows the
//! spans and events that these refer to. All of it keeps the order that it has in the whole run. So the same
//! assembly gives the own spans the same rows as it does in one process.

mod holdings;
mod needs;

use std::mem::take;
use std::ops::Range;

use perfloom_model::*;
use perfloom_team::Team;
use serde::{Deserialize, Serialize};

use super::run::Run;
use super::tracks::Tracks;
use crate::gather::{Activity, Machine};
use holdings::{Holdings, Kind};

/// For each track, the rank of the team that owns it. They ascend.
pub struct Owners(Vec<usize>);

impl Owners {
    /// A track goes with the log on whose clock it is. If that is absent, it goes with the log before.
    pub fn of(builder: &Builder, machines: &[Machine], team: &Team) -> Self {
        let holders =
            (0..team.size()).flat_map(|rank| team.share_of(rank, machines.len()).map(move |_| rank));
        let holders = Vec::from_iter(holders);
        let owner = |clock: &ClockId| {
            let rank = builder.clocks.rank[clock.index()];
            holders[machines.partition_point(|machine| machine.rank <= rank).saturating_sub(1)]
        };
        Self(builder.tracks.clock.iter().map(owner).collect())
    }

    pub fn tracks_of(&self, rank: usize) -> Range<TrackId> {
        let first_of = |rank: usize| TrackId::new(self.0.partition_point(|&owner| owner < rank));
        first_of(rank)..first_of(rank + 1)
    }

    fn of_track(&self, track: TrackId) -> usize {
        self.0[track.index()]
    }
}

/// It is the same on all ranks that have the span. Spans are added to a builder in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SpanName {
    kind: Kind,
    holder: u32,
    position: u32,
}

/// Replaces what this rank has read by what it needs. It returns the name of each span that it will then build.
pub fn exchange(
    run: &mut Run,
    activities: &mut Vec<Activity>,
    tracks: &Tracks,
    owners: &Owners,
    detail: Detail,
    team: &Team,
) -> Vec<SpanName> {
    let holdings = Holdings::take_from(run, take(activities));
    let owner_of = |unit| holdings.track_of(unit, tracks, &run.catalog).map(|track| owners.of_track(track));
    let chosen = needs::choose(&holdings, run, owner_of, detail, team);
    let excerpts = chosen.into_iter().enumerate().map(|(rank, mut units)| {
        let excerpt = holdings.excerpt(&units, |item| owner_of(item) == Some(rank));
        units.retain(|unit| unit.kind.is_span());
        (excerpt, units)
    });
    let excerpts = excerpts.collect();
    drop(holdings);

    let mut names = Vec::new();
    for ((excerpt, spans), holder) in team.exchange(excerpts).into_iter().zip(0..) {
        names.extend(spans.into_iter().map(|unit| SpanName {
            kind: unit.kind,
            holder,
            position: unit.position,
        }));
        activities.push(excerpt.add_to(run));
    }
    names.sort();
    names
}

/// Finishes the profile, and leaves only references where it had borrowed spans.
pub fn finish_part(
    builder: Builder,
    names: Vec<SpanName>,
    owners: &Owners,
    team: &Team,
) -> Result<Profile, TooManyRows> {
    let (profile, final_id) = builder.finish_with_span_ids()?;
    let own = profile.spans_of_tracks(owners.tracks_of(team.rank()));
    let spans = ids(0..names.len()).map(|span: SpanId| (final_id(span), names[span.index()]));
    let mut borrowed = Vec::from_iter(spans.filter(|(span, _)| !own.contains(&span.index())));
    borrowed.sort_unstable();
    let questions = Vec::from_iter(
        borrowed.into_iter().map(|(span, name)| (owners.of_track(profile.spans.track[span]), name)),
    );
    profile.into_part(own, team, move |in_whole| {
        team.ask(questions, |name| {
            in_whole(final_id(SpanId::new(names.partition_point(|&other| other < name))))
        })
    })
}
