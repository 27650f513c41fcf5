//! Keeping the recorder's picture of the process right when a library is unloaded, and another may take its
//! place. Perf events report that by themselves.
//!
//! `dlopen` is left alone, as it would search by our paths in place of its caller's.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering};

use perfloom_recording_codec::timer_ring::{Message, Timing, kind};

use super::{connection, real};
use crate::system::keeping_errno;
use crate::thread::guarded;

/// When a library was last unloaded. Since then, mappings have only been added.
static LAST_UNLOADING: AtomicU64 = AtomicU64::new(0);

/// Call it once the recorder has been told of the process.
pub fn start_afresh() {
    LAST_UNLOADING.store(perfloom_recording_codec::host::monotonic_ns(), Ordering::Relaxed);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    let ring = connection::ring().filter(|_| connection::timing() == Timing::Always);
    if let Some(ring) = ring {
        // The mappings are dated back, so that they come before the samples that the recorder has yet to read.
        let mappings =
            Message { time: LAST_UNLOADING.load(Ordering::Relaxed), ..connection::message(kind::MAPPED, 0) };
        guarded(|| keeping_errno(|| ring.send(mappings, connection::copy_maps)));
    }
    // SAFETY: the caller's contract is the same.
    let result = unsafe { real::dlclose(handle) };
    #[cfg(target_env = "gnu")]
    crate::loaded::note_unloading();
    if let Some(ring) = ring {
        let unloaded = connection::message(kind::UNLOADED, 0);
        LAST_UNLOADING.store(unloaded.time + 1, Ordering::Relaxed);
        guarded(|| keeping_errno(|| ring.send(unloaded, connection::copy_maps)));
    }
    result
}
