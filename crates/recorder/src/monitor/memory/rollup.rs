//! The costly reading: the kernel walks a process's page tables, and divides each page among those that map it.
//! It takes about 7 ms for each GiB, so it has a thread of its own and a budget.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::mpsc::{Receiver, Sender, channel};

use super::agent::AgentMemory;
use crate::limits::own_cpu_time;
use crate::procfs::keyed_number;

/// Sizes in bytes. A *part* counts each page divided by the number of processes that map it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rollup {
    pub anonymous: u64,
    /// It is no more than `anonymous`.
    pub anonymous_part: u64,
    pub mapped: u64,
    pub mapped_part: u64,
    /// The pages of either kind that no other process maps.
    pub private: u64,
}

impl Rollup {
    /// Adds up the lines of `smaps_rollup`, or of `smaps`. `None` for a process without memory.
    fn parse(lines: impl Iterator<Item = String>) -> Option<Self> {
        const KEYS: [&str; 6] =
            ["Rss:", "Pss:", "Pss_Anon:", "Anonymous:", "Private_Clean:", "Private_Dirty:"];
        let mut sums = [0u64; KEYS.len()];
        for line in lines {
            for (sum, key) in sums.iter_mut().zip(KEYS) {
                *sum += keyed_number(&line, key).unwrap_or(0) << 10;
            }
        }
        let [resident, part, anonymous_part, anonymous, private_clean, private_dirty] = sums;
        let private = private_clean + private_dirty;
        // Older kernels do not split the part. Anonymous pages are the likeliest to be the private ones.
        let guessed_anonymous_part = || {
            let own = private_dirty.min(anonymous);
            let of_shared = (anonymous - own) as f64 / resident.saturating_sub(private).max(1) as f64;
            own + (part.saturating_sub(private) as f64 * of_shared.min(1.0)) as u64
        };
        let anonymous_part = if anonymous_part > 0 { anonymous_part } else { guessed_anonymous_part() };
        (resident > 0).then(|| Self {
            anonymous,
            anonymous_part: anonymous_part.min(anonymous),
            mapped: resident.saturating_sub(anonymous),
            mapped_part: part.saturating_sub(anonymous_part),
            private,
        })
    }

    /// Kernels before 4.14 have only the longer file.
    fn read(directory: &str) -> Option<Self> {
        let open = |name| File::open(format!("{directory}/{name}"));
        let file = open("smaps_rollup").or_else(|_| open("smaps")).ok()?;
        let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
        Self::parse(lines.map(|line| String::from_utf8_lossy(&line).into_owned()))
    }

    /// Takes off the agent's pages. Its code is shared by `sharers` processes, and its tables with the recorder.
    pub fn without(self, agent: AgentMemory, sharers: u64) -> Self {
        Self {
            anonymous: self.anonymous.saturating_sub(agent.anonymous),
            anonymous_part: self.anonymous_part.saturating_sub(agent.anonymous),
            mapped: self.mapped.saturating_sub(agent.mapped()),
            mapped_part: self.mapped_part.saturating_sub(agent.code / sharers.max(1) + agent.tables / 2),
            private: self.private.saturating_sub(agent.anonymous),
        }
    }

    /// The kernel does not say of which kind the private pages are, but mapped ones count fully in their part.
    pub fn least_private_anonymous(&self) -> u64 {
        self.private.saturating_sub(self.mapped_part).min(self.anonymous_part)
    }
}

pub struct Request {
    pub pid: u32,
    pub epoch: u64,
    pub directory: String,
}

pub struct Reading {
    pub request: Request,
    /// `None` if the process is gone, or is not ours to look into.
    pub rollup: Option<Rollup>,
    pub cpu_ns: u64,
}

/// The thread that reads. It ends when this is dropped, and nothing ever waits for it.
pub struct Reader {
    pub requests: Sender<Request>,
    pub readings: Receiver<Reading>,
}

impl Reader {
    pub fn start() -> Option<Self> {
        let ((requests, inbox), (outbox, readings)) = (channel::<Request>(), channel());
        // The thread does not take the lock on our own I/O, as that would make the relaying of signals wait. A
        // reading that ends just as a child is waited for adds its one page of text to the job's bytes read.
        let work = move || {
            for request in inbox {
                let before = own_cpu_time();
                let rollup = Rollup::read(&request.directory);
                let _ = outbox.send(Reading { request, rollup, cpu_ns: own_cpu_time() - before });
            }
        };
        std::thread::Builder::new().name("shared-pages".to_owned()).stack_size(128 << 10).spawn(work).ok()?;
        Some(Self { requests, readings })
    }
}

#[test]
fn the_anonymous_part_is_worked_out_where_the_kernel_does_not_give_it() {
    // 100 KiB are its own, 400 KiB of heap are shared by four processes, and so are 40 KiB of a library.
    let old = "Rss: 540 kB\nPss: 210 kB\nPrivate_Clean: 0 kB\nPrivate_Dirty: 100 kB\nAnonymous: 500 kB";
    for text in [old.to_owned(), format!("{old}\nPss_Anon: 200 kB")] {
        let rollup = Rollup::parse(text.lines().map(str::to_owned)).unwrap();
        assert_eq!(
            [rollup.anonymous_part, rollup.mapped_part, rollup.mapped].map(|it| (it + 512) >> 10),
            [200, 10, 40]
        );
    }
}
