//! How the user says which marks bound a range.

use perfloom_recording_codec::sprof::IndexFormat;

/// A name, in which a printf field stands for any index.
#[derive(Clone, Debug)]
pub(super) enum Pattern {
    Exact(String),
    Indexed(IndexFormat),
}

impl Pattern {
    fn new(text: &str) -> Self {
        IndexFormat::parse(text).map_or_else(|| Self::Exact(text.to_owned()), Self::Indexed)
    }

    pub fn name(&self, index: i64) -> String {
        match self {
            Self::Exact(name) => name.clone(),
            Self::Indexed(format) => format.format(index),
        }
    }
}

/// Which two marks bound a range.
#[derive(Clone, Debug)]
pub struct RangeSpec {
    pub(super) begin: Pattern,
    pub(super) end: Pattern,
    pub(super) label: String,
}

impl RangeSpec {
    pub(super) fn new(begin: &str, end: &str, label: &str) -> Self {
        Self { begin: Pattern::new(begin), end: Pattern::new(end), label: label.to_owned() }
    }

    /// Reads lines of the form `<begin>:<end> ## <label>`, and skips those without a colon.
    pub fn parse(text: &str) -> Vec<Self> {
        let lines = text
            .trim_start_matches('\u{feff}')
            .split(['\n', '\r'])
            .map(str::trim)
            .filter(|line| !line.starts_with('#'));
        let specs = lines.filter_map(|line| {
            let (names, label) =
                line.split_once("##").map_or((line, ""), |(names, label)| (names.trim(), label.trim()));
            // A `::` belongs to a name.
            let is_single = |at: &usize| !names[..*at].ends_with(':') && !names[at + 1..].starts_with(':');
            let colon = names.match_indices(':').map(|(at, _)| at).find(is_single)?;
            let label = if label.is_empty() { names } else { label };
            Some(Self::new(names[..colon].trim(), names[colon + 1..].trim(), label))
        });
        specs.collect()
    }
}
