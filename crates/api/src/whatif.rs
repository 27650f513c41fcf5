//! Predicting a run's length after a change.

use perfloom_analysis::printable;
use perfloom_analysis::whatif::{self, Changes, Prediction};
use perfloom_model::Profile;

use crate::error::Error;

/// A prediction for each change alone, and if there are several, one for all together.
/// An error names the run as `input`.
pub fn predict(profile: &Profile, changes: &Changes, input: &str) -> Result<Vec<Prediction>, Error> {
    let lacking =
        |problem: String| Error::Lacking { input: input.to_owned(), problem: printable(&problem).into() };
    whatif::predict(profile, changes).map_err(lacking)
}
