//! Reading numbers from the front of a slice. `None` means that the slice is too short.

#[derive(Clone, Copy)]
pub struct Bytes<'a>(pub &'a [u8]);

macro_rules! numbers {
    ($($name:ident: $type:ty = $convert:ident;)*) => {$(
        #[inline]
        pub fn $name(&mut self) -> Option<$type> {
            self.array().map(<$type>::$convert)
        }
    )*};
}

impl<'a> Bytes<'a> {
    /// The bytes from `offset` on.
    pub fn at(bytes: &'a [u8], offset: u64) -> Option<Self> {
        bytes.get(usize::try_from(offset).ok()?..).map(Self)
    }

    #[inline]
    pub fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    /// `count` records of `size` bytes each. Nothing is allocated for a count that cannot be.
    pub fn records(
        &mut self,
        count: u64,
        size: u64,
    ) -> Option<impl ExactSizeIterator<Item = Self> + Clone + use<'a>> {
        let all = self.take(count.checked_mul(size).filter(|_| size > 0)?)?;
        Some(all.chunks_exact(usize::try_from(size).ok()?).map(Self))
    }

    numbers! {
        u8: u8 = from_be_bytes;
        be16: u16 = from_be_bytes;
        be32: u32 = from_be_bytes;
        be64: u64 = from_be_bytes;
        le16: u16 = from_le_bytes;
        le32: u32 = from_le_bytes;
        le64: u64 = from_le_bytes;
    }

    /// A big-endian length, then that much text.
    pub fn text(&mut self) -> Option<String> {
        let length = self.be32()?;
        Some(String::from_utf8_lossy(self.take(length.into())?).into_owned())
    }

    /// A count, then that many of what `one` reads. Each must take at least a byte.
    pub fn list<T>(&mut self, mut one: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.be32()?).map(|_| one(self)).collect()
    }
}
