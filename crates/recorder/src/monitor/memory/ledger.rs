//! Charges each process its part of the job's memory.

use std::collections::HashMap;

use super::agent::AgentMemory;
use super::budget::{AgentBudget, Budget};
use super::footprint::{AgentReading, Footprint};
use super::rollup::{Reader, Reading, Request, Rollup};
use crate::limits::own_cpu_time;
use crate::monitor::process::Process;

/// Smaller changes in files and shared memory are told once they add up to this.
const NOTABLE_BYTES: u64 = 1 << 20;

/// What a reader needs to tell where the ranks of a host have counted the same pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MappedNews {
    /// By how much the rank's files and shared memory have grown.
    pub grown: u64,
    /// How much more of them it is charged than if every rank shared them all.
    pub excess: u64,
    /// The time of the reading on which most of `excess` rests.
    pub read_at: u64,
}

/// The anonymous memory that a family shares.
#[derive(Default)]
struct Pool {
    /// The most that one member shares.
    largest: u64,
    /// The sum of the members' parts, and whether any of them is unknown.
    parts: u64,
    lacks_a_part: bool,
    charged: u64,
}

pub struct Ledger {
    /// How many ranks, each with a recorder of its own, the host has.
    ranks_on_host: u64,
    families: u64,
    budget: Budget,
    agent_budget: AgentBudget,
    /// The first count of the agent's pages in some process. It stands in where there is no time for one.
    usual_agent: AgentMemory,
    reader: Option<Reader>,
    unanswered: usize,
    /// The readings that the next update takes in.
    arrived: Vec<Reading>,
    /// The growth of files and shared memory that is yet to be told.
    untold_growth: u64,
    told: MappedNews,
    /// What the last sample has to tell, for a rank with others beside it.
    pub mapped_news: Option<MappedNews>,
    pub total: u64,
    peak: u64,
    /// The most by which a process's resident size has exceeded the total.
    most_uncharged: u64,
}

impl Ledger {
    pub fn new(ranks_on_host: u32) -> Self {
        Self {
            ranks_on_host: ranks_on_host.max(1).into(),
            families: 0,
            budget: Budget::new(),
            agent_budget: AgentBudget::new(),
            usual_agent: AgentMemory::default(),
            reader: None,
            unanswered: 0,
            arrived: Vec::new(),
            untold_growth: 0,
            told: MappedNews::default(),
            mapped_news: None,
            total: 0,
            peak: 0,
            most_uncharged: 0,
        }
    }

    fn has_ranks_beside(&self) -> bool {
        self.ranks_on_host > 1
    }

    /// Takes in the high-water mark of a single process, and returns the highest total so far.
    pub fn raise_peak(&mut self, high_water: u64) -> u64 {
        self.peak = self.peak.max(self.total).max(high_water.saturating_sub(self.most_uncharged));
        self.peak
    }

    /// Returns whether any readings have come. All processes must then be looked at before the next update: a
    /// reading may show pages as private that another process has only just let go of.
    pub fn collect_readings(&mut self) -> bool {
        self.arrived.extend(self.reader.iter().flat_map(|reader| reader.readings.try_iter()));
        !self.arrived.is_empty()
    }

    /// Brings every charge up to date. Parents come before their children in `processes`.
    pub fn update(&mut self, processes: &mut [Process], now: u64) {
        self.take_off_agent(processes, now);
        for at in 0..processes.len() {
            if processes[at].memory.family.is_none() {
                self.admit(processes, at, now);
            }
        }
        let sharers = self.ranks_on_host * processes.len() as u64;
        for Process { memory, .. } in processes.iter_mut().filter(|process| process.memory.mapped_growth > 0)
        {
            let growth = std::mem::take(&mut memory.mapped_growth);
            memory.mapped_grew_at = now;
            if self.has_ranks_beside() {
                memory.mapped_part += growth / sharers;
                self.untold_growth += growth;
            }
        }
        self.take_readings(processes, sharers);
        self.charge(processes);
        self.mapped_news = self.has_ranks_beside().then(|| self.tell_of_mapped(processes, sharers)).flatten();
        self.ask_for_readings(processes, now);
    }

