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
//! A program that uses only what is documented here keeps working with later releases, unless the
//! changelog gives an upgrade step.

#![deny(missing_docs)]

use std::marker::PhantomData;

use perfloom_agent::events;
use perfloom_agent::name::Name;

/// The interface of Opticks' SProf: a list of stamps in memory, and its text file.
///
/// Each stamp also goes into the recording, if there is one. The list belongs to the process and
/// may be used from any thread; the tag belongs to the thread that set it.
pub mod sprof {
    #[doc(inline)]
    pub use perfloom_agent::probes::sprof::*;
}

/// An open span, which ends when this is dropped. It cannot move to another thread.
#[derive(Debug)]
#[must_use = "the span ends when this is dropped; `span!` keeps it to the end of the block"]
pub struct Span(PhantomData<*const ()>);

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        events::end();
    }
}

/// Opens a span on this thread. The name is copied.
#[inline]
pub fn span(name: &str) -> Span {
    events::begin(Name::copied(name.as_bytes()));
    Span(PhantomData)
}

/// Like [`span()`], and a little faster, as the name is known by its address.
#[inline]
pub fn static_span(name: &'static str) -> Span {
    events::begin(Name::lasting(name.as_bytes()));
    Span(PhantomData)
}

/// It serves the macro, and is no part of the interface.
#[doc(hidden)]
#[inline]
pub fn formatted_span(name: std::fmt::Arguments) -> Span {
    name.as_str().map_or_else(|| span(&name.to_string()), static_span)
}

/// Opens a span that lasts to the end of the enclosing block. It takes what `format!` takes, and
/// formats only while recording.
#[macro_export]
macro_rules! span {
    ($($name:tt)+) => {
        let _span = $crate::is_recording().then(|| $crate::formatted_span(::std::format_args!($($name)+)));
    };
}

/// Records the value that a counter has from now on.
#[inline]
pub fn counter(name: &str, value: f64) {
    events::counter(Name::copied(name.as_bytes()), value);
}

/// Records the time, and the process's virtual and resident size. `meta` may be empty.
#[inline]
pub fn stamp(name: &str, meta: &str) {
    events::stamp(Name::copied(name.as_bytes()), meta.as_bytes());
}

/// Whether anything is being recorded.
#[inline]
pub fn is_recording() -> bool {
    events::is_recording()
}
