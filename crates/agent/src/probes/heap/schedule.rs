//! Which of a thread's allocations are sampled, and for how many bytes each stands.
//!
//! The bytes that a thread allocates are cut into stretches, and one byte of each is picked at random. The block that
//! has it stands for the whole stretch. That is unbiased whatever the stretches' lengths, as each is fixed before its
//! byte is picked. A larger block is always taken, and stands for itself.

use std::cell::Cell;

/// The first small blocks of a process are left out, up to this many bytes, so that a short one pays for no sample.
pub const FIRST_BYTES: usize = 64 << 10;

const SHORTEST_STRETCH: usize = 16 << 10;

/// A thread that allocates fast lengthens its stretches up to this.
const LONGEST_HURRIED_STRETCH: usize = 2 << 20;

/// A block of this size is always taken.
pub const ALWAYS_TAKEN: usize = 1 << 20;

/// Stretches are at least this part of what the process holds, so the samples grow with the logarithm of that.
const HEAP_PARTS: u64 = 2048;

/// Each kind of sample takes one part in this many of a thread's time, once it has used up its credit.
const TIME_PARTS: i64 = 400;
const MOST_CREDIT_NS: i64 = 3_000_000;

/// A heap that grows is worth more samples than one that turns over. So a thread earns this much each time that the most
/// which it has seen its process hold grows by a factor of e.
const GROWTH_CREDIT_NS: u64 = 2_000_000;
const LEAST_HIGHEST: u64 = 8 << 20;

/// What a change of length adds to the credit or takes from it, so that its effect shows before the next.
const SETTLING_NS: i64 = 200_000;

/// A sample that took longer was interrupted.
const LONGEST_SAMPLE_NS: u64 = 30_000;

/// A number of bytes that doubles while samples take too much time, and halves while they take little.
#[derive(Default)]
struct Budget {
    bytes: Cell<usize>,
    credit_ns: Cell<i64>,
    credited_at: Cell<u64>,
}

impl Budget {
    fn start(&self, now: u64) {
        self.bytes.set(SHORTEST_STRETCH);
        self.credit_ns.set(MOST_CREDIT_NS);
        self.credited_at.set(now);
    }

    fn spend(&self, spent: i64, now: u64, most_bytes: usize) {
        let earned = now.saturating_sub(self.credited_at.replace(now)) as i64 / TIME_PARTS;
        let (credit, bytes) = (self.credit_ns.get() + earned - spent, self.bytes.get());
        let (credit, bytes) = match credit {
            ..0 if bytes < most_bytes => (SETTLING_NS, 2 * bytes),
            MOST_CREDIT_NS.. if bytes > SHORTEST_STRETCH => (MOST_CREDIT_NS - SETTLING_NS, bytes / 2),
            _ => (credit.clamp(-SETTLING_NS, MOST_CREDIT_NS), bytes),
        };
        self.credit_ns.set(credit);
        self.bytes.set(bytes);
    }
}

#[repr(C)]
#[derive(Default)]
pub struct Schedule {
    /// The bytes that come before the picked one.
    before_pick: Cell<usize>,
    /// A block of this size or more stands for itself. It is 0 until the thread first allocates.
    exact_from: Cell<usize>,
    /// The present stretch's length, and its bytes that follow the picked one.
    stretch: Cell<usize>,
    after_pick: Cell<usize>,
    /// The length of a stretch that the heap's size asks for.
    sufficient: Cell<usize>,
    /// The most that the process has held at a sample of this thread's.
    highest: Cell<u64>,
    random: Cell<u64>,
    /// The length of a stretch that the thread has time for, and the size from which it has time to take every block.
    /// They are apart, so that a flood of small blocks leaves the larger ones exact.
    for_stretches: Budget,
    for_exact: Budget,
}

impl Schedule {
    /// Counts a block that is not sampled. If it returns false, nothing is counted, and [`Self::weigh`] decides.
    #[inline(always)]
    pub fn passes(&self, size: usize) -> bool {
        let passes = size < self.exact_from.get() && size <= self.before_pick.get();
        if passes {
            self.before_pick.set(self.before_pick.get() - size);
        }
        passes
    }

    pub fn is_started(&self) -> bool {
        self.exact_from.get() != 0
    }

    /// `now` is the monotonic time, which also makes the thread's picks unlike those of others.
    pub fn start(&self, now: u64, left_out: usize) {
        self.random.set(now ^ std::ptr::from_ref(self).addr() as u64);
        self.sufficient.set(0);
        self.highest.set(LEAST_HIGHEST);
        self.for_stretches.start(now);
        self.for_exact.start(now);
        self.after_pick.set(left_out);
        self.begin_stretch(SHORTEST_STRETCH);
        self.exact_from.set(SHORTEST_STRETCH.max(left_out));
    }

