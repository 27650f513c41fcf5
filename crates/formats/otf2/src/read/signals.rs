//! Notes the moments at which the threads and streams of a process act on each other. `causes` pairs them.

use foldhash::HashMap;
use perfloom_model::{Logged, SpanId};

use super::call_stack::CallStack;
use super::local_definitions::Mappings;
use crate::wire::codes::{event, mapping};
use crate::wire::fields::Fields;
use crate::wire::{Ref, UNDEFINED};

/// One run of a team of threads, as for one parallel region. Each member counts the team's runs alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TeamRun {
    team: Ref,
    number: u64,
}

/// What the signals of one dependency have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    ThreadStart {
        contingent: Ref,
        thread: u64,
    },
    ThreadEnd {
        contingent: Ref,
        thread: u64,
    },
    /// The hand-over of a lock to the thread that acquires it in this `turn`.
    Lock {
        paradigm: u8,
        lock: u32,
        turn: u32,
    },
    Fork(TeamRun),
    /// Every member has a signal of the side `Effect`, as it is not yet known which comes last.
    Barrier {
        run: TeamRun,
        number: u64,
    },
    /// The launches from one place in the program, and their kernels.
    Launch {
        callsite: u64,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Cause,
    Effect,
}

/// The order of the fields is the one that `causes` needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Signal {
    pub topic: Topic,
    pub side: Side,
    pub time: Logged,
    pub span: SpanId,
}

struct Membership {
    run: TeamRun,
    barriers: u64,
}

/// Where and when a thread asked for a team.
struct Fork {
    span: Option<SpanId>,
    time: Logged,
}

/// The signals of one location.
#[derive(Default)]
pub struct Signals {
    pub list: Vec<Signal>,
    /// What the next span to be entered is an effect of.
    starts_next_span: Option<Topic>,
    /// A fork does not say which team it makes. The thread's next event does.
    fork: Option<Fork>,
    runs_of_team: HashMap<Ref, u64>,
    /// The teams that the thread is in, the innermost last.
    teams: Vec<Membership>,
}

impl Signals {
    /// A signal outside of all spans has nothing to join, and is dropped.
    pub fn add(&mut self, topic: Topic, side: Side, span: Option<SpanId>, time: Logged) {
        self.list.extend(span.map(|span| Signal { topic, side, time, span }));
    }

    #[inline]
    pub fn enter(&mut self, span: SpanId, time: Logged, is_team_barrier: bool) {
        if let Some(topic) = self.starts_next_span.take() {
            self.add(topic, Side::Effect, Some(span), time);
        }
        if is_team_barrier && let Some(team) = self.teams.last_mut() {
            team.barriers += 1;
            let topic = Topic::Barrier { run: team.run, number: team.barriers };
            self.add(topic, Side::Effect, Some(span), time);
        }
    }

    /// Takes an event of threads, teams or locks. It returns `None` if that cannot be decoded.
    pub fn thread_event(
        &mut self,
        kind: u8,
        fields: &mut Fields,
        mappings: &Mappings,
        stack: &CallStack,
        time: Logged,
    ) -> Option<()> {
        let span = stack.innermost().map(|open| open.span);
        match kind {
            event::THREAD_FORK => self.fork = Some(Fork { span, time }),
            event::THREAD_TEAM_BEGIN => self.begin_team(mappings.global(mapping::COMM, fields.u32()?)),
            event::THREAD_TEAM_END => self.end_team(),
            event::THREAD_ACQUIRE_LOCK => {
                let lock = Topic::Lock { paradigm: fields.u8()?, lock: fields.u32()?, turn: fields.u32()? };
                self.add(lock, Side::Effect, span, time);
            }
            event::THREAD_RELEASE_LOCK => {
                let (paradigm, lock, turn) = (fields.u8()?, fields.u32()?, fields.u32()?);
                self.add(Topic::Lock { paradigm, lock, turn: turn.wrapping_add(1) }, Side::Cause, span, time);
            }
            _ => {
                let (contingent, thread) = (mappings.global(mapping::COMM, fields.u32()?), fields.u64()?);
                let start = Topic::ThreadStart { contingent, thread };
                let end = Topic::ThreadEnd { contingent, thread };
                match kind {
                    // EZTrace does not say which thread it means.
                    _ if contingent == UNDEFINED => {}
                    event::THREAD_CREATE => self.add(start, Side::Cause, span, time),
                    event::THREAD_BEGIN => self.starts_next_span = Some(start),
                    event::THREAD_END => self.add(end, Side::Cause, stack.latest_span(), time),
                    event::THREAD_WAIT => self.add(end, Side::Effect, span, time),
                    _ => {}
                }
            }
        }
        Some(())
    }

    fn begin_team(&mut self, team: Ref) {
        let runs = self.runs_of_team.entry(team).or_default();
        *runs += 1;
        let run = TeamRun { team, number: *runs };
        self.teams.push(Membership { run, barriers: 0 });
        match self.fork.take() {
            Some(Fork { span, time }) => self.add(Topic::Fork(run), Side::Cause, span, time),
            None => self.starts_next_span = Some(Topic::Fork(run)),
        }
    }

    fn end_team(&mut self) {
        self.teams.pop();
        self.starts_next_span = None;
    }
}
