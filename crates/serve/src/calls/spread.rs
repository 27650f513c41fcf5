//! The costs of a tree's slots on each thread.

use perfloom_model::*;
use serde::Serialize;

use super::tree::Tree;
use crate::scene::listing_order;
use crate::tiles::json;

fn sampled_in_order(profile: &Profile) -> Vec<TrackId> {
    let mut tracks: Vec<TrackId> = profile.sampled_tracks().collect();
    tracks.sort_by_cached_key(|&track| listing_order(profile, track));
    tracks
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Thread<'a> {
    name: &'a str,
    rank: Option<u32>,
}

/// The threads that the other answers have a value for.
pub fn threads(profile: &Profile) -> Vec<u8> {
    let thread = |track| Thread {
        name: profile.track_name(track),
        rank: profile.tracks.rank[track].get().map(|rank| rank.0),
    };
    json(&sampled_in_order(profile).into_iter().map(thread).collect::<Vec<_>>())
}

/// Each thread's cost in some ranges of slots. `bounds` ascend, and are the start and the end of each range in turn.
pub fn sums_by_thread(profile: &Profile, tree: &Tree, bounds: &[u32]) -> Vec<f64> {
    let is_inside = |slot: u32| bounds.partition_point(|&bound| bound <= slot) % 2 == 1;
    let sum = |track| {
        let costs = profile.costs_in(track, tree.metric);
        costs.filter(|&(context, _)| is_inside(tree.slot(context))).fold(0.0, |sum, (_, cost)| sum + cost)
    };
    sampled_in_order(profile).into_iter().map(sum).collect()
}

/// The slots in which one thread has a cost.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ThreadCosts {
    /// Differences from the slot before.
    slots: Vec<u32>,
    costs: Vec<f64>,
}

/// For a page that has no server to ask. The costs are placed as `coarse` has them, which is `tree` or a part of it,
/// and are numbered as the slots of `tree`.
pub fn costs_by_thread(profile: &Profile, tree: &Tree, coarse: &Tree) -> Vec<ThreadCosts> {
    let slot = |context| {
        let slot = coarse.slot(context);
        tree.slot(coarse.context_of(slot)) + slot % 2
    };
    let of_thread = |track| {
        let mut placed =
            Vec::from_iter(profile.costs_in(track, tree.metric).map(|(at, cost)| (slot(at), cost)));
        placed.sort_by_key(|&(slot, _)| slot);
        let (mut thread, mut before) = (ThreadCosts::default(), 0);
        for run in placed.chunk_by(|a, b| a.0 == b.0) {
            thread.slots.push(run[0].0 - std::mem::replace(&mut before, run[0].0));
            thread.costs.push(run.iter().map(|&(_, cost)| cost).sum());
        }
        thread
    };
    sampled_in_order(profile).into_iter().map(of_thread).collect()
}
