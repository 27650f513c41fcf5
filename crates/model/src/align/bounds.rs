//! How far each clock could move, back or on, before a message arrived before it was sent.
//!
//! A message that took `L` lets its sender move on by at most `L` more than its receiver. At any one
//! instant those are difference constraints, whose solution is the shortest paths from and to the
//! reference. A correction is a straight line, so bounds at a few instants bound it at all others.

use super::correction::{Correction, DRIFT_LIMIT};
use super::links::{Link, Links};
use crate::tables::Clock;
use crate::time::Nanos;

/// Placing a time rounds it, at both ends of a message.
const ROUNDING: f64 = 2.0;

const INSTANTS: usize = 9;

/// Two clocks may drift in opposite directions.
const SLOPE_LIMIT: f64 = 2.0 * DRIFT_LIMIT;

/// Where no straight lines fit the messages, as after a step of the wall clock, every message is
/// given the least of these with which they do. It becomes part of the error.
const SLACKS: [f64; 8] = [0.0, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];

struct Instant {
    time: Nanos,
    /// Per clock; infinite where no chain of messages gives a bound.
    back: Vec<f64>,
    on: Vec<f64>,
}

pub struct Bounds {
    instants: Vec<Instant>,
    slack: f64,
}

/// The most by which the sender could move on against the receiver at `time`.
fn leeway(link: &Link, clocks: &[Clock], time: Nanos) -> f64 {
    // The receiver's correction goes on changing while the message is under way.
    let allowed = |latency: Nanos| latency as f64 + SLOPE_LIMIT * latency.abs() as f64 + ROUNDING;
    let (mut least, mut before) = (f64::INFINITY, None);
    for (sent, latency) in link.placed(clocks) {
        let here = allowed(latency);
        least = least.min(here + SLOPE_LIMIT * (time - sent).abs() as f64);
        if let Some((earlier, there)) = before.filter(|&(earlier, _)| earlier < time && time < sent) {
            least = least.min(there + (here - there) * (time - earlier) as f64 / (sent - earlier) as f64);
        }
        before = Some((sent, here));
    }
    least
}

impl Bounds {
    /// `None` if the messages contradict each other by more than the greatest slack.
    pub fn of(links: &Links, clocks: &[Clock]) -> Option<Self> {
        let sent = || links.iter().flat_map(|link| link.placed(clocks)).map(|(sent, _)| sent);
        let (first, last) = (sent().min()?, sent().max()?);
        let mut from_references = vec![f64::INFINITY; clocks.len()];
        links.references().for_each(|reference| from_references[reference] = 0.0);
        let at = |step: usize, slack: f64| {
            let time = first + (last - first) / (INSTANTS as Nanos - 1) * step as Nanos;
            let weights: Vec<f64> = links.iter().map(|link| leeway(link, clocks, time) + slack).collect();
            let back = links.shortest(from_references.clone(), &weights, false)?;
            Some(Instant { time, back, on: links.shortest(from_references.clone(), &weights, true)? })
        };
        SLACKS.into_iter().find_map(|slack| {
            let instants = (0..INSTANTS).map(|step| at(step, slack)).collect::<Option<_>>()?;
            let bounds = Self { instants, slack };
            let is_a_range = |(back, on): (f64, f64)| back + on >= 0.0;
            let fits =
                |&clock: &usize| [first, last].into_iter().all(|time| is_a_range(bounds.at(clock, time)));
            links.order.iter().all(fits).then_some(bounds)
        })
    }

    /// How far `clock` could move back and on at `time`.
    fn at(&self, clock: usize, time: Nanos) -> (f64, f64) {
        let (mut back, mut on) = (f64::INFINITY, f64::INFINITY);
        for near in &self.instants {
            let reach = SLOPE_LIMIT * (time - near.time).abs() as f64;
            (back, on) = (back.min(near.back[clock] + reach), on.min(near.on[clock] + reach));
            // The steepest line leaves the far instant at its one bound, and passes the near one at the other.
            for far in self.instants.iter().filter(|far| far.time != near.time) {
                let lever = (time - near.time) as f64 / (near.time - far.time) as f64;
                if lever > 0.0 {
                    back = back.min(near.back[clock] + lever * (near.back[clock] + far.on[clock]));
                    on = on.min(near.on[clock] + lever * (near.on[clock] + far.back[clock]));
                }
            }
        }
        (back, on)
    }

    /// The correction that takes `clock` to the middle of its range, if that has two sides.
    pub fn middle(&self, clock: usize) -> Option<Correction> {
        let [first, last] = [self.instants.first()?.time, self.instants.last()?.time];
        let [early, late] =
            [first, last].map(|time| self.at(clock, time)).map(|(back, on)| (on - back) / 2.0);
        let slope = if first < last { (late - early) / (last - first) as f64 } else { 0.0 };
        (early + late).is_finite().then_some(Correction { pivot: first, shift: early, slope })
    }

    /// The most by which `clock` can be off its reference, at any time from zero to `end`.
    pub fn error(&self, clock: usize, end: Nanos) -> Option<f64> {
        let [(back, on), (later_back, later_on)] = [0, end].map(|time| self.at(clock, time));
        let error = [back, on, later_back, later_on].map(f64::abs).into_iter().fold(0.0, f64::max);
        error.is_finite().then_some(if error > 0.0 { error + self.slack } else { 0.0 })
    }
}
