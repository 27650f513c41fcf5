//! Reads back what our own exports say in their manifest and their notes. Both are input like any
//! other, so every id and time in them is checked.

use bytemuck::cast;
use perfloom_model::*;

use crate::capture::{Capture, DISCARDED, LabelKey, LaneId, LaneKind, RAW_LIMIT, Restored};
use crate::defects;
use crate::kinds::SliceKind;
use crate::manifest::{FactEntry, LabelEntry, Manifest};

impl Capture {
    /// Applies the manifest, which must come before any event. One that contradicts itself is counted and skipped.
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
            for FactEntry { key, kind, number, text } in entry.facts {
                let (key, text) = (builder.intern(&key), builder.intern(&text));
                builder.facts.push(Fact { track, key, kind: cast(kind), number, text });
            }
        }
        let labels = builder.labels.len()..builder.labels.len() + manifest.labels.len();
        for LabelEntry { name, category, variant, heading, role } in manifest.labels {
            self.kinds.push(SliceKind::of_restored(&category, cast(role)));
            let [name, category, variant, heading] =
                [name, category, variant, heading].map(|text| builder.intern(&text));
            let label = builder.labels.push(Label {
                name,
                variant,
                category,
                role: cast(role),
                heading,
                ..Label::default()
            });
            self.labels.entry(LabelKey { name, category, stated_kind: None }).or_insert(label);
        }
        let texts = manifest.texts.iter().map(|text| builder.intern(text)).collect();
        let lanes = manifest.lanes.iter().map(|lane| {
            (lane.number, LaneKind::Restored { track: TrackId(lane.track), is_stacks: lane.is_stacks })
        });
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

/// What is known of the series that a counter becomes.
#[derive(Clone, Copy)]
pub enum KeptCounter {
    /// The manifest describes the series.
    Restored(Series),
    /// The series will belong to the track of this lane.
    OnLane(LaneId),
}

/// Drops the counters that follow from spans or have no values. Returns an entry for each that is left.
pub fn keep_counters(capture: &mut Capture) -> Vec<KeptCounter> {
    let mut is_used = vec![false; capture.counters.len()];
    for series in &capture.builder.points.series {
        is_used[series.index()] = true;
    }
    let mut kept = Vec::new();
    let mut new_ids: Vec<Option<SeriesId>> = Vec::new();
    capture.counters.retain(|counter| {
        let position = new_ids.len();
        let listed = capture.restored.as_ref().and_then(|restored| restored.counters.get(&counter.number));
        let entry = match listed {
            _ if !is_used[position] => None,
            Some(series) => series.map(KeptCounter::Restored),
            None => Some(KeptCounter::OnLane(counter.lane)),
        };
        new_ids.push(entry.map(|_| SeriesId::new(kept.len())));
        kept.extend(entry);
        entry.is_some()
    });
    if kept.len() < new_ids.len() {
        let points = std::mem::take(&mut capture.builder.points);
        for point in (0..points.len()).map(|row| points.get(row)) {
            if let Some(series) = new_ids[point.series.index()] {
                capture.builder.points.push(Point { series, ..point });
            }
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
    let track_of = |span: SpanId| match lanes[lane_of[span.index()].index()].kind {
        LaneKind::Restored { track, .. } if lane_of[span.index()] != DISCARDED => Some(track),
        _ => None,
    };
    for &(span, parent) in &parents {
        let is_on_same_track = |parent: &SpanId| {
            *parent != span && track_of(span).is_some_and(|own| track_of(*parent) == Some(own))
        };
        parent_of[span.index()] = spans.get(&parent).copied().filter(is_on_same_track).into();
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
