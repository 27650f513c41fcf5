//! The chain of steps that set the run's length, found by walking back from its last span.
//!
//! The walk follows logged times, each on its own track's clock. Only the steps that it leaves
//! behind are placed, and each is cut to end where the next begins. So they tile the run even
//! where clocks disagree.

use arrow_array::RecordBatch;
use foldhash::{HashMap, HashSet};
use perfloom_model::*;

use crate::causes;
use crate::running::Pause;
use crate::table::Table;
use crate::timeline::{Rewind, Timeline};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Startup,
    Running,
    Copying,
    Allocated,
    Waiting,
    Ready,
    Message,
    Deferred,
    Unknown,
    Idle,
    Shutdown,
}

impl State {
    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn meaning(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Startup => ("startup", "before the first step"),
            Self::Running => ("running", "code was executing"),
            Self::Copying => ("copying", "data was being moved or filled"),
            Self::Allocated => ("allocated", "memory was held that the next step needed"),
            Self::Waiting => ("waiting", "blocked, until the news of its cause came"),
            Self::Ready => ("ready", "could run, and was being scheduled"),
            Self::Message => ("message", "a message was on its way"),
            Self::Deferred => ("deferred", "between its cause and being ready"),
            Self::Unknown => ("unknown", "waiting for something that is not in the input"),
            Self::Idle => ("idle", "no cause is recorded; the last thing to run stands in"),
            Self::Shutdown => ("shutdown", "after the last step"),
        }
    }
}

/// A stretch of placed time, charged to the span that ran in it or was held up by it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub span: Option<SpanId>,
    pub state: State,
    pub start: Nanos,
    pub end: Nanos,
}

/// A span, and a logged time on its track from which to go on backwards.
type Position = (SpanId, Nanos);

struct Walk<'a> {
    profile: &'a Profile,
    timeline: Timeline<'a>,
    /// The tracks that run code.
    rewinds: HashMap<ClockId, Rewind>,
    /// Latest first.
    steps: Vec<Step>,
    /// The placed time from which on the steps are complete.
    reached: Nanos,
    /// Clocks that disagree can make causes circular; no position is left twice.
    visited: HashSet<Position>,
    /// The edges that came while their target ran: its id, the logged time on its track, and the row.
    interruptions: Vec<(SpanId, Nanos, usize)>,
}

/// When an edge of a trace reached its target, as that one's track would have logged it.
fn arrival(profile: &Profile, edge: &Edge) -> Option<Nanos> {
    let source =
        edge.source.get().filter(|_| matches!(edge.kind, EdgeKind::FLOW | EdgeKind::SYNCHRONIZATION))?;
    let [from, to] = [source, edge.target].map(|span| profile.spans.track[span]);
    Some(match profile.tracks.clock[from] == profile.tracks.clock[to] {
        true => edge.time,
        false => profile.time_map(to).logged(profile.time_map(from).place(edge.time)),
    })
}

/// A trace has no waits. But a span that something reached while it ran was waiting for that.
fn interruption(profile: &Profile, edge: &Edge) -> Option<Nanos> {
    arrival(profile, edge).filter(|&time| time > profile.spans.start[edge.target])
}

pub fn steps(profile: &Profile) -> Vec<Step> {
    let ends_last = |spans: &mut dyn Iterator<Item = SpanId>| {
        spans.max_by_key(|&span| (profile.placed(span).1, std::cmp::Reverse(profile.spans.depth[span])))
    };
    let Some(last) = ends_last(&mut profile.shown_spans()).filter(|_| profile.frame.no_causes.is_none())
    else {
        return Vec::new();
    };
    // A bystander or an allocation outlives the work without holding anything up.
    let is_work = |span: &SpanId| !matches!(profile.span_role(*span), Role::BYSTANDER | Role::ALLOCATION);
    let last_work = ends_last(&mut profile.shown_spans().filter(is_work)).unwrap_or(last);

    let mut walk = Walk {
        profile,
        timeline: Timeline::new(profile),
        rewinds: HashMap::default(),
        steps: Vec::new(),
        reached: profile.placed(last).1,
        visited: HashSet::default(),
        interruptions: (profile.edges.rows().enumerate())
            .filter_map(|(row, edge)| Some((edge.target, interruption(profile, &edge)?, row)))
            .collect(),
    };
    walk.interruptions.sort_unstable();
    for track in profile.tracks.ids().filter(|&track| profile.tracks.kind[track].executes()) {
        walk.rewinds.entry(profile.tracks.clock[track]).or_default().tracks.push(track);
    }
    let mut position = walk.bridge(last, State::Shutdown, (last_work, profile.spans.end[last_work]));
    while let Some(at) = position.filter(|&at| walk.reached > 0 && walk.visited.insert(at)) {
        position = walk.back_from(at);
    }
    walk.steps.push(Step { span: None, state: State::Startup, start: 0, end: walk.reached.max(0) });
    walk.steps.reverse();
    walk.steps
}

