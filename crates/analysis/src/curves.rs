//! Sums and extremes of a counter, whatever its shape.

use std::ops::Range;

use perfloom_model::*;

#[derive(Clone, Copy)]
pub struct Curve<'a> {
    profile: &'a Profile,
    series: SeriesId,
}

impl<'a> Curve<'a> {
    pub fn of(profile: &'a Profile, track: TrackId, name: &str) -> Option<Self> {
        let curve = profile.counter(track, name).map(|series| Self { profile, series });
        curve.filter(|curve| curve.points().next().is_some())
    }

    pub fn points(self) -> impl DoubleEndedIterator<Item = Point> + Clone + 'a {
        self.profile.points_of(self.series)
    }

    /// Each interval between two points: its start, its end, and the mean value in it.
    pub fn intervals(self) -> impl Iterator<Item = (Logged, Logged, f64)> + 'a {
        let shape = self.profile.series.shape[self.series];
        self.points().zip(self.points().skip(1)).map(move |(before, after)| {
            let mean = match shape {
                Shape::LEVEL => before.value,
                Shape::RATE => after.value,
                _ => (before.value + after.value) / 2.0,
            };
            (before.time, after.time, mean)
        })
    }

    /// The value times seconds.
    pub fn integral(self) -> f64 {
        self.intervals().map(|(start, end, mean)| mean * (end - start) as f64 / 1e9).sum::<f64>() + 0.0
    }

    pub fn seconds(self) -> f64 {
        self.ends().map_or(0.0, |(first, last)| (last.time - first.time) as f64 / 1e9)
    }

    fn ends(self) -> Option<(Point, Point)> {
        self.points().next().zip(self.points().next_back())
    }

    pub fn max(self) -> f64 {
        self.points().map(|point| point.value).fold(0.0, f64::max)
    }

    /// How much a running total grew, or what a rate adds up to.
    pub fn amount(self) -> f64 {
        match self.profile.series.shape[self.series] {
            Shape::TOTAL => self.ends().map_or(0.0, |(first, last)| last.value - first.value),
            _ => self.integral(),
        }
    }
}

/// Of `count` slices of the run, each `width` long: those that a placed interval touches, each with the
/// share of it that is covered.
pub fn slices_of(interval: Range<Nanos>, width: f64, count: usize) -> impl Iterator<Item = (usize, f64)> {
    let [start, end] = [interval.start, interval.end].map(|time| time.max(0) as f64 / width);
    (start as usize..count.min(end.ceil() as usize))
        .map(move |at| (at, end.min(at as f64 + 1.0) - start.max(at as f64)))
}

/// The slope of the least-squares line, if the points have more than one `x`.
pub fn slope(points: &[(f64, f64)]) -> Option<f64> {
    let mean =
        |coordinate: fn(&(f64, f64)) -> f64| points.iter().map(coordinate).sum::<f64>() / points.len() as f64;
    let (x_mean, y_mean) = (mean(|point| point.0), mean(|point| point.1));
    let spread: f64 = points.iter().map(|(x, _)| (x - x_mean).powi(2)).sum();
    (spread > 0.0)
        .then(|| points.iter().map(|(x, y)| (x - x_mean) * (y - y_mean)).sum::<f64>() / spread + 0.0)
}
