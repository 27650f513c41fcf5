//! What the names of marks mean. The conventions are those of Opticks' SProf, which our stamps share.

/// The event that a stamp belongs to, such as `A007`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventTag {
    pub letter: char,
    pub index: i64,
}

impl EventTag {
    fn parse(word: &str) -> Option<Self> {
        let letter = word.chars().next().filter(char::is_ascii_uppercase)?;
        let digits = &word[1..];
        let is_index = digits.len() >= 3 && digits.bytes().all(|byte| byte.is_ascii_digit());
        Some(Self { letter, index: digits.parse().ok().filter(|_| is_index)? })
    }
}

/// The name of a mark, taken apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StampName<'a> {
    pub event: Option<EventTag>,
    /// The name without its tag, which is the same in every event.
    pub untagged: &'a str,
}

/// A stamp that has this word in its name is taken as each event begins.
const EVENT_BEGIN_WORD: &str = "setIndex";

impl<'a> StampName<'a> {
    /// The tag comes first. Before 2025, some of Opticks' names had it at their end.
    pub fn parse(name: &'a str) -> Self {
        let tagged = |word, untagged| Some(Self { event: Some(EventTag::parse(word)?), untagged });
        let in_front = name.split_once('_').and_then(|(word, rest)| tagged(word, rest));
        let behind = || name.rsplit_once('_').and_then(|(rest, word)| tagged(word, rest));
        in_front.or_else(behind).unwrap_or(Self { event: None, untagged: name })
    }

    pub fn begins_event(self) -> bool {
        self.untagged.contains(EVENT_BEGIN_WORD)
    }
}

const RANGE_BEGIN_SUFFIX: &str = "_HEAD";
const RANGE_END_SUFFIX: &str = "_TAIL";

/// The two marks that bound a range without anyone having to say so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UsualRange<'a> {
    stem: &'a str,
}

impl<'a> UsualRange<'a> {
    /// The range that a mark of this name begins or ends, if any.
    pub fn of_mark(name: &'a str) -> Option<Self> {
        let stem = name.strip_suffix(RANGE_BEGIN_SUFFIX).or_else(|| name.strip_suffix(RANGE_END_SUFFIX))?;
        Some(Self { stem })
    }

    pub fn label(self) -> &'a str {
        StampName::parse(self.stem).untagged
    }

    pub fn begin_name(self) -> String {
        format!("{}{RANGE_BEGIN_SUFFIX}", self.stem)
    }

    pub fn end_name(self) -> String {
        format!("{}{RANGE_END_SUFFIX}", self.stem)
    }
}

/// A timed step of one launch within an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchStep {
    Upload,
    Simulate,
    Download,
}

impl LaunchStep {
    pub const ALL: [Self; 3] = [Self::Upload, Self::Simulate, Self::Download];

    /// The label that its range has, also in the user's own file of ranges.
    pub fn label(self) -> &'static str {
        match self {
            Self::Upload => "upload genstep slice",
            Self::Simulate => "simulate slice",
            Self::Download => "download slice",
        }
    }

    /// The names of the marks before and after it, with a `printf` field for the index of the event.
    pub fn mark_patterns(self, letter: char) -> [String; 2] {
        let endings = match self {
            Self::Upload => ["PRUP", "PREL"],
            Self::Simulate => ["PREL", "POST"],
            Self::Download => ["POST", "DOWN"],
        };
        endings.map(|ending| format!("{letter}%0.3d_QSim__simulate_{ending}"))
    }
}

/// What the marks of an event count.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EventCounts {
    pub gensteps: i64,
    pub photons: i64,
    pub hits: i64,
}

impl EventCounts {
    /// Adds the counts in a mark's `meta`, which has the form `key=value,key=value`.
    pub fn add(&mut self, meta: &str) {
        for (key, value) in meta.split(',').filter_map(|pair| pair.split_once('=')) {
            let count = match key.trim() {
                "numGenstepCollected" => &mut self.gensteps,
                "numPhotonCollected" => &mut self.photons,
                "numHit" => &mut self.hits,
                _ => continue,
            };
            *count = count.saturating_add(value.trim().parse().unwrap_or(0));
        }
    }
}
