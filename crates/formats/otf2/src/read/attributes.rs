//! The attribute list that comes before an event.

use perfloom_model::Value;

use super::archive::{Archive, AttributeKey};
use super::local_definitions::Mappings;
use crate::extensions::OwnAttribute;
use crate::wire::codes::mapping;
use crate::wire::fields::{Fields, TypedValue};

pub struct NamedValue<'a> {
    pub key: &'a str,
    pub value: Value<'a>,
}

/// The attributes of the next event.
#[derive(Default)]
pub struct Attributes<'a> {
    /// The bits of the value of each of [`OwnAttribute::ALL`].
    own: [Option<u64>; OwnAttribute::ALL.len()],
    pub named: Vec<NamedValue<'a>>,
    is_filled: bool,
}

impl<'a> Attributes<'a> {
    #[inline]
    pub fn own(&self, attribute: OwnAttribute) -> Option<u64> {
        self.own[attribute as usize]
    }

    #[inline]
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.is_filled) {
            self.own = Default::default();
            self.named.clear();
        }
    }

    /// Attributes that are not defined, and those that refer to definitions without a text, are left out.
    pub fn decode(&mut self, mut fields: Fields, archive: &'a Archive, mappings: &Mappings) -> Option<()> {
        self.is_filled = true;
        for _ in 0..fields.u32()? {
            let (attribute, value) =
                (mappings.global(mapping::ATTRIBUTE, fields.u32()?), fields.typed_value()?);
            match (archive.attribute_keys.get(&attribute), value) {
                (Some(&AttributeKey::Own(own)), TypedValue::Unsigned(number)) => {
                    self.own[own as usize] = Some(number)
                }
                (Some(&AttributeKey::Own(own)), TypedValue::Signed(number)) => {
                    self.own[own as usize] = Some(number.cast_unsigned());
                }
                (Some(&AttributeKey::Named(key)), _) => {
                    self.named
                        .extend(resolve(value, archive, mappings).map(|value| NamedValue { key, value }));
                }
                _ => {}
            }
        }
        Some(())
    }
}

fn resolve<'a>(value: TypedValue, archive: &'a Archive, mappings: &Mappings) -> Option<Value<'a>> {
    Some(match value {
        TypedValue::Unsigned(number) => Value::Unsigned(number),
        TypedValue::Signed(number) => Value::Int(number),
        TypedValue::Float(number) => Value::Float(number),
        TypedValue::String(local) => {
            Value::Text(archive.definitions.text(mappings.global(mapping::STRING, local)))
        }
        TypedValue::SourceCodeLocation(local) => {
            Value::Text(archive.places.get(&mappings.global(mapping::SOURCE_CODE_LOCATION, local))?)
        }
        TypedValue::OtherReference => return None,
    })
}
