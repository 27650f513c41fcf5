//! The critical path, with the place on the timeline of each step.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use perfloom_analysis::view::{self, State, critical_path};
use perfloom_model::{Id, Nanos, Role, SpanId, TrackId};
use serde::Serialize;

use crate::Viewer;
use crate::tiles::json;

/// Of a longer path, the longest steps are sent.
const STEP_LIMIT: usize = 20_000;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Step<'a> {
    start: Nanos,
    end: Nanos,
    state: &'static str,
    meaning: &'static str,
    span: Option<u32>,
    name: &'a str,
    lane: Option<u32>,
    row: u32,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CriticalPath<'a> {
    total: usize,
    steps: Vec<Step<'a>>,
}

impl Viewer {
    pub(crate) fn has_critical_path(&self) -> bool {
        let profile = &self.run.profile;
        let has_edges = profile.frame.no_causes.is_none() && !profile.edges.is_empty();
        has_edges || profile.labels.role.contains(&Role::MPI_CALL)
    }

    pub(crate) fn critical_path(&self) -> Vec<u8> {
        self.drawn_path(if self.has_critical_path() { critical_path(&self.run.profile) } else { Vec::new() })
    }

    pub(crate) fn drawn_path(&self, steps: Vec<view::Step>) -> Vec<u8> {
        let profile = &self.run.profile;
        let total = steps.len();
        // The work between two MPI calls may have no span. It is on the track of the call before it.
        let mut last_track = None;
        let with_track = |step: view::Step| {
            last_track = step.span.map(|span| profile.spans.track[span]).or(last_track);
            (step, last_track.filter(|_| step.span.is_some() || step.state == State::Running))
        };
        let mut steps: Vec<(view::Step, Option<TrackId>)> = steps.into_iter().map(with_track).collect();
        steps.sort_by_key(|(step, _)| Reverse(step.end - step.start));
        steps.truncate(STEP_LIMIT);
        steps.sort_by_key(|(step, _)| (step.start, step.end));
        let spans =
            Vec::from_iter(steps.iter().filter_map(|(step, _)| step.span).collect::<BTreeSet<SpanId>>());
        let track_of = |span: &SpanId| profile.spans.track[*span].index();
        let of_tracks = spans.chunk_by(|a, b| track_of(a) == track_of(b));
        let rows: Vec<u32> = of_tracks
            .flat_map(|spans| self.run.rows[track_of(&spans[0])].rows_of(profile, spans.iter().copied()))
            .collect();
        let steps = steps.into_iter().map(|(step, track)| Step {
            start: step.start,
            end: step.end,
            state: step.state.name(),
            meaning: step.state.meaning(),
            span: step.span.map(|span| span.0),
            name: step.span.map_or("", |span| profile.span_name(span)),
            lane: track.and_then(|track| self.span_lanes[track.index()]),
            row: step.span.and_then(|span| spans.binary_search(&span).ok()).map_or(0, |at| rows[at]),
        });
        json(&CriticalPath { total, steps: steps.collect() })
    }
}
