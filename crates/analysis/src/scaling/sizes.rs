//! The figures of each size, against those of the smallest. The factors are those of the POP project.

use super::run::Run;
use crate::balance::Efficiencies;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// All runs solve the same problem.
    Strong,
    /// The problem grows in proportion to the size.
    Weak,
}

impl Mode {
    /// How much more work there is to do at `ratio` times the size.
    pub(super) fn work_at(self, ratio: f64) -> f64 {
        if self == Self::Strong { 1.0 } else { ratio }
    }
}

/// The mean over the runs of one size. Times are in nanoseconds.
pub(super) struct Size<'a> {
    pub size: u32,
    pub runs: &'a [Run],
    pub length: f64,
    /// This size over the smallest, which is the ideal speed-up.
    pub ratio: f64,
    /// The work done in a second, over that of the smallest size.
    pub speedup: f64,
    /// The share of a run on one worker that would have to be serial, for Amdahl's law to give this speed-up.
    pub serial_fraction: Option<f64>,
    /// The useful time that the smallest size needs for this much work, over the useful time here.
    pub computation: Option<f64>,
}

/// A figure that is 1 where nothing is lost.
pub(super) struct Factor {
    pub name: &'static str,
    pub column: &'static str,
    /// How many products it lies within.
    pub depth: usize,
    pub value: fn(&Size) -> Option<f64>,
    /// What it means when the factor falls.
    pub meaning: &'static str,
}

/// Each is the product of those that follow it one level deeper.
pub(super) const FACTORS: [Factor; 8] = [
    Factor {
        name: "global efficiency",
        column: "global_efficiency",
        depth: 0,
        value: |size| Some(size.mean_of(|it| Some(busy_share(it)))? * size.computation?),
        meaning: "less of the workers' time goes to work that the smallest run needed too",
    },
    Factor {
        name: "parallel efficiency",
        column: "parallel_efficiency",
        depth: 1,
        value: |size| size.mean_of(|it| Some(it.parallel)),
        meaning: "less of the workers' time goes to work",
    },
    Factor {
        name: "load balance",
        column: "load_balance",
        depth: 2,
        value: |size| size.mean_of(|it| Some(it.load_balance)),
        meaning: "some workers have more work than others, as when a phase is serial",
    },
    Factor {
        name: "communication efficiency",
        column: "communication_efficiency",
        depth: 2,
        value: |size| size.mean_of(|it| Some(it.communication)),
        meaning: "even the busiest worker spends more of the run on waiting, messages, I/O or starting up",
    },
    Factor {
        name: "serialization efficiency",
        column: "serialization_efficiency",
        depth: 3,
        value: |size| size.mean_of(|it| it.serialization),
        meaning: "more of the run goes to waiting or starting up, which no faster network would save",
    },
    Factor {
        name: "transfer efficiency",
        column: "transfer_efficiency",
        depth: 3,
        value: |size| size.mean_of(|it| it.transfer),
        meaning: "more of the run goes to moving data between ranks",
    },
    Factor {
        name: "thread efficiency",
        column: "thread_efficiency",
        depth: 1,
        value: |size| {
            size.mean_of(|it| (it.ranks > 1 && it.workers > it.ranks).then(|| busy_share(it) / it.parallel))
        },
        meaning: "the threads within each rank are idle for longer",
    },
    Factor {
        name: "computation scalability",
        column: "computation_scalability",
        depth: 1,
        value: |size| size.computation,
        meaning: "the same problem takes more computing, as when workers repeat work or compete for memory",
    },
];

/// The share of all workers' time that was useful. The parallel efficiency of ranks leaves out their threads' idleness.
fn busy_share(run: &Efficiencies) -> f64 {
    run.useful / (run.workers as f64 * run.length as f64)
}

/// `None` unless every run has the figure.
pub(super) fn mean(runs: &[Run], figure: impl Fn(&Run) -> Option<f64>) -> Option<f64> {
    Some(runs.iter().map(figure).sum::<Option<f64>>()? / runs.len() as f64).filter(|mean| mean.is_finite())
}

impl<'a> Size<'a> {
    /// `runs` are of one size, and so are those of the `base`.
    pub fn of(mode: Mode, base: &[Run], runs: &'a [Run]) -> Self {
        let [base_length, length] =
            [base, runs].map(|runs| mean(runs, |run| Some(run.length)).unwrap_or(f64::NAN));
        let [base_useful, useful] = [base, runs].map(|runs| mean(runs, |run| Some(run.efficiencies?.useful)));
        let [base_size, size] = [base, runs].map(|runs| f64::from(runs[0].size));
        let work = mode.work_at(size / base_size);

        // Amdahl's law says that a run takes `serial + parallel / size`, which two sizes settle.
        let parallel = (base_length - length) / (1.0 / base_size - 1.0 / size);
        let serial = base_length - parallel / base_size;
        let fits_amdahl = mode == Mode::Strong && size > base_size && parallel >= 0.0 && serial >= 0.0;
        Self {
            size: runs[0].size,
            runs,
            length,
            ratio: size / base_size,
            speedup: work * base_length / length,
            serial_fraction: fits_amdahl.then(|| serial / (serial + parallel)),
            computation: base_useful.zip(useful).map(|(base_useful, useful)| work * base_useful / useful),
        }
    }

    pub fn efficiency(&self) -> f64 {
        self.speedup / self.ratio
    }

    pub fn mean_of(&self, figure: impl Fn(&Efficiencies) -> Option<f64>) -> Option<f64> {
        mean(self.runs, |run| figure(run.efficiencies.as_ref()?))
    }

    /// The most ranks that one of its runs had.
    pub fn ranks(&self) -> Option<u64> {
        self.runs.iter().filter_map(|run| Some(run.efficiencies?.ranks as u64)).max()
    }

    pub fn workers(&self) -> Option<u64> {
        self.runs.iter().filter_map(|run| Some(run.efficiencies?.workers as u64)).max()
    }

    pub fn names(&self) -> String {
        Vec::from_iter(self.runs.iter().map(|run| run.name.as_str())).join(", ")
    }
}
