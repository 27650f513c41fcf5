//! Interned text: each distinct string is stored once and named by a [`StrId`].

use std::hash::BuildHasher;
use std::ops::Index;

use arrow_array::builder::{ArrayBuilder, LargeStringBuilder};
use arrow_array::{Array, LargeStringArray};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::ids::{Id, StrId, TooManyRows};

/// All the text of a profile.
#[derive(Clone)]
pub struct Strings(pub(crate) LargeStringArray);

impl Strings {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Every text with its id.
    pub fn iter(&self) -> impl Iterator<Item = (&str, StrId)> {
        (0..self.len()).map(|index| (self.0.value(index), StrId::new(index)))
    }

    /// The length of the longest text, in bytes.
    pub fn longest(&self) -> usize {
        self.0.offsets().lengths().max().unwrap_or(0)
    }
}

/// Only the empty string.
impl Default for Strings {
    fn default() -> Self {
        Interner::default().finish()
    }
}

impl Index<StrId> for Strings {
    type Output = str;

    #[inline]
    fn index(&self, id: StrId) -> &str {
        self.0.value(id.index())
    }
}

/// Texts on their way into a finished profile. They are not compared with those that it has.
pub(crate) struct NewStrings {
    first: usize,
    texts: Vec<String>,
    ids: HashMap<String, StrId>,
}

impl NewStrings {
    pub fn after(strings: &Strings) -> Self {
        Self { first: strings.len(), texts: Vec::new(), ids: HashMap::default() }
    }

    /// The id that `text` will have.
    pub fn add(&mut self, text: &str) -> StrId {
        if text.is_empty() {
            return StrId::EMPTY;
        }
        if let Some(&id) = self.ids.get(text) {
            return id;
        }
        let id = StrId::new(self.first + self.texts.len());
        self.texts.push(text.to_owned());
        self.ids.insert(text.to_owned(), id);
        id
    }

    /// `strings` must be those that these were made to follow.
    pub fn append_to(self, strings: &mut Strings) -> Result<(), TooManyRows> {
        TooManyRows::check("strings", (self.first + self.texts.len()) as u64)?;
        if !self.texts.is_empty() {
            let mut all = LargeStringBuilder::new();
            all.extend(strings.0.iter());
            all.extend(self.texts.iter().map(Some));
            strings.0 = all.finish();
        }
        Ok(())
    }
}

pub(crate) struct Interner {
    texts: LargeStringBuilder,
    index: HashTable<StrId>,
    hasher: RandomState,
}

#[inline]
fn bytes_of(texts: &LargeStringBuilder, id: StrId) -> &[u8] {
    let offsets = texts.offsets_slice();
    &texts.values_slice()[offsets[id.index()] as usize..offsets[id.index() + 1] as usize]
}

/// Most texts are too short to repay a call of `memcmp`. The first and last few bytes of such a text
/// are all of it.
#[inline]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        length if length != b.len() => false,
        4..8 => a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk(),
        8..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        _ => a == b,
    }
}

impl Interner {
    #[inline]
    pub fn intern(&mut self, text: &str) -> StrId {
        let Self { texts, index, hasher } = self;
        let hash = hasher.hash_one(text.as_bytes());
        if let Some(&id) = index.find(hash, |&id| is_same(bytes_of(texts, id), text.as_bytes())) {
            return id;
        }
        let id = StrId::new(texts.len());
        texts.append_value(text);
        index.insert_unique(hash, id, |&id| hasher.hash_one(bytes_of(texts, id)));
        id
    }

    pub fn len(&self) -> usize {
        self.texts.len()
    }

    pub fn bytes(&self, id: StrId) -> &[u8] {
        bytes_of(&self.texts, id)
    }

    pub fn texts(&self) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
        (0..self.texts.len()).map(|id| String::from_utf8_lossy(self.bytes(StrId::new(id))))
    }

    pub fn finish(mut self) -> Strings {
        Strings(self.texts.finish())
    }
}

impl Default for Interner {
    fn default() -> Self {
        let mut interner = Self {
            texts: LargeStringBuilder::new(),
            index: HashTable::new(),
            hasher: RandomState::default(),
        };
        interner.intern("");
        interner
    }
}
