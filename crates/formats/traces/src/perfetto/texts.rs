//! The interned texts of a sequence, and a bound on the work that references to them cause.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use foldhash::HashMap;
use perfloom_model::{LabelId, Losses, limits};

use super::fields::interned;
use super::wire::{Field, Fields};

/// A text of up to this length may be used any number of times. A longer one is cut to it beyond the limit.
const SHORT_BYTES: usize = 256;

/// Looking a text up takes a hash and a comparison, which cost less than a copy that is kept.
const LOOKED_UP_BYTES_PER_COPIED_BYTE: usize = 16;

/// What is done with a text.
#[derive(Clone, Copy)]
pub enum Use {
    LookUp,
    /// It becomes part of another text.
    Copy,
}

#[derive(Default)]
pub struct Texts {
    /// By the field of their table and their id.
    texts: HashMap<(u32, u64), String>,
    /// The labels of long names, by the name's id and the category.
    labels: RefCell<HashMap<(u64, String), LabelId>>,
    /// How many more bytes of long texts may be copied.
    allowance: Cell<usize>,
    cut_count: Cell<u64>,
}

impl Texts {
    /// Forgets the texts, and keeps the allowance.
    pub fn clear(&mut self) {
        *self = Self { allowance: self.allowance.clone(), ..Self::default() };
    }

    /// Raises the allowance for a packet of `bytes`.
    pub fn earn(&mut self, bytes: usize) {
        let allowance = self.allowance.get_mut();
        *allowance = allowance.saturating_add(bytes * limits::INTERNED_TEXT.most);
    }

    pub fn intern(&mut self, tables: Fields) {
        for (table, entry) in tables.map(|(table, entry)| (table, entry.fields())) {
            if matches!(table, interned::CATEGORIES | interned::NAMES | interned::KEYS | interned::TEXTS) {
                let text = entry.get(interned::TEXT).map(Field::text).unwrap_or_default();
                let id = entry.number(interned::ID).unwrap_or(0);
                if self.texts.insert((table, id), text.into_owned()).is_some() {
                    self.labels.take();
                }
            }
        }
    }

    #[inline]
    pub fn get(&self, table: u32, id: u64) -> Cow<'_, str> {
        self.texts.get(&(table, id)).map_or_else(|| format!("unknown name {id}").into(), Cow::from)
    }

    /// As much of `text` as the allowance still pays for.
    #[inline]
    pub fn afford<'a>(&self, text: &'a str, how: Use) -> &'a str {
        if text.len() <= SHORT_BYTES {
            return text;
        }
        let cost = match how {
            Use::LookUp => text.len() / LOOKED_UP_BYTES_PER_COPIED_BYTE,
            Use::Copy => text.len(),
        };
        if let Some(left) = self.allowance.get().checked_sub(cost) {
            self.allowance.set(left);
            return text;
        }
        self.cut_count.set(self.cut_count.get() + 1);
        (0..=SHORT_BYTES).rev().find_map(|end| text.get(..end)).unwrap_or_default()
    }

    /// The label that `find` gives for a name and a category. A long interned name is looked up only once.
    #[inline]
    pub fn label(
        &self,
        (name, name_id): (&str, Option<u64>),
        category: &str,
        find: impl FnOnce(&str, &str) -> LabelId,
    ) -> LabelId {
        let category = self.afford(category, Use::LookUp);
        let find = || find(self.afford(name, Use::LookUp), category);
        match name_id.filter(|_| name.len() > SHORT_BYTES) {
            Some(id) => *self.labels.borrow_mut().entry((id, category.to_owned())).or_insert_with(find),
            None => find(),
        }
    }

    /// Counts the texts that were cut since the last call.
    #[inline]
    pub fn report(&self, losses: &mut Losses) {
        (0..self.cut_count.take()).for_each(|_| losses.beyond(limits::INTERNED_TEXT));
    }
}
