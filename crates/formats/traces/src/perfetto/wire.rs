//! Protobuf's wire format, borrowed. Generated structs would allocate several times for each event.

use std::borrow::Cow;

use prost::encoding::{decode_varint, encode_varint};

#[derive(Clone, Copy, Debug)]
pub enum Field<'a> {
    /// A varint, or the bits of a fixed-width number.
    Number(u64),
    Bytes(&'a [u8]),
}

impl<'a> Field<'a> {
    pub fn number(self) -> u64 {
        if let Self::Number(number) = self { number } else { 0 }
    }

    pub fn bytes(self) -> &'a [u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }

    pub fn text(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes())
    }

    pub fn fields(self) -> Fields<'a> {
        Fields::new(self.bytes())
    }

    /// The values of one piece of a repeated field, packed or not.
    pub fn repeated(self, is_fixed: bool) -> impl Iterator<Item = u64> {
        let mut packed = self.bytes();
        let unpack = move || match is_fixed {
            true => packed.split_off(..8)?.try_into().ok().map(u64::from_le_bytes),
            false if packed.is_empty() => None,
            false => decode_varint(&mut packed).ok(),
        };
        matches!(self, Self::Number(_)).then(|| self.number()).into_iter().chain(std::iter::from_fn(unpack))
    }
}

/// The fields of a message with their numbers, up to its end or the first that is broken.
#[derive(Clone)]
pub struct Fields<'a> {
    rest: &'a [u8],
    pub is_broken: bool,
}

impl<'a> Fields<'a> {
    pub fn new(message: &'a [u8]) -> Self {
        Self { rest: message, is_broken: false }
    }

    /// Every value of a field, in order.
    #[inline]
    pub fn values_of(&self, wanted: u32) -> impl Iterator<Item = Field<'a>> + use<'a> {
        self.clone().filter(move |&(number, _)| number == wanted).map(|(_, field)| field)
    }

    /// The last value of a field, which is the one that counts.
    pub fn get(&self, number: u32) -> Option<Field<'a>> {
        self.values_of(number).last()
    }

    pub fn number(&self, number: u32) -> Option<u64> {
        self.get(number).map(Field::number)
    }

    #[inline]
    fn decode(&mut self) -> Option<(u32, Field<'a>)> {
        let tag = decode_varint(&mut self.rest).ok()?;
        let field = match tag & 7 {
            0 => Field::Number(decode_varint(&mut self.rest).ok()?),
            1 => Field::Number(u64::from_le_bytes(self.rest.split_off(..8)?.try_into().ok()?)),
            2 => {
                let length = decode_varint(&mut self.rest).ok()?.try_into().ok()?;
                Field::Bytes(self.rest.split_off(..length)?)
            }
            5 => Field::Number(u32::from_le_bytes(self.rest.split_off(..4)?.try_into().ok()?).into()),
            _ => return None,
        };
        Some((u32::try_from(tag >> 3).ok().filter(|&number| number > 0)?, field))
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (u32, Field<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        let field = self.decode();
        if field.is_none() {
            self.rest = &[];
            self.is_broken = true;
        }
        field
    }
}

#[derive(Default)]
pub struct Encoder(pub Vec<u8>);

impl Encoder {
    #[inline]
    fn tag(&mut self, number: u32, wire_type: u64) {
        encode_varint(u64::from(number) << 3 | wire_type, &mut self.0);
    }

    #[inline]
    pub fn number(&mut self, number: u32, value: u64) -> &mut Self {
        self.tag(number, 0);
        encode_varint(value, &mut self.0);
        self
    }

    pub fn fixed(&mut self, number: u32, bits: u64) -> &mut Self {
        self.tag(number, 1);
        self.0.extend(bits.to_le_bytes());
        self
    }

    pub fn text(&mut self, number: u32, text: &str) -> &mut Self {
        self.message(number, |encoder| encoder.0.extend(text.as_bytes()))
    }

    /// The length is known only afterwards. One byte is kept for it, which is enough for most messages.
    pub fn message(&mut self, number: u32, fill: impl FnOnce(&mut Self)) -> &mut Self {
        self.tag(number, 2);
        self.0.push(0);
        let start = self.0.len();
        fill(self);
        match self.0.len() - start {
            length @ ..0x80 => self.0[start - 1] = length as u8,
            _ => self.put_long_length(start),
        }
        self
    }

    fn put_long_length(&mut self, start: usize) {
        let end = self.0.len();
        encode_varint((end - start) as u64, &mut self.0);
        self.0[start - 1] = self.0.remove(end);
        let further_bytes = self.0.len() - end;
        self.0[start..].rotate_right(further_bytes);
    }
}

#[test]
fn a_text_of_any_length_is_encoded_as_prost_does() {
    for length in [0, 1, 127, 128, 129, 16_383, 16_384, 3 << 20] {
        let text = String::from_iter(('a'..='z').cycle().take(length));
        let (mut ours, mut theirs) = (Encoder::default(), Vec::new());
        ours.text(20, &text);
        prost::encoding::string::encode(20, &text, &mut theirs);
        assert!(ours.0 == theirs, "{length}");
    }
}
