//! The processes and threads of one file, through their forks, execs and exits.

use std::collections::VecDeque;

use foldhash::HashMap;
use perfloom_model::Losses;
use perfloom_model::limits::PERF_MAPPINGS;
use perfloom_unwind::{AddressSpace, Mapping};

/// A process is sampled for a moment after its exit is recorded, so the mappings of the last few are kept.
const KEPT_AFTER_EXIT: usize = 256;

#[derive(Default)]
pub struct Process {
    pub pid: u32,
    pub parent: Option<u32>,
    /// The path of the last program that it ran.
    pub program: String,
    pub space: AddressSpace,
    /// At least as many as `space` has.
    mappings: usize,
    live_threads: usize,
}

#[derive(Default)]
pub struct Thread {
    /// A position in [`Processes::processes`].
    pub process: usize,
    pub tid: u32,
    pub name: String,
    has_left: bool,
}

/// An id that is used again has a new entry.
#[derive(Default)]
pub struct Processes {
    pub processes: Vec<Process>,
    pub threads: Vec<Thread>,
    by_pid: HashMap<u32, usize>,
    by_tid: HashMap<u32, usize>,
    ended: VecDeque<usize>,
    /// Of all processes together.
    mappings: usize,
}

impl Processes {
    fn process(&mut self, pid: u32) -> usize {
        *self.by_pid.entry(pid).or_insert_with(|| {
            self.processes.push(Process { pid, ..Process::default() });
            self.processes.len() - 1
        })
    }

    pub fn thread(&mut self, pid: u32, tid: u32) -> usize {
        let process = self.process(pid);
        if let Some(&known) = self.by_tid.get(&tid).filter(|&&known| self.threads[known].process == process) {
            return known;
        }
        self.processes[process].live_threads += 1;
        self.threads.push(Thread { process, tid, ..Thread::default() });
        self.by_tid.insert(tid, self.threads.len() - 1);
        self.threads.len() - 1
    }

    fn unmap_all(&mut self, process: usize) {
        let process = &mut self.processes[process];
        self.mappings -= std::mem::take(&mut process.mappings);
        process.space = AddressSpace::default();
    }

    fn has_room(&mut self, mappings: usize, losses: &mut Losses) -> bool {
        let has_room = self.mappings + mappings <= PERF_MAPPINGS.most;
        if has_room {
            self.mappings += mappings;
        } else {
            losses.beyond(PERF_MAPPINGS);
        }
        has_room
    }

    /// `recorded_path` is the file as the process knew it, which `mapping` may have found elsewhere.
    pub fn map(&mut self, pid: u32, mapping: Mapping, recorded_path: &str, losses: &mut Losses) {
        let process = self.process(pid);
        let space = &self.processes[process].space;
        // The kernel reports no unmapping, so what the new one leaves of an older mapping still holds.
        let below = space.mapping_at(mapping.start).filter(|old| old.start < mapping.start);
        let below = below.map(|old| Mapping { end: mapping.start, ..old.clone() });
        let above = space.mapping_at(mapping.end).filter(|old| old.start < mapping.end).map(|old| Mapping {
            start: mapping.end,
            offset: old.offset.wrapping_add(mapping.end - old.start),
            ..old.clone()
        });
        let added = usize::from(space.mapping_at(mapping.start).is_none_or(|old| old.start != mapping.start))
            + usize::from(above.is_some());
        if !self.has_room(added, losses) {
            return;
        }
        let process = &mut self.processes[process];
        process.mappings += added;
        [mapping].into_iter().chain(below).chain(above).for_each(|mapping| process.space.add(mapping));
        if process.program.is_empty() && recorded_path.starts_with('/') {
            recorded_path.clone_into(&mut process.program);
        }
    }

    pub fn exec(&mut self, pid: u32) {
        let process = self.process(pid);
        self.unmap_all(process);
        self.processes[process].program.clear();
    }

    /// perf makes up a fork for each thread that `was_running` before it, and then lists its mappings itself.
    pub fn fork(
        &mut self,
        (pid, tid): (u32, u32),
        parent: (u32, u32),
        was_running: bool,
        losses: &mut Losses,
    ) {
        let origin = self.thread(parent.0, parent.1);
        if !was_running {
            self.by_tid.remove(&tid);
        }
        if pid != parent.0 && !was_running {
            self.by_pid.remove(&pid);
            let (child, from) = (self.process(pid), self.threads[origin].process);
            if self.has_room(self.processes[from].mappings, losses) {
                let Process { space, mappings, program, .. } = &self.processes[from];
                let (space, program) = (space.clone(), program.clone());
                self.processes[child] =
                    Process { pid, space, program, mappings: *mappings, ..Process::default() };
            }
        }
        let thread = self.thread(pid, tid);
        if pid != parent.0 {
            self.processes[self.threads[thread].process].parent = Some(parent.0);
        }
        if !was_running {
            self.threads[thread].name = self.threads[origin].name.clone();
        }
    }

    pub fn exit(&mut self, pid: u32, tid: u32) {
        let thread = self.thread(pid, tid);
        let Thread { process, has_left, .. } = &mut self.threads[thread];
        if std::mem::replace(has_left, true) {
            return;
        }
        self.processes[*process].live_threads -= 1;
        self.ended.extend((self.processes[*process].live_threads == 0).then_some(*process));
        if self.ended.len() > KEPT_AFTER_EXIT
            && let Some(oldest) = self.ended.pop_front().filter(|&it| self.processes[it].live_threads == 0)
        {
            self.unmap_all(oldest);
        }
    }
}

#[test]
fn forks_copy_mappings_only_up_to_the_limit() {
    let (mut all, mut losses) = (Processes::default(), Losses::default());
    let code = |start, end| Mapping { start, end, offset: 0, inode: 0, path: Vec::new() };
    all.map(1, code(0, 100), "/app", &mut losses);
    all.map(1, code(40, 60), "//anon", &mut losses);
    all.fork((2, 2), (1, 1), false, &mut losses);
    let offsets =
        [10, 50, 70].map(|at| all.processes[1].space.mapping_at(at).map(|it| (it.start, it.offset)));
    assert_eq!((offsets, losses.is_empty()), ([Some((0, 0)), Some((40, 0)), Some((60, 60))], true));

    all.mappings = PERF_MAPPINGS.most - 2;
    all.fork((3, 3), (1, 1), false, &mut losses);
    assert!(all.processes[2].space.mapping_at(10).is_none() && !losses.is_empty());
}
