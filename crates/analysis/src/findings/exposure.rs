//! Time that nothing hid: something was going on, and no useful work ran beside it.

use std::collections::BTreeMap;

use perfloom_model::*;
use rayon::prelude::*;

use crate::running::covered;
use crate::work::{Activity, Work, Worker};

pub type Intervals = Vec<(Nanos, Nanos)>;

/// The tracks of `workers`, by rank.
pub fn by_rank(profile: &Profile, workers: &[Worker]) -> BTreeMap<Maybe<Rank>, Vec<TrackId>> {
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
    let useful = work.labels.intervals(work.profile, tracks, Activity::Work);
    intervals.extend(&useful);
    (covered(intervals) - covered(useful)) as f64
}

/// What a task-based runtime's own work cost.
pub struct Overhead {
    /// Summed over processors.
    pub total: f64,
    /// The time in which only the runtime ran, on the rank where that was longest.
    pub exposed: f64,
    pub track: TrackId,
}

impl Overhead {
    pub fn of(work: &Work) -> Option<Self> {
        let ranks: Vec<Vec<TrackId>> = by_rank(work.profile, &work.processors).into_values().collect();
        let on_rank = |tracks: &Vec<TrackId>| {
            (exposed(work, tracks, work.labels.intervals(work.profile, tracks, Activity::Runtime)), tracks[0])
        };
        let times: Vec<(f64, TrackId)> = ranks.par_iter().map(on_rank).collect();
        let (exposed, track) = times.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Self {
            total: work.processors.iter().map(|worker| worker.times[Activity::Runtime]).sum(),
            exposed,
            track,
        })
    }
}
