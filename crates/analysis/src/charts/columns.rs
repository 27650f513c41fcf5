//! The run cut into columns of equal length, and counters boiled down to a value in each.

use std::ops::Range;

use perfloom_model::*;

use crate::curves::{Curve, slices_of};

#[derive(Clone, Copy)]
pub struct Columns {
    pub count: usize,
    /// In nanoseconds.
    width: f64,
}

impl Columns {
    pub fn new(length: Nanos, count: usize) -> Self {
        Self { count, width: length.max(1) as f64 / count as f64 }
    }

    pub fn at(self, time: Nanos) -> usize {
        ((time.max(0) as f64 / self.width) as usize).min(self.count - 1)
    }

    /// The columns that a placed interval touches, each with the share of it that is covered.
    pub fn touched(self, interval: Range<Nanos>) -> impl Iterator<Item = (usize, f64)> {
        slices_of(interval, self.width, self.count).filter(|&(_, share)| share > 0.0)
    }

    /// A counter's mean in each column where it was read.
    pub fn means(self, profile: &Profile, track: TrackId, name: &str) -> Vec<Option<f64>> {
        let map = profile.time_map(track);
        let mut sums = vec![(0.0, 0.0); self.count];
        for (start, end, mean) in Curve::of(profile, track, name).into_iter().flat_map(Curve::intervals) {
            for (column, share) in self.touched(map.place(start)..map.place(end)) {
                let (sum, covered) = &mut sums[column];
                *sum += mean * share;
                *covered += share;
            }
        }
        sums.into_iter().map(|(sum, covered)| (covered > 0.0).then(|| sum / covered)).collect()
    }

    /// A counter's highest reading in each column, or its mean where a column lies between two readings.
    pub fn peaks(self, profile: &Profile, track: TrackId, name: &str) -> Vec<Option<f64>> {
        let (map, mut peaks) = (profile.time_map(track), self.means(profile, track, name));
        for point in Curve::of(profile, track, name).into_iter().flat_map(Curve::points) {
            let peak = &mut peaks[self.at(map.place(point.time))];
            *peak = Some(peak.map_or(point.value, |known| known.max(point.value)));
        }
        peaks
    }

    /// How much a counter of I/O rose in each column, per second.
    pub fn rates(self, profile: &Profile, track: TrackId, name: &str) -> Vec<Option<f64>> {
        let curve = Curve::of(profile, track, name).map(Curve::placed);
        let bound = |column: usize| (column as f64 * self.width) as Nanos;
        let rate = |column| {
            let curve = curve.as_ref()?;
            let covered = curve.clip(&(bound(column)..bound(column + 1)))?;
            Some(curve.amount(covered) * 1e9 / self.width)
        };
        (0..self.count).map(rate).collect()
    }

    /// The sum of several curves in each column where any has a value, rounded to keep an answer short.
    pub fn sum(self, curves: impl IntoIterator<Item = Vec<Option<f64>>>) -> Vec<Option<i64>> {
        let mut sums: Vec<Option<f64>> = vec![None; self.count];
        for curve in curves {
            for (sum, value) in sums.iter_mut().zip(curve) {
                *sum = value.map(|value| value + sum.unwrap_or(0.0)).or(*sum);
            }
        }
        sums.into_iter().map(|sum| sum.map(|sum| sum.round() as i64)).collect()
    }
}

/// The shown tracks that stand for one rank's whole job.
pub fn jobs(profile: &Profile) -> impl Iterator<Item = TrackId> + Clone {
    profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::JOB)
}
