//! Spans, counters and memory stamps that survive your program's death.
//!
//! ```
//! for step in 0..3 {
//!     perfloom_stamp::span!("step");
//!     perfloom_stamp::counter("residual", 1.0 / f64::from(step + 1));
//!     perfloom_stamp::stamp("step_done", &format!("step={step}"));
//! }
//! ```
//!
//! Run the program under `perfloom record`, or with `PERFLOOM_STAMP_DIR` naming a directory.
//! Otherwise nothing is recorded and a span costs a branch.
//!
//! Each thread writes into a shared mapping of a file, so what was stamped before a `SIGKILL` is
//! in the recording without any flush. Nothing here panics or aborts, also on a full disk.
//!
//! What is documented here only grows: no later release removes any of it, or changes its meaning.

#![deny(missing_docs)]

mod buffer;
mod clock;
mod memory;
mod output;
mod process;
#[doc(hidden)]
pub mod raw;
pub mod sprof;
mod system;
mod thread;

use std::marker::PhantomData;

use raw::Name;

/// An open span, which ends when this is dropped. It cannot move to another thread.
#[derive(Debug)]
#[must_use = "the span ends when this is dropped; `span!` keeps it to the end of the block"]
pub struct Span(PhantomData<*const ()>);

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        raw::end();
    }
}

/// Opens a span on this thread. The name is copied.
#[inline]
pub fn span(name: &str) -> Span {
    raw::begin(Name::copied(name.as_bytes()));
    Span(PhantomData)
}

/// Like [`span()`], and a little faster, as the name is known by its address.
#[inline]
pub fn static_span(name: &'static str) -> Span {
    raw::begin(Name::lasting(name.as_bytes()));
    Span(PhantomData)
}

/// Opens a span that lasts to the end of the enclosing block. It takes what `format!` takes, and
/// formats only while recording.
#[macro_export]
macro_rules! span {
    ($($name:tt)+) => {
        let _span = $crate::is_recording().then(|| $crate::raw::formatted_span(::std::format_args!($($name)+)));
    };
}

/// Records the value that a counter has from now on.
#[inline]
pub fn counter(name: &str, value: f64) {
    raw::counter(Name::copied(name.as_bytes()), value);
}

/// Records the time, and the process's virtual and resident size. `meta` may be empty.
#[inline]
pub fn stamp(name: &str, meta: &str) {
    raw::stamp(Name::copied(name.as_bytes()), meta.as_bytes());
}

/// Whether anything is being recorded.
#[inline]
pub fn is_recording() -> bool {
    process::is_on()
}
