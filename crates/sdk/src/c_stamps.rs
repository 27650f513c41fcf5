//! Spans, counters and stamps for C. `files/perfloom.h` documents each function.

use std::ffi::{CStr, c_int};

use perfloom_stamp::raw::{self, Name};

use crate::c_text::{CText, Handle};

#[unsafe(no_mangle)]
extern "C" fn perfloom_is_recording() -> c_int {
    perfloom_stamp::is_recording().into()
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_begin(name: CText) {
    #[cold]
    #[inline(never)]
    fn measured(name: CText) {
        raw::begin(Name::copied(name.bytes()));
    }
    if !raw::is_off() && raw::begin_again(name.address(), |text| name.is(text)).is_none() {
        measured(name);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn perfloom_begin_n(name: CText, length: usize) {
    // SAFETY: the header asks the caller for that many bytes.
    let name = unsafe { name.counted(length) };
    if !raw::is_off() {
        // As for every C name, a NUL ends it; `CText::is` relies on that.
        raw::begin(Name::copied(CStr::from_bytes_until_nul(name).map_or(name, CStr::to_bytes)));
    }
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_intern(name: CText) -> Handle {
    Handle::of(name.bytes())
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_begin_interned(name: Handle) {
    if !raw::is_off() {
        raw::begin(Name::lasting(name.bytes().unwrap_or_default()));
    }
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_end() {
    raw::end();
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_counter(name: CText, value: f64) {
    if !raw::is_off() {
        raw::counter(Name::copied(name.bytes()), value);
    }
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_stamp(name: CText, meta: CText) {
    if !raw::is_off() {
        raw::stamp(Name::copied(name.bytes()), meta.bytes());
    }
}
