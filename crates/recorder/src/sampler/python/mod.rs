//! Python's frames, in their place among a stack's native ones.
//!
//! The agent sends them with each stack that it takes. For any other stack they are read from outside, which is exact
//! for a blocked thread. `moment` makes up for the time that a running one has had since its sample.

mod binaries;
mod functions;
mod moment;
mod outside;
mod qualified_names;
mod weave;

use perfloom_cpython::snapshot::{self, Item};
use perfloom_cpython::{Interpreter, Torn};
use perfloom_recording_codec::Record;
use perfloom_recording_codec::host::monotonic_ns;
use perfloom_unwind::{Place, Stack, Subject, Unwinder};

use super::log::Log;
use super::names::StandIn;
use binaries::KnownBinaries;
use functions::Functions;
use moment::Evaluator;
use outside::Observer;
use weave::{Calls, Native, Role, Step};

/// It takes the place of the C library's frames, which do not tell the GIL from any other wait.
const GIL_WAIT: StandIn =
    StandIn { place: Place { binary: u32::MAX - 2, address: 0 }, module: "[Python]", function: "take_gil" };

/// After a running thread had to be read from outside, samples are taken up at once for this long.
const HASTE_NS: u64 = 1_000_000_000;

/// No more words of the evaluator's stack frame are looked at.
const MOST_SLOTS: usize = 128;

/// Where the Python frames of a stack are to be had.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// As [`snapshot::write`] made it.
    Snapshot(&'a [u8]),
    Blocked,
    /// The thread has run on since its stack was copied.
    Running,
}

/// What is kept of a thread from one stack to the next.
#[derive(Default)]
pub struct PythonThread {
    observer: Option<Observer>,
    /// Its latest snapshot, with the time of that.
    snapshot: Option<(u64, Calls)>,
    /// As the recording has it.
    name: Vec<u8>,
    /// The module of the outermost Python frame in its last whole stack, and the native frames beyond that.
    start: Option<(u32, Vec<Place>)>,
}

pub struct Merged {
    /// Whether the stack reaches the thread's start.
    pub is_whole: bool,
    /// Whether the thread runs Python. The error says that the stack lacks its Python frames.
    pub has_python: Result<bool, Torn>,
}

impl Merged {
    /// Call it for a stack that is kept.
    pub fn count_if_torn(self, log: &mut Log) -> Self {
        if self.has_python.is_err() {
            log.put(Record::TornPythonFrames { stacks: 1 });
        }
        self
    }
}

pub struct Python {
    keeps_interpreter: bool,
    binaries: KnownBinaries,
    functions: Functions,
    has_described_gil: bool,
    natives: Vec<Native>,
    /// Until this time, a sample should be taken up as soon as it is there.
    pub hurry_until: u64,
    /// The processes whose agents may not know of their interpreters.
    pub found: Vec<(u32, Interpreter)>,
}

impl Python {
    pub fn new(keeps_interpreter: bool, now: u64) -> Self {
        Self {
            keeps_interpreter,
            binaries: KnownBinaries::default(),
            functions: Functions::default(),
            has_described_gil: false,
            natives: Vec::new(),
            hurry_until: now + HASTE_NS,
            found: Vec::new(),
        }
    }

    /// Puts the Python frames of the thread `tid` into the stack that `unwinder` has just found.
    #[expect(clippy::too_many_arguments, reason = "they are borrowed from different owners")]
    pub fn merge(
        &mut self,
        unwinder: &mut Unwinder,
        subject: &mut Subject,
        log: &mut Log,
        thread: &mut PythonThread,
        tid: u32,
        origin: Origin,
        is_whole: bool,
    ) -> Merged {
        let pid = subject.pid.unwrap_or(tid);
        let interpreter = self.binaries.classify(unwinder, &subject.space.program, log, &mut self.natives);
        self.functions.lacks_qualified_names |=
            interpreter.is_some_and(|it| !it.layout.has_qualified_names());
        let calls = match origin {
            Origin::Snapshot(snapshot) => self
                .decode(snapshot, pid, log)
                .inspect(|calls| thread.snapshot = Some((subject.now, calls.clone())))
                .map(Some),
            Origin::Blocked | Origin::Running => {
                let known = thread.observer.as_ref().map(Observer::interpreter);
                if let Some(interpreter) = interpreter.filter(|new| Some(new) != known) {
                    thread.observer = Some(Observer::new(interpreter, pid, tid));
                    self.found.push((pid, interpreter));
                }
                self.observe(unwinder, subject, log, thread, origin, is_whole)
            }
        };
        let mut merged = Merged { is_whole, has_python: calls.as_ref().map(|_| false).map_err(|&torn| torn) };
        if let Some(waiter) = self.binaries.gil_waiter(&self.natives, &unwinder.binaries) {
            if !std::mem::replace(&mut self.has_described_gil, true) {
                log.describe(&GIL_WAIT);
            }
            let wait = Native { place: GIL_WAIT.place, ..self.natives[waiter - 1] };
            self.natives.splice(..waiter, [wait]);
            unwinder.places.splice(..waiter, [GIL_WAIT.place]);
        }
        if let Ok(Some(calls)) = calls
            && calls.steps.iter().any(|step| matches!(step, Step::Frame(_)))
        {
            let places = &mut unwinder.places;
            let is_all = is_whole && calls.is_whole;
            let outermost = weave::weave(&self.natives, &calls.steps, is_all, self.keeps_interpreter, places);
            merged = Merged {
                is_whole: thread.complete(places, outermost, &calls, is_whole),
                has_python: Ok(true),
            };
            if let Some(name) = calls.thread_name.filter(|name| *name != thread.name) {
                log.put(Record::PythonThread { pid: pid.into(), tid: tid.into(), name: &name });
                thread.name = name;
            }
        }
        merged
    }

