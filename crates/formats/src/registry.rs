//! The formats that are read, and which of them a file is of.

use std::path::{Path, PathBuf};

use perfloom_model::{Profile, limits};

use crate::{ReadError, ReadOptions, hpctoolkit, legion, mantid, recording, sprof, stream, traces};

/// A format that perfloom reads.
pub(crate) struct Format {
    pub name: &'static str,
    /// Whether a file that starts with these plain bytes is of this format.
    pub recognises: fn(head: &[u8]) -> bool,
    /// Reads all the files of this format together, as one run.
    pub read: fn(files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError>,
}

impl Format {
    /// Its place in [`FORMATS`].
    pub fn position(&self) -> usize {
        FORMATS.iter().take_while(|format| format.name != self.name).count()
    }
}

/// A file is of the first that recognises it.
pub(crate) const FORMATS: &[Format] = &[
    recording::FORMAT,
    hpctoolkit::MEASUREMENTS,
    hpctoolkit::DATABASE,
    hpctoolkit::EXPERIMENT,
    traces::rocpd::FORMAT,
    traces::perfetto::FORMAT,
    traces::chrome::FORMAT,
    legion::FORMAT,
    mantid::FORMAT,
    sprof::FORMAT,
    legion::viewer::FORMAT,
];

/// A store is a directory that the model opens, so it has no [`Format`].
pub(crate) const STORE: &str = "store";

/// Most formats show at once. A text log may follow much other output, so it gets a second look.
const HEAD_BYTES: [u64; 2] = [1 << 12, limits::RECOGNITION.most as u64];

pub(crate) enum Content {
    Format(&'static Format),
    /// A trace of this format that we wrote from some other profile.
    Export(&'static Format),
    /// It is read with a profile beside it. The text says how to give that.
    Companion(&'static str),
    Empty,
    Other,
}

pub(crate) fn identify(path: &Path) -> Result<Content, ReadError> {
    // A recording's file may be cut or damaged before anything in it says what it is.
    if recording::is_named_as_ours(path) {
        return Ok(Content::Format(&recording::FORMAT));
    }
    match path.extension().and_then(|ending| ending.to_str()) {
        Some(hpctoolkit::PROFILE_ENDING) => return Ok(Content::Format(&hpctoolkit::MEASUREMENTS)),
        Some(ending) if hpctoolkit::COMPANION_ENDINGS.contains(&ending) => {
            return Ok(Content::Companion(hpctoolkit::COMPANION_ADVICE));
        }
        _ => {}
    }
    for bytes in HEAD_BYTES {
        let head = stream::head(path, bytes).map_err(ReadError::unreadable(path))?;
        if head.is_empty() {
            return Ok(Content::Empty);
        }
        if let Some(format) = FORMATS.iter().find(|format| (format.recognises)(&head)) {
            return Ok(if traces::is_export(&head) {
                Content::Export(format)
            } else {
                Content::Format(format)
            });
        }
        if let Some(advice) = hpctoolkit::companion_advice(&head) {
            return Ok(Content::Companion(advice));
        }
        if (head.len() as u64) < bytes {
            break;
        }
    }
    Ok(Content::Other)
}

/// The name of everything that is read, as [`crate::Inputs::listing`] gives it.
pub fn format_names() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().map(|format| format.name).chain([STORE])
}

pub(crate) fn known_formats() -> String {
    let names: Vec<String> = FORMATS.iter().map(|format| format!("{}s", format.name)).collect();
    format!("{} and {STORE}s", names.join(", "))
}
