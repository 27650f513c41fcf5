//! Files that Python asks for, which are written by the same rules as the commands' outputs.

use std::path::{Path, PathBuf};

use perfloom_api::{Error, outputs};
use perfloom_output::{Destination, DirectoryKind, Request};

/// The files that a result was made from. Their paths are absolute, since the program may change its
/// directory between loading and writing.
#[derive(Clone, Default)]
pub struct Spared(Vec<PathBuf>);

impl Spared {
    pub fn add<'a>(&mut self, paths: impl IntoIterator<Item = &'a Path>) {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        self.0.extend(paths.into_iter().map(absolute));
    }

    pub fn join(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    /// Fails if an output at `path` would replace one of these files, or anything else that it must not.
    pub fn destination(
        &self,
        path: &Path,
        kind: Option<DirectoryKind>,
        force: bool,
    ) -> Result<Destination, Error> {
        let inputs = outputs::paths_to_spare(self.0.clone(), path);
        Ok(Destination::new(Request { path, kind, force, inputs: &inputs })?)
    }
}
