//! The metric of call paths that a user named.

use perfloom_analysis::calls;
use perfloom_model::{MetricId, Profile};

use crate::error::Error;

/// The metric whose name is or starts with `wanted`, or without that all metrics, the most telling first.
/// There is at least one. An error names the run as `input`.
pub(crate) fn chosen(profile: &Profile, wanted: Option<&str>, input: &str) -> Result<Vec<MetricId>, Error> {
    let lacking = |problem| Error::Lacking { input: input.to_owned(), problem };
    match (wanted.map(|wanted| calls::metric_named(profile, wanted)), calls::absence(profile)) {
        (Some(Ok(metric)), _) => Ok(vec![metric]),
        (_, Some(problem)) | (Some(Err(problem)), None) => Err(lacking(problem)),
        (None, None) => Ok(calls::metrics(profile)),
    }
}