impl Walk<'_> {
    /// Charges everything from `to` on that is not yet charged to `span`, and moves there.
    fn bridge(&mut self, span: SpanId, state: State, to: Position) -> Option<Position> {
        let start = self.profile.time_map(self.profile.spans.track[to.0]).place(to.1).max(0);
        if start < self.reached {
            match self.steps.last_mut() {
                Some(next) if next.span == Some(span) && next.state == state => next.start = start,
                _ => self.steps.push(Step { span: Some(span), state, start, end: self.reached }),
            }
            self.reached = start;
        }
        Some(to)
    }

    fn own(&mut self, span: SpanId, state: State, start: Nanos) -> Option<Position> {
        self.bridge(span, state, (span, start))
    }

    fn back_from(&mut self, (span, time): Position) -> Option<Position> {
        let Span { start, parent, .. } = self.profile.spans.get(span);
        let active = match self.profile.span_role(span) {
            Role::TRANSFER => State::Copying,
            Role::ALLOCATION => State::Allocated,
            _ => State::Running,
        };
        let gap = self.timeline.gap_before(span, time);
        if let Some(source) = self.awaited(span, gap.map_or(start, |gap| gap.end), time) {
            return self.bridge(span, State::Waiting, source);
        }
        let Some(gap) = gap else {
            self.own(span, active, start);
            return parent
                .get()
                .map_or_else(|| self.before_start(span), |parent| Some((parent, start.min(time))));
        };
        self.own(span, active, gap.end);
        match gap.pause {
            Pause::Child(child) => Some((child, gap.end.min(time))),
            Pause::Wait(wait) => self.through_wait(wait, time),
        }
    }

    /// The source of the last edge that reached `span` after `since`, and by `time`.
    fn awaited(&self, span: SpanId, since: Nanos, time: Nanos) -> Option<Position> {
        let earlier = self.interruptions.partition_point(|&(target, at, _)| (target, at) <= (span, time));
        let &(_, _, row) =
            self.interruptions[..earlier].last().filter(|last| last.0 == span && last.1 > since)?;
        self.source(&self.profile.edges.get(row)).filter(|source| !self.visited.contains(source))
    }

    /// What the start of `span` needed last. A thread that was busy when an arrow came was not held up by it.
    fn cause_of_start(&self, span: SpanId) -> Option<Edge> {
        let (profile, Span { track, start, .. }) = (self.profile, self.profile.spans.get(span));
        let mut cause = causes::of(profile, span, None)?;
        if interruption(profile, &cause).is_some() {
            let in_time = profile.edges_into(span, None).filter(|edge| interruption(profile, edge).is_none());
            cause = in_time.max_by_key(|edge| edge.time)?;
        }
        let arrived = arrival(profile, &cause).filter(|_| profile.tracks.kind[track] == TrackKind::THREAD);
        let was_busy =
            |arrived| self.timeline.ran_before(track, start).is_some_and(|stretch| stretch.end > arrived);
        (!arrived.is_some_and(was_busy)).then_some(cause)
    }

    /// Where an edge leads, unless its source is not in the profile.
    fn source(&self, edge: &Edge) -> Option<Position> {
        let source = edge.source.get().filter(|_| edge.kind != EdgeKind::UNKNOWN)?;
        Some((source, edge.time.min(self.profile.spans.end[source])))
    }

    fn through_wait(&mut self, id: WaitId, time: Nanos) -> Option<Position> {
        let profile = self.profile;
        let Wait { span, start, ready, end, .. } = profile.waits.get(id);
        let track = profile.spans.track[span];
        if time > ready {
            if let Some(previous) = self.timeline.queued_behind(track, ready, end.min(time)) {
                return self.bridge(span, State::Ready, (previous.span, previous.end));
            }
            self.own(span, State::Ready, ready);
        }
        let cause = causes::of(profile, span, Some(id));
        let source = cause.and_then(|edge| self.source(&edge));
        // An event that had fired before the wait began did not hold the span up.
        let came_later = |&(source, time): &Position| {
            profile.time_map(profile.spans.track[source]).place(time) > profile.time_map(track).place(start)
        };
        match source.filter(|source| came_later(source) && !self.visited.contains(source)) {
            Some(source) => self.bridge(span, State::Waiting, source),
            None if cause.is_some() && source.is_none() => self.own(span, State::Unknown, start),
            None => self.own(span, State::Waiting, start),
        }
    }

    fn before_start(&mut self, span: SpanId) -> Option<Position> {
        let profile = self.profile;
        let Span { track, start, .. } = profile.spans.get(span);
        let cause = self.cause_of_start(span);
        let launch = profile.launch_of(span);
        let ready =
            launch.map(|launch| launch.ready).or(cause.map(|edge| edge.time)).unwrap_or(start).min(start);
        if let Some(previous) = self.timeline.queued_behind(track, ready, start) {
            return self.bridge(span, State::Ready, (previous.span, previous.end));
        }
        if launch.is_some() {
            self.own(span, State::Ready, ready);
        }

        let source =
            cause.and_then(|edge| self.source(&edge)).filter(|source| !self.visited.contains(source));
        match (source, profile.message_of(span)) {
            (Some(source), Some(message)) if cause.is_some_and(|edge| edge.kind == EdgeKind::CREATION) => {
                self.own(span, State::Deferred, message.received);
                self.bridge(span, State::Message, source)
            }
            (Some(source), _) => self.bridge(span, State::Deferred, source),
            (None, _) => {
                let state = if cause.is_some() { State::Unknown } else { State::Idle };
                let stand_in = self.last_to_run(track, if launch.is_some() { ready } else { start })?;
                self.bridge(span, state, stand_in)
            }
        }
    }

    /// What ended last before `time`: on a thread itself if it ran before, else anywhere on its rank.
    fn last_to_run(&mut self, track: TrackId, time: Nanos) -> Option<Position> {
        let Self { profile, timeline, rewinds, visited, .. } = self;
        let Track { kind, clock, .. } = profile.tracks.get(track);
        let only_encloses = |span| {
            profile.span_role(span) == Role::BYSTANDER
                && profile.tracks.group[profile.spans.track[span]] == StrId::EMPTY
        };
        let on_thread = (kind == TrackKind::THREAD).then(|| timeline.ran_before(track, time)).flatten();
        let on_thread =
            on_thread.map(|stretch| (stretch.span, stretch.end)).filter(|last| !visited.contains(last));
        let stands_in = |last: Position| !visited.contains(&last) && !only_encloses(last.0);
        on_thread.or_else(|| rewinds.get_mut(&clock)?.ran_before(timeline, time, stands_in))
    }
}

