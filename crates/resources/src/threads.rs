//! Pools with as many threads as the limits allow. No result depends on their number.

use std::io;
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, JoinHandle};

use nix::sys::resource::Resource;
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::limits::{MemoryLimit, soft_limit};

/// Under a limit on memory, a pool gets a thread for each this much. That leaves most of it to the data,
/// after each thread's stack and its buffers for reading and compressing.
const BYTES_PER_THREAD: u64 = 128 << 20;

/// How many threads a pool is to have.
#[derive(Clone, Copy)]
pub enum Count {
    /// The user asked for these, so fewer are an error.
    Exactly(usize),
    AtMost(usize),
}

impl Count {
    /// `jobs` is the user's wish. With 0 it is `RAYON_NUM_THREADS`, or else a thread for each core.
    pub fn of_jobs(jobs: usize) -> Self {
        if jobs > 0 {
            return Self::Exactly(jobs);
        }
        let from_variable = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        Self::AtMost(from_variable.filter(|&count| count > 0).unwrap_or_else(cores))
    }
}

fn limits_on_threads() -> String {
    let tasks = soft_limit(Resource::RLIMIT_NPROC)
        .map(|count| format!("`ulimit -u` allows you {count} processes and threads in all"));
    let limits =
        Vec::from_iter(tasks.into_iter().chain(MemoryLimit::current().map(|limit| limit.describe())));
    if limits.is_empty() {
        "no `ulimit` is set, so see the job's pids.max".to_owned()
    } else {
        limits.join(", and ")
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot start threads: {}; raise the limit, end other processes, or try a smaller -j",
    limits_on_threads()
)]
pub struct NoThreads;

/// A thread that waits to become one of a pool's. A pool cannot shrink when a thread fails to start, so
/// its threads are started before its size is chosen.
struct Standby {
    assign: Sender<ThreadBuilder>,
    handle: JoinHandle<()>,
}

impl Standby {
    fn start() -> io::Result<Self> {
        let (assign, assignment) = channel::<ThreadBuilder>();
        let handle =
            thread::Builder::new().spawn(move || assignment.into_iter().for_each(ThreadBuilder::run))?;
        Ok(Self { assign, handle })
    }

    fn dismiss(self) {
        drop(self.assign);
        // The thread has run nothing, so it cannot have panicked.
        let _ = self.handle.join();
    }
}

/// Starts the threads of a pool that has `present` already.
fn start_threads(count: Count, present: usize) -> Result<Vec<Standby>, NoThreads> {
    let wanted = match count {
        Count::Exactly(count) => count,
        Count::AtMost(count) => {
            let affordable = MemoryLimit::current().map_or(u64::MAX, |limit| limit.bytes / BYTES_PER_THREAD);
            (count as u64).min(affordable).max(1) as usize
        }
    };
    let missing = wanted.saturating_sub(present);
    let mut started: Vec<Standby> = (0..missing).map_while(|_| Standby::start().ok()).collect();
    if started.len() == missing {
        return Ok(started);
    }
    let needed = usize::from(present == 0);
    if matches!(count, Count::Exactly(_)) || started.len() < needed {
        return Err(NoThreads);
    }
    // The limit is reached, and it is shared with our other threads, our children and the user's jobs.
    let kept = needed.max(started.len() / 4);
    started.drain(kept..).for_each(Standby::dismiss);
    Ok(started)
}

fn assign_to(mut threads: Vec<Standby>) -> impl FnMut(ThreadBuilder) -> io::Result<()> {
    move |work| {
        let assigned = threads.pop().and_then(|thread| thread.assign.send(work).ok());
        assigned.ok_or_else(|| io::ErrorKind::WouldBlock.into())
    }
}

/// Sets up rayon's global pool. The calling thread is one of its threads, so it works with no other.
pub fn start_global_pool(count: Count) -> Result<(), NoThreads> {
    let others = start_threads(count, 1)?;
    let builder = ThreadPoolBuilder::new().num_threads(others.len() + 1).use_current_thread();
    builder.spawn_handler(assign_to(others)).build_global().map_err(|_| NoThreads)
}

/// A pool whose threads end when it is dropped.
pub fn start_pool(count: Count) -> Result<ThreadPool, NoThreads> {
    let threads = start_threads(count, 0)?;
    let builder = ThreadPoolBuilder::new().num_threads(threads.len());
    builder.spawn_handler(assign_to(threads)).build().map_err(|_| NoThreads)
}
