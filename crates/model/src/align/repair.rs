//! The steps before and after centring: a rough start, and ways to mend what centring leaves.

use super::correction::Correction;
use super::links::Links;
use crate::tables::Clock;
use crate::time::{Nanos, TIME_LIMIT};

pub fn shift(clock: &mut Clock, by: Nanos) {
    clock.offset = clock.offset.saturating_add(by).clamp(-TIME_LIMIT, TIME_LIMIT);
}

/// Sets each clock by those before it, with offsets alone. Bounds compare messages that were under
/// way at the same time, which clocks that are hours apart cannot tell.
pub fn bring_close(links: &Links, clocks: &mut [Clock]) {
    let mut is_set = vec![false; clocks.len()];
    for &clock in &links.order {
        let least = |of_clock: &[usize]| {
            let usable = of_clock.iter().map(|&link| links.get(link));
            let usable = usable.filter(|link| is_set[link.sender] || is_set[link.receiver]);
            usable.map(|link| link.least_latency(clocks)).min()
        };
        let by = match (least(&links.incoming[clock]), least(&links.outgoing[clock])) {
            (Some(incoming), Some(outgoing)) if incoming.min(outgoing) < 0 => outgoing / 2 - incoming / 2,
            (Some(incoming), None) => -incoming.min(0),
            (None, Some(outgoing)) => outgoing.min(0),
            _ => 0,
        };
        shift(&mut clocks[clock], by);
        is_set[clock] = true;
    }
}

/// Moves receivers on by the least that makes every message possible, if offsets alone can.
pub fn push_offsets(links: &Links, clocks: &mut [Clock]) -> bool {
    let weights: Vec<f64> = links.iter().map(|link| link.least_latency(clocks) as f64).collect();
    let Some(distances) = links.shortest(vec![0.0; clocks.len()], &weights, false) else { return false };
    for &clock in &links.order {
        shift(&mut clocks[clock], (distances[links.reference_of(clock)] - distances[clock]) as Nanos);
    }
    true
}

/// Motzkin's relaxation: each impossible message in turn moves and tilts its two clocks apart, by
/// somewhat more than it needs. That ends if any straight lines fit. Otherwise nothing changes.
pub fn relax(links: &Links, clocks: &mut [Clock]) {
    const SWEEPS: usize = 500;
    const OVERSHOOT: f64 = 1.5;
    let sent = || links.iter().flat_map(|link| link.placed(clocks)).map(|(sent, _)| sent);
    let (first, last) = (sent().min().unwrap_or(0), sent().max().unwrap_or(0));
    let (pivot, half) = (first + (last - first) / 2, ((last - first) as f64 / 2.0).max(1.0));
    let mut moved = clocks.to_vec();
    for _ in 0..SWEEPS {
        let mut is_settled = true;
        for link in links.iter() {
            let worst = link.placed(&moved).min_by_key(|&(_, latency)| latency);
            let Some((sent, latency)) = worst.filter(|&(_, latency)| latency < 0) else { continue };
            is_settled = false;
            let lever = (sent - pivot) as f64 / half;
            let ends = [(link.receiver, 1.0), (link.sender, -1.0)];
            let free = ends.into_iter().filter(|&(clock, _)| links.reference_of(clock) != clock);
            let step =
                (OVERSHOOT * -latency as f64 / free.clone().count() as f64 + 1.0) / (1.0 + lever * lever);
            for (clock, sign) in free {
                Correction { pivot, shift: sign * step, slope: sign * step * lever / half }
                    .apply(&mut moved[clock]);
            }
        }
        if is_settled {
            return clocks.copy_from_slice(&moved);
        }
    }
}
