//! The choices of the user that analyses follow.

use perfloom_model::Nanos;

use crate::stamps::range_spec::RangeSpec;

/// What analyses take besides the profile.
#[derive(Clone, Debug)]
pub struct Options {
    /// A message that takes at least this long is slow.
    pub slow_message: Nanos,
    /// The share of slow messages, in percent, from which there is a warning.
    pub slow_message_percent: f64,
    /// Which marks bound ranges; without these, the marks' own names say.
    pub ranges: Option<Vec<RangeSpec>>,
    pub junctures: Vec<String>,
    /// The report's tree leaves out names whose calls all took this long or less.
    pub shortest_shown: Option<Nanos>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            slow_message: 1_000_000,
            slow_message_percent: 5.0,
            ranges: None,
            junctures: Vec::new(),
            shortest_shown: None,
        }
    }
}
