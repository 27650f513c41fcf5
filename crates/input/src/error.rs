//! Why an input gives no profile at all. Lesser faults are counted in `health` instead.

use std::io;
use std::path::{Path, PathBuf};

use perfloom_model::TooManyRows;
use perfloom_model::store::OpenError;

use crate::scratch_path::shown;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{}: cannot read it: {cause}; check the path and its permissions", shown(path).display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}: not a profile that perfloom reads ({known})", shown(path).display())]
    Unrecognised { path: PathBuf, known: String },
    #[error("{}: no profile directly inside this directory (perfloom reads {known})", shown(path).display())]
    NothingInDirectory { path: PathBuf, known: String },
    #[error("{}: no profile directly inside this directory; try {}", shown(path).display(), shown(below).display())]
    OneLevelDown { path: PathBuf, below: PathBuf },
    #[error("{}: {problem}; {advice}", shown(path).display())]
    Invalid { path: PathBuf, problem: String, advice: &'static str },
    #[error(transparent)]
    Store(#[from] OpenError),
    #[error(transparent)]
    TooLarge(#[from] TooManyRows),
}

impl ReadError {
    pub fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Unreadable { path: path.to_owned(), cause }
    }

    /// For a failure to write the unpacked form of `path`.
    pub fn no_room(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| {
            let problem =
                format!("cannot keep a copy of it in {} ({})", std::env::temp_dir().display(), cause.kind());
            Self::invalid(path, problem, "set TMPDIR to a directory with enough room")
        }
    }

    pub fn invalid(path: &Path, problem: impl ToString, advice: &'static str) -> Self {
        Self::Invalid { path: path.to_owned(), problem: problem.to_string(), advice }
    }
}
