//! How each type of field is written.

/// Where bytes are written.
pub trait Sink {
    fn put_bytes(&mut self, bytes: &[u8]);
}

impl Sink for Vec<u8> {
    #[inline]
    fn put_bytes(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// It only counts the bytes.
#[derive(Default)]
pub struct Length(pub usize);

impl Sink for Length {
    #[inline]
    fn put_bytes(&mut self, bytes: &[u8]) {
        self.0 += bytes.len();
    }
}

pub trait Wire<'a>: Sized {
    fn put(&self, out: &mut impl Sink);
    fn take(bytes: &mut &'a [u8]) -> Option<Self>;
}

/// Seven bits a byte, low bits first.
impl Wire<'_> for u64 {
    #[inline]
    fn put(&self, out: &mut impl Sink) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.put_bytes(&[rest as u8 | 0x80]);
            rest >>= 7;
        }
        out.put_bytes(&[rest as u8]);
    }

    #[inline]
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *bytes.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

macro_rules! little_endian {
    ($($number:ty),*) => {$(
        impl Wire<'_> for $number {
            #[inline]
            fn put(&self, out: &mut impl Sink) {
                out.put_bytes(&self.to_le_bytes());
            }

            #[inline]
            fn take(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self::from_le_bytes(bytes.split_off(..size_of::<Self>())?.try_into().ok()?))
            }
        }
    )*};
}
little_endian!(u8, u32, f64);

/// A length, then that many bytes. Text need not be UTF-8.
impl<'a> Wire<'a> for &'a [u8] {
    #[inline]
    fn put(&self, out: &mut impl Sink) {
        (self.len() as u64).put(out);
        out.put_bytes(self);
    }

    #[inline]
    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let length = usize::try_from(u64::take(bytes)?).ok()?;
        bytes.split_off(..length)
    }
}
