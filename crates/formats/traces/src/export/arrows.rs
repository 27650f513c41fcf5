//! The edges that a viewer can draw. A viewer meets events in order of time, so an arrow must leave
//! before it arrives.

use perfloom_model::*;

#[derive(Clone, Copy)]
pub struct Arrow {
    pub id: u64,
    pub kind: EdgeKind,
    /// The start of the source.
    pub leaves: Nanos,
    /// Later than `leaves`: the start of the target if possible, and else a time within it.
    pub arrives: Nanos,
}

pub struct Arrows {
    /// Rows of the edges, by their sources.
    by_source: Vec<u32>,
    /// How many edges cannot be drawn.
    pub backward: usize,
}

fn shown_ends(profile: &Profile, row: usize) -> Option<(SpanId, SpanId)> {
    let (source, target) = (profile.edges.source[row].get()?, profile.edges.target[row]);
    let is_shown = |span: SpanId| profile.tracks.hidden[profile.spans.track[span]] == 0;
    (source != target && is_shown(source) && is_shown(target)).then_some((source, target))
}

fn arrow(profile: &Profile, row: usize) -> Option<Arrow> {
    let (source, target) = shown_ends(profile, row)?;
    let (leaves, _) = profile.placed(source);
    let (start, end) = profile.placed(target);
    let happened = profile.place(profile.edge_time(&profile.edges.get(row)));
    let arrives = if leaves < start { start } else { happened.min(end - 1).max(leaves + 1) };
    (leaves < end).then_some(Arrow { id: row as u64 + 1, kind: profile.edges.kind[row], leaves, arrives })
}

impl Arrows {
    pub fn new(profile: &Profile) -> Self {
        let shown = profile.edges.ids().filter(|&row| shown_ends(profile, row).is_some());
        let drawn = shown.clone().filter(|&row| arrow(profile, row).is_some());
        let mut by_source: Vec<u32> = drawn.map(|row| row as u32).collect();
        by_source.sort_by_key(|&row| profile.edges.source[row as usize]);
        Self { backward: shown.count() - by_source.len(), by_source }
    }

    pub fn leaving(&self, profile: &Profile, span: SpanId) -> impl Iterator<Item = Arrow> {
        let (rows, sources) = (&self.by_source, &profile.edges.source);
        let first = rows.partition_point(|&row| sources[row as usize] < span.into());
        let rows =
            rows[first..].iter().map(|&row| row as usize).take_while(move |&row| sources[row] == span.into());
        rows.filter_map(|row| arrow(profile, row))
    }

    pub fn arriving_at(profile: &Profile, span: SpanId) -> impl Iterator<Item = Arrow> {
        edge_rows(profile, span).filter_map(|row| arrow(profile, row))
    }
}

/// The rows of all edges into a span, whether for its start or for a wait.
pub fn edge_rows(profile: &Profile, span: SpanId) -> impl Iterator<Item = usize> {
    let targets = &*profile.edges.target;
    (targets.partition_point(|&target| target < span)..targets.len())
        .take_while(move |&row| targets[row] == span)
}
