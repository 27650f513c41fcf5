//! Spans, counters and stamps for C. `perfloom.h` documents each function.

use std::ffi::{CStr, c_int};

use super::c_text::CText;
use crate::events;
use crate::intern::Interned;
use crate::name::Name;

#[unsafe(no_mangle)]
extern "C" fn perfloom_is_recording() -> c_int {
    events::is_recording().into()
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_begin(name: CText) {
    #[cold]
    #[inline(never)]
    fn measured(name: CText) {
        events::begin(Name::copied(name.bytes()));
    }
    if !events::is_off() && events::begin_again(name.address(), |text| name.is(text)).is_none() {
        measured(name);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn perfloom_begin_n(name: CText, length: usize) {
    // SAFETY: the header asks the caller for that many bytes.
    let name = unsafe { name.counted(length) };
    if !events::is_off() {
        // As for every C name, a NUL ends it; `CText::is` relies on that.
        events::begin(Name::copied(CStr::from_bytes_until_nul(name).map_or(name, CStr::to_bytes)));
    }
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_intern(name: CText) -> Option<Interned> {
    Interned::of(name.bytes())
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_begin_interned(name: Option<Interned>) {
    if !events::is_off() {
        events::begin(Name::lasting(name.map(Interned::bytes).unwrap_or_default()));
    }
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_end() {
    events::end();
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_counter(name: CText, value: f64) {
    if !events::is_off() {
        events::counter(Name::copied(name.bytes()), value);
    }
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_stamp(name: CText, meta: CText) {
    if !events::is_off() {
        events::stamp(Name::copied(name.bytes()), meta.bytes());
    }
}
