//! Writes the manifest, and the notes on spans.

use bytemuck::cast;
use perfloom_model::*;

use super::arrows::edge_rows;
use super::{Layout, Values};
use crate::manifest::*;

impl Layout<'_> {
    pub(super) fn note(&self, span: SpanId) -> Option<String> {
        let (profile, notes) = (self.profile, &self.note_index);
        let Span { track, label, parent, .. } = profile.spans.get(span);
        let (map, waits) = (profile.time_map(track), profile.waits_of(span));
        let wait = |Wait { start, ready, end, provenance, backtrace, .. }| WaitNote {
            start: map.place(start),
            ready: map.place(ready),
            end: map.place(end),
            provenance: notes.text(provenance),
            backtrace: notes.text(backtrace),
        };
        // What came before a trimmed window keeps its distance, and so its order.
        let place = |time: ClockTime| profile.place_unclamped(time);
        let edge = |edge: Edge| {
            let Edge { kind, source, wait, note, .. } = edge;
            let wait = wait.get().and_then(|wait| wait.index().checked_sub(waits.start)).map(|at| at as u32);
            let time = place(profile.edge_time(&edge));
            EdgeNote {
                kind: cast(kind),
                source: source.get().map(|source| source.0),
                time,
                wait,
                note: notes.text(note),
            }
        };
        let message = |message: Message| {
            let sender = message.sender.get().map(|clock| clock.0);
            MessageNote {
                sender,
                sent: place(profile.sent(&message)),
                received: place(profile.received(&message)),
            }
        };
        let later = profile.messages.span.partition_point(|&handler| handler < span)..profile.messages.len();
        let messages = later.map(|row| profile.messages.get(row)).take_while(|message| message.span == span);
        let envelope = |Message { communicator, tag, bytes, .. }| Envelope {
            communicator: profile.strings[communicator].to_owned(),
            tag: tag.get(),
            bytes: bytes.get(),
        };
        let mut envelopes: Vec<Envelope> = messages.clone().map(envelope).collect();
        if envelopes.iter().all(|envelope| *envelope == Envelope::default()) {
            envelopes.clear();
        }
        let note = SpanNote {
            id: notes.is_named[span.index()].then_some(span.0),
            label: notes.is_shadowed[label.index()].then_some(label.0),
            parent: self.levels.displaced.binary_search(&span).ok().map(|_| parent.get().unwrap_or(span).0),
            bytes: profile.size_of(span),
            launch: profile
                .launch_of(span)
                .map(|launch| [launch.created, launch.ready].map(|time| place(profile.time_of(span, time)))),
            messages: messages.map(message).collect(),
            envelopes,
            waits: ids(waits.clone()).map(|id| wait(profile.waits.get(id))).collect(),
            edges: edge_rows(profile, span).map(|row| edge(profile.edges.get(row))).collect(),
        };
        if note == SpanNote::default() {
            return None;
        }
        serde_json::to_string(&note).ok()
    }

    /// `zero` is the timestamp of time 0.
    pub(crate) fn manifest(&self, zero: Nanos) -> serde_json::Result<String> {
        let profile = self.profile;
        let text = |id: StrId| profile.strings[id].to_owned();
        let mut facts = profile.facts.rows().peekable();
        let tracks = profile.tracks.ids().zip(profile.tracks.rows()).map(|(id, track)| TrackEntry {
            parent: track.parent.get().map(|parent| parent.0),
            kind: cast(track.kind),
            name: text(track.name),
            group: text(track.group),
            rank: track.rank.get().map(|rank| rank.0),
            peer: track.peer.get().map(|rank| rank.0),
            clock: track.clock.0,
            capacity: track.capacity,
            hidden: track.hidden,
            facts: std::iter::from_fn(|| facts.next_if(|fact| fact.track == id))
                .map(|fact| FactEntry {
                    key: text(fact.key),
                    kind: cast(fact.kind),
                    number: fact.number,
                    text: text(fact.text),
                })
                .collect(),
        });
        let label = |label: Label| LabelEntry {
            name: text(label.name),
            category: text(label.category),
            variant: text(label.variant),
            heading: text(label.heading),
            role: cast(label.role),
        };
        let lane = |lane: &super::Lane| LaneEntry {
            number: lane.number.into(),
            track: lane.track.0,
            is_stacks: lane.is_stacks,
        };
        let counter = |counter: &super::Counter| {
            let number = counter.number.into();
            let Values::Stored(series) = counter.values else {
                return CounterEntry { number, ..CounterEntry::default() };
            };
            let Series { track, name, unit, shape } = profile.series.get(series);
            CounterEntry {
                number,
                track: Some(track.0),
                name: text(name),
                unit: text(unit),
                shape: cast(shape),
            }
        };
        serde_json::to_string(&Manifest {
            zero,
            epoch_ns: profile.epoch_ns(),
            window_ns: profile.frame.window_ns.map(|(start, stop)| stop - start),
            no_causes: profile.frame.no_causes.clone(),
            clocks: profile.clocks.rank.iter().map(|rank| rank.0).collect(),
            tracks: tracks.collect(),
            labels: profile.labels.rows().map(label).collect(),
            texts: self.note_index.texts.iter().copied().map(text).collect(),
            lanes: self.lanes.iter().map(lane).collect(),
            counters: self.counters.iter().map(counter).collect(),
        })
    }
}
