//! Strings at the border with C.

use std::ffi::{CStr, c_char};

use arrayvec::ArrayVec;

use crate::name::NAME_LIMIT;

/// A C string that a caller passed, or null. It is valid for the length of the call.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct CText(*const c_char);

impl CText {
    /// Empty for null.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: a `CText` is made only by a C caller, whose contract is null or a terminated string.
        if self.0.is_null() { b"" } else { unsafe { CStr::from_ptr(self.0) }.to_bytes() }
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.addr()
    }

    /// Whether it is `text`, which holds no NUL, in one pass over both.
    #[inline]
    pub fn is(self, text: &[u8]) -> bool {
        // SAFETY: `strncmp` stops at this string's terminator and at the end of `text`. If they
        // agree and `text` has no NUL, this string is at least as long, so the next byte is its own.
        !self.0.is_null()
            && unsafe {
                libc::strncmp(self.0, text.as_ptr().cast(), text.len()) == 0 && *self.0.add(text.len()) == 0
            }
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.bytes())
    }

    /// The first `length` bytes, for languages whose strings have no terminator.
    ///
    /// # Safety
    /// That many bytes must be readable, unless this is null.
    #[inline]
    pub unsafe fn counted(&self, length: usize) -> &[u8] {
        // SAFETY: the caller says so.
        if self.0.is_null() { b"" } else { unsafe { std::slice::from_raw_parts(self.0.cast(), length) } }
    }
}

/// Copies `text` as `snprintf` would, and returns its whole length.
///
/// # Safety
/// `buffer` must have room for `size` bytes.
pub unsafe fn copy_out(text: &[u8], buffer: *mut c_char, size: usize) -> usize {
    if let Some(room) = size.checked_sub(1).filter(|_| !buffer.is_null()) {
        let length = text.len().min(room);
        // SAFETY: `length + 1` is at most `size`.
        unsafe {
            buffer.copy_from_nonoverlapping(text.as_ptr().cast(), length);
            buffer.add(length).write(0);
        }
    }
    text.len()
}

/// `parts` one after another, cut as every name is, without an allocation.
pub fn joined(parts: &[&[u8]]) -> ArrayVec<u8, NAME_LIMIT> {
    parts.iter().copied().flatten().copied().take(NAME_LIMIT).collect()
}
