//! Writes the manifest, and the notes on spans.

use bytemuck::cast;
use foldhash::HashMap;
use perfloom_model::*;

use super::arrows::edge_rows;
use super::levels::Levels;
use super::{Layout, Values};
use crate::traces::manifest::*;

pub struct Notes {
    /// By span: whether a note refers to it.
    is_named: Vec<bool>,
    /// By label: whether an earlier one has its name and category.
    is_shadowed: Vec<bool>,
    /// The texts of waits and edges, ascending. The first is the empty one.
    texts: Vec<StrId>,
}

impl Notes {
    pub fn new(profile: &Profile, levels: &Levels) -> Self {
        let mut is_named = vec![false; profile.spans.len()];
        let parents = levels.displaced.iter().map(|&span| profile.spans.parent[span]);
        let named = parents.chain(profile.edges.source.iter().copied()).filter_map(Maybe::get);
        named.for_each(|span| is_named[span.index()] = true);

        let mut firsts = HashMap::default();
        let is_shadowed = profile.labels.rows().enumerate().map(|(at, Label { name, category, .. })| {
            *firsts.entry((&profile.strings[name], &profile.strings[category])).or_insert(at) != at
        });

        let used = [
            &*profile.waits.provenance,
            &*profile.waits.backtrace,
            &*profile.edges.note,
            &[StrId::EMPTY][..],
        ];
        let texts: foldhash::HashSet<StrId> = used.into_iter().flatten().copied().collect();
        let mut texts = Vec::from_iter(texts);
        texts.sort_unstable();

        Self { is_named, is_shadowed: is_shadowed.collect(), texts }
    }

    fn text(&self, text: StrId) -> u32 {
        self.texts.partition_point(|&known| known < text) as u32
    }
}

impl Layout<'_> {
    pub(super) fn note(&self, span: SpanId) -> Option<String> {
        let (profile, notes) = (self.profile, &self.notes);
        let Span { track, label, parent, .. } = profile.spans.get(span);
        let (map, waits) = (profile.time_map(track), profile.waits_of(span));
        let wait = |Wait { start, ready, end, provenance, backtrace, .. }| {
            (
                map.place(start),
                map.place(ready),
                map.place(end),
                notes.text(provenance),
                notes.text(backtrace),
            )
        };
        // What came before a trimmed window keeps its distance, and so its order.
        let origin = profile.frame.window_ns.map_or(0, |window| window.0);
        let place = |clock: ClockId, time| TimeMap::new(profile.clocks.get(clock)).place(time) - origin;
        let clock = profile.tracks.clock[track];
        let edge = |Edge { kind, source, time, wait, note, .. }| {
            let clock =
                source.get().map_or(clock, |source| profile.tracks.clock[profile.spans.track[source]]);
            let wait = wait.get().and_then(|wait| wait.index().checked_sub(waits.start)).map(|at| at as u32);
            (cast(kind), source.get().map(|source| source.0), place(clock, time), wait, notes.text(note))
        };
        let message = |Message { sender, sent, received, .. }| {
            (
                sender.get().map(|clock| clock.0),
                place(sender.get().unwrap_or(clock), sent),
                place(clock, received),
            )
        };
        let later = profile.messages.span.partition_point(|&handler| handler < span)..profile.messages.len();
        let messages = later.map(|row| profile.messages.get(row)).take_while(|message| message.span == span);
        let note = SpanNote {
            id: notes.is_named[span.index()].then_some(span.0),
            label: notes.is_shadowed[label.index()].then_some(label.0),
            parent: self.levels.displaced.binary_search(&span).ok().map(|_| parent.get().unwrap_or(span).0),
            bytes: profile.size_of(span),
            launch: profile
                .launch_of(span)
                .map(|launch| [launch.created, launch.ready].map(|time| place(clock, time))),
            messages: messages.map(message).collect(),
            waits: ids(waits.clone()).map(|id| wait(profile.waits.get(id))).collect(),
            edges: edge_rows(profile, span).map(|row| edge(profile.edges.get(row))).collect(),
        };
        serde_json::to_string(Some(&note).filter(|note| **note != SpanNote::default())?).ok()
    }

    /// `zero` is the timestamp of time 0.
    pub(in crate::traces) fn manifest(&self, zero: Nanos) -> serde_json::Result<String> {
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
                .map(|fact| (text(fact.key), cast(fact.kind), fact.number, text(fact.text)))
                .collect(),
        });
        let label = |label: Label| {
            (
                text(label.name),
                text(label.category),
                text(label.variant),
                text(label.heading),
                cast(label.role),
            )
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
            texts: self.notes.texts.iter().copied().map(text).collect(),
            lanes: self.lanes.iter().map(lane).collect(),
            counters: self.counters.iter().map(counter).collect(),
        })
    }
}