    fn begin_stretch(&self, length: usize) {
        self.random.set(self.random.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let pick = ((u128::from(mix(self.random.get())) * length as u128) >> 64) as usize;
        self.before_pick.set(self.after_pick.replace(length - pick - 1) + pick);
        self.stretch.set(length);
    }

    /// The bytes that a block stands for, which are 0 if it is not sampled.
    pub fn weigh(&self, size: usize) -> usize {
        if size >= self.exact_from.get() {
            return size;
        }
        let (mut rest, mut weight) = (size, 0);
        while rest > self.before_pick.get() {
            rest -= self.before_pick.get() + 1;
            weight += self.stretch.get();
            self.begin_stretch(self.for_stretches.bytes.get().max(self.sufficient.get()));
        }
        self.before_pick.set(self.before_pick.get() - rest);
        weight
    }

    /// Whether samples of this size take too much time although no fewer can be taken, so that each must be cheaper.
    pub fn is_hurried(&self, size: usize) -> bool {
        if size >= self.exact_from.get() { &self.for_exact } else { &self.for_stretches }.credit_ns.get() < 0
    }

    /// Call it after the sample of a block of `size` bytes, which lasted from `start` to `end`. The process holds
    /// `live` bytes.
    pub fn adapt(&self, size: usize, start: u64, end: u64, live: u64) {
        let spent = end.saturating_sub(start).min(LONGEST_SAMPLE_NS) as i64;
        let highest = self.highest.get().max(live);
        let growth = (highest - self.highest.replace(highest)) as f64 / highest as f64;
        let (for_exact, for_stretches) = if size >= self.exact_from.get() { (spent, 0) } else { (0, spent) };
        self.for_exact.spend(for_exact, end, ALWAYS_TAKEN);
        self.for_stretches.spend(
            for_stretches - (growth * GROWTH_CREDIT_NS as f64) as i64,
            end,
            LONGEST_HURRIED_STRETCH,
        );
        self.sufficient.set((live / HEAP_PARTS) as usize);
        self.exact_from.set(self.for_exact.bytes.get().max(self.sufficient.get()).min(ALWAYS_TAKEN));
    }
}

/// Each bit of the result depends on all of `number`.
pub fn mix(number: u64) -> u64 {
    let fold = |number: u64, factor: u64| {
        let product = u128::from(number) * u128::from(factor);
        product as u64 ^ (product >> 64) as u64
    };
    fold(fold(number, 0xd6e8_feb8_6659_fd93), 0xa076_1d64_78bd_642f)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn started(seed: u64) -> Schedule {
        let schedule = Schedule::default();
        schedule.start(0, 0);
        schedule.random.set(seed);
        schedule
    }

    fn weight(schedule: &Schedule, size: usize) -> usize {
        if schedule.passes(size) { 0 } else { schedule.weigh(size) }
    }

    #[test]
    fn sizes_that_repeat_in_step_with_the_stretches_get_their_true_shares() {
        let (schedule, sizes, mut sums) = (started(1), [16, 4080, 12_288], [0; 3]);
        for _ in 0..200_000 {
            sizes.iter().zip(&mut sums).for_each(|(&size, sum)| *sum += weight(&schedule, size));
        }
        for (size, sum) in sizes.into_iter().zip(sums) {
            let truth = 200_000.0 * size as f64;
            let deviation = (truth * SHORTEST_STRETCH as f64).sqrt();
            assert!((sum as f64 - truth).abs() < 5.0 * deviation, "{size}: {sum}");
        }
    }

    #[test]
    fn a_thread_that_allocates_fast_keeps_to_its_budget_and_its_total_and_takes_larger_blocks_as_they_are() {
        // It allocates 4 bytes a nanosecond, and a sample takes a microsecond.
        let (schedule, mut now, mut sum, mut samples) = (started(2), 0, 0, 0);
        for _ in 0..2_000_000 {
            now += 1000;
            let weight = weight(&schedule, 4000);
            if weight > 0 {
                (now, sum, samples) = (now + 1000, sum + weight, samples + 1);
                schedule.adapt(4000, now - 1000, now, 0);
            }
        }
        assert!(samples * 1000 < now as i64 / TIME_PARTS + 2 * MOST_CREDIT_NS, "{samples}");
        assert!(sum.abs_diff(8_000_000_000) < 2 * LONGEST_HURRIED_STRETCH, "{sum}");
        assert_eq!(weight(&schedule, 100_000), 100_000);
    }
}
