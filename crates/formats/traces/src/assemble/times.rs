//! From a file's own times to times that count from its start.

use perfloom_model::*;

use super::own_rows;
use crate::capture::{Capture, DISCARDED, RAW_LIMIT};
use crate::defects;

/// A time from this on is since 1970, whatever its file calls its clock: no machine is up for 31 years.
pub const EPOCH_SIZED: Nanos = 1_000_000_000_000_000_000;

const HOUR: Nanos = 3_600_000_000_000;

fn change_times(capture: &mut Capture, mut change: impl FnMut(Nanos) -> Nanos) {
    let Capture { builder, lanes, async_brackets, flows, launch_flows, .. } = capture;
    let Builder { spans, marks, points, .. } = builder;
    let columns = [&mut spans.start, &mut spans.end, &mut marks.time, &mut points.time];
    let columns = columns.into_iter().flatten().map(|time| &mut time.0);
    let brackets = lanes.iter_mut().flat_map(|lane| &mut lane.brackets);
    let brackets = brackets.chain(async_brackets.iter_mut().map(|held| &mut held.bracket));
    let flows = flows.iter_mut().chain(launch_flows).map(|point| &mut point.time);
    columns
        .chain(brackets.map(|bracket| &mut bracket.time))
        .chain(flows)
        .for_each(|time| *time = change(*time));
}

/// When each span, mark and value begins.
fn starts(builder: &Builder) -> impl Iterator<Item = Nanos> {
    [&builder.spans.start, &builder.marks.time, &builder.points.time].into_iter().flatten().map(|time| time.0)
}

/// Makes the times wall-clock times where that is possible, and returns the first.
pub fn to_wall_clock(capture: &mut Capture) -> Option<Nanos> {
    if capture.restored.is_none() {
        drop_unset_times(capture);
        if let Some(base) = capture.base {
            let on_wall = |time: Nanos| time.saturating_add(base).clamp(-RAW_LIMIT, RAW_LIMIT);
            change_times(capture, |time| if time < EPOCH_SIZED { on_wall(time) } else { time });
        }
        own_rows::confine(capture);
    }
    starts(&capture.builder).min()
}

/// PyTorch gives the time 0 to activities that it could not time. One such would make a run of
/// seconds last for decades.
fn drop_unset_times(capture: &mut Capture) {
    let builder = &mut capture.builder;
    let (mut zeros, mut first, mut last) = (0, RAW_LIMIT, -RAW_LIMIT);
    starts(builder).for_each(|time| match time {
        0 => zeros += 1,
        _ => (first, last) = (first.min(time), last.max(time)),
    });
    if zeros == 0 || last < first || first < HOUR || first / 100 < last - first {
        return;
    }
    capture.losses.add(defects::ZERO_TIME, zeros, String::new);
    for row in 0..builder.spans.len() {
        if builder.spans.start[row] == Logged(0) {
            builder.spans.track[row] = DISCARDED;
            builder.spans.end[row] = Logged(0);
        }
    }
    change_times(capture, |time| if time == 0 { first } else { time });
}

/// Makes all times count from `origin`, and returns the last of them.
pub fn count_from(capture: &mut Capture, origin: Nanos) -> Logged {
    let (mut far, mut last) = (0, 0);
    change_times(capture, |time| {
        let since = time.saturating_sub(origin);
        let kept = since.clamp(-TIME_LIMIT, TIME_LIMIT);
        far += u64::from(kept != since);
        last = last.max(kept);
        kept
    });
    // A span that began on one clock and ended on another may now end before its start.
    let SpanDraft { start, end, .. } = &mut capture.builder.spans;
    start.iter().zip(end).for_each(|(&start, end)| *end = start.max(*end));
    capture.losses.add(defects::FAR_TIME, far, String::new);
    Logged(last)
}
