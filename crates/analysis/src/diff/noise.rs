//! How far two measurements of the same thing may lie apart.

use std::ops::AddAssign;

use super::{Comparison, Side};

/// How often sampling alone may make anything in one comparison look slower.
const FALSE_ALARMS: f64 = 0.003;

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
    /// Of the difference.
    pub deviation: f64,
    /// That of the side with the higher value.
    pub slack: f64,
    /// The difference that the spread among runs can explain.
    pub spread: f64,
}

impl Estimate {
    pub fn change(&self) -> f64 {
        self.new - self.base
    }

    /// Infinite for what is new.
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

impl Comparison {
    /// `amount` gives the figure of a run, by its number.
    pub(super) fn estimate(&self, amount: impl Fn(usize) -> Amount) -> Estimate {
        let (mut variance, mut squares, mut inverse_counts) = (0.0, 0.0, 0.0);
        let [base, new] = [Side::Base, Side::New].map(|side| {
            let (mut sum, count) = (Amount::default(), self.runs_of(side).count() as f64);
            self.runs_of(side).for_each(|run| sum += amount(run));
            let mean = sum.value / count;
            squares += self.runs_of(side).map(|run| (amount(run).value - mean).powi(2)).sum::<f64>();
            variance += sum.variance / (count * count);
            inverse_counts += 1.0 / count;
            (mean, sum.slack / count)
        });
        let spread = match self.runs.len() - 2 {
            0 => 0.0,
            freedom => student(freedom) * (squares / freedom as f64 * inverse_counts).sqrt(),
        };
        let slack = if new.0 >= base.0 { new.1 } else { base.1 };
        Estimate { base: base.0, new: new.0, deviation: variance.sqrt(), slack, spread }
    }
}

/// The 97.5th percentile of Student's distribution.
fn student(freedom: usize) -> f64 {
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
