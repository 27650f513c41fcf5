//! The details of a span or a wait, worded for a person, with intervals on the shared clock.

use std::borrow::Cow;

use perfloom_model::*;

use crate::lifecycle::{self, Derived, Interval};
use crate::timeline::Timeline;
use crate::units::{bytes, duration};

#[derive(Clone, Debug, PartialEq)]
pub enum Worded<'a> {
    Text(Cow<'a, str>),
    Int(i64),
    Unsigned(u64),
    Bytes(u64),
    /// An interval runs backwards where clocks disagree.
    Interval(Nanos, Nanos),
    Link(Cow<'a, str>, SpanId),
}

/// Why a value deserves a look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Slow,
    VerySlow,
    Doubtful,
}

/// A key that repeats is a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Field<'a> {
    pub key: &'a str,
    pub value: Worded<'a>,
    pub tone: Tone,
}

/// A span's name, with what tells it from others of that name.
pub fn title(profile: &Profile, span: SpanId) -> Cow<'_, str> {
    let Label { name, variant, .. } = profile.labels.get(profile.spans.label[span]);
    let mut title = Cow::from(&profile.strings[name]);
    if variant != StrId::EMPTY {
        title = format!("{title} [{}]", &profile.strings[variant]).into();
    }
    match profile.span_identifier(span) {
        Some(Value::Unsigned(id)) => format!("{title} <{id}>").into(),
        Some(Value::Text(id)) => format!("{title} {id}").into(),
        Some(Value::Int(number)) => format!("{title} {number}").into(),
        _ => title,
    }
}

fn latency_tone(latency: Nanos) -> Tone {
    match latency {
        ..0 => Tone::Doubtful,
        0..100_000 => Tone::Plain,
        100_000..1_000_000 => Tone::Slow,
        _ => Tone::VerySlow,
    }
}

fn bandwidth_tone(bytes_per_second: f64) -> Tone {
    match bytes_per_second {
        1e10.. => Tone::Plain,
        1e9.. => Tone::Slow,
        _ => Tone::VerySlow,
    }
}

fn plain<'a>(key: &'a str, value: Worded<'a>) -> Field<'a> {
    Field { key, value, tone: Tone::Plain }
}

/// How a cause is worded before the name of its source.
fn cause_words(kind: EdgeKind) -> &'static str {
    match kind {
        EdgeKind::CREATION => "Created by",
        EdgeKind::COMPLETION => "Completion of",
        EdgeKind::LAUNCH => "Launched by",
        EdgeKind::TRIGGER => "User Event Trigger by",
        EdgeKind::POISON => "User Event Poisoned by",
        EdgeKind::MERGE => "Event Merger by",
        EdgeKind::QUEUE => "Completion Queue Non-Empty by",
        EdgeKind::BARRIER => "Barrier Arrival by",
        EdgeKind::HANDSHAKE => "External handshake",
        EdgeKind::RESERVATION => "Reservation Acquire by",
        EdgeKind::ALLOCATION => "Creation of an instance by",
        EdgeKind::DEFERRED_ALLOCATION => "Deferred allocation of",
        EdgeKind::REUSE => "Redistrict of an instance by",
        EdgeKind::DELETION => "Deletion of",
        EdgeKind::FREE_MEMORY => "Waited for memory to be freed",
        EdgeKind::EXTERNAL => "External Realm event from",
        EdgeKind::METADATA => "Waiting for meta data of",
        _ => "Unknown",
    }
}

/// A describer indexes each track that it is asked about, so keep one for many spans of a track.
pub struct Describer<'a> {
    timeline: Timeline<'a>,
}

impl<'a> Describer<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        Self { timeline: Timeline::new(profile) }
    }

    fn cause(&self, edge: Edge) -> (Worded<'a>, Tone) {
        let (profile, words) = (self.timeline.profile, cause_words(edge.kind));
        let value = match (edge.source.get(), &profile.strings[edge.note]) {
            (Some(source), _) => {
                let name = title(profile, source);
                let time = duration(profile.place(profile.edge_time(&edge)).max(0));
                let place = profile.track_name(profile.spans.track[source]);
                Worded::Link(format!("{words} {name} at {time} on {place}").into(), source)
            }
            (None, "") => Worded::Text(words.into()),
            (None, note) => Worded::Text(format!("{words}: {note}").into()),
        };
        let tone = match edge.kind {
            EdgeKind::UNKNOWN => Tone::Doubtful,
            EdgeKind::FREE_MEMORY => Tone::Slow,
            _ => Tone::Plain,
        };
        (value, tone)
    }

    fn word(&self, key: &'a str, derived: Derived) -> Field<'a> {
        let profile = self.timeline.profile;
        let at = |time| profile.place(time).max(0);
        let (value, tone) = match derived {
            Derived::Bytes(size) => (Worded::Bytes(size), Tone::Plain),
            Derived::BytesPerSecond(rate) => {
                (Worded::Text(format!("{}/s", bytes(rate)).into()), bandwidth_tone(rate))
            }
            Derived::Link(other) => (Worded::Link(title(profile, other), other), Tone::Plain),
            Derived::Cause(edge) => self.cause(edge),
            Derived::Deferral(Interval { from, to }) => (Worded::Interval(at(from), at(to)), Tone::Plain),
            Derived::Latency(Interval { from, to }) => {
                let (from, to) = (at(from), at(to));
                (Worded::Interval(from, to), latency_tone(to - from))
            }
        };
        Field { key, value, tone }
    }

    pub fn span(&self, span: SpanId) -> Vec<Field<'a>> {
        let profile = self.timeline.profile;
        let logged = profile.attributes_of(span).map(|(key, value)| {
            let value = match value {
                Value::Link(text, Some(other)) => Worded::Link(text.into(), other),
                Value::Text(text) | Value::Link(text, None) => Worded::Text(text.into()),
                Value::Int(number) => Worded::Int(number),
                Value::Unsigned(number) => Worded::Unsigned(number),
                Value::Bytes(number) => Worded::Bytes(number),
                Value::Float(number) => Worded::Text(number.to_string().into()),
            };
            plain(key, value)
        });
        let mut fields: Vec<Field> = logged.collect();
        lifecycle::of_span(&self.timeline, span, &mut |key, derived| fields.push(self.word(key, derived)));
        fields
    }

    /// Where a wait began, and what ended it.
    pub fn blocked(&self, wait: WaitId) -> Vec<Field<'a>> {
        let profile = self.timeline.profile;
        let Wait { span, ready, provenance, backtrace, .. } = profile.waits.get(wait);
        let texts = [("Provenance", provenance), ("Backtrace", backtrace)];
        let texts = texts.into_iter().filter(|&(_, text)| text != StrId::EMPTY);
        let mut fields: Vec<Field> =
            texts.map(|(key, text)| plain(key, Worded::Text(profile.strings[text].into()))).collect();
        let put = &mut |key, derived| fields.push(self.word(key, derived));
        lifecycle::of_cause(profile, span, Some(wait), Some(ready), put);
        fields
    }

    /// What held the track after a wait was over.
    pub fn queued(&self, wait: WaitId) -> Vec<Field<'a>> {
        let Wait { span, ready, end, .. } = self.timeline.profile.waits.get(wait);
        let mut fields = Vec::new();
        let put = &mut |key, derived| fields.push(self.word(key, derived));
        lifecycle::of_queue(&self.timeline, self.timeline.profile.spans.track[span], ready, end, put);
        fields
    }
}
