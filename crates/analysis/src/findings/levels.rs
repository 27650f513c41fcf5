//! How many threads did one thing, in equal slices of the run.

use perfloom_model::*;

use super::run::Run;
use crate::curves::slices_of;
use crate::ledger::TimedCost;

const MOST_SLICES: Nanos = 200;

/// A slice holds enough samples that threads which take turns all show in it.
const LEAST_SLICE_WIDTH: Nanos = 100_000_000;

#[derive(Clone)]
pub struct Levels {
    /// The length of a slice, in nanoseconds.
    pub width: f64,
    /// The mean number of threads in each slice.
    pub threads: Vec<f64>,
}

impl Levels {
    /// The time of `tracks` whose samples pass `test`.
    pub fn of(
        run: &Run,
        tracks: impl IntoIterator<Item = TrackId>,
        test: impl Fn(&TimedCost) -> bool,
    ) -> Self {
        let count = (run.ledger.length / LEAST_SLICE_WIDTH).clamp(1, MOST_SLICES) as usize;
        let (width, mut threads) = (run.length().max(1.0) / count as f64, vec![0.0; count]);
        let Some(sampling) = &run.ledger.sampling else { return Self { width, threads } };
        let samples = tracks.into_iter().flat_map(|track| sampling.samples(run.profile, track));
        for (time, cost) in samples.filter(|(_, cost)| test(cost)) {
            slices_of(cost.interval(time), width, count).for_each(|(slice, share)| threads[slice] += share);
        }
        Self { width, threads }
    }

    pub fn zip_with(&self, other: &Self, operation: impl Fn(f64, f64) -> f64) -> Self {
        let pairs = self.threads.iter().zip(&other.threads);
        Self { width: self.width, threads: pairs.map(|(&own, &others)| operation(own, others)).collect() }
    }

    /// The time that the levels add up to, in nanoseconds.
    pub fn total(&self) -> f64 {
        self.threads.iter().sum::<f64>() * self.width
    }
}
