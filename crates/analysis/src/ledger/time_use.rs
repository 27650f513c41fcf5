//! The categories that a worker's time is divided into. Each follows from an activity and its mechanism.

use std::ops::{Index, IndexMut};

use perfloom_model::{Activity, Mechanism};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimeUse {
    #[default]
    Work,
    /// Inside MPI or NCCL, whether blocked or spinning.
    Mpi,
    /// Starting or ending MPI, which no change to the program shortens.
    MpiSetup,
    /// Inside a runtime that hands out work, such as OpenMP's, and not in the work itself.
    Runtime,
    Lock,
    Io,
    /// Inside a GPU's driver, which mostly means waiting for the device.
    Gpu,
    /// Waiting for Python's global interpreter lock.
    Gil,
    /// Waiting for work in a loop, outside any runtime of the kind above.
    Spin,
    /// Waiting for data in a pipe or a queue.
    EmptyQueue,
    /// Waiting for room in one.
    FullQueue,
    /// Asleep, or waiting for another thread or process.
    Sleep,
}

impl TimeUse {
    const COUNT: usize = Self::Sleep as usize + 1;
    pub const ALL: [Self; Self::COUNT] = [
        Self::Work,
        Self::Mpi,
        Self::MpiSetup,
        Self::Runtime,
        Self::Lock,
        Self::Io,
        Self::Gpu,
        Self::Gil,
        Self::Spin,
        Self::EmptyQueue,
        Self::FullQueue,
        Self::Sleep,
    ];

    pub fn of(activity: Activity, mechanism: Mechanism) -> Self {
        match (activity, mechanism) {
            (_, Mechanism::RUNTIME) => Self::Runtime,
            (_, Mechanism::LOCK) => Self::Lock,
            (_, Mechanism::INTERPRETER_LOCK) => Self::Gil,
            (_, Mechanism::SPIN) => Self::Spin,
            (_, Mechanism::EMPTY_QUEUE) => Self::EmptyQueue,
            (_, Mechanism::FULL_QUEUE) => Self::FullQueue,
            (Activity::MPI_WAIT | Activity::MPI_TRANSFER, Mechanism::SETUP) => Self::MpiSetup,
            (Activity::MPI_WAIT | Activity::MPI_TRANSFER, _) => Self::Mpi,
            (Activity::IO, _) => Self::Io,
            (Activity::GPU_WAIT, _) => Self::Gpu,
            (Activity::THREAD_WAIT | Activity::SLEEP | Activity::QUEUED, _) => Self::Sleep,
            _ => Self::Work,
        }
    }
}

/// Nanoseconds for each use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times([f64; TimeUse::COUNT]);

impl Times {
    pub fn only(time_use: TimeUse, time: f64) -> Self {
        let mut times = Self::default();
        times[time_use] = time;
        times
    }

    /// Applies `operation` to the two times of each use.
    pub fn zip_with(self, other: Self, operation: impl Fn(f64, f64) -> f64) -> Self {
        Self(std::array::from_fn(|index| operation(self.0[index], other.0[index])))
    }

    pub(super) fn scaled(self, factor: f64) -> Self {
        Self(self.0.map(|time| time * factor))
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }
}

impl Index<TimeUse> for Times {
    type Output = f64;

    fn index(&self, time_use: TimeUse) -> &f64 {
        &self.0[time_use as usize]
    }
}

impl IndexMut<TimeUse> for Times {
    fn index_mut(&mut self, time_use: TimeUse) -> &mut f64 {
        &mut self.0[time_use as usize]
    }
}
