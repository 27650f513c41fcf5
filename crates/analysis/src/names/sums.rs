//! The durations of one label as whole numbers, which add up to the same however the spans are divided.

use perfloom_model::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug)]
pub struct Totals {
    /// The first label of the group.
    pub label: LabelId,
    pub count: u64,
    pub total: Nanos,
    pub self_time: Nanos,
    pub min: Nanos,
    pub max: Nanos,
    mean: f64,
    squared_deviations: f64,
}

impl Totals {
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The sample form, as Legion Prof has it.
    pub fn standard_deviation(&self) -> f64 {
        (self.squared_deviations / self.count.saturating_sub(1).max(1) as f64).sqrt()
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sums {
    count: u64,
    total: u128,
    /// The part of `total` that lay within other spans of the same name.
    nested: u128,
    self_time: Nanos,
    min: Nanos,
    max: Nanos,
    squares: u128,
}

impl Sums {
    const NONE: Self =
        Self { count: 0, total: 0, nested: 0, self_time: 0, min: Nanos::MAX, max: 0, squares: 0 };

    /// The sums of the shown spans, indexed by label.
    pub fn by_label(profile: &Profile) -> Vec<Self> {
        let (spans, mut all) = (&profile.spans, vec![Self::NONE; profile.labels.len()]);
        profile.shown_spans().for_each(|span| {
            let (length, self_time) = (spans.end[span] - spans.start[span], spans.self_time[span]);
            let total = u128::from(length.unsigned_abs());
            let one = Self {
                count: 1,
                total,
                nested: 0,
                self_time,
                min: length,
                max: length,
                squares: total * total,
            };
            all[spans.label[span].index()].add(one);
        });
        all
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.total += other.total;
        self.nested += other.nested;
        self.self_time = self.self_time.saturating_add(other.self_time);
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.squares = self.squares.saturating_add(other.squares);
    }

    /// The span of this length still counts in the mean and in the deviation.
    pub fn leave_out_of_total(&mut self, length: Nanos) {
        self.nested += u128::from(length.unsigned_abs());
    }

    /// `None` if there was no span.
    pub fn totals(self, label: LabelId) -> Option<Totals> {
        let Self { count, total, nested, self_time, min, max, squares } = self;
        // The squares about the whole part of the mean are exact, so nothing cancels in floating point.
        let (mean, rest) = (total.checked_div(count.into())?, total % u128::from(count));
        let about_mean = squares.saturating_sub(mean.saturating_mul(total + rest));
        let squared_deviations = (about_mean as f64 - (rest as f64).powi(2) / count as f64).max(0.0);
        let mean = total as f64 / count as f64;
        let total = (total - nested).try_into().unwrap_or(Nanos::MAX);
        Some(Totals { label, count, total, self_time, min, max, mean, squared_deviations })
    }
}

#[test]
fn nearly_equal_long_spans_keep_their_deviation() {
    let mut builder = Builder::default();
    let clock = builder.clock(Rank(0));
    let (track, label) = (builder.process(None, "p", clock), builder.label("a", "", Role::WORK));
    [1, 2, 2, 6]
        .into_iter()
        .for_each(|extra| _ = builder.span(track, label, Logged(0), Logged((1 << 50) + extra)));
    let totals = Sums::by_label(&builder.finish().unwrap())[0].totals(label).unwrap();
    assert_eq!(totals.standard_deviation(), (14.75f64 / 3.0).sqrt());
}
