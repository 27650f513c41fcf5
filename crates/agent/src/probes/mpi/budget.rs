//! Which calls are kept one by one, so that a rank's file stays within its budget.
//!
//! Half of it goes to the start of the run. After that, a rank keeps a stretch of calls from each of certain instants
//! on, until that stretch's allowance is used up. The instants lie on a grid of the wall clock that widens with the job's
//! age, so all ranks find the same ones without talking, and their stretches overlap.

/// The grid is no finer than this, which is about an eighth of a second.
const FINEST_GRID_NS: u64 = 1 << 27;

/// A stretch gets this part of what is left, but no less than this part of the whole. That lasts for about 60
/// stretches, which is a week or more.
const SHARE_OF_THE_REST: u64 = 16;
const LEAST_SHARE: u64 = 512;

pub struct Budget {
    total: u64,
    /// What is left after the present stretch.
    left: u64,
    /// What is left of the present stretch's allowance.
    allowance: i64,
    began: u64,
    /// The wall-clock time at which the monotonic clock read 0.
    boot_wall: u64,
    /// No call that ends before this is kept.
    pub resumes_at: u64,
}

impl Budget {
    pub fn new(total: u64, began: u64, boot_wall: u64) -> Self {
        Self { total, left: total / 2, allowance: (total / 2) as i64, began, boot_wall, resumes_at: 0 }
    }

    /// Takes off what another record than a call took.
    pub fn owe(&mut self, bytes: usize) {
        self.allowance -= bytes as i64;
    }

    /// Takes off what a call took that ended at `now`. Returns whether that ends a stretch.
    #[inline]
    pub fn spend(&mut self, bytes: usize, now: u64) -> bool {
        self.owe(bytes);
        let is_used_up = self.allowance < 0;
        if is_used_up {
            self.plan_next_stretch(now);
        }
        is_used_up
    }

    #[cold]
    fn plan_next_stretch(&mut self, now: u64) {
        let allowance = (self.left / SHARE_OF_THE_REST).max(self.total / LEAST_SHARE).min(self.left);
        self.left -= allowance;
        self.allowance = allowance as i64;
        let grid = 1 << (now.saturating_sub(self.began) / 2).max(FINEST_GRID_NS).ilog2();
        let next = self.boot_wall.saturating_add(now + 1).next_multiple_of(grid) - self.boot_wall;
        self.resumes_at = if allowance > 0 { next } else { u64::MAX };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    /// The wall-clock starts of the later stretches of a rank that makes a call of 16 bytes each `step`, and its bytes.
    fn stretches(step: u64, boot_wall: u64, seconds: u64) -> (Vec<u64>, u64) {
        let began = 1000 * SECOND - boot_wall;
        let (mut budget, mut starts, mut bytes, mut now) =
            (Budget::new(1 << 16, began, boot_wall), Vec::new(), 0, began);
        while now < began + seconds * SECOND {
            bytes += 16;
            if budget.spend(16, now) {
                starts.push(budget.resumes_at.saturating_add(boot_wall));
            }
            now = (now + step).max(budget.resumes_at);
        }
        (starts, bytes)
    }

    #[test]
    fn ranks_with_other_rates_and_hosts_begin_their_stretches_together() {
        let ((quick, _), (slow, _)) = (stretches(1000, 0, 3600), stretches(500_000, 77 * SECOND + 5, 3600));
        assert!(slow.len() > 15 && slow.iter().all(|start| quick.contains(start)), "{quick:?} {slow:?}");
    }

    #[test]
    fn the_budget_lasts_for_a_week_and_is_never_passed_by_more_than_a_call_a_stretch() {
        assert!(!stretches(1000, 0, 7 * 86_400).0.contains(&u64::MAX));
        let (starts, bytes) = stretches(1000, 0, 1000 * 86_400);
        assert!(starts.last() == Some(&u64::MAX) && bytes <= (1 << 16) + 16 * starts.len() as u64, "{bytes}");
    }
}
