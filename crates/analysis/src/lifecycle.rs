//! The details that follow from the model: what a span moved, where it came from, and what held it up.
//! The table `attributes` and the viewers each word them in their own way.

use perfloom_model::*;

use crate::causes;
use crate::timeline::Timeline;

/// Times are as logged. An interval ends on the track of its span.
pub enum Derived {
    Bytes(u64),
    BytesPerSecond(f64),
    Link(SpanId),
    Cause(Edge),
    /// A wait that the program asked for, which is no fault however long it is.
    Deferral(Nanos, Nanos),
    /// It starts on the given track.
    Latency((TrackId, Nanos), Nanos),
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
    if let Some(Message { sender, sent, received, .. }) = profile.message_of(span) {
        let sending = creator.map(|creator| profile.spans.track[creator]);
        let sending = sending.filter(|&track| sender.get() == Some(profile.tracks.clock[track]));
        put("Message Latency", Derived::Latency((sending.unwrap_or(track), sent), received));
    }
    if let Some(Launch { created, ready, .. }) = launch {
        put("Deferred", Derived::Deferral(created, ready));
        if role != Role::ALLOCATION {
            put("Delayed", Derived::Latency((track, ready), start));
        }
        of_queue(timeline, track, ready, start, put);
    }
}

/// What the start of `span`, or the end of one of its waits, needed last before it was `ready`.
pub fn of_cause(
    profile: &Profile,
    span: SpanId,
    wait: Option<WaitId>,
    ready: Option<Nanos>,
    put: &mut impl FnMut(&'static str, Derived),
) {
    let Some(edge) = causes::of(profile, span, wait) else { return };
    put("Critical Path", Derived::Cause(edge));
    if let Some(ready) = ready.filter(|_| !matches!(edge.kind, EdgeKind::CREATION | EdgeKind::UNKNOWN)) {
        put("Triggering Latency", Derived::Latency((causes::track(profile, &edge), edge.time), ready));
    }
}

/// What ran on `track` while something that was ready at `ready` queued until `start`.
pub fn of_queue(
    timeline: &Timeline,
    track: TrackId,
    ready: Nanos,
    start: Nanos,
    put: &mut impl FnMut(&'static str, Derived),
) {
    if let Some(previous) = timeline.queued_behind(track, ready, start) {
        put("Previous Executing", Derived::Link(previous.span));
        put("Scheduling Overhead", Derived::Latency((track, previous.end), start));
    }
}