    /// The agent's pages are mostly touched early, so they are counted ever more seldom.
    fn take_off_agent(&mut self, processes: &mut [Process], now: u64) {
        self.agent_budget.accrue(now);
        for process in processes {
            let (last, resident) = (process.memory.agent_read, process.memory.with_agent.resident());
            let is_due =
                |last: AgentReading| last.resident != resident && now - last.at >= (now - last.first_at) / 8;
            if resident == 0 || !last.is_none_or(is_due) {
                continue;
            }
            if !self.agent_budget.has_credit() {
                if last.is_none() {
                    process.memory.set_agent(self.usual_agent);
                }
                continue;
            }
            let before = own_cpu_time();
            if let Some(agent) = AgentMemory::read(process.memory_directory()) {
                process.memory.set_agent(agent);
                if self.usual_agent.tables == 0 {
                    self.usual_agent = agent;
                }
            }
            self.agent_budget.spend(own_cpu_time() - before);
            process.memory.agent_read =
                Some(AgentReading { first_at: last.map_or(now, |it| it.first_at), at: now, resident });
        }
    }

    /// `None` if nothing notable has changed.
    fn tell_of_mapped(&mut self, processes: &[Process], sharers: u64) -> Option<MappedNews> {
        let excess_of = |memory: &Footprint| memory.mapped_part.saturating_sub(memory.sizes.mapped / sharers);
        let footprints = || processes.iter().map(|process| &process.memory);
        let excess = footprints().map(excess_of).sum::<u64>() / NOTABLE_BYTES * NOTABLE_BYTES;
        let largest = footprints().max_by_key(|memory| excess_of(memory)).filter(|_| excess > 0);
        let state = MappedNews { grown: 0, excess, read_at: largest.map_or(0, |memory| memory.read_at) };
        let is_changed = std::mem::replace(&mut self.told, state) != state;
        (is_changed || self.untold_growth >= NOTABLE_BYTES)
            .then(|| MappedNews { grown: std::mem::take(&mut self.untold_growth), ..state })
    }

    /// Gives a family to a process that is new, or has executed a program.
    fn admit(&mut self, processes: &mut [Process], at: usize, now: u64) {
        let (elders, [newcomer, ..]) = processes.split_at_mut(at) else { return };
        newcomer.memory.read_at = now;
        let is_parent = |elder: &Process| elder.listed == newcomer.stat.parent;
        // A parent whose main thread has left shows no layout.
        let is_related = |elder: &Process| {
            elder.stat.layout == newcomer.stat.layout || (is_parent(elder) && elder.stat.is_zombie)
        };
        let relatives =
            elders.iter().enumerate().filter(|(_, elder)| newcomer.stat.is_fork && is_related(elder));
        let Some((closest, _)) = relatives.max_by_key(|(_, elder)| is_parent(elder)) else {
            self.families += 1;
            newcomer.memory.family = Some(self.families);
            newcomer.memory.possibly_copied = 0;
            return;
        };
        let (relative, child) = (&mut elders[closest].memory, &mut newcomer.memory);
        child.family = relative.family;
        child.shared = child.sizes.anonymous.min(relative.sizes.anonymous.max(relative.anonymous_before));
        relative.shared = relative.shared.max(child.shared.min(relative.sizes.anonymous));
        // Each member's part has become smaller, also than what a reading that is under way will say.
        for elder in elders.iter_mut().filter(|elder| elder.memory.family == child.family) {
            elder.memory.epoch += 1;
            elder.memory.shared_part = None;
        }
    }

    fn take_readings(&mut self, processes: &mut [Process], sharers: u64) {
        for reading in std::mem::take(&mut self.arrived) {
            self.unanswered -= 1;
            self.budget.spend(reading.cpu_ns);
            let is_its = |process: &Process| {
                process.pid == reading.request.pid && process.memory.epoch == reading.request.epoch
            };
            let Some(at) = processes.iter().position(is_its) else { continue };
            if let Some(rollup) = reading.rollup {
                let rollup = rollup.without(processes[at].memory.agent, sharers);
                correct_anonymous(processes, at, &rollup);
                correct_mapped(processes, at, &rollup);
            }
            processes[at].memory.note_answered();
        }
    }

