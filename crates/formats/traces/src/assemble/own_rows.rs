//! What a profiler logs of itself is no part of the run, and must not make the run longer.

use perfloom_model::*;

use crate::capture::{Capture, DISCARDED};
use crate::kinds::{PROFILER_MARKS, SliceKind};

/// Cuts the profiler's own spans and instants to the time that all other events cover.
pub fn confine(capture: &mut Capture) {
    let Capture { builder, kinds, lanes, async_brackets, .. } = capture;
    let is_own_kind = |kind: &SliceKind| matches!(kind, SliceKind::Profiler | SliceKind::Session);
    if !kinds.iter().any(is_own_kind) && builder.marks.is_empty() {
        return;
    }
    let own_marks = PROFILER_MARKS.map(|name| builder.intern(name));
    let Builder { spans, marks, points, .. } = builder;
    let is_own = |label: LabelId| is_own_kind(&kinds[label.index()]);

    let of_job = (0..spans.len()).filter(|&row| !is_own(spans.label[row]) && spans.track[row] != DISCARDED);
    let brackets =
        lanes.iter().flat_map(|lane| &lane.brackets).chain(async_brackets.iter().map(|held| &held.bracket));
    let instants = marks.name.iter().zip(&marks.time).filter(|(name, _)| !own_marks.contains(name));
    let times = (of_job.flat_map(|row| [spans.start[row], spans.end[row]]))
        .chain(brackets.map(|bracket| Logged(bracket.time)))
        .chain(instants.map(|(_, &time)| time))
        .chain(points.time.iter().copied());
    let (first, last) =
        times.fold((Logged::MAX, Logged::MIN), |(first, last), time| (first.min(time), last.max(time)));
    if last < first {
        return;
    }

    for row in (0..spans.len()).filter(|&row| is_own(spans.label[row])) {
        spans.start[row] = spans.start[row].clamp(first, last);
        spans.end[row] = spans.end[row].clamp(first, last);
    }
    marks.time.iter_mut().for_each(|time| *time = (*time).clamp(first, last));
}
