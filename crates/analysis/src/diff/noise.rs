//! How far two measurements of the same thing may lie apart.

use std::ops::AddAssign;

/// How often sampling alone may make anything in one comparison look slower.
const FALSE_ALARMS: f64 = 0.003;

/// A heap has about this many samples, each of this size or more.
const HEAP_SAMPLES: f64 = 2048.0;
const LEAST_HEAP_SAMPLE: f64 = (16 << 10) as f64;

/// A machine's speed wanders, and that slows all parts alike. So up to this much of a part's change
/// counts as noise, as far as the rest of the run changed in the same way.
pub const MOST_DRIFT: f64 = 0.1;

/// A shared machine's speed differs between runs by about this much, and one run a side does not show it.
pub const UNSEEN_SPREAD: f64 = 0.05;

/// What a compared figure is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Seconds,
    Bytes,
    Events,
}

/// One figure of one run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    pub value: f64,
    pub variance: f64,
    /// How much too high it may be for reasons that are not random, such as a busy machine.
    pub slack: f64,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.value += other.value;
        self.variance += other.variance;
        self.slack += other.slack;
    }
}

/// One figure on both sides, as the mean over each side's runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub base: f64,
    pub new: f64,
    /// The standard deviation of the difference.
    pub deviation: f64,
    /// The slack of the side with the higher value.
    pub slack: f64,
    /// The difference that the spread among runs can explain.
    pub spread: f64,
}

impl Estimate {
    pub fn change(&self) -> f64 {
        self.new - self.base
    }

    /// The change as a share of the base, which is infinite for what is new.
    pub fn growth(&self) -> f64 {
        if self.change() == 0.0 { 0.0 } else { self.change() / self.base.abs() }
    }

    pub fn larger(&self) -> f64 {
        self.base.max(self.new)
    }

    /// The spread among runs already holds the noise within each, so the two are not added.
    pub fn noise(&self, deviations: f64, more_slack: f64) -> f64 {
        (deviations * self.deviation + self.slack + more_slack).max(self.spread)
    }
}

/// The bytes that one sample stands for in a heap of this size. Its small sums may be exact blocks, and do not tell.
pub fn heap_period(bytes: f64) -> f64 {
    (bytes / HEAP_SAMPLES).max(LEAST_HEAP_SAMPLE)
}

/// The 97.5th percentile of Student's distribution.
pub fn student(freedom: usize) -> f64 {
    let exact = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306];
    exact.get(freedom - 1).copied().unwrap_or(1.96 + 2.7 / freedom as f64)
}

/// How many standard deviations a change must have if it is one of `tries`. This is the normal
/// distribution's tail, inverted by its asymptotic series.
pub fn deviations(tries: usize) -> f64 {
    let square = 2.0 * (tries.max(2) as f64 / FALSE_ALARMS).ln();
    square.sqrt() - (square * std::f64::consts::TAU).ln() / (2.0 * square.sqrt())
}

#[test]
fn the_approximations_agree_with_the_statistical_tables() {
    assert!((deviations(3) - 3.090).abs() < 0.03 && (deviations(300) - 4.265).abs() < 0.03);
    assert!((student(10) - 2.228).abs() < 0.01 && (student(30) - 2.042).abs() < 0.01);
}
