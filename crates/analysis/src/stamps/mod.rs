//! Analyses of marks: SProf's stamps, and ours.

pub mod events;
pub mod junctures;
pub mod leak;
pub mod marks;
pub mod ranges;

use perfloom_model::{Mark, Profile};

/// The event that a stamp belongs to, such as `A007`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag {
    pub letter: char,
    pub index: i64,
}

impl Tag {
    fn parse(word: &str) -> Option<Self> {
        let (letter, digits) = (word.chars().next().filter(char::is_ascii_uppercase)?, &word[1..]);
        let is_index = digits.len() >= 3 && digits.bytes().all(|byte| byte.is_ascii_digit());
        Some(Self { letter, index: digits.parse().ok().filter(|_| is_index)? })
    }

    /// The tag of a name, and the name without it. Before 2025 some names had it at their end.
    pub fn split(name: &str) -> (Option<Self>, &str) {
        let in_front = name.split_once('_').and_then(|(word, rest)| Some((Some(Self::parse(word)?), rest)));
        let behind = || name.rsplit_once('_').and_then(|(rest, word)| Some((Some(Self::parse(word)?), rest)));
        in_front.or_else(behind).unwrap_or((None, name))
    }
}

/// The marks of each shown track that has any, in the order they were made, with placed times.
fn by_track(profile: &Profile) -> impl Iterator<Item = Vec<Mark>> {
    let placed = |track| {
        let map = profile.time_map(track);
        profile.marks_of(track).map(|mark| Mark { time: map.place(mark.time), ..mark }).collect::<Vec<_>>()
    };
    profile.shown_tracks().map(placed).filter(|marks| !marks.is_empty())
}

fn measured(bytes: i64) -> Option<i64> {
    (bytes >= 0).then_some(bytes)
}
