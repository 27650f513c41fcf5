//! Where each thread last was. Threads with equal stacks make one group, for the post-mortem and for `stacks`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use perfloom_model::meaning::activities::start_of_program;
use perfloom_model::vocabulary::{fact, thread};
use perfloom_model::*;

use crate::ledger::TimeUse;
use crate::processes::end_of;
use crate::report::call_words::{place, title};
use crate::resources::Job;
use crate::units::{counted, fitted};

const NAME_WIDTH: usize = 48;
const RANK_RANGES_SHOWN: usize = 6;

/// A thread whose samples stop this long before its job's end may have exited.
const RECENT: Nanos = 1_000_000_000;

/// The recorder writes a wait that goes on in pieces of up to a quarter of its length so far, and of this at most.
const LONGEST_PIECE: Nanos = 60_000_000_000;

/// Threads that have something in common.
#[derive(Default)]
pub struct Group {
    pub threads: Vec<TrackId>,
    pub ranks: BTreeSet<u32>,
    /// The placed time up to which the last of them was seen.
    pub seen_until: Nanos,
}

/// Lists ascending numbers, as in `0-3,8`.
pub fn ranges(numbers: &BTreeSet<u32>) -> Vec<String> {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    Vec::from_iter(numbers.iter().copied()).chunk_by(|number, next| number + 1 == *next).map(range).collect()
}

impl Group {
    pub fn add(&mut self, rank: Rank, thread: TrackId, seen_until: Nanos) {
        self.threads.push(thread);
        self.ranks.insert(rank.0);
        self.seen_until = self.seen_until.max(seen_until);
    }

    /// Names the threads, as in `12 threads of ranks 0-3,8`.
    pub fn who(&self, profile: &Profile, has_ranks: bool) -> String {
        let threads = match self.threads[..] {
            [thread] => fitted(profile.track_name(thread), NAME_WIDTH),
            _ => counted(self.threads.len() as u64, "thread"),
        };
        if !has_ranks || self.ranks.is_empty() {
            return threads;
        }
        let mut ranges = ranges(&self.ranks);
        if ranges.len() > RANK_RANGES_SHOWN {
            ranges.truncate(RANK_RANGES_SHOWN);
            ranges.push(format!("... ({} in all)", self.ranks.len()));
        }
        format!("{threads} of {} {}", if self.ranks.len() == 1 { "rank" } else { "ranks" }, ranges.join(","))
    }
}

pub fn has_ranks(jobs: &[Job]) -> bool {
    jobs.iter().any(|job| job.rank() != jobs[0].rank())
}

pub fn crash_signal(profile: &Profile, thread: TrackId) -> Option<i64> {
    Some(profile.fact(thread, thread::CRASH_SIGNAL)?.as_f64()? as i64)
}

/// The samples of a thread that say where it was, latest first. Those of bytes are sums, and what stands in for unsampled
/// time is no place.
pub fn latest_samples(profile: &Profile, thread: TrackId) -> impl Iterator<Item = (Sample, ContextId)> {
    let samples = profile.samples_of(thread).rev().map(|row| profile.samples.get(row));
    let of_time =
        samples.filter(|sample| sample.metric.get().is_none_or(|it| profile.metrics.unit[it] != Unit::BYTES));
    let with_stacks = of_time.filter_map(|sample| Some((sample, sample.context.get()?)));
    with_stacks.filter(|&(_, context)| profile.scope_of(context).mechanism != Mechanism::UNPLACED)
}

/// Whether a thread that was seen in one place during `stay` was most likely still there at `time`.
pub fn seen_lately(job: &Job, stay: &Range<Nanos>, time: Nanos) -> bool {
    let is_unfinished = job.number(fact::STILL_RUNNING).or(job.number(fact::CUT_SHORT)).is_some();
    let unwritten =
        if is_unfinished { (stay.end.saturating_sub(stay.start) / 2).min(LONGEST_PIECE) } else { 0 };
    stay.end >= time - RECENT - unwritten
}

/// One function of a stack, and the line that it was at.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct StackFrame {
    pub function: String,
    /// As in `solver.c:40`. It is empty if it is not known.
    pub line: String,
    pub module: String,
}

/// The frames above `context`, innermost first, each with its own context.
pub fn frames(profile: &Profile, context: ContextId) -> impl Iterator<Item = (ContextId, StackFrame)> {
    let mut innermost_line = String::new();
    profile.context_lineage(context).filter_map(move |context| {
        let scope = profile.scope_of(context);
        if innermost_line.is_empty() {
            innermost_line = place(profile, scope);
        }
        let is_root = profile.contexts.parent[context].get().is_none();
        (profile.is_frame(context) && !is_root).then(|| {
            let (function, line) = (title(profile, context), std::mem::take(&mut innermost_line));
            (context, StackFrame { function, line, module: profile.base_name(scope.module).to_owned() })
        })
    })
}

