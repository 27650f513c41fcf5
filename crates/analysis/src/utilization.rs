//! How busy each group of tracks was, per rank and over all ranks.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use perfloom_model::*;
use rayon::prelude::*;

use crate::memories::Memory;
use crate::running::{busy_intervals, busy_time, covered};
use crate::table::Table;
use crate::units::percent;

pub struct Usage {
    pub group: StrId,
    pub kind: TrackKind,
    /// `None` for all ranks together.
    pub rank: Option<Rank>,
    pub tracks: u64,
    /// `used` and `available` are in a unit times nanoseconds: processors, bytes, or the one set of a rank's channels.
    used: f64,
    available: f64,
}

impl Usage {
    pub fn percent(&self) -> f64 {
        percent(self.used, self.available)
    }
}

fn measure(profile: &Profile, tracks: &[TrackId], rank: Option<Rank>, duration: f64) -> Usage {
    let Track { group, kind, .. } = profile.tracks.get(tracks[0]);
    let (used, units) = match kind {
        TrackKind::CHANNEL => {
            (covered(tracks.iter().flat_map(|&track| busy_intervals(profile, track)).collect()) as f64, 1.0)
        }
        TrackKind::MEMORY => {
            let memories =
                tracks.iter().map(|&track| Memory::of(profile, track)).filter(|memory| memory.instances > 0);
            // A memory with no fixed size is measured against its peak.
            let sizes = memories
                .map(|memory| (memory.held, memory.capacity.unwrap_or(0).max(memory.peak_bytes) as f64));
            sizes.fold((0.0, 0.0), |(all_held, all_sizes), (held, size)| (all_held + held, all_sizes + size))
        }
        _ => (tracks.iter().map(|&track| busy_time(profile, track) as f64).sum(), tracks.len() as f64),
    };
    Usage { group, kind, rank, tracks: tracks.len() as u64, used, available: units * duration }
}

/// By group. With several ranks, a group's first row is for all of them.
pub fn usage(profile: &Profile) -> Vec<Usage> {
    let tracks = &profile.tracks;
    let ranks = profile.ranks();
    let mut groups: BTreeMap<_, Vec<TrackId>> = BTreeMap::new();
    for track in profile.shown_tracks().filter(|&track| tracks.group[track] != StrId::EMPTY) {
        let Track { group, kind, rank, peer, .. } = tracks.get(track);
        // A channel belongs to both its ends.
        let ends = [rank, peer].into_iter().filter_map(Maybe::get);
        let is_counted = |rank: &Rank| kind != TrackKind::CHANNEL || ranks.binary_search(rank).is_ok();
        for rank in ends.filter(is_counted) {
            groups.entry((kind, &profile.strings[group], rank)).or_default().push(track);
        }
    }
    let duration = profile.duration() as f64;
    let per_rank: Vec<Usage> = groups
        .par_iter()
        .map(|(&(_, _, rank), tracks)| measure(profile, tracks, Some(rank), duration))
        .collect();

    let mut rows: Vec<Usage> = Vec::new();
    let mut all = 0;
    for usage in per_rank {
        if ranks.len() > 1 {
            if rows.last().is_none_or(|last| (last.group, last.kind) != (usage.group, usage.kind)) {
                all = rows.len();
                rows.push(Usage { rank: None, tracks: 0, used: 0.0, available: 0.0, ..usage });
            }
            rows[all].tracks += usage.tracks;
            rows[all].used += usage.used;
            rows[all].available += usage.available;
        }
        rows.push(usage);
    }
    rows
}

pub fn table(profile: &Profile) -> RecordBatch {
    Table::of(&usage(profile))
        .text("group", |row| &profile.strings[row.group])
        .int("rank", |row| Maybe::from(row.rank))
        .float("busy_percent", Usage::percent)
        .finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sketch::{Sketch, lines};

    #[test]
    fn waiting_is_not_busy_and_idle_processors_count() {
        let mut run = Sketch::of("p0: a 0..100, b 30..40; p1:; p2@1: c 50..100");
        run.wait("a", [20, 50, 60], None);
        // Rank 0 has (60 + 10) of 200, rank 1 has 50 of 100.
        assert_eq!(lines(&table(&run.finish())), ["processor,,40", "processor,0,35", "processor,1,50"]);
    }

    #[test]
    fn a_trim_sets_the_window() {
        let mut run = Sketch::of("p0: a 0..100");
        run.wait("a", [20, 50, 60], None);
        let window = Selection { start: Some(40), stop: Some(80), ..Selection::default() };
        assert_eq!(lines(&table(&window.apply(run.finish()).unwrap())), ["processor,0,50"]);
    }
}
