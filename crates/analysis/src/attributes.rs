//! The details of each span: those that its reader gave, and those that follow from the model.

use std::borrow::Cow;

use arrow_array::RecordBatch;
use perfloom_model::*;

use crate::causes;
use crate::table::{Batches, Table, in_batches};
use crate::timeline::Timeline;

/// A value as text, with numbers plain.
pub fn plain(value: Value<'_>) -> Cow<'_, str> {
    match value {
        Value::Text(text) | Value::Link(text, _) => text.into(),
        Value::Int(number) => number.to_string().into(),
        Value::Unsigned(number) | Value::Bytes(number) => number.to_string().into(),
        Value::Float(number) => number.to_string().into(),
    }
}

struct Detail<'a> {
    span: SpanId,
    key: &'a str,
    value: Value<'a>,
    unit: &'static str,
}

/// Latencies are as logged.
fn details<'a>(timeline: &Timeline<'a>, span: SpanId) -> Vec<Detail<'a>> {
    let (profile, mut rows) = (timeline.profile, Vec::new());
    let Span { track, label, start, end, parent, .. } = profile.spans.get(span);
    let mut put = |key, value, unit| rows.push(Detail { span, key, value, unit });
    let link = |other: SpanId| Value::Link(profile.span_name(other), Some(other));

    if profile.labels.variant[label] != StrId::EMPTY {
        put("Variant", Value::Text(&profile.strings[profile.labels.variant[label]]), "");
    }
    for (key, value) in profile.attributes_of(span) {
        put(key, value, if matches!(value, Value::Bytes(_)) { "bytes" } else { "" });
    }
    if let Some(bytes) = profile.size_of(span) {
        put("Size", Value::Bytes(bytes), "bytes");
        if profile.labels.role[label] == Role::TRANSFER && end > start {
            put(
                "Effective Bandwidth",
                Value::Float((bytes as f64 * 1e9 / (end - start) as f64).round()),
                "bytes/s",
            );
        }
    }
    let source_of = |kind| profile.edges_into(span, None).find(|edge| edge.kind == kind)?.source.get();
    if let Some(caller) = parent.get().or_else(|| source_of(EdgeKind::LAUNCH)) {
        put("Caller", link(caller), "");
    }
    if let Some(creator) = source_of(EdgeKind::CREATION) {
        put("Creator", link(creator), "");
    }
    let launch = profile.launch_of(span);
    if let Some(cause) = causes::of(profile, span, None) {
        put("Critical Path", Value::Link(cause.kind.name(), cause.source.get()), "");
        if let Some(launch) = launch.filter(|_| !matches!(cause.kind, EdgeKind::CREATION | EdgeKind::UNKNOWN))
        {
            put("Triggering Latency", Value::Int(launch.ready - cause.time), "ns");
        }
    }
    if let Some(message) = profile.message_of(span) {
        put("Message Latency", Value::Int(message.received - message.sent), "ns");
    }
    if let Some(Launch { created, ready, .. }) = launch {
        put("Deferred", Value::Int(ready - created), "ns");
        if profile.labels.role[label] != Role::ALLOCATION {
            put("Delayed", Value::Int(start - ready), "ns");
        }
        if let Some(previous) = timeline.queued_behind(track, ready, start) {
            put("Previous Executing", link(previous.span), "");
            put("Scheduling Overhead", Value::Int(start - previous.end), "ns");
        }
    }
    rows
}

pub fn batches(profile: &Profile, most: usize) -> Batches<'_> {
    let timeline = Timeline::new(profile);
    in_batches(profile.shown_spans().flat_map(move |span| details(&timeline, span)), most, columns)
}

fn columns(rows: &[Detail]) -> RecordBatch {
    Table::of(rows)
        .id("span", |row| row.span)
        .text("key", |row| row.key)
        .text("value", |row| plain(row.value))
        .text("unit", |row| row.unit)
        .int(
            "link",
            |row| if let Value::Link(_, span) = row.value { Maybe::from(span) } else { Maybe::none() },
        )
        .finish()
}
