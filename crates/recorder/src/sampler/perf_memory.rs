//! How large the rings of perf events are. The kernel pins them, so their memory is lost to the job's host.

use super::plan::Plan;
use crate::limits::{address_space_limit, host_cpus, host_memory};

/// The least holds one sample.
const RING_BYTES: [usize; 6] = [4 << 20, 2 << 20, 1 << 20, 512 << 10, 256 << 10, 128 << 10];

/// A user may lock about 512 KiB for each CPU, and often 8 MiB more.
const USUAL_RING_BYTES: usize = 512 << 10;
const SPARE_LOCKED_BYTES: usize = 8 << 20;

/// All ranks of a host together pin no more than this part of its memory, within the two bounds.
const HOST_SHARE: u64 = 512;
const LEAST_HOST_BYTES: u64 = 16 << 20;
const MOST_HOST_BYTES: u64 = 256 << 20;

/// Under `ulimit -v`, the rings take no more than this part of our address space.
const ADDRESS_SPACE_SHARE: u64 = 16;

/// The shortest and the longest time that we sleep between two drains.
const SHORTEST_SLEEP_NS: u64 = 2_000_000;
const LONGEST_SLEEP_NS: u64 = 100_000_000;

/// What a sample has besides its stack, rounded up.
const SAMPLE_FIELD_BYTES: u64 = 128;

/// When rings of one size are drained: each time that a busy CPU has filled a quarter.
///
/// The kernel interrupts the job to raise its alarm after every so many bytes, however many of them
/// we have read since. So where the clock alone tells when to come, the alarm is set as rare as it
/// can be, and is not listened to.
#[derive(Clone, Copy)]
pub struct Pace {
    quarter_ns: u64,
    pub needs_alarm: bool,
}

impl Pace {
    pub fn of(plan: &Plan, ring_bytes: usize) -> Self {
        let sample_bytes = u64::from(plan.stack_bytes) + SAMPLE_FIELD_BYTES;
        let quarter_ns = plan.period_ns().saturating_mul(ring_bytes as u64 / 4) / sample_bytes;
        Self { quarter_ns, needs_alarm: !plan.events.is_empty() || quarter_ns < SHORTEST_SLEEP_NS }
    }

    pub fn sleep_ns(self) -> u64 {
        self.quarter_ns.clamp(SHORTEST_SLEEP_NS, LONGEST_SLEEP_NS)
    }
}

fn share_of_rank(host_memory: u64, ranks_on_host: u64) -> u64 {
    (host_memory / HOST_SHARE).clamp(LEAST_HOST_BYTES, MOST_HOST_BYTES) / ranks_on_host.max(1)
}

/// What this recorder may pin. A launcher that does not say may have started a rank on every CPU.
pub fn allowance(plan: &Plan) -> usize {
    let ranks = plan.ranks_on_host.map_or(host_cpus() as u64, u64::from);
    let address_space = address_space_limit(0).unwrap_or(u64::MAX) / ADDRESS_SPACE_SHARE;
    share_of_rank(host_memory().unwrap_or(0), ranks).min(address_space) as usize
}

/// The sizes to try for a ring on each of `cpus` CPUs, the best first. There are none if even the least
/// would come to more than `allowance`.
pub fn ring_sizes(plan: &Plan, cpus: usize, allowance: usize) -> impl Iterator<Item = usize> {
    let cpus = cpus.max(1);
    let largest = USUAL_RING_BYTES.max(SPARE_LOCKED_BYTES / cpus).min(allowance / cpus);
    // The largest size is taken only if it lets us sleep longer.
    let is_of_use = |size: usize| {
        let pace = Pace::of(plan, size);
        size < RING_BYTES[0] || pace.needs_alarm || pace.quarter_ns <= LONGEST_SLEEP_NS
    };
    RING_BYTES.into_iter().filter(move |&size| size <= largest && is_of_use(size))
}

#[test]
fn the_ranks_of_a_host_together_keep_to_its_bound_however_they_are_pinned() {
    let size = |ranks: u64, cpus_each| {
        ring_sizes(&Plan::usual(), cpus_each, share_of_rank(512 << 30, ranks) as usize).next()
    };
    assert_eq!(size(1, 1), Some(2 << 20));
    assert_eq!(size(256, 1), Some(1 << 20));
    assert_eq!(size(4, 256), Some(256 << 10));
    // That would be 8 GiB with the least rings.
    assert_eq!(size(256, 256), None);
}
