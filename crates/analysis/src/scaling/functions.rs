//! How each function's time changes with the size.
//!
//! A function's time is that of the worker which spends most in it. A sum over workers would make a serial function
//! look perfect, as it stays the same however many workers wait for it.

use std::collections::BTreeSet;

use super::run::{Occupation, Part, PartTime};
use super::sizes::{Mode, Size, mean};

/// A function has stopped scaling once its efficiency is below this, and it loses this share of the run.
pub(super) const GOOD_EFFICIENCY: f64 = 0.8;
pub(super) const LEAST_LOSS: f64 = 0.01;

/// One that loses this share has stopped whatever its efficiency.
pub(super) const LARGE_LOSS: f64 = 0.05;

/// One worker runs a function alone if it has this share of all workers' time there.
const SERIAL_SHARE: f64 = 0.9;

/// A loss must have this many standard deviations of the sampling error.
const DEVIATIONS: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Serial,
    Imbalance,
    MoreWork,
    Io,
    Setup,
    Waiting,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Serial => "serial",
            Self::Imbalance => "imbalance",
            Self::MoreWork => "more-work",
            Self::Io => "io",
            Self::Setup => "start-up",
            Self::Waiting => "waiting",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Serial => "One worker runs it alone.",
            Self::Imbalance => "Some workers spend more time in it than others.",
            Self::MoreWork => {
                "The workers together spend more time in it, for the same amount of the problem."
            }
            Self::Io => "It waits for files.",
            Self::Setup => "Starting and ending MPI takes no less time with more ranks.",
            Self::Waiting => "It is waiting or communication.",
        }
    }
}

/// A function at one size. Times are in nanoseconds.
pub(super) struct Point {
    pub time: f64,
    /// The mean over all workers.
    pub mean: f64,
    /// What `time` would be if the function scaled perfectly from the smallest size.
    pub ideal: f64,
    /// The largest loss that sampling alone could show.
    pub noise: f64,
    /// Why it has stopped scaling, if it has.
    pub cause: Option<Cause>,
}

impl Point {
    pub fn lost(&self) -> f64 {
        self.time - self.ideal
    }

    pub fn efficiency(&self) -> f64 {
        self.ideal / self.time
    }
}

pub(super) struct Function<'a> {
    pub name: &'a str,
    pub occupation: Occupation,
    /// There is one for each size.
    pub points: Vec<Point>,
}

impl Function<'_> {
    pub fn at_largest(&self) -> &Point {
        self.points.last().expect("there are several sizes")
    }

    /// The position of the size from which on it does not scale, if it does not at the largest.
    pub fn stops_at(&self) -> Option<usize> {
        let failing = self.points.iter().rev().take_while(|point| point.cause.is_some()).count();
        (failing > 0).then(|| self.points.len() - failing)
    }
}

/// The mean over the runs of a size.
struct Measured {
    longest: f64,
    total: f64,
    workers: f64,
    /// The standard deviation of one worker's time.
    deviation: f64,
}

impl Measured {
    fn of(part: &Part, size: &Size) -> Self {
        let of_runs = |time: fn(PartTime) -> f64| {
            mean(size.runs, |run| Some(run.parts.get(part).copied().map_or(0.0, time))).unwrap_or(0.0)
        };
        let (longest, period) =
            (of_runs(|it| it.longest), mean(size.runs, |run| Some(run.period)).unwrap_or(0.0));
        // A count of samples is binomial, and good to one sample at best.
        let sampled = longest * of_runs(|it| it.on_cpu / it.total);
        let variance = period * (sampled * (1.0 - sampled / size.length).max(0.0) + period);
        Self {
            longest,
            total: of_runs(|it| it.total),
            workers: size.workers().unwrap_or(size.size.into()).max(1) as f64,
            deviation: (variance / size.runs.len() as f64).sqrt(),
        }
    }

    fn mean(&self) -> f64 {
        self.total / self.workers
    }

    /// How far the most of many equal workers' times lies above their mean by chance alone, in each single run.
    fn excess_by_chance(&self, runs: usize) -> f64 {
        let spread = (2.0 * self.workers.ln() * runs as f64).sqrt() * self.deviation;
        spread.min(self.longest - self.mean()).max(0.0)
    }
}

fn cause(occupation: Occupation, here: &Measured, lost: f64, lost_in_mean: f64) -> Cause {
    match occupation {
        Occupation::Io => Cause::Io,
        Occupation::Setup => Cause::Setup,
        Occupation::Waiting => Cause::Waiting,
        Occupation::Work if here.workers > 1.0 && here.longest >= SERIAL_SHARE * here.total => Cause::Serial,
        Occupation::Work if lost_in_mean >= lost / 2.0 => Cause::MoreWork,
        Occupation::Work => Cause::Imbalance,
    }
}

fn function<'a>(mode: Mode, part: &'a Part, sizes: &[Size]) -> Function<'a> {
    let (name, occupation) = (part.0.as_str(), part.1);
    let base = Measured::of(part, &sizes[0]);
    let point = |size: &Size| {
        let (here, scale) = (Measured::of(part, size), mode.work_at(size.ratio) / size.ratio);
        let noise = DEVIATIONS * here.deviation.hypot(scale * base.deviation)
            + here.excess_by_chance(size.runs.len());
        let point =
            Point { time: here.longest, mean: here.mean(), ideal: scale * base.longest, noise, cause: None };
        let least_loss = if point.efficiency() < GOOD_EFFICIENCY { LEAST_LOSS } else { LARGE_LOSS };
        let has_stopped = point.lost() > noise.max(least_loss * size.length);
        let cause =
            has_stopped.then(|| cause(occupation, &here, point.lost(), here.mean() - scale * base.mean()));
        Point { cause, ..point }
    };
    Function { name, occupation, points: sizes.iter().map(point).collect() }
}

/// Those that lose most at the largest size come first.
pub(super) fn functions<'a>(mode: Mode, sizes: &[Size<'a>]) -> Vec<Function<'a>> {
    let runs = sizes.iter().flat_map(|size| size.runs);
    let parts: BTreeSet<&Part> = runs.flat_map(|run| run.parts.keys()).collect();
    let mut functions = Vec::from_iter(parts.into_iter().map(|part| function(mode, part, sizes)));
    functions.sort_by(|a, b| b.at_largest().lost().total_cmp(&a.at_largest().lost()));
    functions
}
