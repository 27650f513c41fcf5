//! Which of a directory's unread files the user would miss.

use std::collections::HashSet;
use std::path::Path;

use perfloom_input::compression::plain_name;

use crate::registry::FORMATS;

fn name_of(path: &Path) -> String {
    plain_name(&path.file_name().unwrap_or_default().to_string_lossy()).to_owned()
}

/// A name with one `0` for each of its numbers, which is the same for the files of all ranks.
fn pattern_of(path: &Path) -> String {
    let mut letters: Vec<char> =
        name_of(path).chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
    letters.dedup_by(|next, last| (*next, *last) == ('0', '0'));
    letters.into_iter().collect()
}

fn stem_of(path: &Path) -> String {
    name_of(path).split('.').next().unwrap_or_default().to_owned()
}

/// What the profiles of one directory are called.
pub(crate) struct ProfileNames {
    patterns: HashSet<String>,
    stems: HashSet<String>,
}

impl ProfileNames {
    pub fn of(profiles: &[&Path]) -> Self {
        Self {
            patterns: profiles.iter().map(|path| pattern_of(path)).collect(),
            stems: profiles.iter().map(|path| stem_of(path)).collect(),
        }
    }

    /// Whether `path` is named as one of the profiles is but for its numbers, or as some format's files are.
    pub fn resemble(&self, path: &Path) -> bool {
        let name = name_of(path);
        self.patterns.contains(&pattern_of(path))
            || FORMATS.iter().flat_map(|format| format.usual_endings()).any(|ending| name.ends_with(ending))
    }

    /// Whether a profile has the name of `path` with another ending, as one that was converted from it has.
    pub fn have_conversion_of(&self, path: &Path) -> bool {
        self.stems.contains(&stem_of(path))
    }
}
