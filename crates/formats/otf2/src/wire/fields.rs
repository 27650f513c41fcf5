//! Takes the fields of a record from its bytes. Every method gives `None` if the bytes do not hold one.

use super::codes::value_type;
use super::{ESCAPE, Ref};

/// A value that comes with its type: that of an attribute or a property.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TypedValue {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    String(Ref),
    SourceCodeLocation(Ref),
    /// A reference to some other kind of definition.
    OtherReference,
}

/// The bytes that are left of a record.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*array)
    }

    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// An integer that always takes eight bytes, as times do.
    #[inline]
    pub fn fixed_u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// A compressed integer: a byte with its size, and then that many of its low bytes.
    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        match self.u8()? {
            size @ 0..=8 => {
                let bytes = self.bytes(size.into())?;
                Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
            }
            ESCAPE => Some(u64::MAX),
            _ => None,
        }
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        match self.u64()? {
            u64::MAX => Some(u32::MAX),
            value => value.try_into().ok(),
        }
    }

    pub fn i64(&mut self) -> Option<i64> {
        self.u64().map(u64::cast_signed)
    }

    /// A text that ends with a zero byte.
    pub fn text(&mut self) -> Option<String> {
        let length = self.0.iter().position(|&byte| byte == 0)?;
        let with_zero = self.bytes(length + 1)?;
        Some(String::from_utf8_lossy(&with_zero[..length]).into_owned())
    }

    /// `count` items. Each takes at least a byte, so a false count ends with the record.
    pub fn list<T>(&mut self, count: u64, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..count).map(|_| item(self)).collect()
    }

    /// A type, and a value of that type.
    pub fn typed_value(&mut self) -> Option<TypedValue> {
        Some(match self.u8()? {
            value_type::UINT8 => TypedValue::Unsigned(self.u8()?.into()),
            value_type::UINT16 => TypedValue::Unsigned(u16::from_le_bytes(self.array()?).into()),
            value_type::UINT32 => TypedValue::Unsigned(self.u32()?.into()),
            value_type::UINT64 => TypedValue::Unsigned(self.u64()?),
            value_type::INT8 => TypedValue::Signed(self.u8()?.cast_signed().into()),
            value_type::INT16 => TypedValue::Signed(i16::from_le_bytes(self.array()?).into()),
            value_type::INT32 => TypedValue::Signed(self.u32()?.cast_signed().into()),
            value_type::INT64 => TypedValue::Signed(self.i64()?),
            value_type::FLOAT => TypedValue::Float(f32::from_le_bytes(self.array()?).into()),
            value_type::DOUBLE => TypedValue::Float(f64::from_le_bytes(self.array()?)),
            value_type::STRING => TypedValue::String(self.u32()?),
            value_type::SOURCE_CODE_LOCATION => TypedValue::SourceCodeLocation(self.u32()?),
            _ => self.u64().map(|_| TypedValue::OtherReference)?,
        })
    }
}

#[test]
fn integers_are_as_long_as_their_first_byte_says() {
    let mut fields = Fields(&[0, 2, 0x34, 0x12, 0xff, 5, 0, 0, 0, 0, 1, 9]);
    assert_eq!([fields.u32(), fields.u32(), fields.u32()], [Some(0), Some(0x1234), Some(u32::MAX)]);
    assert_eq!(fields.clone().u32(), None);
    assert_eq!([fields.u64(), fields.u64()], [Some(1 << 32), None]);
}
