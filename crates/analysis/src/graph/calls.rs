//! The dependencies between MPI calls, from their messages and collectives.

use std::ops::Range;

use perfloom_model::*;
use rayon::prelude::*;

use super::stops::{Graph, Link, Stop, StopId, StopKind, WaitKind};

/// The usual libraries send a message of this size only once its receive is posted. A smaller one may leave at once.
const RENDEZVOUS_BYTES: u64 = 64 << 10;

/// A call that ended this share of its length before a member entered still waited for it, as clocks are not exact.
const CLOCK_TOLERANCE: f64 = 0.1;

/// Messages are linked in parallel, in pieces of about this many.
const MESSAGES_PER_PIECE: usize = 1 << 16;

/// Finds the stop of each MPI call.
pub struct CallStops(Vec<Maybe<u32>>);

impl CallStops {
    pub fn of(profile: &Profile, graph: &Graph) -> Self {
        let mut stop_of_span = vec![Maybe::none(); profile.spans.len()];
        for lane in graph.lanes.iter().filter(|lane| lane.call_count > 0) {
            for stop in lane.stops.clone() {
                if let Some(call) = graph.stops[stop].call.get() {
                    stop_of_span[call.index()] = Maybe::from(stop as u32);
                }
            }
            // A call that has no stop of its own lies within the latest one that has.
            let mut latest = None;
            for span in ids::<SpanId>(lane.spans.clone()) {
                match stop_of_span[span.index()].get() {
                    Some(stop) => latest = latest.max(Some(stop)),
                    None if profile.span_role(span) == Role::MPI_CALL => {
                        stop_of_span[span.index()] = latest.into()
                    }
                    None => {}
                }
            }
        }
        Self(stop_of_span)
    }

    #[inline]
    fn get(&self, span: impl Into<Maybe<SpanId>>) -> Option<StopId> {
        Some(self.0[span.into().get()?.index()].get()? as StopId)
    }
}

/// Marks the receives whose send is not in the profile, and the sends whose receive is not.
pub fn mark_unmatched(profile: &Profile, calls: &CallStops, stops: &mut [Stop]) {
    let Profile { messages, sizes, .. } = profile;
    let mut has_receiver = vec![false; stops.len()];
    for send in messages.source.iter().filter_map(|&source| calls.get(source)) {
        has_receiver[send] = true;
    }
    let sends = sizes.span.iter().filter_map(|&span| calls.get(span)).filter(|&send| !has_receiver[send]);
    let without_source = messages.ids().filter(|&row| messages.source[row].get().is_none());
    let receives = without_source.filter_map(|row| calls.get(messages.span[row]));
    for stop in sends.chain(receives) {
        if stops[stop].kind == StopKind::Transfer {
            stops[stop].kind = StopKind::Unmatched;
        }
    }
}

struct Messages<'a> {
    profile: &'a Profile,
    calls: &'a CallStops,
    stops: &'a [Stop],
}

/// The links of all messages, in several lists.
pub fn message_links(profile: &Profile, calls: &CallStops, stops: &[Stop]) -> Vec<Vec<Link>> {
    let receivers: &[SpanId] = &profile.messages.span;
    // The messages of one call stay in one piece.
    let mut pieces = Vec::new();
    let mut start = 0;
    while start < receivers.len() {
        let last_receiver = receivers[(start + MESSAGES_PER_PIECE).min(receivers.len()) - 1];
        let end = receivers.partition_point(|&receiver| receiver <= last_receiver);
        pieces.push(start..end);
        start = end;
    }
    let messages = Messages { profile, calls, stops };
    pieces.into_par_iter().map(|rows| messages.links(rows)).collect()
}

