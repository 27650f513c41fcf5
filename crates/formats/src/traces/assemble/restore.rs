//! Reads back what our own exports say in their manifest and their notes. Both are input like any
//! other, so every id and time in them is checked.

use bytemuck::cast;
use foldhash::HashMap;
use perfloom_model::*;

use crate::traces::capture::{Capture, DISCARDED, LaneId, Nature, RAW_LIMIT};
use crate::traces::defects;
use crate::traces::kinds::Kind;
use crate::traces::manifest::{Manifest, SpanNote};

#[derive(Default)]
pub struct Restored {
    pub zero: Nanos,
    pub epoch_ns: Option<i64>,
    lanes: HashMap<u64, Nature>,
    /// `None` for a counter that is to be dropped.
    counters: HashMap<u64, Option<Series>>,
    /// The label of the manifest's first entry, and their number.
    labels: (usize, usize),
    texts: Vec<StrId>,
    keeps_edges: bool,
    spans: HashMap<u32, SpanId>,
    parents: Vec<(SpanId, u32)>,
    sources: Vec<(usize, u32)>,
}

impl Capture {
    /// Call it before any event. A manifest that does not hold together is passed over.
    pub fn restore(&mut self, json: &[u8]) {
        let manifest = serde_json::from_slice::<Manifest>(json).ok().filter(is_sound);
        let Some(manifest) = manifest.filter(|_| self.is_empty() && self.builder.tracks.is_empty()) else {
            return self.losses.add(defects::BAD_RECORD, 1, || "perfloom's own manifest".to_owned());
        };
        let builder = &mut self.builder;
        builder.frame.window_ns = manifest.window_ns.map(|length| (0, length.clamp(0, TIME_LIMIT)));
        builder.frame.no_causes = manifest.no_causes;
        manifest.clocks.iter().for_each(|&rank| _ = builder.clock(Rank(rank)));
        for entry in manifest.tracks {
            let (name, group) = (builder.intern(&entry.name), builder.intern(&entry.group));
            let track = builder.tracks.push(Track {
                parent: entry.parent.map(TrackId).into(),
                kind: cast(entry.kind),
                name,
                group,
                rank: entry.rank.map(Rank).into(),
                peer: entry.peer.map(Rank).into(),
                clock: ClockId(entry.clock),
                capacity: entry.capacity,
                hidden: entry.hidden,
            });
            for (key, kind, number, text) in entry.facts {
                let (key, text) = (builder.intern(&key), builder.intern(&text));
                builder.facts.push(Fact { track, key, kind: cast(kind), number, text });
            }
        }
        let labels = (builder.labels.len(), manifest.labels.len());
        for (name, category, variant, heading, role) in manifest.labels {
            self.kinds.push(Kind::of_restored(&category, cast(role)));
            let [name, category, variant, heading] =
                [name, category, variant, heading].map(|text| builder.intern(&text));
            let label = builder.labels.push(Label { name, variant, category, role: cast(role), heading });
            self.labels.entry((name, category, None)).or_insert(label);
        }
        let texts = manifest.texts.iter().map(|text| builder.intern(text)).collect();
        let lanes = manifest
            .lanes
            .iter()
            .map(|lane| (lane.number, Nature::Restored(TrackId(lane.track), lane.is_stacks)));
        let counters = manifest.counters.iter().map(|counter| {
            let (name, unit) = (builder.intern(&counter.name), builder.intern(&counter.unit));
            let series = counter.track.map(|track| Series {
                track: TrackId(track),
                name,
                unit,
                shape: cast(counter.shape),
            });
            (counter.number, series)
        });
        self.restored = Some(Restored {
            zero: manifest.zero,
            epoch_ns: manifest.epoch_ns,
            lanes: lanes.collect(),
            counters: counters.collect(),
            labels,
            texts,
            keeps_edges: self.is_full,
            ..Restored::default()
        });
    }
}

fn is_sound(manifest: &Manifest) -> bool {
    let is_track = |track: u32| (track as usize) < manifest.tracks.len();
    is_tree_of_tracks(manifest.tracks.iter().map(|track| track.parent.map(TrackId)))
        && manifest.tracks.iter().all(|track| (track.clock as usize) < manifest.clocks.len())
        && manifest.lanes.iter().all(|lane| is_track(lane.track))
        && manifest.counters.iter().all(|counter| counter.track.is_none_or(is_track))
        && [manifest.zero, manifest.epoch_ns.unwrap_or(0)]
            .iter()
            .all(|time| (-RAW_LIMIT..=RAW_LIMIT).contains(time))
}

impl Restored {
    pub fn nature(&self, lane: u64) -> Option<Nature> {
        self.lanes.get(&lane).copied()
    }

