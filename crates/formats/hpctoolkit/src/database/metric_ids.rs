//! The numbers that label values: one for each scope of a metric in threads, and one for each
//! scope and partial statistic in the summary.

use std::io;

use perfloom_input::MetricInfo;
use perfloom_model::{Propagated, Spread, Visibility};

use crate::options::Statistics;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueScope {
    Point,
    Function,
    LexAware,
    Execution,
}

pub const SCOPES: [ValueScope; 4] =
    [ValueScope::Point, ValueScope::Function, ValueScope::LexAware, ValueScope::Execution];

impl ValueScope {
    pub fn name(self) -> &'static str {
        ["point", "function", "lex_aware", "execution"][self as usize]
    }

    /// How it propagates, and by which bit of a context's mask.
    pub fn type_and_bit(self) -> [u8; 2] {
        [[1, 255], [3, 0], [0, 255], [2, 255]][self as usize]
    }

    #[inline]
    pub fn of(self, values: &Propagated) -> f64 {
        [values.point, values.exclusive, values.own_loop, values.inclusive][self as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Partial {
    Count,
    Squares,
    Min,
    Max,
    Sum,
}

/// The operation that combines a partial statistic. `meta.db` gives its number, and the YAML file its name.
pub struct Combiner {
    pub number: u8,
    pub name: &'static str,
}

impl Partial {
    pub fn formula(self) -> &'static str {
        ["1", "($$^2)", "$$", "$$", "$$"][self as usize]
    }

    pub fn combiner(self) -> Combiner {
        match self {
            Self::Min => Combiner { number: 1, name: "min" },
            Self::Max => Combiner { number: 2, name: "max" },
            _ => Combiner { number: 0, name: "sum" },
        }
    }

    /// `spread` covers the values that are not zero, and `threads` counts all threads that reached the context.
    pub fn of(self, spread: &Spread, threads: u32) -> f64 {
        let has_zeros = spread.count < threads;
        match self {
            Self::Count => threads.into(),
            Self::Squares => spread.sum_of_squares(),
            Self::Min if has_zeros => spread.min.min(0.0),
            Self::Max if has_zeros => spread.max.max(0.0),
            Self::Min => spread.min,
            Self::Max => spread.max,
            Self::Sum => spread.sum,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Ids {
    /// A derived metric has no scopes.
    pub scopes: &'static [ValueScope],
    /// The id of the first scope in threads. The others follow it.
    pub first: u16,
}

pub struct MetricIds {
    pub metrics: Vec<Ids>,
    /// The sum comes last: Hatchet takes the last that is combined by adding.
    pub partials: Vec<Partial>,
    /// The metric behind each id that the threads' values use.
    pub owners: Vec<Ids>,
}

impl MetricIds {
    pub fn new(metrics: &[MetricInfo], wanted: Statistics) -> io::Result<Self> {
        let normal = [Partial::Count, Partial::Squares].into_iter().filter(|_| wanted.normal);
        let extrema = [Partial::Min, Partial::Max].into_iter().filter(|_| wanted.extrema);
        let mut ids = Self {
            metrics: Vec::new(),
            partials: normal.chain(extrema).chain([Partial::Sum]).collect(),
            owners: Vec::new(),
        };
        for metric in metrics {
            let scopes: &[ValueScope] = match metric.visibility {
                _ if metric.is_derived() => &[],
                Visibility::INCLUSIVE => &[ValueScope::Point, ValueScope::Execution],
                Visibility::EXCLUSIVE => &SCOPES[..3],
                _ => &SCOPES,
            };
            let own = Ids { scopes, first: ids.owners.len() as u16 };
            ids.metrics.push(own);
            ids.owners.extend(scopes.iter().map(|_| own));
            // hpcviewer reads ids as signed.
            if ids.owners.len() * ids.partials.len() > i16::MAX as usize {
                return Err(io::Error::other(format!(
                    "{} metrics are too many for a database; ask for fewer statistics with -M",
                    metrics.len()
                )));
            }
        }
        Ok(ids)
    }

    /// The id in the summary of a partial and a scope, each given by its position.
    pub fn summary_id(&self, metric: Ids, partial: usize, scope: usize) -> u16 {
        (usize::from(metric.first) * self.partials.len() + partial * metric.scopes.len() + scope) as u16
    }
}
