//! The CPU time that programs take to start: the kernel's `exec`, and the loader up to the agent.
//!
//! No timer runs in it, and it is mostly too short for perf events. But the agent can tell how long it was.

use perfloom_recording_codec::host::monotonic_ns;
use perfloom_recording_codec::stable_hash;

/// The part of an `exec` that comes before the news of it is taken to be no longer than this.
const LONGEST_UNTOLD_NS: u64 = 10_000_000;

/// Adds up the starts of all the job's programs, and gives a sample for each period of their sum.
pub struct ProgramStarts {
    period: u64,
    /// The nanoseconds since the last sample.
    carried: u64,
}

impl ProgramStarts {
    pub fn new(period: u64) -> Self {
        let period = period.max(1);
        Self { period, carried: stable_hash(&monotonic_ns().to_le_bytes()) % period }
    }

    /// Returns what the sample of a start counts for, or 0 for none. `unsampled` is the thread's CPU time since its
    /// last sample. That can include an earlier program without the agent, so the time `since_exec` bounds it.
    pub fn add(&mut self, unsampled: u64, since_exec: u64) -> u64 {
        let sum = self.carried.saturating_add(unsampled.min(since_exec.saturating_add(LONGEST_UNTOLD_NS)));
        self.carried = sum % self.period;
        sum - self.carried
    }
}

#[test]
fn short_starts_add_up_and_an_earlier_programs_time_is_left_out() {
    const MS: u64 = 1_000_000;
    let mut starts = ProgramStarts::new(5 * MS);
    assert_eq!((0..1000).map(|_| starts.add(MS, MS)).sum::<u64>(), 1000 * MS);
    assert_eq!(starts.add(3000 * MS, 5 * MS), 15 * MS);
}
