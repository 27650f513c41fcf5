//! Processes that perf events have lost. The kernel takes them from a process that runs a set-uid program,
//! as a container's starter is, or one that its user may not read. They can be put back once it runs an
//! ordinary program again, and its children need the same.

use foldhash::{HashMap, HashSet};

use super::event::{Event, News, Source};
use crate::monitor::{Stat, children_of_thread};
use crate::procfs;

pub struct Strays {
    /// Each with whether it was found open to us at the last try.
    processes: HashMap<u32, bool>,
    /// The living processes that have their events. A stray may have had such children before it got away.
    covered: HashSet<u32>,
}

impl Strays {
    /// The events of a launched job start at its exec, and say nothing if they are taken from it there.
    pub fn of_launch(root: u32) -> Self {
        Self { processes: HashMap::from_iter([(root, false)]), covered: HashSet::default() }
    }

    pub fn of_attached(pids: &[u32]) -> Self {
        Self { processes: HashMap::default(), covered: pids.iter().copied().collect() }
    }

    pub fn pids(&self) -> impl Iterator<Item = u32> {
        self.processes.keys().copied()
    }

    pub fn note(&mut self, news: &News) {
        match news.event {
            _ if news.source != Source::Perf => {}
            Event::Left { tid } if tid == news.pid => {
                self.covered.remove(&tid);
                self.processes.insert(tid, false);
            }
            Event::Exec | Event::Thread { .. } => {
                self.covered.insert(news.pid);
                self.processes.remove(&news.pid);
            }
            _ => {}
        }
    }

    /// Calls `attach` on each stray that is open to us, with its threads. All news must have been noted since
    /// the last call: a process whose exec was only slow to be told of must not get its events twice.
    pub fn recover(&mut self, mut attach: impl FnMut(u32, &[u32]) -> bool) {
        let mut children = Vec::new();
        self.processes.retain(|&pid, was_open| {
            if Stat::of(pid).is_none_or(|stat| stat.is_zombie) {
                return false;
            }
            // Reading this waits for an exec to be over, and takes the same rights as perf events.
            let is_open = std::fs::File::open(procfs::directory(pid) + "/maps").is_ok();
            if is_open && !std::mem::replace(was_open, true) {
                return true;
            }
            // Children that are born from here on inherit the new events.
            let threads = procfs::threads(pid);
            children.extend(
                threads
                    .iter()
                    .filter_map(|&tid| children_of_thread(&procfs::thread_directory(tid)))
                    .flatten()
                    .filter_map(procfs::own_id),
            );
            let is_recovered = is_open && attach(pid, &threads);
            self.covered.extend(is_recovered.then_some(pid));
            !is_recovered
        });
        for child in children.into_iter().filter(|child| !self.covered.contains(child)) {
            self.processes.entry(child).or_insert(false);
        }
    }
}
