//! The run waited for messages that took longer than `--message-threshold`.

use std::collections::BTreeMap;
use std::ops::Range;

use perfloom_model::*;

use crate::findings::exposure::{exposed, tracks_by_rank};
use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, format_time};
use crate::running::Intervals;
use crate::units::{count, counted};

const ADVICE: &str = "Check that the fast network is in use, and that the threads that move messages have cores of \
    their own. Place ranks that talk much on one node.";

struct SlowMessage {
    /// The span that received the message.
    span: SpanId,
    /// The placed time from sending to receiving.
    flight: Range<Nanos>,
}

impl SlowMessage {
    /// `None` if the message was fast, if its sender is unknown, or if its receiver is hidden.
    fn of(run: &Run, message: Message) -> Option<Self> {
        let profile = run.profile;
        let is_hidden = profile.tracks.hidden[profile.spans.track[message.span]] != 0;
        if message.sender.get().is_none() || is_hidden {
            return None;
        }
        let sent = profile.place_unclamped(profile.sent(&message)).max(0);
        let received = profile.place(profile.received(&message));
        let is_slow = received - sent >= run.options.slow_message;
        is_slow.then_some(Self { span: message.span, flight: sent..received })
    }

    fn latency(&self) -> Nanos {
        self.flight.end - self.flight.start
    }
}

/// The time that the critical path spent waiting for slow messages.
fn on_path(run: &Run) -> f64 {
    let overlaps = run.path.iter().filter_map(|step| {
        let message = run.profile.message_of(step.span?)?;
        let flight = SlowMessage::of(run, message)?.flight;
        let overlap = flight.end.min(step.end) - flight.start.max(step.start);
        Some(overlap.max(0) as f64)
    });
    overlaps.sum()
}

/// The time in which a slow message was on its way to a rank that had nothing to do. This stands in for
/// [`on_path`] in a profile without a critical path.
fn while_idle(run: &Run, slow: &[SlowMessage]) -> f64 {
    let mut flights: BTreeMap<Maybe<Rank>, Intervals> = BTreeMap::new();
    for message in slow {
        let rank = run.profile.tracks.rank[run.profile.spans.track[message.span]];
        flights.entry(rank).or_default().push(message.flight.clone());
    }
    let on_rank = |(rank, tracks): (_, Vec<TrackId>)| {
        exposed(&run.ledger, &tracks, flights.remove(&rank).unwrap_or_default())
    };
    tracks_by_rank(run.profile, run.ledger.main_workers()).into_iter().map(on_rank).fold(0.0, f64::max)
}

pub fn check(run: &Run) -> Vec<Finding> {
    // An MPI message may lie ready long before its receive is called, so its age says nothing of the network.
    if run.ledger.mpi.is_some() {
        return Vec::new();
    }
    let profile = run.profile;
    let slow: Vec<_> = profile.messages.rows().filter_map(|message| SlowMessage::of(run, message)).collect();
    let Some(slowest) = slow.iter().max_by_key(|message| message.latency()) else { return Vec::new() };
    let cost = if run.path.is_empty() { while_idle(run, &slow) } else { on_path(run) };
    let message = format!(
        "{} of {} took {} or more, and the run waited {} for them. The slowest took {} to arrive{}.",
        count(slow.len() as u64),
        counted(profile.messages.len() as u64, "message"),
        format_time(run.options.slow_message as f64),
        run.share(cost),
        format_time(slowest.latency() as f64),
        run.on_rank(profile.spans.track[slowest.span])
    );
    let place = Place::span(profile, slowest.span).during(slowest.flight.clone());
    vec![Finding::new("slow-messages", cost, place, message, ADVICE)]
}
