//! Choosing the source of samples, and running the sampler's thread.

use std::io::{self, PipeWriter};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::JoinHandle;

use perfloom_recording_codec::host::Identity;
use perfloom_recording_codec::timer_ring::Timing;

use super::gaps::Means;
use super::log::Log;
use super::perf::Perf;
use super::plan::{Method, Plan};
use super::sources::Sources;
use super::timer::Timers;
use super::worker::Worker;
use crate::last_resort;
use crate::limits::{SPARE_DESCRIPTORS, free_descriptors};

/// With fewer, sampling would take what the monitor needs.
const LEAST_DESCRIPTORS: u64 = 2 * SPARE_DESCRIPTORS;

/// A sampler that is set up, and not yet listened to.
pub struct Armed {
    worker: Worker,
    pub method: Method,
    /// Why perf events are not used, if they were wanted.
    pub perf_refusal: Option<String>,
}

fn refusal(cause: &io::Error) -> String {
    let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    match level.trim().parse::<i32>() {
        _ if cause.raw_os_error().is_none() => cause.to_string(),
        Ok(level @ 3..) => format!("perf events are forbidden here (kernel.perf_event_paranoid is {level})"),
        _ => format!("perf events cannot be used: {cause}"),
    }
}

fn check_machine() -> Result<(), String> {
    if !perfloom_unwind::IS_SUPPORTED {
        return Err("stacks can be unwound only on x86-64 and AArch64".to_owned());
    }
    match free_descriptors() {
        free @ ..LEAST_DESCRIPTORS => Err(format!(
            "it takes {LEAST_DESCRIPTORS} file descriptors, and {free} are free; raise `ulimit -n`"
        )),
        _ => Ok(()),
    }
}

/// Whether a timer's signal is raised only as its thread returns from the kernel. Older kernels raise it at
/// once, which can end a system call early.
fn are_timers_harmless() -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let version: Vec<u32> =
        release.split(['.', '-']).take(2).filter_map(|number| number.parse().ok()).collect();
    version.as_slice() >= if cfg!(target_arch = "aarch64") { &[5, 16] } else { &[5, 10] }
}

/// On such CPUs the kernel does not count system time by its ticks, so a tick cannot tell whether it hit the kernel.
fn has_tickless_cpus() -> bool {
    let list = std::fs::read_to_string("/sys/devices/system/cpu/nohz_full").unwrap_or_default();
    list.starts_with(|first: char| first.is_ascii_digit())
}

impl Armed {
    /// For the next child that this thread starts, which must be `command`. `agent` unpacks the library
    /// that has the timers. The error says why there will be no samples.
    pub fn for_launch(
        plan: Plan,
        command: &mut Command,
        agent: impl FnOnce() -> Result<PathBuf, String>,
    ) -> Result<Self, String> {
        check_machine()?;
        let has_timers = plan.with_agent && are_timers_harmless();
        let (perf, perf_refusal) =
            match (plan.method != Some(Method::Timer)).then(|| Perf::for_next_child(&plan, has_timers)) {
                Some(Ok(perf)) => (Some(perf), None),
                Some(Err(cause)) if plan.method.is_some() => {
                    return Err(refusal(&cause) + "; set PERFLOOM_SAMPLER=auto to use timers");
                }
                Some(Err(cause)) => (None, Some(refusal(&cause))),
                None => (None, None),
            };
        let timing = match &perf {
            None => Timing::Always,
            Some(_) if !are_timers_harmless() => Timing::Never,
            Some(perf) if perf.sees_kernel => Timing::WhileYoung,
            Some(_) if has_tickless_cpus() => Timing::Always,
            Some(_) => Timing::WhileYoungOrInKernel,
        };
        let library = if plan.with_agent { agent() } else { Err("PERFLOOM_PRELOAD is off".to_owned()) };
        let inject =
            |library: PathBuf| Timers::inject(&plan, timing, &library, command).map_err(|it| it.to_string());
        match library.and_then(inject) {
            Err(cause) if perf.is_none() => {
                let before = perf_refusal.map_or(String::new(), |why| format!("{why}, and "));
                Err(format!("{before}timers cannot be set up: {cause}"))
            }
            timers => {
                let sources = Sources { perf, timers: timers.ok() };
                sources.share_out_cpus();
                let timing = sources.timers.as_ref().map(|_| timing);
                Ok(Self { perf_refusal, ..Self::of(sources, timing, plan, Vec::new()) })
            }
        }
    }

    fn of(sources: Sources, timing: Option<Timing>, plan: Plan, found: Vec<u32>) -> Self {
        let (has_perf, perf_sees_kernel) =
            (sources.perf.is_some(), sources.perf.as_ref().is_some_and(|it| it.sees_kernel));
        let means = Means { has_perf, perf_sees_kernel, timing, is_attached: !found.is_empty() };
        let method = if has_perf { Method::Perf } else { Method::Timer };
        let heap = sources.timers.as_ref().and_then(|timers| timers.watch_heap(&plan));
        Self { worker: Worker { sources, heap, means, plan, found }, method, perf_refusal: None }
    }

    /// For a running process and all below it.
    pub fn for_attach(plan: Plan, pid: u32) -> Result<Self, String> {
        check_machine()?;
        let advice = "; timers work only in a job that record launches";
        if plan.method == Some(Method::Timer) {
            return Err(format!("PERFLOOM_SAMPLER is timer{advice}"));
        }
        let found = crate::monitor::process_tree(pid);
        let perf = Perf::for_processes(&plan, &found).map_err(|cause| refusal(&cause) + advice)?;
        Ok(Self::of(Sources { perf: Some(perf), timers: None }, None, plan, found))
    }

    pub fn watches_heap(&self) -> bool {
        self.worker.heap.is_some()
    }

    /// If a write fails, `on_failure` is called once and the sampling stops.
    pub fn start(self, stem: &Path, identity: Identity, on_failure: fn(&io::Error)) -> io::Result<Sampler> {
        let (stopped, stop) = io::pipe()?;
        let root = identity.pid;
        let log = Log::new(stem, identity, on_failure, &self.worker.plan);
        let work = move || {
            last_resort::note_dispensable_thread();
            self.worker.run(root, log, &stopped);
        };
        Ok(Sampler { stop, thread: std::thread::Builder::new().name("sampler".to_owned()).spawn(work)? })
    }
}

pub struct Sampler {
    stop: PipeWriter,
    thread: JoinHandle<()>,
}

impl Sampler {
    /// Takes the last samples, and writes the names and lines of all.
    pub fn finish(self) {
        drop(self.stop);
        // Whatever became of the thread, the recorder must still end as the job did.
        let _ = self.thread.join();
    }
}
