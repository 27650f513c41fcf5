//! Why a request gave no result.

use perfloom_input::ReadError;
use perfloom_output::OutputError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Output(#[from] OutputError),
    /// The input was read, but lacks what was asked of it.
    #[error("{input}: {problem}")]
    Lacking { input: String, problem: String },
}
