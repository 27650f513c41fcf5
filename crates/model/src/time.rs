//! The kinds of time. They are different types, so that the compiler refuses to mix them.
//!
//! A *placed* time counts from the start of the timeline that all ranks share. It is a plain [`Nanos`],
//! as durations are. Tables hold [`Logged`] and [`RemoteTime`] values, which only a clock can place.

use std::ops::{Add, AddAssign, Sub};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// A duration, or a placed time, in nanoseconds.
pub type Nanos = i64;

/// No time in a profile is further from zero than this (36 years), so sums and differences of a
/// few times cannot overflow.
pub const TIME_LIMIT: Nanos = 1 << 60;

/// A reading of the clock of the row's own track, in nanoseconds.
///
/// It does not compare with a placed time:
///
/// ```compile_fail,E0308
/// let placed: perfloom_model::Nanos = 5;
/// let is_earlier = perfloom_model::Logged(3) < placed;
/// ```
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, Serialize, Deserialize,
)]
#[repr(transparent)]
pub struct Logged(pub Nanos);

impl Logged {
    pub const MIN: Self = Self(Nanos::MIN);
    pub const MAX: Self = Self(Nanos::MAX);
}

impl Sub for Logged {
    type Output = Nanos;

    #[inline]
    fn sub(self, earlier: Self) -> Nanos {
        self.0 - earlier.0
    }
}

impl Add<Nanos> for Logged {
    type Output = Self;

    #[inline]
    fn add(self, duration: Nanos) -> Self {
        Self(self.0 + duration)
    }
}

impl AddAssign<Nanos> for Logged {
    #[inline]
    fn add_assign(&mut self, duration: Nanos) {
        self.0 += duration;
    }
}

/// A reading of a clock that may not be the row's own, such as the time at which a message was sent.
///
/// It has neither order nor arithmetic, because two clocks do not share a zero.
/// [`Profile::sent`](crate::Profile::sent) and [`Profile::edge_time`](crate::Profile::edge_time) pair it
/// with its clock.
///
/// ```compile_fail,E0277
/// let message = perfloom_model::Message::default();
/// let latency = message.received - message.sent;
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(transparent)]
pub struct RemoteTime(Logged);

impl RemoteTime {
    /// The reading, for use beside other times of the clock that it was taken from.
    #[inline]
    pub fn on_its_clock(self) -> Logged {
        self.0
    }
}

impl From<Logged> for RemoteTime {
    #[inline]
    fn from(time: Logged) -> Self {
        Self(time)
    }
}

/// The logged times that a trim keeps of one track. Both ends are included.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub start: Logged,
    pub end: Logged,
}

impl Window {
    pub const EVERYTHING: Self = Self { start: Logged::MIN, end: Logged::MAX };

    /// Whether any of the interval from `start` to `end` is kept. Touching the window is enough.
    #[inline]
    pub fn touches(self, start: Logged, end: Logged) -> bool {
        end >= self.start && start <= self.end
    }

    #[inline]
    pub fn clamp(self, time: Logged) -> Logged {
        time.max(self.start).min(self.end)
    }
}