    fn charge(&mut self, processes: &mut [Process]) {
        let mut pools: HashMap<Option<u64>, Pool> = HashMap::new();
        for Process { memory, .. } in processes.iter().filter(|process| process.memory.shared > 0) {
            let pool = pools.entry(memory.family).or_default();
            pool.largest = pool.largest.max(memory.shared);
            pool.parts += memory.shared_part.unwrap_or(0).min(memory.shared);
            pool.lacks_a_part |= memory.shared_part.is_none();
        }
        // A job that has the host's libraries to itself, as far as we know, has at least all that one process maps.
        let mapped_parts: u64 = processes.iter().map(|process| process.memory.mapped_part).sum();
        let most_mapped = processes.iter().map(|process| process.memory.sizes.mapped).max().unwrap_or(0);
        let mut unclaimed =
            if self.has_ranks_beside() { 0 } else { most_mapped.saturating_sub(mapped_parts) };

        self.total = 0;
        for Process { memory, .. } in processes.iter_mut() {
            let mut charge = memory.sizes.anonymous - memory.shared + memory.mapped_part;
            if memory.sizes.mapped == most_mapped {
                charge += std::mem::take(&mut unclaimed);
            }
            if let Some(pool) = pools.get_mut(&memory.family) {
                let size = if pool.lacks_a_part { pool.largest } else { pool.largest.max(pool.parts) };
                let of_pool = memory.shared.min(size - pool.charged);
                pool.charged += of_pool;
                charge += of_pool;
            }
            memory.set_charge(charge);
            self.total += charge;
        }
        let footprints = || processes.iter().map(|process| &process.memory);
        let largest = footprints().map(|memory| memory.with_agent.resident()).max().unwrap_or(0);
        self.most_uncharged = self.most_uncharged.max(largest.saturating_sub(self.total));
        self.raise_peak(footprints().map(Footprint::high_water).max().unwrap_or(0));
    }

    fn ask_for_readings(&mut self, processes: &mut [Process], now: u64) {
        if self.unanswered == 0 {
            let footprints: Vec<&Footprint> = processes.iter().map(|process| &process.memory).collect();
            for at in self.budget.choose(&footprints, self.total, self.has_ranks_beside(), now) {
                self.reader = self.reader.take().or_else(Reader::start);
                let Some(reader) = &self.reader else { break };
                let process = &mut processes[at];
                process.memory.note_asked(now);
                let directory = process.memory_directory().to_owned();
                let request = Request { pid: process.pid, epoch: process.memory.epoch, directory };
                self.unanswered += usize::from(reader.requests.send(request).is_ok());
            }
        }
        for Process { memory, .. } in processes {
            memory.doubt_before = memory.doubt();
        }
    }
}

fn correct_mapped(processes: &mut [Process], at: usize, rollup: &Rollup) {
    let read = &mut processes[at].memory;
    let part = rollup.mapped_part.min(read.sizes.mapped);
    let before = std::mem::replace(&mut read.mapped_part, part);

    // For pages that it has come to share, those that were read earlier are still charged too much.
    let paid_by_others = rollup.mapped.saturating_sub(rollup.mapped_part);
    let newly_shared = paid_by_others.saturating_sub(read.mapped_paid_by_others);
    read.mapped_paid_by_others = paid_by_others;
    let (taken_over, grew_at, pid) =
        (part.saturating_sub(before).min(newly_shared), read.mapped_grew_at, processes[at].pid);
    let is_outdated = |other: &Process| other.pid != pid && other.memory.read_at < grew_at;
    let outdated: u64 = processes.iter().filter(|it| is_outdated(it)).map(|it| it.memory.mapped_part).sum();
    let relief = (taken_over as f64 / outdated.max(1) as f64).min(1.0);
    for Process { memory, .. } in processes.iter_mut().filter(|other| is_outdated(other)) {
        let bytes = ((memory.mapped_part as f64 * relief) as u64).min(memory.mapped_part);
        memory.mapped_part -= bytes;
        memory.mapped_change += bytes;
    }
}

/// Workers of one family mostly do the same. So the share of one's faults that proves to have copied pages is
/// taken for the others' too, up to the same amount, until they are read themselves.
fn correct_anonymous(processes: &mut [Process], at: usize, rollup: &Rollup) {
    let read = &mut processes[at].memory;
    let (shared_before, possibly_copied, family) = (read.shared, read.possibly_copied, read.family);
    read.correct_anonymous(rollup);
    let copied = shared_before.saturating_sub(read.shared).min(possibly_copied);
    let share = copied as f64 / possibly_copied.max(1) as f64;
    let (pid, parent) = (processes[at].pid, processes[at].stat.parent);
    let siblings = processes
        .iter_mut()
        .filter(|it| it.memory.family == family && it.stat.parent == parent && it.pid != pid);
    for Process { memory, .. } in siblings {
        let guess = ((memory.possibly_copied as f64 * share) as u64).min(copied).min(memory.possibly_copied);
        memory.shared = memory.shared.saturating_sub(guess);
        memory.possibly_copied -= guess;
    }
}
