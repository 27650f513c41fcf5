//! The agent as a Kokkos tool, which a program loads when `KOKKOS_TOOLS_LIBS` or the older
//! `KOKKOS_PROFILE_LIBRARY` names it.

use std::ffi::{CStr, c_void};

use super::c_text::{CText, joined};
use crate::details::{Argument, Details, Value};
use crate::events::{self, Event};
use crate::name::Name;

/// Kokkos aborts if its two variables differ. `record` has set one, and a script may since have set the other.
#[cfg(feature = "preload")]
#[used]
#[unsafe(link_section = ".init_array")]
static GIVE_WAY_TO_THE_JOBS_TOOL: extern "C" fn() = {
    extern "C" fn give_way() {
        use perfloom_recording_codec::{host, timer_ring};
        let names = [c"KOKKOS_TOOLS_LIBS", c"KOKKOS_PROFILE_LIBRARY"];
        let [Some(new), Some(old)] = names.map(|name| host::variable(name.to_str().ok()?)?.to_str()) else {
            return;
        };
        for (name, value) in names.into_iter().zip([new, old]) {
            if new != old && value.contains(timer_ring::LIBRARY_NAME) {
                // SAFETY: the name ends in NUL, and the program has not yet begun to read its environment.
                unsafe { libc::unsetenv(name.as_ptr()) };
            }
        }
    }
    give_way
};

/// The start of `Kokkos_Tools_ToolSettings`.
#[repr(C)]
struct ToolSettings {
    requires_global_fencing: bool,
}

/// Unless a tool declines, Kokkos waits for the device before and after every kernel, which changes how
/// the job runs.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_request_tool_settings(_count: u32, settings: Option<&mut ToolSettings>) {
    if let Some(settings) = settings {
        settings.requires_global_fencing = false;
    }
}

fn begin(text: &[u8], category: &'static [u8]) {
    events::begin(Name::copied(text).in_category(category));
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
            events::end();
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
    events::end();
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_profile_event(name: CText) {
    events::mark(Name::copied(name.bytes()), &Details::NONE);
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
    bytes: u64,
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
    let (text, arguments) = (joined(&parts), [Argument { key: "bytes", value: Value::Bytes(bytes) }]);
    let name = Name::copied(&text).in_category(b"kokkos-copy");
    events::record(Event::Begin(name), &Details { arguments: &arguments, ..Details::NONE });
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_deep_copy() {
    events::end();
}
