//! Counters. Where points are dense, a bucket keeps its lowest, its highest and its last, so that
//! no spike is lost.

use std::ops::Range;

use perfloom_analysis::view::Placer;
use perfloom_model::*;
use serde::Serialize;

use super::tile::{BUCKETS, Tile, TileKey, json};

/// How many entries of one level of the index an entry of the next stands for.
const FAN_OUT: usize = 64;

/// How a curve gets from one point to the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Joining {
    Line,
    /// A value holds until the next point.
    Step,
    /// The same, and the last holds for ever.
    Hold,
}

enum Values {
    Logged { points: Points, rows: Range<usize>, placer: Placer, shape: Shape },
    Placed(Vec<(Nanos, f64)>, Joining),
}

/// The positions of the lowest and of the highest point.
#[derive(Clone, Copy)]
struct Extremes {
    low: u32,
    high: u32,
}

pub struct Curve {
    values: Values,
    /// Level `n` has an entry for every `FAN_OUT` to the power `n + 1` points.
    index: Vec<Vec<Extremes>>,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Polyline {
    /// Differences from the point before.
    time: Vec<Nanos>,
    value: Vec<f64>,
}

impl FromIterator<(Nanos, f64)> for Polyline {
    fn from_iter<I: IntoIterator<Item = (Nanos, f64)>>(points: I) -> Self {
        let mut last = 0;
        let steps =
            points.into_iter().map(|(time, value)| (time - std::mem::replace(&mut last, time), value));
        let (time, value) = steps.unzip();
        Self { time, value }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireCurves"))]
pub struct CurveTile {
    pub exact: bool,
    pub curves: Vec<Polyline>,
}

impl CurveTile {
    pub fn of(curves: &[Curve], key: TileKey, exact_limit: usize) -> Self {
        let exact = curves.iter().all(|curve| curve.within(&key.window()).len() <= exact_limit);
        Self { exact, curves: curves.iter().map(|curve| curve.polyline(key, exact)).collect() }
    }

    pub fn finish(self) -> Tile {
        Tile { json: json(&self), is_exact: self.exact }
    }
}

impl Curve {
    /// A running total becomes its rate per second.
    pub fn of_counter(profile: &Profile, series: SeriesId) -> Self {
        let Series { track, shape, .. } = profile.series.get(series);
        let owners = &profile.points.series;
        let rows =
            owners.partition_point(|&owner| owner < series)..owners.partition_point(|&owner| owner <= series);
        Self::new(Values::Logged {
            points: profile.points.clone(),
            rows,
            placer: Placer::of(profile, track),
            shape,
        })
    }

    /// `points` are in order of time.
    pub fn of_points(points: Vec<(Nanos, f64)>, joining: Joining) -> Self {
        Self::new(Values::Placed(points, joining))
    }

    fn new(values: Values) -> Self {
        let mut curve = Self { values, index: Vec::new() };
        let mut entries = curve.len() / FAN_OUT;
        while entries > 0 {
            let level = curve.index.len();
            let of_block =
                |block| curve.join((block * FAN_OUT..(block + 1) * FAN_OUT).map(|at| curve.entry(level, at)));
            curve.index.push((0..entries).filter_map(of_block).collect());
            entries /= FAN_OUT;
        }
        curve
    }

    pub fn joining(&self) -> Joining {
        match self.values {
            Values::Logged { shape: Shape::SAMPLED, .. } => Joining::Line,
            Values::Logged { shape: Shape::RATE | Shape::TOTAL, .. } => Joining::Step,
            Values::Logged { .. } => Joining::Hold,
            Values::Placed(_, joining) => joining,
        }
    }

    fn len(&self) -> usize {
        match &self.values {
            Values::Logged { rows, .. } => rows.len(),
            Values::Placed(points, _) => points.len(),
        }
    }

    fn time(&self, at: usize) -> Nanos {
        match &self.values {
            Values::Logged { points, rows, placer, .. } => placer.at(points.time[rows.start + at]),
            Values::Placed(points, _) => points[at].0,
        }
    }

    fn value(&self, at: usize) -> f64 {
        let value = match &self.values {
            Values::Placed(points, _) => points[at].1,
            Values::Logged { points, rows, shape, .. } => {
                let next = (rows.start + at + 1).min(rows.end - 1);
                match *shape {
                    Shape::RATE => points.value[next],
                    Shape::TOTAL => {
                        let before = points.get(next.saturating_sub(1).max(rows.start));
                        let after = points.get(next);
                        (after.value - before.value) * 1e9 / (after.time - before.time) as f64
                    }
                    _ => points.value[rows.start + at],
                }
            }
        };
        if value.is_finite() { value } else { 0.0 }
    }

    /// Level 0 is the points themselves.
    fn entry(&self, level: usize, at: usize) -> Extremes {
        if level == 0 { Extremes { low: at as u32, high: at as u32 } } else { self.index[level - 1][at] }
    }

    fn join(&self, entries: impl Iterator<Item = Extremes>) -> Option<Extremes> {
        let is_below = |a: u32, b: u32| self.value(a as usize) < self.value(b as usize);
        entries.reduce(|known, new| Extremes {
            low: if is_below(new.low, known.low) { new.low } else { known.low },
            high: if is_below(known.high, new.high) { new.high } else { known.high },
        })
    }

    fn extremes(&self, level: usize, range: Range<usize>) -> Option<Extremes> {
        let blocks = range.start.div_ceil(FAN_OUT)..range.end / FAN_OUT;
        if blocks.is_empty() {
            return self.join(range.map(|at| self.entry(level, at)));
        }
        let fringes = (range.start..blocks.start * FAN_OUT).chain(blocks.end * FAN_OUT..range.end);
        self.join(fringes.map(|at| self.entry(level, at)).chain(self.extremes(level + 1, blocks)))
    }

    /// The lowest and the highest value.
    pub fn bounds(&self) -> (f64, f64) {
        let extremes = self.extremes(0, 0..self.len());
        extremes.map_or((0.0, 0.0), |Extremes { low, high }| {
            (self.value(low as usize), self.value(high as usize))
        })
    }

    fn within(&self, window: &Range<Nanos>) -> Range<usize> {
        match &self.values {
            Values::Logged { points, rows, placer, .. } => {
                let found = placer.within(&points.time, rows.clone(), window);
                found.start - rows.start..found.end - rows.start
            }
            Values::Placed(points, _) => {
                let first_from = |time| points.partition_point(|point| point.0 < time);
                first_from(window.start)..first_from(window.end)
            }
        }
    }

    /// With a neighbour on each side, so that it can be drawn to the tile's edges.
    fn polyline(&self, key: TileKey, is_exact: bool) -> Polyline {
        let inside = self.within(&key.window());
        let mut kept = Vec::from_iter(inside.start.checked_sub(1));
        if is_exact {
            kept.extend(inside.clone());
        }
        for bucket in (0..BUCKETS).filter(|_| !is_exact) {
            let points = self.within(&(key.edge(bucket)..key.edge(bucket + 1)));
            if let Some(Extremes { low, high }) = self.extremes(0, points.clone()) {
                kept.extend([low.min(high) as usize, low.max(high) as usize, points.end - 1]);
            }
        }
        kept.extend((inside.end < self.len()).then_some(inside.end));
        kept.dedup();
        kept.into_iter().map(|at| (self.time(at), self.value(at))).collect()
    }
}
