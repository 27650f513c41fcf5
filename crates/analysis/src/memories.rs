//! How full each memory was.

use arrow_array::RecordBatch;
use perfloom_model::{Nanos, Profile, TrackId, TrackKind};

use crate::table::Table;
use crate::units::percent;

/// The running total after each time at which there are `changes`, which must be sorted by time.
pub fn running_totals(changes: &[(Nanos, i128)]) -> impl Iterator<Item = (Nanos, i128)> {
    let mut total = 0;
    changes.chunk_by(|(a, _), (b, _)| a == b).map(move |at_once| {
        total += at_once.iter().map(|&(_, change)| change).sum::<i128>();
        let (time, _) = at_once[0];
        (time, total)
    })
}

/// The bytes allocated in a memory from each placed time on. Changes at one instant are one point.
pub fn live_bytes(profile: &Profile, track: TrackId) -> Vec<(Nanos, u64)> {
    let mut changes: Vec<(Nanos, i128)> = Vec::new();
    for span in profile.spans_of(track) {
        let (start, end) = profile.placed(span);
        let bytes = i128::from(profile.size_of(span).unwrap_or(0));
        changes.extend([(start, bytes), (end, -bytes)]);
    }
    changes.sort_unstable();
    running_totals(&changes).map(|(time, live)| (time, u64::try_from(live).unwrap_or(u64::MAX))).collect()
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
        let steps = levels.iter().zip(levels.iter().skip(1));
        Self {
            track,
            instances: profile.spans_of(track).len() as u64,
            peak_bytes: peak.map_or(0, |&(_, bytes)| bytes),
            peak_time: peak.map(|&(time, _)| time),
            capacity: Some(profile.tracks.capacity[track]).filter(|&bytes| bytes > 0),
            held: steps.map(|(&(start, bytes), &(end, _))| bytes as f64 * (end - start) as f64).sum(),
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
