//! No rank made progress until the input ended, and some were still inside an MPI call.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use perfloom_model::*;

use crate::findings::finding::{Finding, Place};
use crate::findings::run::Run;
use crate::graph::{Lane, Stop, StopKind};
use crate::mpi::call_sites::{Site, site_of};
use crate::units::counted;

/// A run that is ended within this time of its last progress may just have been in a long call.
const LEAST_STILLNESS: Nanos = 1_000_000_000;

const PLACES_LISTED: usize = 3;
const RANKS_LISTED: usize = 4;

const ADVICE: &str = "Look for receives that no send matches, for ranks that all send or all receive first, and for \
    collectives that not every rank calls in the same order. MPI_Sendrecv and non-blocking calls cannot block each other.";

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(mpi) = &run.ledger.mpi else { return Vec::new() };
    let (profile, graph) = (run.profile, &mpi.graph);
    let open_call = |lane: &Lane| {
        let last_call = graph.stops[lane.stops.clone()].iter().rfind(|stop| stop.call.get().is_some());
        last_call.copied().filter(|stop| stop.kind == StopKind::Unfinished)
    };
    let last_progress =
        |lane: &Lane| open_call(lane).map_or(graph.stops[lane.last_stop()].end, |stop| stop.start);
    let still_since = graph.lanes.iter().map(last_progress).max().unwrap_or(0);
    let open_calls: Vec<Stop> = graph.calling_lanes(profile).into_iter().filter_map(open_call).collect();
    let still_until = open_calls.iter().map(|stop| stop.end).max().unwrap_or(0);
    let stillness = still_until - still_since;
    if stillness < LEAST_STILLNESS {
        return Vec::new();
    }

    let mut by_site: BTreeMap<Site, Vec<SpanId>> = BTreeMap::new();
    for call in open_calls.iter().filter_map(|stop| stop.call.get()) {
        by_site.entry(site_of(profile, call)).or_default().push(call);
    }
    let mut places = Vec::from_iter(by_site);
    places.sort_by_key(|(_, calls)| (Reverse(calls.len()), calls[0]));
    let mut message = format!("No rank made progress in the last {}.", run.share(stillness as f64));
    for (site, calls) in places.iter().take(PLACES_LISTED) {
        message += &format!(" {} stuck in {}.", ranks_were(profile, calls), run.call_site(site));
    }
    if places.len() > PLACES_LISTED {
        message += " `perfloom table wait-states` has the other ranks.";
    }
    let place = Place::span(profile, places[0].1[0]).during(still_since..still_until);
    vec![Finding::new("hang", stillness as f64, place, message, ADVICE)]
}

/// Words the ranks of `calls`, as in `Rank 3 was` or `Ranks 0, 1 were`.
fn ranks_were(profile: &Profile, calls: &[SpanId]) -> String {
    let mut ranks: Vec<Rank> =
        calls.iter().filter_map(|&call| profile.tracks.rank[profile.spans.track[call]].get()).collect();
    ranks.sort_unstable();
    ranks.dedup();
    match ranks[..] {
        [] => "A thread was".to_owned(),
        [rank] => format!("Rank {rank} was"),
        [ref others @ .., last] if ranks.len() <= RANKS_LISTED => {
            let others: Vec<String> = others.iter().map(Rank::to_string).collect();
            format!("Ranks {} and {last} were", others.join(", "))
        }
        [first, ..] => format!("{}, from rank {first} on, were", counted(ranks.len() as u64, "rank")),
    }
}