    fn decode(&mut self, snapshot: &[u8], pid: u32, log: &mut Log) -> Result<Calls, Torn> {
        let (mut steps, mut thread_name) = (Vec::new(), None);
        let is_whole = snapshot::read(snapshot, |item| match item {
            Item::Frame { name, file, first_line, line } => {
                let binary = self.functions.module(name, file, first_line, pid, log);
                steps.push(Step::Frame(Place { binary, address: line.into() }));
            }
            Item::Entry { anchor } => steps.push(Step::Entry { anchor }),
            Item::ThreadName(name) => thread_name = Some(name.to_vec()),
        })?;
        Ok(Calls { steps, is_whole, thread_name })
    }

    fn observe(
        &mut self,
        unwinder: &Unwinder,
        subject: &mut Subject,
        log: &mut Log,
        thread: &mut PythonThread,
        origin: Origin,
        is_whole: bool,
    ) -> Result<Option<Calls>, Torn> {
        let Some(observer) = &mut thread.observer else { return Ok(None) };
        if matches!(origin, Origin::Blocked) {
            return observer.read_blocked(&mut self.functions, log);
        }
        // A sample that was not inside the evaluator has no Python frames, whatever the thread has gone on to.
        let evaluator = self.natives.iter().position(|native| native.role == Role::Evaluator);
        if is_whole && evaluator.is_none() {
            return Ok(None);
        }
        self.hurry_until = subject.now + HASTE_NS;
        let evaluator = evaluator.map(|position| self.evaluator_at(position, unwinder, subject.stack));
        // Perf events stand in for a timer that has fallen silent, and such a sample does not wake the recorder.
        let lateness = monotonic_ns().saturating_sub(subject.now);
        let nearer = thread.snapshot.as_ref().filter(|(time, _)| time.abs_diff(subject.now) < lateness);
        observer.read_running(
            &evaluator.unwrap_or_default(),
            nearer.map(|(_, calls)| calls),
            &mut self.functions,
            log,
        )
    }

    fn evaluator_at(&self, position: usize, unwinder: &Unwinder, stack: &mut Stack) -> Evaluator {
        let in_interpreter = (0..=position).filter(|&inner| self.natives[inner].role != Role::Other);
        let registers = in_interpreter.map(|inner| unwinder.preserved_registers(inner, stack)).collect();
        let Native { place, sp, .. } = self.natives[position];
        let end = self.natives.get(position + 1).map_or(sp, |caller| caller.sp);
        let slots = (sp..end).step_by(8).take(MOST_SLOTS).map_while(|address| stack.word(address)).collect();
        Evaluator { registers, site: if position > 0 { place.address } else { 0 }, slots }
    }
}

impl PythonThread {
    /// Makes the outer end of a woven stack right, and returns whether it then reaches the thread's start.
    /// `outermost` is the position of its last Python frame.
    ///
    /// Python's frames are often all there when the native ones are cut. The thread then started as it did before.
    fn complete(&mut self, places: &mut Vec<Place>, outermost: usize, calls: &Calls, is_whole: bool) -> bool {
        let function = places[outermost].binary;
        if calls.is_whole && is_whole {
            self.start = Some((function, places[outermost + 1..].to_vec()));
            return true;
        }
        places.truncate(outermost + 1);
        let start = self.start.as_ref().filter(|(known, _)| calls.is_whole && *known == function);
        start.map(|(_, natives)| places.extend(natives)).is_some()
    }
}
