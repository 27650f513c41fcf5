//! One stack of every thread of a process tree, written as a very short recording.

use std::io;
use std::path::Path;
use std::time::Duration;

use foldhash::HashSet;
use perfloom_recording_codec::host::{Identity, monotonic_ns};
use perfloom_unwind::read_process;

use super::event::{Event, News, Sample, Source};
use super::job::SampledJob;
use super::log::Log;
use super::pause::while_paused;
use super::perf::Perf;
use super::plan::Plan;
use super::sources::Sources;
use crate::monitor::process_tree;

const FREQUENCY: f64 = 997.0;
const STACK_BYTES: u32 = 32 << 10;
const LOOK_PERIOD: Duration = Duration::from_millis(10);

/// A thread that is ready to run gets a sample only once it has a core, which takes a while on a full machine.
const MOST_LOOKS: usize = 50;

/// What could not be seen.
pub struct Unseen {
    pub threads: usize,
    /// Whether those are all the threads.
    pub is_all: bool,
}

/// The threads that are neither blocked at a known place nor `sampled`, each after its process.
fn missing(job: &SampledJob, sampled: &HashSet<u32>) -> Vec<(u32, u32)> {
    let threads = job.processes.values().flat_map(|process| process.threads.values());
    let unplaced = threads.filter(|thread| thread.ended.is_none() && thread.waits.open_stack().is_none());
    unplaced
        .map(|thread| (thread.label.pid, thread.label.tid))
        .filter(|(_, tid)| !sampled.contains(tid))
        .collect()
}

/// Samples a thread while it holds still. Returns whether it could.
fn sample_paused(job: &mut SampledJob, pid: u32, tid: u32, amount: u64) -> bool {
    while_paused(tid, |registers| {
        let mut stack = vec![0; STACK_BYTES as usize];
        let length = read_process(pid, registers.sp, &mut stack);
        let sample = Sample { tid, event: 0, amount, registers, stack: &stack[..length], python: &[] };
        job.take(News { time: monotonic_ns(), pid, source: Source::Perf, event: Event::Sample(sample) });
    })
}

/// Writes the stacks of the process `identity.pid` and all below it. Blocked threads are read from `/proc`, and running
/// ones are sampled by perf events. Only where those are forbidden is each running thread stopped for a moment.
pub fn snapshot(stem: &Path, identity: Identity, on_failure: fn(&io::Error)) -> Unseen {
    let plan = Plan {
        method: None,
        frequency: Some(FREQUENCY),
        events: Vec::new(),
        stack_bytes: STACK_BYTES,
        with_blocked: true,
        with_interpreter_frames: false,
        with_agent: false,
        with_files: false,
        with_heap: false,
        ranks_on_host: Some(1),
        window: identity.started..u64::MAX,
    };
    let mut pids = process_tree(identity.pid);
    pids.retain(|&pid| pid != std::process::id());
    let mut sources = Sources { perf: Perf::for_processes(&plan, &pids).ok(), timers: None };
    let mut job = SampledJob::new(&plan, Log::new(stem, identity, on_failure, &plan));
    for &pid in &pids {
        job.processes.entry(pid).or_default().catch_up(pid, monotonic_ns());
    }
    let mut sampled = HashSet::default();
    for _ in 0..MOST_LOOKS {
        std::thread::sleep(LOOK_PERIOD);
        sources.drain(&mut |news| {
            if let Event::Sample(sample) = &news.event {
                sampled.insert(sample.tid);
            }
            job.take(news);
        });
        job.look(monotonic_ns());
        if sources.perf.is_none() {
            let running = missing(&job, &sampled).into_iter();
            let paused = running.filter(|&(pid, tid)| sample_paused(&mut job, pid, tid, plan.period_ns()));
            sampled.extend(paused.map(|(_, tid)| tid));
        }
        if missing(&job, &sampled).is_empty() {
            break;
        }
    }
    drop(sources);
    let threads = missing(&job, &sampled).len();
    let all: usize = job.processes.values().map(|process| process.threads.len()).sum();
    job.finish(monotonic_ns());
    Unseen { threads, is_all: threads == all }
}
