//! Time by activity: the ledger's columns.

use std::ops::{AddAssign, Index, IndexMut};

use perfloom_model::Activity;

/// Nanoseconds for each activity.
#[derive(Clone, Copy, Debug, Default)]
pub struct Activities([f64; Self::ALL.len()]);

impl Activities {
    pub const ALL: [Activity; 10] = [
        Activity::COMPUTE,
        Activity::MPI_WAIT,
        Activity::MPI_TRANSFER,
        Activity::THREAD_WAIT,
        Activity::GPU_WAIT,
        Activity::IO,
        Activity::MEMORY,
        Activity::SLEEP,
        Activity::QUEUED,
        Activity::UNKNOWN,
    ];

    /// An activity of a later release counts as unknown.
    fn position(activity: Activity) -> usize {
        Self::ALL.iter().position(|&known| known == activity).unwrap_or(Self::ALL.len() - 1)
    }

    pub fn only(activity: Activity, time: f64) -> Self {
        let mut activities = Self::default();
        activities[activity] = time;
        activities
    }

    pub fn iter(&self) -> impl Iterator<Item = (Activity, f64)> + use<> {
        Self::ALL.into_iter().zip(self.0)
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn sum_of(&self, activities: &[Activity]) -> f64 {
        activities.iter().map(|&activity| self[activity]).sum()
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self(self.0.map(|time| time * factor))
    }

    pub(super) fn without_negatives(self) -> Self {
        Self(self.0.map(|time| time.max(0.0)))
    }

    /// Makes the activities of `group` add up to `time`, in the proportions that they have. If they have none, the
    /// first of them gets it all.
    pub(super) fn resize(&mut self, group: &[Activity], time: f64) {
        match self.sum_of(group) {
            sum if sum > 0.0 => group.iter().for_each(|&activity| self[activity] *= time / sum),
            _ => self[group[0]] = time,
        }
    }
}

/// The activities of a worker that has nothing to do.
pub const IDLE: [Activity; 2] = [Activity::THREAD_WAIT, Activity::SLEEP];

pub const MPI: [Activity; 2] = [Activity::MPI_WAIT, Activity::MPI_TRANSFER];

/// The activities that are neither in call stacks nor in spans.
pub(super) const UNSEEN: [Activity; 2] = [Activity::UNKNOWN, Activity::QUEUED];

/// All but [`MPI`] and [`UNSEEN`].
pub(super) const OUTSIDE_MPI: [Activity; 6] = [
    Activity::COMPUTE,
    Activity::THREAD_WAIT,
    Activity::GPU_WAIT,
    Activity::IO,
    Activity::MEMORY,
    Activity::SLEEP,
];

impl Index<Activity> for Activities {
    type Output = f64;

    fn index(&self, activity: Activity) -> &f64 {
        &self.0[Self::position(activity)]
    }
}

impl IndexMut<Activity> for Activities {
    fn index_mut(&mut self, activity: Activity) -> &mut f64 {
        &mut self.0[Self::position(activity)]
    }
}

impl AddAssign for Activities {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, time)| *sum += time);
    }
}

impl std::iter::Sum for Activities {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, next| {
            sum += next;
            sum
        })
    }
}
