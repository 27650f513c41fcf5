//! Tells async spans that are work from those that only describe a thread's work a second time.

use foldhash::HashMap;
use perfloom_model::*;

use crate::capture::{Capture, LaneKind};
use crate::kinds::SliceKind;

/// Makes summaries of the async spans of one name, if each lies within a span of a thread of its process. clang logs
/// the files that it includes so.
pub fn set_aside(capture: &mut Capture) {
    if !capture.lanes.iter().any(|lane| lane.is_async) {
        return;
    }
    let spans = &capture.builder.spans;
    let lane_of = |row: usize| &capture.lanes[spans.track[row].index()];
    let work = || (0..spans.len()).filter(|&row| capture.kind(SpanId::new(row)) == SliceKind::Work);

    // For each process, the starts of its threads' spans in order, each with the latest end so far.
    let mut reaches: HashMap<usize, Vec<(Logged, Logged)>> = HashMap::default();
    for row in work().filter(|&row| lane_of(row).kind == LaneKind::Thread) {
        reaches.entry(lane_of(row).process).or_default().push((spans.start[row], spans.end[row]));
    }
    for reaches in reaches.values_mut() {
        reaches.sort_unstable();
        let mut latest = Logged::MIN;
        for (_, end) in reaches {
            latest = latest.max(*end);
            *end = latest;
        }
    }
    let is_enclosed = |row: usize| {
        let reaches = reaches.get(&lane_of(row).process).map_or(&[][..], Vec::as_slice);
        let begun = &reaches[..reaches.partition_point(|&(start, _)| start <= spans.start[row])];
        begun.last().is_some_and(|&(_, reach)| spans.end[row] <= reach)
    };

    let rows: Vec<usize> = work().filter(|&row| lane_of(row).is_async).collect();
    let mut is_work = vec![false; capture.kinds.len()];
    rows.iter().for_each(|&row| is_work[spans.label[row].index()] |= !is_enclosed(row));
    for row in rows {
        let label = capture.builder.spans.label[row];
        if !is_work[label.index()] {
            capture.builder.spans.label[row] = capture.relabel(label, SliceKind::Summary);
        }
    }
}
