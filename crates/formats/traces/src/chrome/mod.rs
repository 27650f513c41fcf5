//! Chrome's trace event JSON, as PyTorch, clang, CMake, Node and many others write it.

mod event;
mod file;
mod json;
mod recorder;
mod stretches;
mod window;
mod write;

use std::path::{Path, PathBuf};

use memchr::memmem;
use perfloom_input::compression::plain_name;
use perfloom_input::{Division, Format, ReadError, ReadOptions};
use perfloom_model::{Detail, Profile};

use crate::files::read_all;
use file::FORMAT_NAME;
use write::SIGNATURE;
pub use write::write;

pub struct ChromeTrace;

impl Format for ChromeTrace {
    fn name(&self) -> &'static str {
        FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        let head = perfloom_input::text::start(head);
        let has_key = |key: &str| {
            memmem::find_iter(head, key).any(|at| head[at + key.len()..].trim_ascii_start().starts_with(b":"))
        };
        match head.split_first() {
            Some((b'{', _)) => self.is_export(head) || has_key("\"traceEvents\""),
            Some((b'[', rest)) => rest.trim_ascii_start().starts_with(b"{") && has_key("\"ph\""),
            _ => false,
        }
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        read_all(files, options, file::read)
    }

    fn usual_endings(&self) -> &'static [&'static str] {
        &[".trace.json"]
    }

    fn is_copy_of(&self, copy: &Path, original: &Path) -> bool {
        // JAX writes its trace a second time, less one key, for Perfetto.
        fn name(path: &Path) -> &str {
            plain_name(path.file_name().and_then(|name| name.to_str()).unwrap_or_default())
        }
        name(copy) == "perfetto_trace.json"
            && name(original).ends_with(".trace.json")
            && copy.parent() == original.parent()
    }

    fn is_export(&self, head: &[u8]) -> bool {
        head.starts_with(SIGNATURE.as_bytes())
    }

    fn division(&self, _: Detail) -> Division {
        Division::Gathered
    }
}
