//! The details of each span: those that its reader gave, and those that follow from the model.

use std::borrow::Cow;

use arrow_array::RecordBatch;
use perfloom_model::*;

use crate::lifecycle::{self, Derived, Interval};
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

/// Latencies are as the input states them, before its clocks are corrected.
fn details<'a>(timeline: &Timeline<'a>, span: SpanId) -> Vec<Detail<'a>> {
    let (profile, mut rows) = (timeline.profile, Vec::new());
    let label = profile.spans.label[span];
    let mut put = |key, value, unit| rows.push(Detail { span, key, value, unit });

    if profile.labels.variant[label] != StrId::EMPTY {
        put("Variant", Value::Text(&profile.strings[profile.labels.variant[label]]), "");
    }
    for (key, value) in profile.attributes_of(span) {
        put(key, value, if matches!(value, Value::Bytes(_)) { "bytes" } else { "" });
    }
    lifecycle::of_span(timeline, span, &mut |key, derived| match derived {
        Derived::Bytes(bytes) => put(key, Value::Bytes(bytes), "bytes"),
        Derived::BytesPerSecond(rate) => put(key, Value::Float(rate.round()), "bytes/s"),
        Derived::Link(other) => put(key, Value::Link(profile.span_name(other), Some(other)), ""),
        Derived::Cause(edge) => put(key, Value::Link(edge.kind.name(), edge.source.get()), ""),
        Derived::Deferral(Interval { from, to }) | Derived::Latency(Interval { from, to }) => {
            put(key, Value::Int(profile.stated_duration(from, to)), "ns")
        }
    });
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
