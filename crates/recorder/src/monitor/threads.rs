//! The threads of one process, read so that thousands which sleep cost next to nothing.
//!
//! A process's CPU time is the sum of its threads'. So while the threads that ran lately explain all of it, the
//! others need not be read.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use super::thread::{Thread, children_of_thread};
use crate::procfs;

/// A process with no more threads has all of them read whenever it has run.
const FEW: usize = 64;

/// Of more, those that were found idle this often in a row are dormant.
const IDLE_READINGS: u32 = 40;

/// This many dormant threads are read in turn at each sample, for what costs too little CPU time to be missed.
const DORMANT_PER_SAMPLE: usize = 16;

/// With more CPU time than this unexplained, all threads are read.
const UNEXPLAINED_NS: i64 = 2_000_000;

/// With more than this, which is less than a fork takes, a process that has fallen idle is searched for the thread
/// that used it. That goes by so many threads at each sample.
const NOTABLE_NS: i64 = 10_000;
const DORMANT_PER_SEARCH: usize = 256;

#[derive(Default)]
pub struct Threads {
    by_tid: BTreeMap<u32, Thread>,
    /// The threads that are not dormant.
    lively: Vec<u32>,
    /// The threads that the last sample read.
    read: Vec<u32>,
    /// The dormant thread whose turn it was last.
    turn: u32,
    /// The process's CPU time that no thread has explained since all were last read.
    unexplained: i64,
    /// How many dormant threads have not had their turn since the process last ran.
    awaiting_turn: usize,
    /// Whether any thread has run since the children were last listed.
    may_have_forked: bool,
    /// Sums over the threads that were ever seen.
    pub turns: u64,
    pub queued: u64,
}

/// What the process's own files have shown.
pub struct Hints {
    pub pid: u32,
    pub count: u64,
    /// Nanoseconds of CPU time since the last sample.
    pub cpu_used: u64,
    pub any_births: bool,
    /// Read the threads' names too.
    pub thorough: bool,
}

impl Threads {
    pub fn iter(&self) -> impl Iterator<Item = (u32, &Thread)> {
        self.by_tid.iter().map(|(&tid, thread)| (tid, thread))
    }

    /// Those that may have run, or got a name, since the sample before.
    pub fn just_read(&self) -> impl Iterator<Item = (u32, &Thread)> {
        self.read.iter().filter_map(|&tid| Some((tid, self.by_tid.get(&tid)?)))
    }

    pub fn count(&self) -> u64 {
        self.by_tid.len() as u64
    }

    pub(super) fn start_sample(&mut self) {
        for tid in self.read.drain(..) {
            if let Some(thread) = self.by_tid.get_mut(&tid) {
                (thread.ran, thread.is_renamed) = (false, false);
            }
        }
    }

    /// Whether a dormant thread has run, and may be found by reading on.
    pub(super) fn is_searching(&self) -> bool {
        self.unexplained > NOTABLE_NS && self.awaiting_turn > 0
    }

    /// `directory` is the process's. `retire` gets the threads that have gone.
    pub(super) fn refresh(&mut self, directory: &str, hints: Hints, retire: &mut impl FnMut(&Thread)) {
        self.unexplained += hints.cpu_used as i64;
        let is_idle = hints.cpu_used == 0;
        let turns = if is_idle && self.is_searching() { DORMANT_PER_SEARCH } else { DORMANT_PER_SAMPLE };
        self.awaiting_turn =
            if is_idle { self.awaiting_turn.saturating_sub(turns) } else { self.by_tid.len() };
        let are_few = self.by_tid.len() <= FEW;
        let likely = if are_few {
            self.by_tid.keys().copied().collect()
        } else {
            self.lively_and_due(hints.pid, turns)
        };
        self.read_each(likely, hints.thorough, retire);

        let has_surplus = |threads: &Self| threads.unexplained > UNEXPLAINED_NS;
        let may_have_replaced_one = (are_few && hints.any_births && hints.count > 1) || has_surplus(self);
        if may_have_replaced_one || hints.count != self.count() {
            let new = self.list_new(directory);
            self.read_each(new, hints.thorough, retire);
        }
        if !are_few && hints.count < self.count() {
            // Asking whether a thread exists is far cheaper than failing to read its files.
            let gone: Vec<u32> = self.by_tid.keys().copied().filter(|&tid| !procfs::exists(tid)).collect();
            gone.iter().filter_map(|tid| self.by_tid.remove(tid)).for_each(|thread| retire(&thread));
        }
        if !are_few && (has_surplus(self) || hints.count < self.count()) {
            self.read.sort_unstable();
            let rest = self.by_tid.keys().copied().filter(|tid| self.read.binary_search(tid).is_err());
            self.read_each(rest.collect(), hints.thorough, retire);
            // What is left was used by threads that have come and gone.
            self.unexplained = 0;
        }
        if are_few {
            self.unexplained = 0;
        }
        self.read.sort_unstable();
        let lively = self.just_read().filter(|(_, thread)| thread.idle_readings < IDLE_READINGS);
        self.lively = lively.map(|(tid, _)| tid).collect();
        self.may_have_forked = true;
    }

    fn lively_and_due(&mut self, pid: u32, turns: usize) -> Vec<u32> {
        let in_turn = self.by_tid.range((Excluded(self.turn), Unbounded)).chain(&self.by_tid);
        let mut due: Vec<u32> = in_turn.map(|(&tid, _)| tid).take(turns).collect();
        self.turn = due.last().copied().unwrap_or(0);
        due.append(&mut self.lively);
        // The main thread starts most children, so it is never left to wait for its turn.
        due.push(pid);
        due.sort_unstable();
        due.dedup();
        due
    }

    fn list_new(&mut self, directory: &str) -> Vec<u32> {
        let mut new = Vec::new();
        for listed in procfs::numbered_entries(&format!("{directory}/task")) {
            if let Some(tid) = procfs::own_id(listed).filter(|tid| !self.by_tid.contains_key(tid)) {
                self.by_tid.insert(tid, Thread::new(format!("{directory}/task/{listed}")));
                new.push(tid);
            }
        }
        new
    }

    fn read_each(&mut self, tids: Vec<u32>, thorough: bool, retire: &mut impl FnMut(&Thread)) {
        for tid in tids {
            let Some(thread) = self.by_tid.get_mut(&tid) else { continue };
            let (cpu, turns, queued) = (thread.cpu, thread.turns, thread.queued);
            let lives = thread.refresh(tid, thorough).is_some();
            self.unexplained -= (thread.cpu - cpu) as i64;
            self.turns += thread.turns - turns;
            self.queued += thread.queued - queued;
            if lives {
                self.read.push(tid);
            } else {
                retire(thread);
                self.by_tid.remove(&tid);
            }
        }
    }

    /// The listed ids of the children that may be new. A thread that leaves hands its children to the first of
    /// the others, which also gets adopted orphans, so a `thorough` look asks it in any case.
    pub(super) fn children(&mut self, thorough: bool) -> Vec<u32> {
        if !std::mem::take(&mut self.may_have_forked) && !thorough {
            return Vec::new();
        }
        let first = self.by_tid.iter().find(|(_, thread)| !thread.stat.is_zombie).map(|(&tid, _)| tid);
        let mut children = Vec::new();
        for (&tid, thread) in &mut self.by_tid {
            if std::mem::take(&mut thread.may_have_forked) || (thorough && Some(tid) == first) {
                children.extend(children_of_thread(&thread.directory).unwrap_or_default());
            }
        }
        children
    }
}
