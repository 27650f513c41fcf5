//! Why a store cannot be opened.

use std::io;
use std::path::{Path, PathBuf};

use crate::ids::TooManyRows;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{}: cannot read it: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error(
        "{}: this store has format version {found}, and this perfloom reads up to version {newest}; \
         upgrade perfloom, or import the original files again",
        path.display()
    )]
    Newer { path: PathBuf, found: u64, newest: u64 },
    #[error("{}: the store is damaged ({problem}); import the original files again", path.display())]
    Damaged { path: PathBuf, problem: String },
    #[error("{}: {cause}", path.display())]
    TooLarge { path: PathBuf, cause: TooManyRows },
}

pub(super) fn damaged(path: &Path, problem: impl ToString) -> OpenError {
    OpenError::Damaged { path: path.to_owned(), problem: problem.to_string() }
}