    pub fn add(&mut self, builder: &mut Builder, losses: &mut Losses, span: SpanId, json: &str) {
        let Ok(note) = serde_json::from_str::<SpanNote>(json) else {
            return losses.add(defects::BAD_RECORD, 1, || "perfloom's own note on a span".to_owned());
        };
        let bounded = |time: Nanos| time.clamp(-TIME_LIMIT, TIME_LIMIT);
        self.spans.extend(note.id.map(|id| (id, span)));
        self.parents.extend(note.parent.map(|parent| (span, parent)));
        if let Some(label) = note.label.map(|label| label as usize).filter(|&label| label < self.labels.1) {
            builder.spans.label[span.index()] = LabelId::new(self.labels.0 + label);
        }
        note.bytes.map(|bytes| builder.sizes.push(Size { span, bytes }));
        note.launch
            .map(|times| times.map(bounded))
            .map(|[created, ready]| builder.launches.push(Launch { span, created, ready }));
        for (sender, sent, received) in note.messages {
            let sender = sender.map(ClockId).filter(|clock| clock.index() < builder.clocks.len()).into();
            builder.messages.push(Message { span, sender, sent: bounded(sent), received: bounded(received) });
        }
        let first_wait = builder.waits.len();
        let text = |position: u32| self.texts.get(position as usize).copied().unwrap_or_default();
        for &(start, ready, end, provenance, backtrace) in &note.waits {
            let mut times = [start, ready, end].map(bounded);
            times.sort_unstable();
            let [start, ready, end] = times;
            builder.waits.push(Wait {
                span,
                start,
                ready,
                end,
                provenance: text(provenance),
                backtrace: text(backtrace),
            });
        }
        for &(kind, source, time, wait, remark) in note.edges.iter().filter(|_| self.keeps_edges) {
            let wait = wait.map(|at| at as usize).filter(|&at| at < note.waits.len());
            let wait = wait.map(|at| WaitId::new(first_wait + at)).into();
            let edge = Edge {
                target: span,
                wait,
                kind: cast(kind),
                time: bounded(time),
                note: text(remark),
                ..Edge::default()
            };
            let row = builder.edges.push(edge);
            self.sources.extend(source.map(|source| (row, source)));
        }
    }
}

/// Drops the counters that follow from spans or have no values. For each other, returns what the
/// manifest says of it, or else its lane.
pub fn keep_counters(capture: &mut Capture) -> Vec<Result<Series, LaneId>> {
    let mut is_used = vec![false; capture.counters.len()];
    capture.builder.points.series.iter().for_each(|series| is_used[series.index()] = true);
    let (mut kept, mut new_ids) = (Vec::new(), Vec::new());
    let mut is_used = is_used.into_iter();
    capture.counters.retain(|counter| {
        let listed = capture.restored.as_ref().and_then(|restored| restored.counters.get(&counter.number));
        let entry = listed.map_or(Some(Err(counter.lane)), |series| series.map(Ok));
        let entry = entry.filter({
            let is_used = is_used.next() == Some(true);
            move |_| is_used
        });
        new_ids.push(entry.map(|_| SeriesId::new(kept.len())));
        kept.extend(entry);
        entry.is_some()
    });
    if kept.len() < new_ids.len() {
        let points = std::mem::take(&mut capture.builder.points);
        for point in (0..points.len()).map(|row| points.get(row)) {
            new_ids[point.series.index()]
                .map(|series| capture.builder.points.push(Point { series, ..point }));
        }
    }
    kept
}

/// Follows the ids by which notes refer to other spans.
pub fn connect(capture: &mut Capture) {
    let Some(Restored { spans, parents, sources, .. }) = capture.restored.take() else { return };
    let Capture { builder, lanes, .. } = capture;
    for (row, source) in sources {
        builder.edges.source[row] = spans.get(&source).copied().into();
    }
    let SpanDraft { track: lane_of, parent: parent_of, .. } = &mut builder.spans;
    let track_of = |span: SpanId| match lanes[lane_of[span.index()].index()].nature {
        Nature::Restored(track, _) if lane_of[span.index()] != DISCARDED => Some(track),
        _ => None,
    };
    for &(span, parent) in &parents {
        let is_beside = |parent: &SpanId| {
            *parent != span && track_of(span).is_some_and(|own| track_of(*parent) == Some(own))
        };
        parent_of[span.index()] = spans.get(&parent).copied().filter(is_beside).into();
    }
    // A damaged note can close a circle. Each walk upwards marks its way, and cuts where it meets it.
    let mut walk_of = vec![0; if parents.is_empty() { 0 } else { parent_of.len() }];
    for (walk, &(first, _)) in (1u32..).zip(&parents) {
        let mut next = Some(first);
        while let Some(span) = next.filter(|span| walk_of[span.index()] == 0) {
            walk_of[span.index()] = walk;
            next = parent_of[span.index()].get();
            if next.is_some_and(|parent| walk_of[parent.index()] == walk) {
                parent_of[span.index()] = Maybe::none();
            }
        }
    }
}
