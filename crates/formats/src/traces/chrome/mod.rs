//! Chrome's trace event JSON, as PyTorch, clang, CMake, Node and many others write it.

mod event;
mod file;
mod json;
mod recorder;
mod stretches;
mod window;
mod write;

use memchr::memmem;
pub use write::write;

use crate::registry::Format;

pub(crate) const FORMAT: Format = Format {
    name: "Chrome trace",
    recognises,
    read: |files, options| super::read_all(files, options, file::read),
};

/// How our own files start.
const SIGNATURE: &str = "{\"perfloom\":";

fn recognises(head: &[u8]) -> bool {
    let head = crate::text::start(head);
    let has_key = |key: &str| {
        memmem::find_iter(head, key).any(|at| head[at + key.len()..].trim_ascii_start().starts_with(b":"))
    };
    match head.split_first() {
        Some((b'{', _)) => is_export(head) || has_key("\"traceEvents\""),
        Some((b'[', rest)) => rest.trim_ascii_start().starts_with(b"{") && has_key("\"ph\""),
        _ => false,
    }
}

pub(super) fn is_export(head: &[u8]) -> bool {
    head.starts_with(SIGNATURE.as_bytes())
}
