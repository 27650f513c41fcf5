//! Which processes get a costly reading, and when.

use super::footprint::Footprint;

/// Readings may take this share of a core in the long run.
const SHARE_OF_A_CORE: f64 = 0.003;

/// The nanoseconds of CPU time that they may take at the start, and that can be saved up.
const FIRST_CREDIT: f64 = 20e6;

/// Only a reading that is sure to be worth it may use the last of the credit, or run into debt.
const RESERVE: f64 = 10e6;

/// A process is read if doubts like its own, in every process, would make up this share of the job's memory.
const TOLERANCE: f64 = 0.01;

/// Other processes change what a process shares without any sign in its own counts. So doubt grows by this
/// share of that memory in each second. Other ranks are not watched at all, so for them it grows faster.
const DOUBT_PER_SECOND: f64 = 0.01;
const DOUBT_PER_SECOND_AMONG_RANKS: f64 = 0.5;

fn expected_cost(footprint: &Footprint) -> f64 {
    const NS_PER_BYTE: f64 = 7e6 / (1u64 << 30) as f64;
    const NS_PER_READING: f64 = 100e3;
    NS_PER_READING + footprint.sizes.resident() as f64 * NS_PER_BYTE
}

pub struct Budget {
    credit: f64,
    accrued_at: Option<u64>,
}

impl Budget {
    pub fn new() -> Self {
        Self { credit: FIRST_CREDIT, accrued_at: None }
    }

    pub fn spend(&mut self, cpu_ns: u64) {
        self.credit -= cpu_ns as f64;
    }

    /// The positions of the `footprints` to read now. Together they are charged `total`.
    pub fn choose(
        &mut self,
        footprints: &[&Footprint],
        total: u64,
        has_ranks_beside: bool,
        now: u64,
    ) -> Vec<usize> {
        let elapsed = now - self.accrued_at.replace(now).unwrap_or(now);
        let dearest = footprints.iter().map(|footprint| expected_cost(footprint)).fold(0.0, f64::max);
        self.credit = (self.credit + elapsed as f64 * SHARE_OF_A_CORE).min(FIRST_CREDIT + dearest);

        let tolerated = TOLERANCE * total as f64 / footprints.len() as f64;
        let per_second = if has_ranks_beside { DOUBT_PER_SECOND_AMONG_RANKS } else { DOUBT_PER_SECOND };
        let with_age = |footprint: &Footprint| {
            let seconds = now.saturating_sub(footprint.read_at) as f64 / 1e9;
            let unwatched =
                footprint.sizes.mapped as f64 * per_second + footprint.shared as f64 * DOUBT_PER_SECOND;
            footprint.doubt() as f64 + seconds * unwatched
        };
        // A reading of a process that is still changing is soon out of date.
        let is_urgent = |footprint: &Footprint| {
            footprint.doubt() as f64 > tolerated && footprint.doubt() <= footprint.doubt_before
        };

        // A process cannot share more than the others have. So one that is alone, or nearly, is never read.
        let resident: u64 = footprints.iter().map(|footprint| footprint.sizes.resident()).sum();
        let may_share = |footprint: &Footprint| {
            has_ranks_beside || (resident - footprint.sizes.resident()) as f64 > TOLERANCE * total as f64
        };
        let is_due = |&at: &usize| may_share(footprints[at]) && with_age(footprints[at]) > tolerated;
        let mut due: Vec<usize> = (0..footprints.len()).filter(is_due).collect();
        due.sort_by_cached_key(|&at| {
            std::cmp::Reverse((is_urgent(footprints[at]), with_age(footprints[at]) as u64))
        });
        let mut left = self.credit;
        let is_affordable = |&at: &usize| {
            let cost = expected_cost(footprints[at]);
            let needed = if is_urgent(footprints[at]) { 0.0 } else { RESERVE + cost };
            let is_affordable = left > needed;
            left -= cost;
            is_affordable
        };
        due.into_iter().take_while(is_affordable).collect()
    }
}

/// The CPU time that counting the agent's pages may take.
pub struct AgentBudget {
    credit: f64,
    accrued_at: Option<u64>,
}

impl AgentBudget {
    const SHARE_OF_A_CORE: f64 = 0.001;
    const FIRST_CREDIT: f64 = 5e6;

    pub fn new() -> Self {
        Self { credit: Self::FIRST_CREDIT, accrued_at: None }
    }

    pub fn accrue(&mut self, now: u64) {
        let elapsed = now - self.accrued_at.replace(now).unwrap_or(now);
        self.credit = (self.credit + elapsed as f64 * Self::SHARE_OF_A_CORE).min(Self::FIRST_CREDIT);
    }

    pub fn has_credit(&self) -> bool {
        self.credit > 0.0
    }

    pub fn spend(&mut self, cpu_ns: u64) {
        self.credit -= cpu_ns as f64;
    }
}
