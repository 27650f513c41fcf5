//! Finding whether and where a thread is blocked.
//!
//! Without privileges the kernel gives no stack when a thread leaves its CPU. But `/proc` shows the
//! stack pointer and program counter of a blocked thread, whose stack holds still.

use perfloom_unwind::Registers;

use super::system_call::SystemCall;
use crate::monitor::ProcFile;
use crate::procfs::{self, keyed_number};

pub enum State {
    /// Running, or ready to run.
    Runnable,
    /// The thread has not run since it was last found blocked, so its stack is unchanged.
    StillBlocked,
    Blocked(Registers),
    /// The system does not let us look into the thread.
    Hidden,
    Gone,
}

/// What the scheduler has counted for a thread.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Counts {
    /// On a CPU, and in the queue for one.
    busy_ns: u64,
    /// How often it has been given a CPU.
    turns: u64,
}

pub struct Watch {
    directory: String,
    schedstat: ProcFile,
    syscall: ProcFile,
    /// As of the last look. `None` also where the kernel keeps none.
    counts: Option<Counts>,
    /// How often the thread had blocked when that was last asked.
    blockings: u64,
    /// The call in which it was last found blocked.
    pub call: Option<SystemCall>,
}

impl Watch {
    pub fn new(tid: u32) -> Self {
        let directory = procfs::thread_directory(tid);
        let [schedstat, syscall] =
            ["schedstat", "syscall"].map(|name| ProcFile::at(format!("{directory}/{name}")));
        Self { directory, schedstat, syscall, counts: None, blockings: 0, call: None }
    }

    fn read_counts(&mut self) -> Option<Counts> {
        self.schedstat.read(|text| {
            let mut numbers = text.split_ascii_whitespace().map(|number| number.parse::<u64>().ok());
            let (running, queued, turns) = (numbers.next()??, numbers.next()??, numbers.next()??);
            (turns > 0).then_some(Counts { busy_ns: running + queued, turns })
        })
    }

    /// The thread's time on a CPU and in the queue for one, as of [`Watch::state`].
    pub fn busy_ns(&self) -> Option<u64> {
        self.counts.map(|counts| counts.busy_ns)
    }

    /// Whether the thread's stack has held still since [`Watch::state`].
    pub fn has_not_run(&mut self) -> bool {
        self.counts.is_some() && self.read_counts() == self.counts
    }

    /// Unlike the opposite of [`Watch::has_not_run`], it is false where the kernel does not tell.
    pub fn has_surely_run(&mut self) -> bool {
        self.counts.is_some() && !self.has_not_run()
    }

    /// Whether the thread has blocked at all since this was last asked. It takes a costlier file.
    pub fn has_blocked(&mut self) -> bool {
        let status = std::fs::read_to_string(format!("{}/status", self.directory)).unwrap_or_default();
        let blockings = keyed_number(&status, "voluntary_ctxt_switches:").unwrap_or(self.blockings);
        std::mem::replace(&mut self.blockings, blockings) != blockings
    }

    /// `was_blocked` says whether the last look found the thread's stack.
    pub fn state(&mut self, was_blocked: bool) -> State {
        let counts = self.read_counts();
        let before = std::mem::replace(&mut self.counts, counts);
        if counts.is_some() && counts == before && was_blocked {
            return State::StillBlocked;
        }
        let parse = |text: &str| {
            self.call = SystemCall::parse(text);
            let words = text.split_ascii_whitespace().rev();
            let mut numbers = words.map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
            Some(match (numbers.next().flatten(), numbers.next().flatten()) {
                // A thread that is ending has let go of its registers.
                (Some(0), _) => State::Gone,
                (Some(pc), Some(sp)) => State::Blocked(Registers { pc, sp, general: None }),
                _ => State::Runnable,
            })
        };
        // The files of a process that is ending become root's.
        let lives = |directory| {
            std::fs::read(format!("{directory}/statm")).is_ok_and(|sizes| !sizes.starts_with(b"0 "))
        };
        self.syscall
            .read(parse)
            .unwrap_or_else(|| if lives(&self.directory) { State::Hidden } else { State::Gone })
    }
}
