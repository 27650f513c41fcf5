//! Which format a file is of.

use std::path::Path;

use perfloom_input::{Claim, Companion, ReadError, stream};
use perfloom_model::limits;

use crate::registry::FORMATS;

/// Most formats show at once. A text log may follow much other output, so it gets a second look.
const HEAD_BYTES: [u64; 2] = [1 << 12, limits::RECOGNITION.most as u64];

/// What a file holds. Formats are given by their position in [`FORMATS`].
pub(crate) enum Content {
    Profile {
        format: usize,
    },
    /// A file that perfloom wrote from some other profile.
    Export {
        format: usize,
    },
    Companion(Companion),
    Empty,
    Other,
}

pub(crate) fn identify(path: &Path) -> Result<Content, ReadError> {
    for (position, format) in FORMATS.iter().enumerate() {
        match format.claim_by_name(path) {
            Some(Claim::Profile) => return Ok(Content::Profile { format: position }),
            Some(Claim::Companion(companion)) => return Ok(Content::Companion(companion)),
            None => {}
        }
    }
    for bytes in HEAD_BYTES {
        let head = stream::head(path, bytes).map_err(ReadError::unreadable(path))?;
        if head.is_empty() {
            return Ok(Content::Empty);
        }
        if let Some(format) = FORMATS.iter().position(|format| format.recognises(&head)) {
            let is_export = FORMATS[format].is_export(&head);
            return Ok(if is_export { Content::Export { format } } else { Content::Profile { format } });
        }
        if let Some(companion) = FORMATS.iter().find_map(|format| format.companion(&head)) {
            return Ok(Content::Companion(companion));
        }
        if (head.len() as u64) < bytes {
            break;
        }
    }
    Ok(Content::Other)
}
