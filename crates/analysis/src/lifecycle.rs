//! The details that follow from the model: what a span moved, where it came from, and what held it up.
//! The table `attributes` and the viewers each word them in their own way.

use perfloom_model::*;

use crate::causes;
use crate::timeline::Timeline;

pub enum Derived {
    Bytes(u64),
    BytesPerSecond(f64),
    Link(SpanId),
    Cause(Edge),
    /// A wait that the program asked for, which is no fault however long it is.
    Deferral(Interval),
    Latency(Interval),
}

/// The two ends of an interval may be on different clocks.
#[derive(Clone, Copy)]
pub struct Interval {
    pub from: ClockTime,
    pub to: ClockTime,
}

impl Interval {
    fn on_track(profile: &Profile, track: TrackId, from: Logged, to: Logged) -> Self {
        let clock = profile.tracks.clock[track];
        Self { from: ClockTime { clock, time: from }, to: ClockTime { clock, time: to } }
    }
}

pub fn of_span(timeline: &Timeline, span: SpanId, put: &mut impl FnMut(&'static str, Derived)) {
    let profile = timeline.profile;
    let Span { track, label, start, end, parent, .. } = profile.spans.get(span);
    let role = profile.labels.role[label];
    if let Some(bytes) = profile.size_of(span) {
        put("Size", Derived::Bytes(bytes));
        if role == Role::TRANSFER && end > start {
            put("Effective Bandwidth", Derived::BytesPerSecond(bytes as f64 * 1e9 / (end - start) as f64));
        }
    }
    let source_of = |kind| profile.edges_into(span, None).find(|edge| edge.kind == kind)?.source.get();
    if let Some(caller) = parent.get().or_else(|| source_of(EdgeKind::LAUNCH)) {
        put("Caller", Derived::Link(caller));
    }
    let (creator, launch) = (source_of(EdgeKind::CREATION), profile.launch_of(span));
    if let Some(creator) = creator {
        put("Creator", Derived::Link(creator));
    }
    of_cause(profile, span, None, launch.map(|launch| launch.ready), put);
    if let Some(message) = profile.message_of(span) {
        let flight = Interval { from: profile.sent(&message), to: profile.received(&message) };
        put("Message Latency", Derived::Latency(flight));
    }
    if let Some(Launch { created, ready, .. }) = launch {
        put("Deferred", Derived::Deferral(Interval::on_track(profile, track, created, ready)));
        if role != Role::ALLOCATION {
            put("Delayed", Derived::Latency(Interval::on_track(profile, track, ready, start)));
        }
        of_queue(timeline, track, ready, start, put);
    }
}

/// What the start of `span`, or the end of one of its waits, needed last before it was `ready`.
pub fn of_cause(
    profile: &Profile,
    span: SpanId,
    wait: Option<WaitId>,
    ready: Option<Logged>,
    put: &mut impl FnMut(&'static str, Derived),
) {
    let Some(edge) = causes::of(profile, span, wait) else { return };
    put("Critical Path", Derived::Cause(edge));
    if let Some(ready) = ready.filter(|_| !matches!(edge.kind, EdgeKind::CREATION | EdgeKind::UNKNOWN)) {
        let until_ready = Interval { from: profile.edge_time(&edge), to: profile.time_of(span, ready) };
        put("Triggering Latency", Derived::Latency(until_ready));
    }
}

/// What ran on `track` while something that was ready at `ready` queued until `start`.
pub fn of_queue(
    timeline: &Timeline,
    track: TrackId,
    ready: Logged,
    start: Logged,
    put: &mut impl FnMut(&'static str, Derived),
) {
    if let Some(previous) = timeline.queued_behind(track, ready, start) {
        put("Previous Executing", Derived::Link(previous.span));
        let pause = Interval::on_track(timeline.profile, track, previous.end, start);
        put("Scheduling Overhead", Derived::Latency(pause));
    }
}
