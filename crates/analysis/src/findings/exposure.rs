//! Time that nothing hid: something was going on, and no useful work ran beside it.

use std::collections::BTreeMap;

use perfloom_model::*;
use rayon::prelude::*;

use crate::running::{Intervals, covered};
use crate::work::{TimeUse, Work, Worker};

/// The tracks of `workers`, by rank.
pub fn tracks_by_rank(profile: &Profile, workers: &[Worker]) -> BTreeMap<Maybe<Rank>, Vec<TrackId>> {
    let mut ranks: BTreeMap<_, Vec<TrackId>> = BTreeMap::new();
    for worker in workers {
        ranks.entry(profile.tracks.rank[worker.track()]).or_default().extend(&worker.tracks);
    }
    ranks
}

/// The part of `intervals` in which none of `tracks` did useful work.
pub fn exposed(work: &Work, tracks: &[TrackId], mut intervals: Intervals) -> f64 {
    if intervals.is_empty() {
        return 0.0;
    }
    let useful = work.labels.intervals(work.profile, tracks, TimeUse::Work);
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
    pub fn of(work: &Work) -> Option<Self> {
        let ranks: Vec<Vec<TrackId>> = tracks_by_rank(work.profile, &work.processors).into_values().collect();
        let total = work.processors.iter().map(|worker| worker.times[TimeUse::Runtime]).sum();
        let on_rank = |tracks: &Vec<TrackId>| {
            let in_runtime = work.labels.intervals(work.profile, tracks, TimeUse::Runtime);
            Self { total, exposed: exposed(work, tracks, in_runtime), track: tracks[0] }
        };
        let overheads: Vec<Self> = ranks.par_iter().map(on_rank).collect();
        overheads.into_iter().max_by(|a, b| a.exposed.total_cmp(&b.exposed))
    }
}
