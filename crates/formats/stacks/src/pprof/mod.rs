//! pprof's `profile.proto`.

mod messages;
mod read;
mod write;

pub use read::PprofProfile;
pub use write::write;
