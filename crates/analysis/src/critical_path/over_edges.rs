//! The critical path of tasks and kernels, found by walking back over edges from the last span.
//!
//! The walk follows logged times, each on its own track's clock. Only the steps that it leaves
//! behind are placed, and each is cut to end where the next begins. So they tile the run even
//! where clocks disagree.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use perfloom_model::*;

use super::step::{State, Step};
use crate::causes::{self, arrival, interruption, time_at_target};
use crate::ledger::TimeUse;
use crate::running::{Pause, Stretch, placed_interval};
use crate::timeline::{Rewind, Timeline};

/// A span, and a logged time on its track from which to go on backwards.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Position {
    span: SpanId,
    time: Logged,
}

impl Position {
    fn end_of(stretch: Stretch) -> Self {
        Self { span: stretch.span, time: stretch.end }
    }
}

/// An edge that came while its target ran.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Interruption {
    target: SpanId,
    /// This time is on the target's clock.
    time: Logged,
    edge_row: usize,
}

struct Walk<'a> {
    profile: &'a Profile,
    timeline: Timeline<'a>,
    /// For each clock, a backward search over its tracks that run code.
    rewinds: HashMap<ClockId, Rewind>,
    /// The latest step comes first.
    steps: Vec<Step>,
    /// The steps cover the run from this placed time to its end.
    charged_from: Nanos,
    /// Clocks that disagree can make causes circular, so the walk never visits a position twice.
    visited: HashSet<Position>,
    /// These are sorted by target and then time, for binary search.
    interruptions: Vec<Interruption>,
}

fn sorted_interruptions(profile: &Profile) -> Vec<Interruption> {
    let mut interruptions = Vec::new();
    for (edge_row, edge) in profile.edges.rows().enumerate() {
        if let Some(time) = interruption(profile, &edge) {
            interruptions.push(Interruption { target: edge.target, time, edge_row });
        }
    }
    interruptions.sort_unstable();
    interruptions
}

/// The span that ends last. Of nested spans that end together, it is the outermost.
fn last_to_end(profile: &Profile, spans: impl Iterator<Item = SpanId>) -> Option<SpanId> {
    spans.max_by_key(|&span| (placed_interval(profile, span).end, Reverse(profile.spans.depth[span])))
}

fn is_asleep(profile: &Profile, span: SpanId) -> bool {
    let Label { activity, mechanism, .. } = profile.labels.get(profile.spans.label[span]);
    TimeUse::of(activity, mechanism) == TimeUse::Sleep
}

/// Whether `track` is a thread that sleeps nearly all the time, as the helpers of Python's libraries do.
fn only_sleeps(profile: &Profile, track: TrackId) -> bool {
    const MOST_AWAKE_SHARE: f64 = 0.01;
    let [mut awake, mut asleep] = [0.0; 2];
    for span in profile.spans_of(track).filter(|_| profile.tracks.kind[track] == TrackKind::THREAD) {
        *(if is_asleep(profile, span) { &mut asleep } else { &mut awake }) +=
            profile.spans.self_time[span] as f64;
    }
    awake < MOST_AWAKE_SHARE * asleep
}

pub fn steps(profile: &Profile) -> Vec<Step> {
    if profile.frame.no_causes.is_some() {
        return Vec::new();
    }
    let Some(last) = last_to_end(profile, profile.shown_spans()) else { return Vec::new() };
    // A bystander or an allocation outlives the work without holding anything up.
    let is_work = |span: &SpanId| !matches!(profile.span_role(*span), Role::BYSTANDER | Role::ALLOCATION);
    // Nor does a thread that sleeps until the run is over.
    let workers = profile.shown_tracks().filter(|&track| !only_sleeps(profile, track));
    let last_work = last_to_end(profile, workers.flat_map(|track| profile.spans_of(track)).filter(is_work))
        .unwrap_or(last);

    let mut walk = Walk {
        profile,
        timeline: Timeline::new(profile),
        rewinds: HashMap::default(),
        steps: Vec::new(),
        charged_from: placed_interval(profile, last).end,
        visited: HashSet::default(),
        interruptions: sorted_interruptions(profile),
    };
    for track in profile
        .tracks
        .ids()
        .filter(|&track| profile.tracks.kind[track].executes() && !only_sleeps(profile, track))
    {
        walk.rewinds.entry(profile.tracks.clock[track]).or_default().tracks.push(track);
    }
    let end_of_work = Position { span: last_work, time: profile.spans.end[last_work] };
    let mut next = walk.charge_back_to(last, State::Shutdown, end_of_work);
    while let Some(position) = next
        && walk.charged_from > 0
        && walk.visited.insert(position)
    {
        next = walk.back_from(position);
    }
    walk.steps.push(Step { span: None, state: State::Startup, start: 0, end: walk.charged_from.max(0) });
    walk.steps.reverse();
    walk.steps
}

