//! Makes slices of samples: a frame lasts for as long as successive stacks have it.

use foldhash::HashSet;
use perfloom_call_paths::frames_of;
use perfloom_model::*;

use crate::assemble::sampled_thread;
use crate::kinds::SliceKind;

pub struct StackFrame {
    pub scope: ScopeId,
    pub start: Nanos,
    pub end: Nanos,
    /// What was measured while it was the innermost.
    pub costs: Vec<(MetricId, f64)>,
}

/// The tracks whose samples need slices. Those that were read from slices still have them.
pub fn tracks(profile: &Profile) -> HashSet<TrackId> {
    let has_stack =
        |&track: &TrackId| profile.samples_of(track).any(|row| profile.samples.context[row].get().is_some());
    let mut tracks: HashSet<TrackId> = profile.shown_tracks().filter(has_stack).collect();
    for track in profile.shown_tracks() {
        let Some(first) = profile.spans_of(track).next() else { continue };
        let Label { category, role, .. } = profile.labels.get(profile.spans.label[first]);
        if SliceKind::of_restored(&profile.strings[category], role) == SliceKind::Frame {
            let Track { parent, .. } = profile.tracks.get(track);
            tracks.remove(&sampled_thread(track, parent, &profile.tracks.kind));
        }
    }
    tracks
}

/// Makes `stack` that of `context`, outermost first, in time that follows the change. Returns how many
/// of its frames stayed.
fn move_to(stack: &mut Vec<ContextId>, profile: &Profile, context: Option<ContextId>) -> usize {
    let (mut kept, mut new) = (0, Vec::new());
    for frame in context.into_iter().flat_map(|context| frames_of(profile, context)) {
        // In preorder, the ids of a stack ascend.
        if let Ok(at) = stack.binary_search(&frame) {
            kept = at + 1;
            break;
        }
        new.push(frame);
    }
    stack.truncate(kept);
    stack.extend(new.into_iter().rev());
    if stack.is_empty() {
        stack.extend(context);
    }
    kept
}

/// Callers come before what they called. No frame ends after `duration`, or lacks a length.
pub fn frames(profile: &Profile, track: TrackId, duration: Nanos) -> Vec<StackFrame> {
    let map = profile.time_map(track);
    let mut frames: Vec<StackFrame> = Vec::new();
    let (mut open, mut stack): (Vec<usize>, Vec<ContextId>) = (Vec::new(), Vec::new());
    let (mut now, mut last_length) = (Nanos::MIN, 0);
    for Sample { time, context, metric, value, .. } in
        profile.samples_of(track).map(|row| profile.samples.get(row))
    {
        let kept = move_to(&mut stack, profile, context.get());
        let scopes = stack[kept..].iter().map(|&frame| profile.contexts.scope[frame]);
        let alike = open[kept..]
            .iter()
            .zip(scopes.clone())
            .take_while(|(frame, scope)| frames[**frame].scope == *scope)
            .count();
        // Samples of one instant follow one another, so that each is the innermost for a time.
        now = map.place(time).max(now + 1);
        open.drain(kept + alike..).for_each(|frame| frames[frame].end = now);
        for scope in scopes.skip(alike) {
            open.push(frames.len());
            frames.push(StackFrame { scope, start: now, end: now, costs: Vec::new() });
        }
        last_length = 0;
        if let Some((metric, &frame)) = metric.get().zip(open.last()) {
            let costs = &mut frames[frame].costs;
            match costs.iter_mut().find(|(known, _)| *known == metric) {
                Some((_, total)) => *total += value,
                None => costs.push((metric, value)),
            }
            if let Some(seconds) = profile.metrics.unit[metric].seconds() {
                last_length = (value * seconds * 1e9) as Nanos;
            }
        }
    }
    let end = now.saturating_add(last_length).min(duration).max(now + 1);
    open.into_iter().for_each(|frame| frames[frame].end = end);
    frames
}
