//! The library as a Kokkos tool, which a program loads when `KOKKOS_TOOLS_LIBS` or the older
//! `KOKKOS_PROFILE_LIBRARY` names it.

use std::ffi::{CStr, c_void};

use perfloom_stamp::raw::{self, Name};

use crate::c_text::CText;

fn begin(text: &[u8], category: &'static [u8]) {
    raw::begin(Name::copied(text).in_category(category));
}

/// Kokkos calls both ends of a kernel on one thread, properly nested, so no id is needed.
macro_rules! kernels {
    ($($begin:ident, $end:ident, $category:literal;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $begin(name: CText, _device: u32, _id: *mut u64) {
            begin(name.bytes(), $category);
        }

        #[unsafe(no_mangle)]
        extern "C" fn $end(_id: u64) {
            raw::end();
        }
    )*};
}

kernels! {
    kokkosp_begin_parallel_for, kokkosp_end_parallel_for, b"kokkos-for";
    kokkosp_begin_parallel_reduce, kokkosp_end_parallel_reduce, b"kokkos-reduce";
    kokkosp_begin_parallel_scan, kokkosp_end_parallel_scan, b"kokkos-scan";
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_push_profile_region(name: CText) {
    begin(name.bytes(), b"kokkos-region");
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    raw::end();
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_profile_event(name: CText) {
    raw::mark(Name::copied(name.bytes()), b"");
}

/// `Kokkos_Profiling_SpaceHandle`: the name of a memory space.
#[repr(C)]
struct Space([u8; 64]);

impl Space {
    fn name(&self) -> &[u8] {
        CStr::from_bytes_until_nul(&self.0).map_or(&self.0, CStr::to_bytes)
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_begin_deep_copy(
    to_space: Space,
    to: CText,
    _to_address: *const c_void,
    from_space: Space,
    from: CText,
    _from_address: *const c_void,
    _bytes: u64,
) {
    let parts = [
        b"deep_copy ",
        from.bytes(),
        b" (",
        from_space.name(),
        b") to ",
        to.bytes(),
        b" (",
        to_space.name(),
        b")",
    ];
    begin(&parts.concat(), b"kokkos-copy");
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_deep_copy() {
    raw::end();
}