impl Messages<'_> {
    fn links(&self, rows: Range<usize>) -> Vec<Link> {
        let messages = &self.profile.messages;
        let receivers: &[SpanId] = &messages.span;
        let mut links = Vec::with_capacity(rows.len());
        let mut next_row = rows.start;
        for of_call in receivers[rows].chunk_by(|a, b| a == b) {
            let rows = next_row..next_row + of_call.len();
            next_row = rows.end;
            let Some(receive) = self.calls.get(of_call[0]) else { continue };
            let mut last_send: Option<StopId> = None;
            for row in rows.clone() {
                let Some(send) = self.calls.get(messages.source[row]) else { continue };
                links.push(Link::new(send, receive, WaitKind::LateSender));
                links.extend(self.late_receiver(row, receive));
                if last_send.is_none_or(|last| self.stops[send].start > self.stops[last].start) {
                    last_send = Some(send);
                }
            }
            if let Some(send) = last_send {
                let previous_receive =
                    rows.start.checked_sub(1).and_then(|row| self.calls.get(receivers[row]));
                self.link_polls(send, previous_receive.unwrap_or(0) + 1..receive, &mut links);
            }
        }
        links
    }

    /// Whether the send waited for the receiver, or would have if it had come earlier.
    fn late_receiver(&self, row: usize, receive: StopId) -> Option<Link> {
        let messages = &self.profile.messages;
        let completion = self.calls.get(messages.send_completed_in[row])?;
        let post = self.calls.get(messages.posted_in[row]).unwrap_or(receive);
        let Stop { start, end, .. } = self.stops[completion];
        let is_during_send = |stop: StopId| (start + 1..=end).contains(&self.stops[stop].start);
        let is_large = messages.bytes[row].get().is_some_and(|bytes| bytes >= RENDEZVOUS_BYTES);
        let awaited = if is_large && is_during_send(receive) {
            // Without a progress thread, a large message moves only while its receiver is in MPI.
            receive
        } else if is_during_send(post) || (is_large && self.stops[post].start <= start) {
            post
        } else {
            return None;
        };
        Some(Link::new(awaited, completion, WaitKind::LateReceiver))
    }

    /// The probes and tests that directly precede a receive were waiting for its message, until that was sent.
    /// `before` are the stops since the previous receive, so that none is looked at twice.
    fn link_polls(&self, send: StopId, before: Range<StopId>, links: &mut Vec<Link>) {
        let Profile { spans, labels, .. } = self.profile;
        let is_poll = |&stop: &StopId| {
            self.stops[stop]
                .call
                .get()
                .is_some_and(|call| labels.mechanism[spans.label[call]] == Mechanism::POLL)
        };
        for poll in before.rev().take_while(is_poll) {
            if self.stops[poll].start < self.stops[send].start {
                links.push(Link::new(send, poll, WaitKind::LateSender));
            }
        }
    }
}

/// One rank's part in a collective.
struct Member {
    entry: StopId,
    /// For a blocking call this is `entry`.
    completion: StopId,
    is_root: bool,
}

fn wait_kind(kind: CollectiveKind) -> WaitKind {
    match kind {
        CollectiveKind::BARRIER => WaitKind::Barrier,
        CollectiveKind::BROADCAST | CollectiveKind::SCATTER => WaitKind::OneToAll,
        CollectiveKind::REDUCE | CollectiveKind::GATHER => WaitKind::AllToOne,
        CollectiveKind::INIT => WaitKind::Init,
        CollectiveKind::FINALIZE => WaitKind::Finalize,
        _ => WaitKind::AllToAll,
    }
}

/// The links of all collectives. Their joins are added to `stops`.
pub fn collective_links(profile: &Profile, calls: &CallStops, stops: &mut Vec<Stop>) -> Vec<Link> {
    let collectives = &profile.collectives;
    let member = |&row: &u32| {
        let row = row as usize;
        let span = collectives.span[row];
        let entry = calls.get(span)?;
        let root = collectives.root[row];
        let is_root = root.get().is_some() && root == profile.tracks.rank[profile.spans.track[span]];
        Some(Member { entry, completion: calls.get(collectives.completed_in[row]).unwrap_or(entry), is_root })
    };
    let mut links = Vec::new();
    let mut members = Vec::new();
    for rows in Operations::of(profile).iter().filter(|rows| rows.len() > 1) {
        members.clear();
        members.extend(rows.iter().filter_map(member));
        let kind = wait_kind(collectives.kind[rows[0] as usize]);
        let source = match members.iter().find(|member| member.is_root) {
            Some(root) if kind == WaitKind::OneToAll => root.entry,
            None if matches!(kind, WaitKind::OneToAll | WaitKind::AllToOne) => continue,
            _ => {
                let join = stops.len();
                let last_entry = members.iter().map(|member| stops[member.entry].start).max().unwrap_or(0);
                stops.extend([Stop::idle(0, last_entry), Stop::idle(last_entry, last_entry)]);
                links.extend(members.iter().map(|member| Link::new(member.entry, join, kind)));
                join + 1
            }
        };
        for member in members.iter().filter(|member| member.is_root || kind != WaitKind::AllToOne) {
            // MPI lets a member leave early if it needs nothing from the others.
            let Stop { start, end, .. } = stops[member.completion];
            let has_stayed = (stops[source].start - end) as f64 <= CLOCK_TOLERANCE * (end - start) as f64;
            if has_stayed {
                links.push(Link::new(source, member.completion, kind));
            }
        }
    }
    links
}
