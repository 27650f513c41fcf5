//! Numbers the strings, regions and attributes. OTF2's tools expect the numbers of each kind to have no gaps.

use foldhash::HashMap;
use perfloom_model::{Id, LabelId, Profile, Value};

use crate::extensions::OwnAttribute;
use crate::wire::codes::value_type;
use crate::wire::fields::TypedValue;
use crate::wire::{Ref, UNDEFINED};

/// Only the strings that are used get a number, so an export says nothing of what was left out of it.
#[derive(Default)]
pub struct Strings {
    pub texts: Vec<String>,
    numbers: HashMap<String, Ref>,
}

impl Strings {
    pub fn add(&mut self, text: &str) -> Ref {
        if let Some(&known) = self.numbers.get(text) {
            return known;
        }
        let number = self.texts.len() as Ref;
        self.texts.push(text.to_owned());
        self.numbers.insert(text.to_owned(), number);
        number
    }
}

/// An attribute's definition. One key may have values of several types, and then has one for each.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Attribute<'a> {
    pub key: &'a str,
    pub value_type: u8,
}

impl<'a> Attribute<'a> {
    fn of(key: &'a str, value: Value) -> Self {
        let value_type = match value {
            Value::Text(_) | Value::Link(..) => value_type::STRING,
            Value::Int(_) => value_type::INT64,
            Value::Unsigned(_) | Value::Bytes(_) => value_type::UINT64,
            Value::Float(_) => value_type::DOUBLE,
        };
        Self { key, value_type }
    }
}

/// One entry of an event's attribute list.
#[derive(Clone, Copy)]
pub struct AttributeValue {
    pub attribute: Ref,
    pub value: TypedValue,
}

/// All that events refer to by number, apart from communicators and metrics.
pub struct Names<'a> {
    pub strings: Strings,
    /// The label of each region.
    pub regions: Vec<LabelId>,
    region_of_label: Vec<Ref>,
    pub attributes: Vec<Attribute<'a>>,
    attribute_numbers: HashMap<Attribute<'a>, Ref>,
}

impl<'a> Names<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let own = |own: OwnAttribute| {
            let value_type = if own.is_duration() { value_type::INT64 } else { value_type::UINT64 };
            Attribute { key: own.name(), value_type }
        };
        let mut names = Self {
            strings: Strings::default(),
            regions: Vec::new(),
            region_of_label: vec![UNDEFINED; profile.labels.len()],
            attributes: OwnAttribute::ALL.map(own).into(),
            attribute_numbers: HashMap::default(),
        };
        // By custom, the first string is the empty one.
        names.strings.add("");
        for span in profile.shown_spans() {
            let label = profile.spans.label[span];
            if names.region_of_label[label.index()] == UNDEFINED {
                names.region_of_label[label.index()] = names.regions.len() as Ref;
                names.regions.push(label);
            }
            for (key, value) in profile.attributes_of(span) {
                names.add_attribute(key, value);
            }
        }
        names
    }

    fn add_attribute(&mut self, key: &'a str, value: Value) {
        let attribute = Attribute::of(key, value);
        self.attribute_numbers.entry(attribute).or_insert_with(|| {
            self.attributes.push(attribute);
            self.attributes.len() as Ref - 1
        });
        if let Some(text) = value.as_text() {
            self.strings.add(text);
        }
    }

    #[inline]
    pub fn region(&self, label: LabelId) -> Ref {
        self.region_of_label[label.index()]
    }

    /// `key` and `value` must be those of an attribute of a shown span.
    pub fn attribute_value(&self, key: &'a str, value: Value) -> AttributeValue {
        let attribute = self.attribute_numbers[&Attribute::of(key, value)];
        let value = match value {
            Value::Text(text) | Value::Link(text, _) => TypedValue::String(self.strings.numbers[text]),
            Value::Int(number) => TypedValue::Signed(number),
            Value::Unsigned(number) | Value::Bytes(number) => TypedValue::Unsigned(number),
            Value::Float(number) => TypedValue::Float(number),
        };
        AttributeValue { attribute, value }
    }
}
