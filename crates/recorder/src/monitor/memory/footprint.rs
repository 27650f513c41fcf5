//! What is known of one process's memory, and how far that can be trusted.

use super::agent::AgentMemory;
use super::rollup::Rollup;
use crate::monitor::stat::PAGE_BYTES;

/// The kernel's cheap counts for a process, in bytes. They include every page that it shares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    pub virtual_size: u64,
    /// Heap, stacks and the like, which only a fork can share.
    pub anonymous: u64,
    /// Files and shared memory, which any process can share.
    pub mapped: u64,
}

impl Sizes {
    pub fn resident(self) -> u64 {
        self.anonymous + self.mapped
    }
}

/// The monotonic times at which the agent's pages were first and last counted, and the resident size at the last.
#[derive(Clone, Copy)]
pub(super) struct AgentReading {
    pub first_at: u64,
    pub at: u64,
    pub resident: u64,
}

/// All sizes are bytes.
#[derive(Default)]
pub struct Footprint {
    /// These are without the agent's pages.
    pub sizes: Sizes,
    /// As the kernel counts them.
    pub with_agent: Sizes,
    pub(super) agent: AgentMemory,

    pub(super) agent_read: Option<AgentReading>,
    /// Its part of the job's memory. A page that a fork has shared counts for the oldest process that has it.
    pub charge: u64,
    /// The highest charge so far, between samples too.
    pub peak: u64,
    /// Whether the last sample raised the peak.
    pub is_at_new_peak: bool,

    /// Processes that forked from each other with no `exec` since are one family. `None` until it is assigned.
    pub(super) family: Option<u64>,
    /// Counts its execs and its family's forks, each of which outdates a reading that is under way.
    pub(super) epoch: u64,
    pub(super) anonymous_before: u64,
    /// The anonymous memory that it shares with its family.
    pub(super) shared: u64,
    /// Its proportional part of `shared`, if that was read since the family last grew.
    pub(super) shared_part: Option<u64>,
    /// Its proportional part of `sizes.mapped`.
    pub(super) mapped_part: u64,
    /// The growth of `sizes.mapped` that the ledger has yet to see.
    pub(super) mapped_growth: u64,
    /// What other processes paid of its mapped memory at the last reading.
    pub(super) mapped_paid_by_others: u64,

    /// The pages of faults that did not make it larger. Each may have copied a shared page.
    pub(super) possibly_copied: u64,
    /// By how much its mapped memory has changed since the last reading.
    pub(super) mapped_change: u64,
    /// Those two, counted from when the last reading was asked for.
    possibly_copied_since_asked: u64,
    mapped_change_since_asked: u64,
    asked_at: u64,
    /// The doubt at the sample before.
    pub(super) doubt_before: u64,
    /// Monotonic times. The first is that of its birth until it is read.
    pub(super) read_at: u64,
    pub(super) mapped_grew_at: u64,

    faults: u64,
    high_water: u64,
    /// The most by which its resident size has exceeded its charge.
    most_uncharged: u64,
}

impl Footprint {
    /// `faults` is the running count of its own page faults.
    pub fn resize(&mut self, with_agent: Sizes, faults: u64) {
        self.with_agent = with_agent;
        let sizes = Sizes {
            anonymous: with_agent.anonymous.saturating_sub(self.agent.anonymous),
            mapped: with_agent.mapped.saturating_sub(self.agent.mapped()),
            ..with_agent
        };
        let before = std::mem::replace(&mut self.sizes, sizes);
        let faulted = faults.saturating_sub(std::mem::replace(&mut self.faults, faults)) * *PAGE_BYTES;
        let grown = sizes.anonymous.saturating_sub(before.anonymous);
        // What it frees is taken to be its own, as far as that goes. It may as well have been shared.
        let freed = before.anonymous.saturating_sub(sizes.anonymous);
        self.shared = self.shared.min(sizes.anonymous);
        let unexplained = if self.family.is_none() { faulted } else { faulted.saturating_sub(grown) + freed };
        self.possibly_copied += unexplained;
        self.possibly_copied_since_asked += unexplained;

        self.mapped_growth += sizes.mapped.saturating_sub(before.mapped);
        self.mapped_change += sizes.mapped.abs_diff(before.mapped);
        self.mapped_change_since_asked += sizes.mapped.abs_diff(before.mapped);
        let shrunk = before.mapped.saturating_sub(sizes.mapped);
        let never_charged = shrunk.min(self.mapped_growth);
        self.mapped_growth -= never_charged;
        self.mapped_part = self.mapped_part.saturating_sub(shrunk - never_charged);
    }

    pub(super) fn set_agent(&mut self, agent: AgentMemory) {
        self.agent = agent;
        self.resize(self.with_agent, self.faults);
    }

    pub fn note_exec(&mut self) {
        (self.epoch, self.agent_read) = (self.epoch + 1, None);
        (self.family, self.shared, self.shared_part) = (None, 0, None);
        (self.mapped_part, self.mapped_paid_by_others) = (0, 0);
        (self.mapped_growth, self.mapped_change) = (self.sizes.mapped, self.sizes.mapped);
    }

    /// `bytes` is the most that the kernel has counted for the process, with all that it shares.
    pub fn note_high_water(&mut self, bytes: u64) {
        self.high_water = self.high_water.max(bytes);
    }

    /// The peak, given a high-water mark.
    pub fn peak_with(&self, high_water: u64) -> u64 {
        self.peak.max(high_water.saturating_sub(self.most_uncharged))
    }

    pub(super) fn set_charge(&mut self, charge: u64) {
        self.charge = charge;
        self.most_uncharged = self.most_uncharged.max(self.with_agent.resident().saturating_sub(charge));
        let peak = self.peak_with(self.high_water).max(charge);
        self.is_at_new_peak = peak > self.peak;
        self.peak = peak;
        self.anonymous_before = self.sizes.anonymous;
    }

    pub(super) fn high_water(&self) -> u64 {
        self.high_water
    }

    /// By how much a reading could change its charge.
    pub(super) fn doubt(&self) -> u64 {
        self.possibly_copied.min(self.shared) + self.mapped_change.min(self.sizes.mapped)
    }

    /// Takes in what a reading says of its anonymous memory.
    pub(super) fn correct_anonymous(&mut self, rollup: &Rollup) {
        let own = rollup.least_private_anonymous();
        self.shared = (rollup.anonymous - own).min(self.sizes.anonymous);
        self.shared_part = Some(rollup.anonymous_part - own);
    }

    pub(super) fn note_asked(&mut self, now: u64) {
        (self.asked_at, self.possibly_copied_since_asked, self.mapped_change_since_asked) = (now, 0, 0);
    }

    /// What has happened since the reading was asked for stays in doubt.
    pub(super) fn note_answered(&mut self) {
        self.read_at = self.asked_at;
        self.possibly_copied = self.possibly_copied_since_asked;
        self.mapped_change = self.mapped_change_since_asked;
    }
}
