//! How one kind of record is laid out, and a view of a record through that layout.

use std::borrow::Cow;

use super::schema::{Field, RecordKind};
use crate::realm::REDUCE;

/// Numbers are read with one 8-byte load, so a record is followed by this many readable bytes.
pub const PADDING: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Unsigned(usize),
    Signed,
    Bool,
    /// Bytes up to a NUL.
    Text,
    /// This many times `max_dim` coordinates.
    Coordinates(usize),
    /// As many bytes as `uuid_size` says.
    Uuid,
    /// A number that is written only when `mode` says that the usage reduces.
    IfReducing(usize),
}

impl Encoding {
    fn fixed_size(self) -> Option<usize> {
        match self {
            Self::Unsigned(size) => Some(size),
            Self::Signed => Some(8),
            Self::Bool => Some(1),
            _ => None,
        }
    }
}

/// Where a field lies in the current record. An absent field has size 0 and reads as 0.
#[derive(Clone, Copy, Default)]
struct Slot {
    offset: u32,
    size: u32,
    mask: u64,
}

impl Slot {
    fn new(offset: usize, size: usize) -> Self {
        let mask = if size >= 8 { u64::MAX } else { (1 << (8 * size)) - 1 };
        Self { offset: offset as u32, size: size as u32, mask }
    }

    #[inline]
    fn number(self, bytes: &[u8]) -> u64 {
        bytes[self.offset as usize..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word)) & self.mask
    }

    fn bytes(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.offset as usize..][..self.size as usize]
    }
}

struct Declared {
    name: String,
    encoding: Encoding,
    field: Option<Field>,
    slot: Slot,
}

pub struct Layout {
    name: String,
    kind: RecordKind,
    declared: Vec<Declared>,
    slots: [Slot; Field::COUNT],
    /// Set if every record of this kind has the same size, so that the slots never move.
    fixed_size: Option<usize>,
}

impl Layout {
    pub fn new(name: &str, fields: impl IntoIterator<Item = (String, Encoding)>) -> Self {
        let declared = fields.into_iter().map(|(name, encoding)| Declared {
            field: Field::named(&name),
            name,
            encoding,
            slot: Slot::default(),
        });
        let mut layout = Self {
            name: name.to_owned(),
            kind: RecordKind::named(name),
            declared: declared.collect(),
            slots: [Slot::default(); Field::COUNT],
            fixed_size: None,
        };
        let sizes: Option<Vec<usize>> =
            layout.declared.iter().map(|field| field.encoding.fixed_size()).collect();
        if let Some(sizes) = sizes {
            let mut offset = 0;
            for (position, size) in sizes.into_iter().enumerate() {
                layout.place(position, offset, size);
                offset += size;
            }
            layout.fixed_size = Some(offset);
        }
        layout
    }

    fn place(&mut self, position: usize, offset: usize, size: usize) {
        let declared = &mut self.declared[position];
        declared.slot = Slot::new(offset, size);
        if let Some(field) = declared.field {
            self.slots[field as usize] = declared.slot;
        }
    }

    pub fn needs_max_dim(&self) -> bool {
        self.fixed_size.is_none()
            && self.declared.iter().any(|field| matches!(field.encoding, Encoding::Coordinates(_)))
    }

    /// The record at the start of `padded` and its size, or `None` if only a part of it is there.
    /// The last [`PADDING`] bytes of `padded` are not data.
    #[inline]
    pub fn decode<'a>(&'a mut self, padded: &'a [u8], max_dim: usize) -> Option<(Record<'a>, usize)> {
        let size = match self.fixed_size {
            Some(size) => size,
            None => self.measure(padded, max_dim)?,
        };
        Some((Record { layout: self, bytes: padded.get(..size + PADDING)? }, size))
    }

    fn measure(&mut self, padded: &[u8], max_dim: usize) -> Option<usize> {
        let data = &padded[..padded.len() - PADDING];
        self.slots[Field::UuidSize as usize] = Slot::default();
        self.slots[Field::Mode as usize] = Slot::default();
        let mut offset = 0;
        for position in 0..self.declared.len() {
            let earlier = |field: Field| self.slots[field as usize].number(padded);
            let (size, terminator) = match self.declared[position].encoding {
                Encoding::Text => (memchr::memchr(0, &data[offset..])?, 1),
                Encoding::Coordinates(sets) => (sets * max_dim * 8, 0),
                Encoding::Uuid => (earlier(Field::UuidSize) as u32 as usize, 0),
                Encoding::IfReducing(size) => (if earlier(Field::Mode) == REDUCE { size } else { 0 }, 0),
                fixed => (fixed.fixed_size()?, 0),
            };
            data.get(..offset + size)?;
            self.place(position, offset, size);
            offset += size + terminator;
        }
        Some(offset)
    }
}

/// One field of a record, whether or not perfloom interprets it.
pub struct FieldValue<'a> {
    pub name: &'a str,
    pub encoding: Encoding,
    /// The first eight of `bytes`, read as a number.
    pub number: u64,
    pub bytes: &'a [u8],
}

/// One record. Fields that its version lacks read as 0 or as empty.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    layout: &'a Layout,
    bytes: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline]
    pub fn kind(self) -> RecordKind {
        self.layout.kind
    }

    /// The kind's name in the log's header.
    pub fn name(self) -> &'a str {
        &self.layout.name
    }

    #[inline]
    pub fn get(self, field: Field) -> u64 {
        self.layout.slots[field as usize].number(self.bytes)
    }

    /// A field that is 32 bits wide in every version.
    #[inline]
    pub fn get_u32(self, field: Field) -> u32 {
        self.get(field) as u32
    }

    #[inline]
    pub fn flag(self, field: Field) -> bool {
        self.get(field) != 0
    }

    #[inline]
    pub fn has(self, field: Field) -> bool {
        self.layout.slots[field as usize].size > 0
    }

    pub fn is_text(self, field: Field) -> bool {
        let mut declared = self.layout.declared.iter();
        declared.any(|declared| declared.field == Some(field) && declared.encoding == Encoding::Text)
    }

    pub fn text(self, field: Field) -> Cow<'a, str> {
        String::from_utf8_lossy(self.layout.slots[field as usize].bytes(self.bytes))
    }

    pub fn coordinates(self, field: Field) -> Vec<i64> {
        let words = self.layout.slots[field as usize].bytes(self.bytes).as_chunks().0;
        words.iter().map(|&word| i64::from_le_bytes(word)).collect()
    }

    /// Every declared field in wire order.
    pub fn fields(self) -> impl Iterator<Item = FieldValue<'a>> {
        self.layout.declared.iter().map(move |Declared { name, encoding, slot, .. }| FieldValue {
            name,
            encoding: *encoding,
            number: slot.number(self.bytes),
            bytes: slot.bytes(self.bytes),
        })
    }
}
