//! The run waited for messages that took longer than `--message-threshold`.

use std::collections::BTreeMap;

use perfloom_model::*;

use crate::findings::exposure::{Intervals, by_rank, exposed};
use crate::findings::run::{Run, lasting};
use crate::findings::{Finding, Place};
use crate::units::{count, counted};

const ADVICE: &str = "Check that the fast network is in use, and that the threads that move messages have cores of \
    their own. Place ranks that talk much on one node.";

/// When a message was sent and received on the shared timeline, if it was slow.
fn slow_flight(run: &Run, message: Message) -> Option<(Nanos, Nanos)> {
    let (profile, track) = (run.profile, run.profile.spans.track[message.span]);
    let origin = profile.frame.window_ns.map_or(0, |(start, _)| start);
    let sent = TimeMap::new(profile.clocks.get(message.sender.get()?)).place(message.sent) - origin;
    let (sent, received) = (sent.max(0), profile.time_map(track).place(message.received));
    (profile.tracks.hidden[track] == 0 && received - sent >= run.options.slow_message)
        .then_some((sent, received))
}

/// The time that the critical path spent waiting for slow messages.
fn on_path(run: &Run) -> f64 {
    let overlaps = run.path.iter().filter_map(|step| {
        let (sent, received) = slow_flight(run, run.profile.message_of(step.span?)?)?;
        Some((received.min(step.end) - sent.max(step.start)).max(0) as f64)
    });
    overlaps.sum()
}

/// Without causes: the time in which one was on its way to a rank that had nothing to do.
fn while_idle(run: &Run, slow: &[(SpanId, (Nanos, Nanos))]) -> f64 {
    let mut flights: BTreeMap<Maybe<Rank>, Intervals> = BTreeMap::new();
    for &(span, flight) in slow {
        flights.entry(run.profile.tracks.rank[run.profile.spans.track[span]]).or_default().push(flight);
    }
    let on_rank = |(rank, tracks): (_, Vec<TrackId>)| {
        exposed(&run.work, &tracks, flights.remove(&rank).unwrap_or_default())
    };
    by_rank(run.profile, run.work.engines()).into_iter().map(on_rank).fold(0.0, f64::max)
}

pub fn check(run: &Run) -> Vec<Finding> {
    let profile = run.profile;
    let slow: Vec<_> = profile
        .messages
        .rows()
        .filter_map(|message| Some((message.span, slow_flight(run, message)?)))
        .collect();
    let Some(&(span, flight)) = slow.iter().max_by_key(|(_, (sent, received))| received - sent) else {
        return Vec::new();
    };
    let cost = if run.path.is_empty() { while_idle(run, &slow) } else { on_path(run) };
    let message = format!(
        "{} of {} took {} or more, and the run waited {} for them. The slowest took {} to arrive{}.",
        count(slow.len() as u64),
        counted(profile.messages.len() as u64, "message"),
        lasting(run.options.slow_message as f64),
        run.share(cost),
        lasting((flight.1 - flight.0) as f64),
        run.on_rank(profile.spans.track[span])
    );
    vec![Finding::new("slow-messages", cost, Place::span(profile, span).during(flight), message, ADVICE)]
}
