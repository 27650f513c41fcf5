//! Sampled runs for tests, whose times can be worked out by hand.

use std::collections::HashMap;

use perfloom_model::vocabulary::{counter, fact, metric, process, thread};
use perfloom_model::*;

pub const MS: Nanos = 1_000_000;

/// Every run takes this many milliseconds.
pub const LENGTH: i64 = 4000;

pub const LIBC: &str = "libc.so.6";

pub struct Recording {
    pub builder: Builder,
    pub job: TrackId,
    processes: HashMap<u64, TrackId>,
    /// How many threads ran in each millisecond.
    running: Vec<f64>,
    /// The same for those that waited for a core.
    queued: Vec<f64>,
}

/// Some milliseconds in a stack such as `main@app;read@libc.so.6`. A file may have a line, as in `job.py:3`.
#[derive(Clone, Copy, Debug)]
pub enum Phase<'a> {
    Run(i64, &'a str),
    Wait(i64, &'a str),
    /// Ready to run, and without a core.
    Queue(i64),
    /// Not yet started, or ended.
    Absent(i64),
}
use Phase::{Absent, Queue, Run, Wait};

impl Recording {
    pub fn on_cores(cores: f64) -> Self {
        let mut builder = Builder::new("sketch");
        let clock = builder.clock(Rank(0));
        let job = builder.job(None, "job", clock);
        builder.fact(job, fact::CORES, Value::Float(cores));
        let none = vec![0.0; LENGTH as usize];
        Self { builder, job, processes: HashMap::new(), running: none.clone(), queued: none }
    }

    fn context(&mut self, is_main: bool, stack: &str) -> ContextId {
        let builder = &mut self.builder;
        let root = builder.entry(if is_main { "main thread" } else { "application thread" });
        stack.split(';').fold(root, |parent, frame| {
            let (name, path) = frame.split_once('@').unwrap();
            let (path, line) =
                path.split_once(':').map_or((path, 0), |(path, line)| (path, line.parse().unwrap()));
            let is_script = path.ends_with(".py") || path.starts_with("<frozen");
            let (name, module) = (builder.intern(name), builder.intern(path));
            let native = Scope { kind: ScopeKind::FUNCTION, name, module, ..Scope::default() };
            let scope = if is_script {
                Scope { file: module, code: CodeKind::INTERPRETED, ..native }
            } else {
                native
            };
            let place =
                Scope { kind: ScopeKind::LINE, file: module, line, code: scope.code, ..Scope::default() };
            let scope = builder.scope(scope);
            let frame = builder.step(parent, Step::new(Relation::CALL, scope));
            if line == 0 {
                return frame;
            }
            let place = builder.scope(place);
            builder.step(frame, Step::new(Relation::LEXICAL, place))
        })
    }

    /// A thread that goes through `phases` again and again. Process 1 is the parent of all others.
    pub fn thread(&mut self, program: &str, [pid, tid]: [u64; 2], phases: &[Phase]) -> TrackId {
        let builder = &mut self.builder;
        let process = *self.processes.entry(pid).or_insert_with(|| {
            let track = builder.track(self.job, TrackKind::PROCESS, program, "");
            builder.fact(track, process::PID, Value::Unsigned(pid));
            builder.fact(track, process::PARENT, Value::Unsigned((pid != 1).into()));
            track
        });
        let track = builder.track(process, TrackKind::THREAD, &format!("{program} ({tid})"), "");
        builder.fact(track, thread::TID, Value::Unsigned(tid));
        builder.fact(track, thread::PROGRAM, Value::Text(program));
        let metrics = [metric::CPU_TIME, metric::BLOCKED_TIME].map(|name| builder.named_metric(name, ""));
        let mut now = 0;
        for &phase in phases.iter().cycle() {
            let (Run(length, _) | Wait(length, _) | Queue(length) | Absent(length)) = phase;
            let end = (now + length).min(LENGTH);
            let context = match phase {
                Run(_, stack) | Wait(_, stack) => self.context(pid == tid, stack).into(),
                Queue(_) | Absent(_) => Maybe::none(),
            };
            let mut sample = |at: i64, metric: MetricId, length: i64| {
                let (time, value) = (Logged(at * MS), length as f64 / 1e3);
                self.builder.add_sample(Sample { track, time, context, metric: metric.into(), value });
            };
            let count =
                |levels: &mut [f64]| levels[now as usize..end as usize].iter_mut().for_each(|it| *it += 1.0);
            match phase {
                Wait(..) => sample(now, metrics[1], end - now),
                Run(..) => {
                    (now..end).for_each(|at| sample(at + 1, metrics[0], 1));
                    count(&mut self.running);
                }
                Queue(_) => count(&mut self.queued),
                Absent(_) => {}
            }
            now = end;
            if now == LENGTH {
                break;
            }
        }
        track
    }

    pub fn fact(&mut self, track: TrackId, key: &str, number: u64) {
        self.builder.fact(track, key, Value::Unsigned(number));
    }

    /// A thread that waits in `stack` for the whole run, without a time limit.
    pub fn stuck_thread(&mut self, program: &str, ids: [u64; 2], stack: &str) {
        let track = self.thread(program, ids, &[Wait(LENGTH, stack)]);
        self.fact(track, thread::ENDLESS_WAIT, 300 * MS as u64);
    }

    /// `ending` is a fact of the job, such as its exit code.
    pub fn finish(mut self, ending: (&str, u64)) -> Profile {
        self.fact(self.job, ending.0, ending.1);
        let times = || (0..).map(|at| Logged(at * MS));
        let cpu = [0.0].into_iter().chain(self.running.iter().map(|threads| 100.0 * threads));
        self.builder.curve(self.job, (counter::CPU, "percent", Shape::RATE), times().zip(cpu));
        let queued = [0.0].iter().chain(&self.queued).scan(0.0, |total, threads| {
            *total += threads * MS as f64;
            Some(*total)
        });
        self.builder.curve(self.job, (counter::QUEUED, "ns", Shape::TOTAL), times().zip(queued));
        self.builder.finish().unwrap()
    }
}
