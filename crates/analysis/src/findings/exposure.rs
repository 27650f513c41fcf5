//! Time that nothing hid: something was going on, and no useful work ran beside it.

use std::collections::BTreeMap;

use perfloom_model::*;
use rayon::prelude::*;

use crate::ledger::{Ledger, TimeUse, Worker};
use crate::running::{Intervals, covered};

/// The tracks of `workers`, by rank.
pub fn tracks_by_rank(profile: &Profile, workers: Vec<&Worker>) -> BTreeMap<Maybe<Rank>, Vec<TrackId>> {
    let mut ranks: BTreeMap<_, Vec<TrackId>> = BTreeMap::new();
    for worker in workers {
        ranks.entry(profile.tracks.rank[worker.track()]).or_default().extend(&worker.tracks);
    }
    ranks
}

/// The part of `intervals` in which none of `tracks` did useful work.
pub fn exposed(ledger: &Ledger, tracks: &[TrackId], mut intervals: Intervals) -> f64 {
    if intervals.is_empty() {
        return 0.0;
    }
    let useful = ledger.labels.intervals(ledger.profile, tracks, TimeUse::Work);
    intervals.extend_from_slice(&useful);
    (covered(intervals) - covered(useful)) as f64
}

/// What a task-based runtime's own work cost.
pub struct Overhead {
    /// The runtime's time, summed over processors.
    pub total: f64,
    /// The time in which only the runtime ran, on the rank where that was longest.
    pub exposed: f64,
    /// A processor of that rank.
    pub track: TrackId,
}

impl Overhead {
    pub fn of(ledger: &Ledger) -> Option<Self> {
        let ranks: Vec<Vec<TrackId>> =
            tracks_by_rank(ledger.profile, ledger.processors.iter().collect()).into_values().collect();
        let total = ledger.processors.iter().map(|worker| worker.times[TimeUse::Runtime]).sum();
        let on_rank = |tracks: &Vec<TrackId>| {
            let in_runtime = ledger.labels.intervals(ledger.profile, tracks, TimeUse::Runtime);
            Self { total, exposed: exposed(ledger, tracks, in_runtime), track: tracks[0] }
        };
        let overheads: Vec<Self> = ranks.par_iter().map(on_rank).collect();
        overheads.into_iter().max_by(|a, b| a.exposed.total_cmp(&b.exposed))
    }
}
