//! Puts together the fields of a record that is to be written.

use super::ESCAPE;
use super::codes::value_type;
use super::fields::TypedValue;

/// A record's kind and fields. One value is used again for record after record, to spare allocations.
#[derive(Default)]
pub struct Record {
    pub kind: u8,
    pub fields: Vec<u8>,
}

impl Record {
    /// Forgets the last record, and begins one of `kind`.
    #[inline]
    pub fn begin(&mut self, kind: u8) -> &mut Self {
        self.kind = kind;
        self.fields.clear();
        self
    }

    #[inline]
    pub fn u8(&mut self, value: u8) -> &mut Self {
        self.fields.push(value);
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.fields.extend_from_slice(bytes);
        self
    }

    #[inline]
    pub fn u32(&mut self, value: u32) -> &mut Self {
        if value == u32::MAX { self.u8(ESCAPE) } else { self.low_bytes(value.into()) }
    }

    #[inline]
    pub fn u64(&mut self, value: u64) -> &mut Self {
        if value == u64::MAX { self.u8(ESCAPE) } else { self.low_bytes(value) }
    }

    pub fn i64(&mut self, value: i64) -> &mut Self {
        self.low_bytes(value.cast_unsigned())
    }

    #[inline]
    fn low_bytes(&mut self, value: u64) -> &mut Self {
        let size = 8 - value.leading_zeros() as usize / 8;
        self.u8(size as u8).bytes(&value.to_le_bytes()[..size])
    }

    /// A zero byte ends a text, so one inside it becomes a space.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.fields.extend(text.bytes().map(|byte| if byte == 0 { b' ' } else { byte }));
        self.u8(0)
    }

    pub fn typed_value(&mut self, value: TypedValue) -> &mut Self {
        match value {
            TypedValue::Unsigned(number) => self.u8(value_type::UINT64).u64(number),
            TypedValue::Signed(number) => self.u8(value_type::INT64).i64(number),
            TypedValue::Float(number) => self.u8(value_type::DOUBLE).bytes(&number.to_le_bytes()),
            TypedValue::String(string) => self.u8(value_type::STRING).u32(string),
            TypedValue::SourceCodeLocation(place) => self.u8(value_type::SOURCE_CODE_LOCATION).u32(place),
            TypedValue::OtherReference => self.u8(value_type::STRING).u8(ESCAPE),
        }
    }

    /// Appends the record as a file holds it.
    #[inline]
    pub fn append_to(&self, bytes: &mut Vec<u8>, has_length: bool) {
        bytes.push(self.kind);
        match u8::try_from(self.fields.len()) {
            _ if !has_length => {}
            Ok(length) if length != ESCAPE => bytes.push(length),
            _ => {
                bytes.push(ESCAPE);
                bytes.extend_from_slice(&(self.fields.len() as u64).to_le_bytes());
            }
        }
        bytes.extend_from_slice(&self.fields);
    }
}