pub fn table(profile: &Profile) -> RecordBatch {
    table_of(profile, &steps(profile))
}

pub fn table_of(profile: &Profile, steps: &[Step]) -> RecordBatch {
    let rows: Vec<(usize, &Step)> = steps.iter().enumerate().collect();
    Table::of(&rows)
        .id("step", |row| row.0)
        .int("span", |(_, step)| Maybe::from(step.span))
        .text("name", |(_, step)| step.span.map_or("", |span| profile.span_name(span)))
        .int("track", |(_, step)| Maybe::from(step.span.map(|span| profile.spans.track[span])))
        .text("state", |(_, step)| step.state.name())
        .int("start_ns", |(_, step)| step.start)
        .int("end_ns", |(_, step)| step.end)
        .finish()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sketch::{Sketch, seeded};

    fn path(profile: &Profile) -> Vec<String> {
        let describe = |step: &Step| {
            let name = step.span.map_or("-", |span| profile.span_name(span));
            format!("{name} {} {}..{}", step.state.name(), step.start, step.end)
        };
        steps(profile).iter().map(describe).collect()
    }

    #[test]
    fn follows_a_wait_to_the_task_that_ended_it() {
        let mut run = Sketch::of("p0: main 10..100; p1: child 30..70");
        run.edge(EdgeKind::CREATION, "main", 20, "child").launch("child", 20, 25);
        run.wait("main", [22, 75, 80], Some(("child", 70)));
        let expected = [
            "- startup 0..10",
            "main running 10..20",
            "child deferred 20..25",
            "child ready 25..30",
            "child running 30..70",
            "main waiting 70..75",
            "main ready 75..80",
            "main running 80..100",
        ];
        assert_eq!(path(&run.finish()), expected);
    }

    #[test]
    fn a_task_that_queued_blames_what_held_the_processor() {
        let mut run = Sketch::of("p0: maker 0..5; p1: hog 4..60, late 62..70");
        run.edge(EdgeKind::CREATION, "maker", 3, "hog").launch("hog", 3, 4);
        run.edge(EdgeKind::CREATION, "maker", 5, "late").launch("late", 5, 6);
        let expected = [
            "- startup 0..0",
            "maker running 0..3",
            "hog deferred 3..4",
            "hog running 4..60",
            "late ready 60..62",
            "late running 62..70",
        ];
        assert_eq!(path(&run.finish()), expected);
    }

    #[test]
    fn calls_are_charged_to_themselves() {
        let mut run = Sketch::of("p0: task 0..50, call 10..30");
        run.nest("call", "task");
        assert_eq!(
            path(&run.finish())[1..],
            ["task running 0..10", "call running 10..30", "task running 30..50"]
        );
    }

    #[test]
    fn a_call_that_waits_for_a_device_leads_to_its_kernels() {
        let mut run = Sketch::of("t0: launch 0..5, again 5..8, sync 10..100; p1: first 7..50, second 52..95");
        run.edge(EdgeKind::LAUNCH, "launch", 5, "first").edge(EdgeKind::LAUNCH, "again", 8, "second");
        run.edge(EdgeKind::SYNCHRONIZATION, "second", 95, "sync");
        let expected = [
            "launch running 0..5",
            "first deferred 5..7",
            "first running 7..50",
            "second ready 50..52",
            "second running 52..95",
            "sync waiting 95..100",
        ];
        assert_eq!(path(&run.finish())[1..], expected);
    }

    #[test]
    fn an_arrow_counts_only_if_it_held_its_target_up() {
        let with = |receiver: &str| {
            let mut run = Sketch::of(&format!("t0: send 0..30; t1@1: {receiver}"));
            run.edge(EdgeKind::FLOW, "send", 30, "receive");
            path(&run.finish())[1..].join(", ")
        };
        assert_eq!(with("receive 5..40"), "send running 0..30, receive waiting 30..40");
        assert_eq!(with("work 0..50, receive 50..60"), "work running 0..50, receive running 50..60");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn steps_tile_the_run_whatever_the_edges_say(
            spans in prop::collection::vec((0..3usize, 0..100i64, 0..40i64), 1..12),
            links in prop::collection::vec((0..12usize, 0..12usize, 0..140i64, any::<bool>()), 0..24),
        ) {
            let listed = spans.iter().enumerate().map(|(at, (track, start, length))| format!("p{track}: s{at} {start}..{}", start + length));
            let mut run = Sketch::of(&listed.collect::<Vec<_>>().join(";"));
            for (from, to, time, is_wait) in links {
                let (from, to) = (format!("s{}", from % spans.len()), format!("s{}", to % spans.len()));
                match is_wait {
                    true => run.wait(&to, [time - 9, time, time + 3], Some((&from, time - 1))),
                    false => run.edge(EdgeKind::COMPLETION, &from, time, &to),
                };
            }
            let steps = steps(&run.finish());
            prop_assert_eq!((steps[0].start, steps[0].state), (0, State::Startup));
            prop_assert!(steps.windows(2).all(|pair| pair[0].end == pair[1].start && pair[1].start < pair[1].end));
            prop_assert_eq!(steps.last().map(|step| step.end), spans.iter().map(|(_, start, length)| start + length).max());
        }
    }
}
