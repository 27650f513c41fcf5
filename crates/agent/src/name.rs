//! The names of events.

/// Longer names are cut.
pub const NAME_LIMIT: usize = 1 << 12;

/// The category of the program's own spans. It is a static, so that it has one address.
pub(crate) static SPAN: [u8; 4] = *b"span";

#[inline]
pub(crate) fn cut(text: &[u8], limit: usize) -> &[u8] {
    &text[..text.len().min(limit)]
}

#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub(crate) text: &'a [u8],
    /// Compared by address alone, so no category may be the start of another in memory.
    pub(crate) category: &'static [u8],
    /// The text never changes, so its address stands for it.
    pub(crate) is_lasting: bool,
}

impl<'a> Name<'a> {
    #[inline]
    pub fn copied(text: &'a [u8]) -> Self {
        Self { text: cut(text, NAME_LIMIT), category: &SPAN, is_lasting: false }
    }

    #[inline]
    pub fn lasting(text: &'static [u8]) -> Self {
        Self { is_lasting: true, ..Self::copied(text) }
    }

    #[inline]
    pub fn in_category(self, category: &'static [u8]) -> Self {
        Self { category: cut(category, NAME_LIMIT), ..self }
    }

    #[inline]
    pub(crate) fn bytes(self) -> usize {
        self.text.len() + self.category.len()
    }
}
