//! Which lines allocate and hold a job's memory.

mod growth;
mod sites;

use arrow_array::RecordBatch;
use foldhash::HashMap;
use perfloom_model::*;

use crate::table::Table;
pub use growth::{Growth, level_at, steady_growths};
pub use sites::{Site, Sites};

/// What one site allocated and held.
#[derive(Clone, Copy)]
pub struct Allocations {
    pub site: Site,
    pub allocated: f64,
    /// How many blocks that was, which a database does not say.
    pub blocks: f64,
    pub peak: f64,
    pub live: f64,
}

impl Allocations {
    pub fn none(site: Site) -> Self {
        Self { site, allocated: 0.0, blocks: 0.0, peak: 0.0, live: 0.0 }
    }
}

/// The sums of each site over `tracks`, in no order but always the same.
pub fn by_site(
    profile: &Profile,
    sites: &Sites,
    tracks: impl IntoIterator<Item = TrackId>,
) -> Vec<Allocations> {
    sums_by(profile, sites, tracks, |site| site.key(profile))
}

/// The same, with sites apart whose nearest callers differ.
pub fn by_path(
    profile: &Profile,
    sites: &Sites,
    tracks: impl IntoIterator<Item = TrackId>,
) -> Vec<Allocations> {
    sums_by(profile, sites, tracks, |site| (site.key(profile), site.callers(profile)))
}

fn sums_by<K: Eq + std::hash::Hash>(
    profile: &Profile,
    sites: &Sites,
    tracks: impl IntoIterator<Item = TrackId>,
    key: impl Fn(Site) -> K,
) -> Vec<Allocations> {
    let Some(metrics) = profile.heap_metrics() else { return Vec::new() };
    let (mut all, mut by_key, mut by_place) = (Vec::new(), HashMap::default(), HashMap::default());
    let mut add = |context, change: &dyn Fn(&mut Allocations)| {
        let site = sites.of(context);
        let position = *by_place.entry(site.place).or_insert_with(|| {
            *by_key.entry(key(site)).or_insert_with(|| {
                all.push(Allocations::none(site));
                all.len() - 1
            })
        });
        change(&mut all[position]);
    };
    for track in tracks {
        profile.costs_in(track, metrics.peak).for_each(|(at, bytes)| add(at, &|sums| sums.peak += bytes));
        profile.costs_in(track, metrics.live).for_each(|(at, bytes)| add(at, &|sums| sums.live += bytes));
        profile
            .costs_in(track, metrics.allocated)
            .for_each(|(at, bytes)| add(at, &|sums| sums.allocated += bytes));
        for change in profile.heap_changes_of(track).map(|row| profile.heap_changes.get(row)) {
            add(change.context, &|sums| sums.blocks += change.allocations as f64);
        }
    }
    all.retain(|sums| sums.allocated > 0.0 || sums.peak > 0.0 || sums.live > 0.0);
    all
}

/// The sum of one of the heap's metrics over `tracks`.
pub fn total(profile: &Profile, tracks: &[TrackId], metric: MetricId) -> f64 {
    tracks.iter().flat_map(|&track| profile.costs_in(track, metric)).fold(0.0, |sum, (_, bytes)| sum + bytes)
}

pub fn table(profile: &Profile) -> RecordBatch {
    let (sites, rank_of) = (Sites::new(profile), |track: &TrackId| profile.tracks.rank[*track]);
    let mut tracks: Vec<TrackId> = profile.sampled_tracks().collect();
    tracks.sort_by_key(|track| rank_of(track).get());
    let mut rows: Vec<(Maybe<Rank>, Allocations)> = Vec::new();
    for of_rank in tracks.chunk_by(|a, b| rank_of(a) == rank_of(b)) {
        let mut all = by_site(profile, &sites, of_rank.iter().copied());
        all.sort_by(|a, b| b.peak.total_cmp(&a.peak).then(b.allocated.total_cmp(&a.allocated)));
        rows.extend(all.into_iter().map(|sums| (rank_of(&of_rank[0]), sums)));
    }
    let line = |sums: &Allocations| sums.site.line(profile);
    Table::of(&rows)
        .int("rank", |&(rank, _)| rank)
        .text("function", |(_, sums)| sums.site.function(profile))
        .text("file", |(_, sums)| profile.base_name(line(sums).0))
        .int("line", |(_, sums)| Some(line(sums).1).filter(|&line| line > 0))
        .int("allocated_bytes", |(_, sums)| sums.allocated as i64)
        .int("peak_bytes", |(_, sums)| sums.peak as i64)
        .int("live_bytes", |(_, sums)| sums.live as i64)
        .int("allocations", |(_, sums)| Some(sums.blocks as i64).filter(|&blocks| blocks > 0))
        .id("context", |(_, sums)| sums.site.place)
        .finish()
}
