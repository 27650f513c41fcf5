//! Why some of a job's CPU time may have no samples, and what the user can do about it.

use std::fs;
use std::os::unix::fs::MetadataExt;

use foldhash::{HashMap, HashSet};
use perfloom_recording_codec::timer_ring::Timing;

use super::event::{Event, News, Source};
use super::processes::cpu_time_of;
use super::stretches::NEAR_NS;
use crate::procfs;

/// A process is examined when it has used this much CPU time, and again whenever that has doubled.
const FIRST_EXAMINATION_NS: u64 = 30_000_000;

/// With this many threads and processes, their starts and ends take time worth explaining.
const MANY_STARTS: u64 = 100;

/// What samples the job.
#[derive(Clone, Copy)]
pub struct Means {
    pub has_perf: bool,
    pub perf_sees_kernel: bool,
    /// `None` if the agent is not in the job.
    pub timing: Option<Timing>,
    pub is_attached: bool,
}

/// Why a process lacks the agent.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Obstacle {
    Closed,
    Static,
    Namespace,
    Environment,
}

fn obstacle_of(pid: u32) -> Option<Obstacle> {
    let directory = procfs::directory(pid);
    let maps = match fs::read(format!("{directory}/maps")) {
        Err(cause) if cause.kind() == std::io::ErrorKind::PermissionDenied => return Some(Obstacle::Closed),
        maps => String::from_utf8_lossy(&maps.ok()?).into_owned(),
    };
    let is_apart = |kind: &str| {
        let inode = |process: &str| fs::metadata(format!("{process}/ns/{kind}")).map(|it| it.ino()).ok();
        inode(&directory) != inode("/proc/self")
    };
    match maps {
        _ if maps.is_empty() || maps.contains("perfloom-timer") => None,
        _ if !maps.contains("/ld-") => Some(Obstacle::Static),
        _ if is_apart("pid") || is_apart("user") => Some(Obstacle::Namespace),
        _ => Some(Obstacle::Environment),
    }
}

pub struct Gaps {
    means: Means,
    /// The CPU time at which each process is examined next.
    due: HashMap<u32, u64>,
    told: HashSet<Obstacle>,
    starts: u64,
    has_told_of_ticks: bool,
}

impl Gaps {
    pub fn new(means: Means) -> Self {
        Self { means, due: HashMap::default(), told: HashSet::default(), starts: 0, has_told_of_ticks: false }
    }

    /// Returns a cause once the job has started many threads or processes, and once the ticks have missed one for long.
    pub fn note(&mut self, news: &News) -> Option<&'static str> {
        if matches!(news.event, Event::KernelSample { between_ticks, .. } if between_ticks > NEAR_NS) {
            return (!std::mem::replace(&mut self.has_told_of_ticks, true)).then_some(
                "a thread shared its core, and ran in the kernel between the ticks at which timers sample; \
                 give each thread a core of its own",
            );
        }
        let counted = if self.means.has_perf { Source::Perf } else { Source::Agent };
        let is_start = news.source == counted && matches!(news.event, Event::Thread { .. });
        self.starts += u64::from(is_start);
        (is_start && self.starts == MANY_STARTS).then_some(
            "the job starts many threads or programs, and no timer runs while the kernel makes or ends one",
        )
    }

    /// The cause that holds for the whole job, if there is one.
    pub fn of_whole_job(&self) -> Option<String> {
        let unseen = match self.means.perf_sees_kernel {
            true => "very short threads get no samples from perf events",
            false => "without privileges, perf events miss time in the kernel and very short threads",
        };
        let advice = match self.means.timing {
            _ if self.means.is_attached => "launch the job with record to have that placed",
            None => "the agent would place that, and is not in the job",
            Some(Timing::Never) => {
                "PERFLOOM_SAMPLER=timer places that, though on this kernel its signal can end a poll or a sleep early"
            }
            Some(_) => return None,
        };
        Some(format!("{unseen}; {advice}"))
    }

    /// Looks at those of `pids` that are due, and returns each cause that is new.
    pub fn examine(&mut self, pids: &[u32]) -> Vec<String> {
        let mut due = HashMap::default();
        let mut causes = Vec::new();
        for &pid in pids {
            let (next, used) =
                (self.due.get(&pid).copied().unwrap_or(FIRST_EXAMINATION_NS), cpu_time_of(pid).unwrap_or(0));
            due.insert(pid, if used >= next { 2 * used } else { next });
            let obstacle = (used >= next).then(|| obstacle_of(pid)).flatten();
            let matters =
                |obstacle: &Obstacle| *obstacle == Obstacle::Closed || self.of_whole_job().is_none();
            if let Some(obstacle) = obstacle.filter(matters).filter(|&obstacle| self.told.insert(obstacle)) {
                let name = fs::read_to_string(procfs::directory(pid) + "/comm").unwrap_or_default();
                causes.push(self.explain(name.trim_end(), obstacle));
            }
        }
        self.due = due;
        causes
    }

    fn explain(&self, program: &str, obstacle: Obstacle) -> String {
        let (why, advice) = match obstacle {
            Obstacle::Closed => {
                return format!(
                    "{program} is set-uid, runs as another user, or may not be read, so the kernel hides it; make it \
                     readable, or put `perfloom record` behind what starts it"
                );
            }
            Obstacle::Static => ("is linked statically", "link it dynamically"),
            Obstacle::Namespace => {
                ("runs in a namespace of its own", "put `perfloom record` inside the container")
            }
            Obstacle::Environment => (
                "was started without LD_PRELOAD, as after a set-uid starter or `env -i`",
                "put `perfloom record` right in front of it",
            ),
        };
        let unseen = match self.means {
            Means { has_perf: false, .. } => "timers cannot sample it",
            Means { perf_sees_kernel: false, .. } => {
                "its time in the kernel and in very short threads has no samples"
            }
            _ => "its very short threads have no samples",
        };
        format!("{program} {why}, so {unseen}; {advice}")
    }
}
