//! How full each memory was.

use arrow_array::RecordBatch;
use perfloom_model::{Nanos, Profile, TrackId, TrackKind};

use crate::table::Table;
use crate::units::percent;

/// The bytes allocated in a memory from each placed time on. Changes at one instant are one point.
pub fn live_bytes(profile: &Profile, track: TrackId) -> Vec<(Nanos, u64)> {
    let mut changes: Vec<(Nanos, i128)> = Vec::new();
    for span in profile.spans_of(track) {
        let ((start, end), bytes) = (profile.placed(span), i128::from(profile.size_of(span).unwrap_or(0)));
        changes.extend([(start, bytes), (end, -bytes)]);
    }
    changes.sort_unstable();
    let mut live = 0;
    let levels = changes.chunk_by(|a, b| a.0 == b.0).map(|at_once| {
        live += at_once.iter().map(|change| change.1).sum::<i128>();
        (at_once[0].0, u64::try_from(live).unwrap_or(u64::MAX))
    });
    levels.collect()
}

pub struct Memory {
    pub track: TrackId,
    pub instances: u64,
    pub peak_bytes: u64,
    pub peak_time: Option<Nanos>,
    /// `None` if the memory has no fixed size.
    pub capacity: Option<u64>,
    /// Bytes times nanoseconds.
    pub held: f64,
}

impl Memory {
    pub fn of(profile: &Profile, track: TrackId) -> Self {
        let levels = live_bytes(profile, track);
        let peak = levels.iter().rev().max_by_key(|(_, bytes)| bytes);
        Self {
            track,
            instances: profile.spans_of(track).len() as u64,
            peak_bytes: peak.map_or(0, |peak| peak.1),
            peak_time: peak.map(|peak| peak.0),
            capacity: Some(profile.tracks.capacity[track]).filter(|&bytes| bytes > 0),
            held: levels.windows(2).map(|pair| pair[0].1 as f64 * (pair[1].0 - pair[0].0) as f64).sum(),
        }
    }

    pub fn peak_percent(&self) -> Option<f64> {
        self.capacity.map(|capacity| percent(self.peak_bytes as f64, capacity as f64))
    }
}

pub fn memories(profile: &Profile) -> Vec<Memory> {
    let tracks = profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::MEMORY);
    tracks.map(|track| Memory::of(profile, track)).filter(|memory| memory.instances > 0).collect()
}

pub fn table(profile: &Profile) -> RecordBatch {
    Table::of(&memories(profile))
        .id("track", |row| row.track)
        .text("memory", |row| profile.track_name(row.track))
        .int("rank", |row| profile.tracks.rank[row.track])
        .int("instances", |row| row.instances)
        .int("peak_bytes", |row| row.peak_bytes)
        .int("peak_time_ns", |row| row.peak_time)
        .int("capacity_bytes", |row| row.capacity)
        .float("peak_percent", Memory::peak_percent)
        .finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sketch::{Sketch, lines};

    #[test]
    fn the_peak_is_of_what_is_live_at_once() {
        let mut run = Sketch::of("m0: a 0..10, b 5..20, c 10..30");
        run.size("a", 100).size("b", 30).size("c", 90);
        run.builder.tracks.capacity[1] = 1000;
        assert_eq!(lines(&table(&run.finish())), ["1,m0,0,3,130,5,1000,13"]);
    }
}
