//! Which format a file is of.

use std::io::Read;
use std::path::Path;

use perfloom_input::bundle::Bundle;
use perfloom_input::compression::Compression;
use perfloom_input::stream::Stream;
use perfloom_input::{Claim, Companion, Foreign, Progress, ReadError};
use perfloom_model::limits;

use crate::registry::FORMATS;

/// Most formats show at once. A text log may follow much other output, so it gets a second look.
const HEAD_BYTES: [usize; 2] = [1 << 12, limits::RECOGNITION.most];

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
    Foreign(Foreign),
    Bundle(Bundle),
    /// A compressed stream that ends, for this reason, before it shows what it holds.
    Damaged(String),
    Empty,
    Other,
}

fn of_head(head: &[u8]) -> Option<Content> {
    if let Some(foreign) = FORMATS.iter().find_map(|format| format.foreign(head)) {
        return Some(Content::Foreign(foreign));
    }
    if let Some(format) = FORMATS.iter().position(|format| format.recognises(head)) {
        let is_export = FORMATS[format].is_export(head);
        return Some(if is_export { Content::Export { format } } else { Content::Profile { format } });
    }
    FORMATS.iter().find_map(|format| format.companion(head)).map(Content::Companion)
}

pub(crate) fn identify(path: &Path) -> Result<Content, ReadError> {
    for (position, format) in FORMATS.iter().enumerate() {
        match format.claim_by_name(path) {
            Some(Claim::Profile) => return Ok(Content::Profile { format: position }),
            Some(Claim::Companion(companion)) => return Ok(Content::Companion(companion)),
            None => {}
        }
    }
    let mut stream = Stream::open(path, &Progress::default()).map_err(ReadError::unreadable(path))?;
    let compression = stream.compression;
    let mut head = Vec::new();
    let mut lengthen = |head: &mut Vec<u8>, bytes: usize| {
        let more = (bytes - head.len()) as u64;
        stream.by_ref().take(more).read_to_end(head).map_err(ReadError::unreadable(path))
    };
    for bytes in HEAD_BYTES {
        if lengthen(&mut head, bytes)? == 0 {
            break;
        }
        // A bundle comes first, as a format may be recognised in the files that it holds.
        if let Some(bundle) = Bundle::of(&head) {
            if (bundle, compression) != (Bundle::Tar, Some(Compression::Zstd)) {
                return Ok(Content::Bundle(bundle));
            }
            lengthen(&mut head, limits::RECOGNITION.most)?;
            let format = FORMATS.iter().position(|format| format.recognises_packed(&head));
            return Ok(format.map_or(Content::Bundle(bundle), |format| Content::Profile { format }));
        }
        if let Some(content) = of_head(&head) {
            return Ok(content);
        }
    }
    if let Some(format) = FORMATS.iter().position(|format| format.recognises_file(path, &head)) {
        return Ok(Content::Profile { format });
    }
    Ok(match stream.fault() {
        Some(fault) if head.len() < HEAD_BYTES[0] => Content::Damaged(fault.to_string()),
        _ if head.is_empty() => Content::Empty,
        _ => Content::Other,
    })
}

/// `None` also for a file that cannot be opened.
pub(crate) fn compression_of(path: &Path) -> Option<Compression> {
    let mut magic = Vec::new();
    std::fs::File::open(path).ok()?.take(16).read_to_end(&mut magic).ok()?;
    Compression::of(&magic)
}
