//! Counting files and shared memory once among the ranks of a host.
//!
//! Each rank is charged its part of those pages as it was at its last reading. When another rank maps the same
//! pages later, both pay for them, and the first does not know. So a rank's charge is lowered by what the others have
//! grown since its reading, down to the part that it would have if all ranks shared everything. If the pages were
//! its own after all, its next reading says so.

use perfloom_model::Nanos;
use serde::{Deserialize, Serialize};

/// A rank's files and shared memory grew at some time between two of its samples.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Growth {
    earliest: Nanos,
    latest: Nanos,
    bytes: u64,
}

/// From a sample on, a rank is charged `bytes` more than its equal part.
struct Excess {
    from: Nanos,
    bytes: u64,
    read_at: Nanos,
}

/// Times in order, each with the sum of the bytes up to it.
struct RunningSum(Vec<(Nanos, u128)>);

impl RunningSum {
    fn of(steps: impl Iterator<Item = (Nanos, u64)>) -> Self {
        let mut steps: Vec<(Nanos, u128)> = steps.map(|(time, bytes)| (time, bytes.into())).collect();
        steps.sort_unstable();
        let mut sum = 0;
        for (_, bytes) in &mut steps {
            sum += *bytes;
            *bytes = sum;
        }
        Self(steps)
    }

    fn before(&self, time: Nanos) -> u128 {
        self.0[..self.0.partition_point(|&(at, _)| at < time)].last().map_or(0, |&(_, sum)| sum)
    }
}

/// How much some ranks had grown by any time.
pub struct GrowthSums {
    at_most: RunningSum,
    at_least: RunningSum,
}

impl GrowthSums {
    pub fn of(growth: &[Growth]) -> Self {
        Self {
            at_most: RunningSum::of(growth.iter().map(|growth| (growth.earliest, growth.bytes))),
            at_least: RunningSum::of(growth.iter().map(|growth| (growth.latest, growth.bytes))),
        }
    }

    /// The most that they can have grown from one time until another.
    fn between(&self, from: Nanos, until: Nanos) -> u128 {
        self.at_most.before(until).saturating_sub(self.at_least.before(from))
    }
}

/// The growth of all ranks of a host but one.
pub struct OtherRanks<'a> {
    pub host: &'a GrowthSums,
    pub own: GrowthSums,
}

#[derive(Default)]
pub struct MappedLog {
    pub growth: Vec<Growth>,
    excesses: Vec<Excess>,
}

impl MappedLog {
    pub fn add_growth(&mut self, earliest: Nanos, latest: Nanos, bytes: u64) {
        self.growth.extend((bytes > 0).then_some(Growth { earliest, latest, bytes }));
    }

    /// Calls must come in order of `from`.
    pub fn add_excess(&mut self, from: Nanos, bytes: u64, read_at: Nanos) {
        self.excesses.push(Excess { from, bytes, read_at });
    }

    /// How much of the charge at `time` other ranks may have been charged too by `until`.
    fn overcount(&self, time: Nanos, until: Nanos, others: &OtherRanks) -> f64 {
        let begun = self.excesses.partition_point(|excess| excess.from <= time);
        self.excesses[..begun].last().map_or(0.0, |excess| {
            let grown = |ranks: &GrowthSums| ranks.between(excess.read_at, until);
            grown(others.host).saturating_sub(grown(&others.own)).min(excess.bytes.into()) as f64
        })
    }

    /// Lowers the points of a rank's `rss`, of which a run of equal values has only its first and its last.
    pub fn take_off_overcounts(&self, rss: &mut Vec<(Nanos, f64)>, others: &OtherRanks) {
        let Some(&(last_time, _)) = rss.last().filter(|_| !self.excesses.is_empty()) else { return };
        // Within such a run, the overcount can change wherever an excess begins.
        let point_at = |excess: &Excess| {
            let &(_, value) = rss[..rss.partition_point(|&(time, _)| time <= excess.from)].last()?;
            (excess.from < last_time).then_some((excess.from, value))
        };
        let added: Vec<(Nanos, f64)> = self.excesses.iter().filter_map(point_at).collect();
        rss.extend(added);
        rss.sort_by_key(|&(time, _)| time);
        rss.dedup_by_key(|&mut (time, _)| time);

        // A point's value stands until the next, so it must allow for all growth up to then.
        for at in 0..rss.len() {
            let until = rss.get(at + 1).map_or(last_time, |&(time, _)| time);
            let (time, value) = &mut rss[at];
            *value = (*value - self.overcount(*time, until, others)).max(0.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A rank maps 240 at time 1 and has it alone, which is 160 beyond a third. It reads that at the times of
    /// `readings`, and ends at 50. Another rank grows by `bytes` between 24 and 25.
    fn lowered(readings: &[Nanos], bytes: u64) -> Vec<(Nanos, f64)> {
        let mut log = MappedLog::default();
        log.add_growth(0, 1, 240);
        readings.iter().for_each(|&read_at| log.add_excess(read_at + 1, 160, read_at));
        let host = GrowthSums::of(&[log.growth[0], Growth { earliest: 24, latest: 25, bytes }]);
        let mut rss = vec![(1, 80.0), (10, 240.0), (50, 240.0)];
        log.take_off_overcounts(&mut rss, &OtherRanks { host: &host, own: GrowthSums::of(&log.growth) });
        rss
    }

    #[test]
    fn a_rank_that_ends_without_another_reading_gives_up_what_others_have_mapped_since() {
        assert_eq!(lowered(&[9, 19], 240), [(1, 80.0), (10, 240.0), (20, 80.0), (50, 80.0)]);
        assert_eq!(lowered(&[9, 19], 30), [(1, 80.0), (10, 240.0), (20, 210.0), (50, 210.0)]);
    }

    #[test]
    fn a_later_reading_gives_back_the_pages_that_were_its_own() {
        assert_eq!(
            lowered(&[9, 19, 29], 240),
            [(1, 80.0), (10, 240.0), (20, 80.0), (30, 240.0), (50, 240.0)]
        );
    }
}
