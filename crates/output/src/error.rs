//! Why an output was not written.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    #[error("-: this output goes to a file and not to stdout; name one")]
    Stdout,
    #[error("{}: it already exists; choose another name, or add --force to replace it", .0.display())]
    Exists(PathBuf),
    #[error("{}: this is one of the inputs; choose another name", .0.display())]
    IsInput(PathBuf),
    #[error("{}: this holds one of the inputs, {}; choose another name", path.display(), input.display())]
    HoldsInput { path: PathBuf, input: PathBuf },
    #[error("{}: this is a directory or a device; name a file", .0.display())]
    NotFile(PathBuf),
    #[error("{}: this is not {kind}, so --force will not delete it; choose another name", path.display())]
    OtherKind { path: PathBuf, kind: &'static str },
    #[error(
        "{}: it holds {}, which perfloom did not write, so --force will not delete it; move that away, \
         or choose another name",
        path.display(),
        entry.display()
    )]
    HoldsOtherFile { path: PathBuf, entry: PathBuf },
    #[error("{}: cannot tell what it holds, so --force will not delete it; choose another name", path.display())]
    Unlistable { path: PathBuf, source: io::Error },
    #[error("{}: cannot write there; choose a directory that exists and that you may write to", path.display())]
    Unwritable { path: PathBuf, source: io::Error },
    #[error("{}: cannot write it, so nothing was changed", path.display())]
    Failed { path: PathBuf, source: io::Error },
}
