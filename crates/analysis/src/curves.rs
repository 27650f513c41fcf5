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

    pub fn placed(self) -> PlacedCurve {
        let map = self.profile.time_map(self.profile.series.track[self.series]);
        let areas = self
            .intervals()
            .map(|(start, end, mean)| mean * (map.place(end) - map.place(start)) as f64 / 1e9);
        let mut integral = 0.0;
        let points = self.points().zip([0.0].into_iter().chain(areas)).map(|(point, area)| {
            integral += area;
            PlacedPoint { time: map.place(point.time), value: point.value, integral }
        });
        PlacedCurve { shape: self.profile.series.shape[self.series], points: points.collect() }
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

/// A curve on the shared timeline, which answers for any part of the run.
pub struct PlacedCurve {
    shape: Shape,
    /// There is at least one.
    points: Vec<PlacedPoint>,
}

#[derive(Clone, Copy)]
struct PlacedPoint {
    time: Nanos,
    value: f64,
    /// The value times seconds, up to this point.
    integral: f64,
}

impl PlacedCurve {
    /// The part of `interval` that the curve covers, if there is one.
    pub fn clip(&self, interval: &Range<Nanos>) -> Option<Range<Nanos>> {
        let clipped =
            interval.start.max(self.points.first()?.time)..interval.end.min(self.points.last()?.time);
        (clipped.start <= clipped.end).then_some(clipped)
    }

    /// `time` must be covered.
    fn at(&self, time: Nanos) -> PlacedPoint {
        let next = self.points.partition_point(|point| point.time <= time);
        let before = self.points[next.saturating_sub(1)];
        let Some(after) = self.points.get(next).filter(|_| next > 0) else { return before };
        let elapsed = (time - before.time) as f64;
        let on_line =
            before.value + (after.value - before.value) * elapsed / (after.time - before.time) as f64;
        let (value, mean) = match self.shape {
            Shape::LEVEL => (before.value, before.value),
            Shape::RATE => (after.value, after.value),
            _ => (on_line, before.value.midpoint(on_line)),
        };
        PlacedPoint { time, value, integral: before.integral + mean * elapsed / 1e9 }
    }

    /// How much higher the value is at the end of `interval` than at its start.
    pub fn rise(&self, interval: Range<Nanos>) -> f64 {
        self.at(interval.end).value - self.at(interval.start).value
    }

    /// As [`Curve::amount`], within `interval`.
    pub fn amount(&self, interval: Range<Nanos>) -> f64 {
        match self.shape {
            Shape::TOTAL => self.rise(interval),
            _ => self.at(interval.end).integral - self.at(interval.start).integral,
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
