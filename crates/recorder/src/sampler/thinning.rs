//! Which samples are kept once a job is old enough for the automatic rate to fall.
//!
//! Of every so many of a thread's samples one is kept, and stands for them all. Which one is chosen at random,
//! so a thread with fewer than that still expects its true share. A thread's first samples are all kept while
//! an allowance lasts, so that a short phase late in a long job is measured as well as an early one.

use perfloom_recording_codec::stable_hash;

const SECOND: u64 = 1_000_000_000;

/// Until a job is this old: how many of its samples make one.
const STRIDES: [(u64, u32); 3] = [(600 * SECOND, 1), (7200 * SECOND, 10), (u64::MAX, 100)];

const YOUNG_SAMPLES: u32 = 200;

/// The allowance starts with this many samples, and grows by one each so many nanoseconds.
const FIRST_ALLOWANCE: u64 = 20_000;
const ALLOWANCE_PERIOD: u64 = SECOND / 20;

/// One thread's samples of one event.
#[derive(Clone, Copy, Default)]
pub struct Series {
    count: u32,
    stride: u32,
    to_skip: u32,
}

#[derive(Default)]
pub struct Thinning {
    allowance_used: u64,
}

impl Thinning {
    /// How many samples the next of `series` stands for, or 0 if it is left out. `age` is the job's.
    pub fn weight(&mut self, series: &mut Series, age: u64) -> u32 {
        let stride = STRIDES.iter().find(|(until, _)| age < *until).map_or(1, |(_, stride)| *stride);
        series.count = series.count.saturating_add(1);
        if stride > 1
            && series.count <= YOUNG_SAMPLES
            && self.allowance_used < FIRST_ALLOWANCE + age / ALLOWANCE_PERIOD
        {
            self.allowance_used += 1;
            return 1;
        }
        if std::mem::replace(&mut series.stride, stride) != stride {
            series.to_skip = ((stable_hash(&age.to_le_bytes()) >> 16) % u64::from(stride)) as u32;
        }
        match series.to_skip.checked_sub(1) {
            Some(fewer) => {
                series.to_skip = fewer;
                0
            }
            None => {
                series.to_skip = stride - 1;
                stride
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sum of the weights, and how many samples are kept, for threads that run one after another.
    fn kept(start: u64, threads: u64, samples_each: u64) -> (u64, u64) {
        let (mut thinning, mut series, mut weights) = (Thinning::default(), Series::default(), Vec::new());
        for sample in 0..threads * samples_each {
            if sample % samples_each == 0 {
                series = Series::default();
            }
            weights.push(u64::from(thinning.weight(&mut series, start + sample * 5003)));
        }
        (weights.iter().sum(), weights.iter().filter(|&&weight| weight > 0).count() as u64)
    }

    #[test]
    fn forty_short_processes_after_ten_minutes_lose_nothing() {
        assert_eq!(kept(602 * SECOND, 40, 6), (240, 240));
    }

    #[test]
    fn a_long_thread_is_thinned_and_so_are_short_ones_without_end_and_both_keep_their_sum() {
        for (threads, samples_each) in [(1, 600_000), (200_000, 3)] {
            let (sum, count) = kept(602 * SECOND, threads, samples_each);
            assert!(sum.abs_diff(600_000) < 6000 && count < 100_000, "{sum} from {count}");
        }
    }
}
