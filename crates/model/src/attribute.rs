//! Typed values of span attributes and track facts, and how they are packed into columns.

use crate::builder::Builder;
use crate::codes::ValueKind;
use crate::ids::{SpanId, StrId, TrackId};
use crate::profile::Profile;
use crate::sort::equal_range;
use crate::tables::{Attribute, Fact};

/// The value of an attribute or fact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Text(&'a str),
    Int(i64),
    Unsigned(u64),
    Float(f64),
    Bytes(u64),
    /// A caption, and the span that it points to unless that was left out of the profile.
    Link(&'a str, Option<SpanId>),
}

impl<'a> Value<'a> {
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(number as f64),
            Self::Unsigned(number) | Self::Bytes(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::Text(_) | Self::Link(..) => None,
        }
    }

    pub fn as_text(self) -> Option<&'a str> {
        match self {
            Self::Text(text) | Self::Link(text, _) => Some(text),
            _ => None,
        }
    }

    #[inline]
    fn pack(self) -> (ValueKind, u64, &'a str, Option<SpanId>) {
        match self {
            Self::Text(text) => (ValueKind::TEXT, 0, text, None),
            Self::Int(number) => (ValueKind::INT, number as u64, "", None),
            Self::Unsigned(number) => (ValueKind::UNSIGNED, number, "", None),
            Self::Float(number) => (ValueKind::FLOAT, number.to_bits(), "", None),
            Self::Bytes(number) => (ValueKind::BYTES, number, "", None),
            Self::Link(text, span) => (ValueKind::LINK, 0, text, span),
        }
    }

    fn unpack(kind: ValueKind, number: u64, text: &'a str, link: Option<SpanId>) -> Self {
        match kind {
            ValueKind::INT => Self::Int(number as i64),
            ValueKind::UNSIGNED => Self::Unsigned(number),
            ValueKind::FLOAT => Self::Float(f64::from_bits(number)),
            ValueKind::BYTES => Self::Bytes(number),
            ValueKind::LINK => Self::Link(text, link),
            _ => Self::Text(text),
        }
    }
}

impl Builder {
    #[inline]
    pub fn attribute(&mut self, span: SpanId, key: StrId, value: Value) {
        let (kind, number, text, link) = value.pack();
        let text = self.intern(text);
        self.attributes.push(Attribute { span, key, kind, number, text, link: link.into() });
    }

    pub fn fact(&mut self, track: TrackId, key: &str, value: Value) {
        let (kind, number, text, _) = value.pack();
        let (key, text) = (self.intern(key), self.intern(text));
        self.facts.push(Fact { track, key, kind, number, text });
    }
}

impl Profile {
    pub fn attributes_of(&self, span: SpanId) -> impl Iterator<Item = (&str, Value<'_>)> {
        equal_range(&self.attributes.span, span).map(|row| {
            let Attribute { key, kind, number, text, link, .. } = self.attributes.get(row);
            (&self.strings[key], Value::unpack(kind, number, &self.strings[text], link.get()))
        })
    }

    /// The row of the first attribute of `span` that has this key.
    pub fn attribute_row(&self, span: SpanId, key: &str) -> Option<Attribute> {
        let mut rows = equal_range(&self.attributes.span, span).map(|row| self.attributes.get(row));
        rows.find(|attribute| &self.strings[attribute.key] == key)
    }

    /// What tells `span` from the other spans of its label, such as the number of a task.
    pub fn span_identifier(&self, span: SpanId) -> Option<Value<'_>> {
        let id_key = &self.strings[self.labels.id_key[self.spans.label[span]]];
        let (key, value) = self.attributes_of(span).next()?;
        (!id_key.is_empty() && key == id_key).then_some(value)
    }

    pub fn facts_of(&self, track: TrackId) -> impl Iterator<Item = (&str, Value<'_>)> {
        equal_range(&self.facts.track, track).map(|row| {
            let Fact { key, kind, number, text, .. } = self.facts.get(row);
            (&self.strings[key], Value::unpack(kind, number, &self.strings[text], None))
        })
    }

    pub fn fact(&self, track: TrackId, key: &str) -> Option<Value<'_>> {
        self.facts_of(track).find(|&(name, _)| name == key).map(|(_, value)| value)
    }

    /// The values of one fact on every shown track that has it.
    pub fn facts_named<'a>(&'a self, key: &'a str) -> impl Iterator<Item = (TrackId, Value<'a>)> {
        self.shown_tracks().filter_map(move |track| Some((track, self.fact(track, key)?)))
    }
}
