//! The ranges and marks of NVTX.

use foldhash::HashMap;
use perfloom_model::*;

use super::report::{GlobalId, Report};
use crate::capture::MarkDetails;
use crate::defects;
use crate::kinds::SliceKind;
use crate::sqlite::Database;

const TABLE: &str = "NVTX_EVENTS";
const CATEGORY: &str = "nvtx";

/// The values of `eventType`. Where there are two, the second is for events from a text file.
const MARKS: [i64; 2] = [34, 65];
const NESTED_RANGES: [i64; 2] = [59, 70];
const FREE_RANGES: [i64; 2] = [60, 71];
const THREAD_NAME: i64 = 39;
/// These name categories and domains, and are no events.
const DEFINITIONS: [i64; 7] = [33, 64, 72, 73, 74, 75, 76];

/// What PyTorch's `emit_nvtx` appends to a name. With it, each call of an operator would have a name of its own.
const APPENDIX_STARTS: [&str; 4] = [", seq = ", ", op_id = ", ", sizes = ", ", input_op_ids = "];

fn split_appendix(text: &str) -> (&str, &str) {
    let is_appendix = |at: &usize| APPENDIX_STARTS.iter().any(|start| text[*at..].starts_with(start));
    match text.match_indices(", ").map(|(at, _)| at).find(is_appendix) {
        Some(at) => (&text[..at], &text[at + 2..]),
        None => (text, ""),
    }
}

pub fn read(database: &mut Database, report: &mut Report) {
    let strings = report.strings.clone();
    // Telling a name's kind is slow, and most ranges repeat a few names.
    let mut labels: HashMap<String, LabelId> = HashMap::default();
    #[rustfmt::skip]
    let columns = [
        "eventType", "globalTid", "text", "textId", "start", "end",
        "uint64Value", "int64Value", "doubleValue", "uint32Value", "int32Value", "floatValue",
    ];
    database.rows(TABLE, columns, |[event_type, thread, text, text_id, start, end, payloads @ ..]| {
        let (event_type, thread, text) = (event_type.id(), GlobalId::of(thread), text.text());
        let text = if text.is_empty() { strings.of(text_id) } else { &text };
        if NESTED_RANGES.contains(&event_type) || FREE_RANGES.contains(&event_type) {
            let (name, appendix) = split_appendix(text);
            let label = labels.get(name).copied().unwrap_or_else(|| {
                let label =
                    report.capture.label_as(name, CATEGORY, Some(SliceKind::of(name, "user_annotation")));
                *labels.entry(name.to_owned()).or_insert(label)
            });
            // A range that may end on another thread says nothing of what its own thread does.
            let (lane, label) = match FREE_RANGES.contains(&event_type) {
                true => (
                    report.side_lane(thread, "NVTX ranges"),
                    report.capture.relabel(label, SliceKind::Summary),
                ),
                false => (report.thread(thread), label),
            };
            let Some(span) = report.span(lane, label, [start, end]) else { return };
            report.details(span, &["payload"; 6], &payloads);
            if report.capture.is_full && !appendix.is_empty() {
                report.capture.detail(span, "args", Value::Text(appendix));
            }
        } else if MARKS.contains(&event_type) {
            let Some(time) = start.time() else { return report.capture.losses.note(defects::BAD_RECORD) };
            let (lane, mut details) = (report.thread(thread), MarkDetails::default());
            payloads.iter().for_each(|payload| payload.with_value(|value| details.add("payload", value)));
            report.capture.mark(lane, text, time, &details);
        } else if event_type == THREAD_NAME {
            let lane = report.thread(thread);
            text.clone_into(&mut report.capture.lanes[lane.index()].name);
        } else if !DEFINITIONS.contains(&event_type) {
            report
                .capture
                .losses
                .add(defects::UNSUPPORTED, 1, || format!("first an NVTX event of type {event_type}"));
        }
    });
}

#[test]
fn only_pytorchs_appendix_is_taken_off_a_name() {
    assert_eq!(split_appendix("aten::mm, seq = 4, op_id = 9"), ("aten::mm", "seq = 4, op_id = 9"));
    assert_eq!(split_appendix("solve, step = 3"), ("solve, step = 3", ""));
}
