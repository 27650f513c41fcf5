//! Statistics of one value over threads.

/// Of the values that were added. The result depends on their order only in its last bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Spread {
    pub count: u32,
    pub sum: f64,
    pub min: f64,
    pub max: f64,
    /// The sum of squared distances from the mean. Unlike a sum of squares, it keeps its digits
    /// when the values are nearly equal.
    scatter: f64,
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut spread = Self::default();
        for value in values {
            spread.add(value);
        }
        spread
    }

    #[inline]
    pub fn add(&mut self, value: f64) {
        if self.count == 0 {
            *self = Self { count: 1, sum: value, min: value, max: value, scatter: 0.0 };
            return;
        }
        let distance = value - self.mean();
        self.scatter += distance * distance * f64::from(self.count) / (f64::from(self.count) + 1.0);
        self.count += 1;
        self.sum += value;
        self.min = self.min.min(value);
        self.max = self.max.max(value);
    }

    pub fn mean(&self) -> f64 {
        self.sum / f64::from(self.count)
    }

    /// In the population form.
    pub fn deviation(&self) -> f64 {
        (self.scatter / f64::from(self.count)).sqrt()
    }

    /// The coefficient of variation.
    pub fn variation(&self) -> f64 {
        self.deviation() / self.mean()
    }

    pub fn sum_of_squares(&self) -> f64 {
        if self.count == 0 { 0.0 } else { self.scatter + self.sum * self.mean() }
    }
}

#[test]
fn nearly_equal_values_keep_their_deviation() {
    let spread = Spread::of([2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0].map(|value| 1e9 + value));
    assert_eq!((spread.count, spread.min, spread.max, spread.mean()), (8, 1e9 + 2.0, 1e9 + 9.0, 1e9 + 5.0));
    assert!((spread.deviation() - 2.0).abs() < 1e-6);
    assert_eq!(Spread::of([3.0, 4.0]).sum_of_squares(), 25.0);
}