/// The line that `frame` was at, in the stack that ends in `context`.
pub fn last_line(profile: &Profile, context: ContextId, frame: ContextId) -> String {
    frames(profile, context).find(|&(it, _)| it == frame).map(|(_, frame)| frame.line).unwrap_or_default()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Crashed,
    Running,
    Blocked,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Crashed => "crashed",
            Self::Running => "running",
            Self::Blocked => "blocked",
        }
    }
}

/// The last that is known of one thread.
pub struct LastPlace {
    pub thread: TrackId,
    pub rank: Rank,
    pub context: ContextId,
    pub state: State,
    pub seen_until: Nanos,
    /// Whether it had most likely ended before its job did.
    pub is_old: bool,
    pub has_process_ended: bool,
}

impl LastPlace {
    pub fn of(job: &Job, thread: TrackId) -> Option<Self> {
        let (profile, map) = (job.profile, job.profile.time_map(thread));
        let (sample, context) = latest_samples(profile, thread).next()?;
        let is_wait = |metric| profile.metrics.kind[metric] == MetricKind::BLOCKED_TIME;
        let state = match sample.metric.get() {
            None if crash_signal(profile, thread).is_some() => State::Crashed,
            Some(metric) if is_wait(metric) => State::Blocked,
            _ => State::Running,
        };
        let lasted = if state == State::Blocked { (sample.value * 1e9) as Nanos } else { 0 };
        let seen_until = map.place(sample.time).saturating_add(lasted);
        let in_same_place = latest_samples(profile, thread).take_while(|&(_, earlier)| earlier == context);
        let since = in_same_place.last().map_or(seen_until, |(first, _)| map.place(first.time));
        let end = job.end().unwrap_or(0);
        let process_end = profile.tracks.parent[thread].get().and_then(|process| end_of(profile, process));
        let has_process_ended = process_end.is_some_and(|process_end| process_end < end - RECENT);
        let is_old = has_process_ended || !seen_lately(job, &(since..seen_until), end);
        Some(Self { thread, rank: job.rank(), context, state, seen_until, is_old, has_process_ended })
    }

    /// The frames that tell this place from others, innermost first. A thread that polls in MPI or spins in a runtime
    /// is somewhere else at every instant, so its stack ends at that call, and a running function has no one line.
    pub fn stack(&self, profile: &Profile) -> Vec<StackFrame> {
        let mut stack: Vec<(ContextId, StackFrame)> = frames(profile, self.context).collect();
        let mut call = None;
        for (position, (context, _)) in stack.iter().enumerate().rev() {
            let scope = profile.scope_of(*context);
            match TimeUse::of(scope.activity, scope.mechanism) {
                TimeUse::Mpi | TimeUse::MpiSetup => {
                    call = Some(position);
                    break;
                }
                TimeUse::Runtime | TimeUse::Spin | TimeUse::Lock => _ = call.get_or_insert(position),
                // The runtime has called the program back.
                TimeUse::Work if scope.is_system == 0 => call = None,
                _ => {}
            }
        }
        if self.state != State::Crashed {
            stack.drain(..call.unwrap_or(0));
        }
        if let Some((_, innermost)) =
            stack.first_mut().filter(|_| call.is_some() && self.state != State::Crashed)
        {
            innermost.line.clear();
        }
        let start = start_of_program(stack.iter().rev().map(|(_, frame)| frame.function.as_str()));
        stack.truncate((stack.len() - start).max(1));
        stack.into_iter().map(|(_, frame)| frame).collect()
    }
}

/// What threads must have in common to be shown as one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Likeness<Stack> {
    pub is_old: bool,
    pub state: State,
    pub stack: Stack,
}

/// In a hang, the few threads that differ from the rest are the ones to look at, so they come first.
pub fn grouped<Stack: Ord>(
    places: impl IntoIterator<Item = LastPlace>,
    stack_of: impl Fn(&LastPlace) -> Stack,
) -> Vec<(Likeness<Stack>, Group)> {
    let mut groups: BTreeMap<Likeness<Stack>, Group> = BTreeMap::new();
    for place in places {
        let likeness = Likeness { is_old: place.is_old, state: place.state, stack: stack_of(&place) };
        groups.entry(likeness).or_default().add(place.rank, place.thread, place.seen_until);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(likeness, group)| (likeness.is_old, likeness.state, group.threads.len()));
    groups
}
