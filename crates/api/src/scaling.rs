//! Runs at several sizes.

use perfloom_analysis::printable;
use perfloom_analysis::scaling::{Scaling, Study};
use perfloom_model::Profile;

use crate::error::Error;

fn lacking(input: &str, problem: String) -> Error {
    Error::Lacking { input: printable(input).into(), problem }
}

/// Keeps only the run's figures, so that no two profiles need be in memory. Errors and tables call it `name`.
pub fn add(study: &mut Study, name: &str, profile: &Profile, size: Option<u32>) -> Result<(), Error> {
    study.add(name, profile, size).map_err(|problem| lacking(name, problem))
}

pub fn result(study: &Study) -> Result<Scaling<'_>, Error> {
    study.scaling().map_err(|problem| lacking(&Vec::from_iter(study.names()).join(", "), problem))
}
