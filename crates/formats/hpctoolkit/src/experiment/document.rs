//! All that goes into one `experiment.xml`.

use perfloom_input::CallPaths;
use perfloom_model::*;

use super::elements::Elements;
use crate::identity::ThreadId;
use crate::options::WriteOptions;
use crate::source_copies::SourceReport;
use crate::trace::TraceTimes;

pub const FILE: &str = "experiment.xml";

/// One metric of one group: over all its threads, or of one rank's one thread.
pub struct Quantity {
    pub group: usize,
    pub metric: MetricId,
    pub threads: usize,
    pub thread: Option<ThreadId>,
}

pub struct Document<'a> {
    pub paths: &'a CallPaths,
    pub title: &'a str,
    pub options: &'a WriteOptions,
    pub sources: &'a SourceReport,
    pub elements: &'a Elements,
    pub is_traced: &'a [bool],
    pub times: Option<TraceTimes>,
    /// The node of an idle thread's statement.
    pub idle: Option<u32>,
    pub has_groups: bool,
    pub quantities: &'a [Quantity],
}

/// `text` as an attribute's value. XML has no way to write most control characters.
pub fn escaped(text: &str) -> String {
    quick_xml::escape::escape(
        text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "?"),
    )
    .into_owned()
}