impl Walk<'_> {
    fn place(&self, position: Position) -> Nanos {
        self.profile.place(self.profile.time_of(position.span, position.time))
    }

    /// Charges `span` with the time between `to` and the steps so far. Returns `to`, where the walk goes on.
    fn charge_back_to(&mut self, span: SpanId, state: State, to: Position) -> Option<Position> {
        let start = self.place(to).max(0);
        if start < self.charged_from {
            match self.steps.last_mut() {
                Some(next) if next.span == Some(span) && next.state == state => next.start = start,
                _ => self.steps.push(Step { span: Some(span), state, start, end: self.charged_from }),
            }
            self.charged_from = start;
        }
        Some(to)
    }

    /// Charges `span` with its own time from `start` on.
    fn charge_own_time(&mut self, span: SpanId, state: State, start: Logged) -> Option<Position> {
        self.charge_back_to(span, state, Position { span, time: start })
    }

    /// Charges the time just before a position, and returns where the walk goes on.
    fn back_from(&mut self, Position { span, time }: Position) -> Option<Position> {
        let Span { start, parent, .. } = self.profile.spans.get(span);
        let active = match self.profile.span_role(span) {
            Role::TRANSFER => State::Copying,
            Role::ALLOCATION => State::Allocated,
            _ => State::Running,
        };
        let gap = self.timeline.gap_before(span, time);
        if let Some(source) = self.last_interruption_source(span, gap.map_or(start, |gap| gap.end), time) {
            return self.charge_back_to(span, State::Waiting, source);
        }
        let Some(gap) = gap else {
            self.charge_own_time(span, active, start);
            return match parent.get() {
                Some(parent) => Some(Position { span: parent, time: start.min(time) }),
                None => self.before_start(span),
            };
        };
        self.charge_own_time(span, active, gap.end);
        match gap.pause {
            Pause::Child(child) => Some(Position { span: child, time: gap.end.min(time) }),
            Pause::Wait(wait) => self.through_wait(wait, time),
        }
    }

    /// The source of the last edge that reached `span` after `since`, and by `time`.
    fn last_interruption_source(&self, span: SpanId, since: Logged, time: Logged) -> Option<Position> {
        let earlier_count = self.interruptions.partition_point(|it| (it.target, it.time) <= (span, time));
        let last = self.interruptions[..earlier_count].last()?;
        if last.target != span || last.time <= since {
            return None;
        }
        let edge = self.profile.edges.get(last.edge_row);
        self.source(&edge).filter(|source| !self.visited.contains(source))
    }

    /// What the start of `span` needed last. A thread that was busy when an arrow came was not held up by it.
    fn cause_of_start(&self, span: SpanId) -> Option<Edge> {
        let profile = self.profile;
        let Span { track, start, .. } = profile.spans.get(span);
        let mut cause = causes::of(profile, span, None)?;
        if interruption(profile, &cause).is_some() {
            let in_time = profile.edges_into(span, None).filter(|edge| interruption(profile, edge).is_none());
            cause = in_time.max_by_key(|edge| causes::sort_time(profile, edge))?;
        }
        let arrived = arrival(profile, &cause).filter(|_| profile.tracks.kind[track] == TrackKind::THREAD);
        let was_busy =
            |arrived| self.timeline.ran_before(track, start).is_some_and(|stretch| stretch.end > arrived);
        (!arrived.is_some_and(was_busy)).then_some(cause)
    }

    /// The position from which an edge came, unless its source is not in the profile.
    fn source(&self, edge: &Edge) -> Option<Position> {
        let source = edge.source.get().filter(|_| edge.kind != EdgeKind::UNKNOWN)?;
        Some(Position { span: source, time: edge.time.on_its_clock().min(self.profile.spans.end[source]) })
    }

    /// Charges a wait up to `time`. The walk goes on at whatever ended the wait, or else at the wait's start.
    fn through_wait(&mut self, id: WaitId, time: Logged) -> Option<Position> {
        let profile = self.profile;
        let Wait { span, start, ready, end, .. } = profile.waits.get(id);
        let track = profile.spans.track[span];
        if time > ready {
            if let Some(previous) = self.timeline.queued_behind(track, ready, end.min(time)) {
                return self.charge_back_to(span, State::Ready, Position::end_of(previous));
            }
            self.charge_own_time(span, State::Ready, ready);
        }
        let cause = causes::of(profile, span, Some(id));
        let source = cause.and_then(|edge| self.source(&edge));
        // An event that had fired before the wait began did not hold the span up.
        let came_later = |&source: &Position| self.place(source) > profile.time_map(track).place(start);
        match source.filter(|source| came_later(source) && !self.visited.contains(source)) {
            Some(source) => self.charge_back_to(span, State::Waiting, source),
            None if cause.is_some() && source.is_none() => self.charge_own_time(span, State::Unknown, start),
            None => self.charge_own_time(span, State::Waiting, start),
        }
    }

    /// Charges the time before an outermost span began. The walk goes on at whatever held its start up.
    fn before_start(&mut self, span: SpanId) -> Option<Position> {
        let profile = self.profile;
        let Span { track, start, .. } = profile.spans.get(span);
        let cause = self.cause_of_start(span);
        let launch = profile.launch_of(span);
        let caused = cause.map(|edge| time_at_target(profile, &edge));
        let ready = launch.map(|launch| launch.ready).or(caused).unwrap_or(start).min(start);
        if let Some(previous) = self.timeline.queued_behind(track, ready, start) {
            return self.charge_back_to(span, State::Ready, Position::end_of(previous));
        }
        if launch.is_some() {
            self.charge_own_time(span, State::Ready, ready);
        }

        let source =
            cause.and_then(|edge| self.source(&edge)).filter(|source| !self.visited.contains(source));
        match (source, profile.message_of(span)) {
            (Some(source), Some(message)) if cause.is_some_and(|edge| edge.kind == EdgeKind::CREATION) => {
                self.charge_own_time(span, State::Deferred, message.received);
                self.charge_back_to(span, State::Message, source)
            }
            (Some(source), _) => self.charge_back_to(span, State::Deferred, source),
            (None, _) => {
                let state = if cause.is_some() { State::Unknown } else { State::Idle };
                let stand_in = self.last_to_run(track, if launch.is_some() { ready } else { start })?;
                self.charge_back_to(span, state, stand_in)
            }
        }
    }

    /// What ended last before `time`: on a thread itself if it ran before, else anywhere on its rank.
    fn last_to_run(&mut self, track: TrackId, time: Logged) -> Option<Position> {
        let Self { profile, timeline, rewinds, visited, .. } = self;
        let Track { kind, clock, .. } = profile.tracks.get(track);
        let only_encloses = |span| {
            profile.span_role(span) == Role::BYSTANDER
                && profile.tracks.group[profile.spans.track[span]] == StrId::EMPTY
        };
        if kind == TrackKind::THREAD
            && let Some(last) = timeline.ran_before(track, time).map(Position::end_of)
            && !visited.contains(&last)
        {
            return Some(last);
        }
        let can_stand_in =
            |last: Stretch| !visited.contains(&Position::end_of(last)) && !only_encloses(last.span);
        let last_on_rank = rewinds.get_mut(&clock)?.ran_before(timeline, time, can_stand_in)?;
        Some(Position::end_of(last_on_rank))
    }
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

    #[test]
    fn the_last_cause_is_found_by_corrected_times() {
        // Messages showed that rank 1's clock is 1,000 ns behind, so `near` ends at 1,010, after `far` does.
        let mut run = Sketch::of("p0: far 0..900, last 1020..1100; p1@1: near 0..10");
        run.builder.clocks.offset[1] = 1_000;
        run.builder.clocks.method.fill(ClockMethod::MESSAGES);
        run.edge(EdgeKind::COMPLETION, "far", 900, "last").edge(EdgeKind::COMPLETION, "near", 10, "last");
        let ending = ["near running 1000..1010", "last deferred 1010..1020", "last running 1020..1100"];
        assert_eq!(path(&run.finish())[1..], ending);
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
