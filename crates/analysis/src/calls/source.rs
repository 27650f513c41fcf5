//! The text of the source files that a profile names.

use std::io::Read;

use foldhash::HashMap;
use perfloom_model::source_files::NoText;
use perfloom_model::{Profile, StrId};

/// A file is read only up to this length.
const LONGEST_SOURCE_BYTES: u64 = 32 << 20;

pub(crate) fn source_text(profile: &Profile, file: StrId) -> Result<String, NoText> {
    let mut bytes = Vec::new();
    let source = profile.open_source(file)?;
    source.file.take(LONGEST_SOURCE_BYTES).read_to_end(&mut bytes).map_err(|_| NoText::NotFound)?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// Some lines of some files. Each file is read once, and only those lines are kept.
pub struct SourceLines(HashMap<(StrId, u32), String>);

impl SourceLines {
    /// `wanted` gives a file and a line's number, from 1.
    pub fn read(profile: &Profile, wanted: impl Iterator<Item = (StrId, u32)>) -> Self {
        let mut by_file: HashMap<StrId, Vec<u32>> = HashMap::default();
        for (file, number) in wanted {
            by_file.entry(file).or_default().push(number);
        }
        let mut found = HashMap::default();
        for (file, numbers) in by_file {
            let Ok(text) = source_text(profile, file) else { continue };
            let lines: Vec<&str> = text.lines().collect();
            for number in numbers {
                if let Some(line) = number.checked_sub(1).and_then(|index| lines.get(index as usize)) {
                    found.insert((file, number), line.trim().replace('\t', " "));
                }
            }
        }
        Self(found)
    }

    /// The line's text without its indentation. It is empty if the line was not found.
    pub fn get(&self, file: StrId, line: u32) -> &str {
        self.0.get(&(file, line)).map_or("", String::as_str)
    }
}
