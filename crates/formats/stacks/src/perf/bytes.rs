//! Taking little-endian fields from the front of a record.

#[derive(Clone, Copy)]
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    pub fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    /// The bytes of `count` items.
    pub fn array(&mut self, count: u64, item_bytes: u64) -> Option<&'a [u8]> {
        self.take(count.checked_mul(item_bytes)?)
    }

    pub fn u64(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.take(8)?.try_into().ok()?))
    }

    pub fn u32(&mut self) -> Option<u32> {
        Some(u32::from_le_bytes(self.take(4)?.try_into().ok()?))
    }

    /// A field that is there only on a condition, and otherwise counts as 0.
    pub fn u64_if(&mut self, is_there: bool) -> Option<u64> {
        if is_there { self.u64() } else { Some(0) }
    }

    /// What is left, up to its first NUL.
    pub fn text(self) -> String {
        String::from_utf8_lossy(self.0.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
    }

    /// A text with its padded length in front.
    pub fn counted_text(&mut self) -> Option<String> {
        let length = self.u32()?;
        Some(Bytes(self.take(length.into())?).text())
    }
}

pub fn words(bytes: &[u8]) -> impl DoubleEndedIterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}
