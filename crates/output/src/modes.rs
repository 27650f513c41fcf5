//! The permissions of a finished output. They only ever get narrower than the umask made them.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use perfloom_model::source_files::Audience;
use walkdir::WalkDir;

use crate::replacing::Replaced;

/// An output has fewer readers than the user would expect, because of a file whose text it holds.
#[derive(Debug)]
pub struct Restriction {
    output: PathBuf,
    /// One of the files that not everyone may read.
    pub cause: PathBuf,
    is_for_group: bool,
}

impl fmt::Display for Restriction {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let readers = if self.is_for_group { "you and its group" } else { "you" };
        write!(
            out,
            "only {readers} may read {}, as it holds text of {}, which not everyone may read; chmod opens it",
            self.output.display(),
            self.cause.display()
        )
    }
}

/// Clears the permission bits that `allowed` lacks, and returns whether there were any.
fn narrow(path: &Path, allowed: u32) -> io::Result<bool> {
    let mode = path.metadata()?.permissions().mode();
    let excess = mode & 0o077 & !allowed;
    if excess != 0 {
        fs::set_permissions(path, Permissions::from_mode(mode & !excess))?;
    }
    Ok(excess != 0)
}

/// Narrows `top` and all below it, and returns whether anything changed.
fn narrow_all(top: &Path, audience: Audience) -> io::Result<bool> {
    let mut has_changed = false;
    if audience != Audience::Everyone {
        for entry in WalkDir::new(top) {
            let entry = entry?;
            has_changed |= narrow(entry.path(), audience.allowed_mode(entry.path()))?;
        }
    }
    Ok(has_changed)
}

/// Gives the `finished` output, which nobody else can reach yet, the modes that it is to have at `place`.
/// `held` are the files whose text it holds.
pub(crate) fn restrict(
    finished: &Path,
    place: &Path,
    held: &BTreeSet<PathBuf>,
    replaced: Option<&Replaced>,
) -> io::Result<Option<Restriction>> {
    if let Some(replaced) = replaced {
        narrow_all(finished, replaced.audience)?;
        narrow(finished, replaced.mode)?;
    }
    let mut audience = Audience::Everyone;
    let mut cause = None;
    for file in held {
        let narrower = audience.intersect(Audience::of_path(file, Some(place)));
        if narrower != audience {
            audience = narrower;
            cause = Some(file);
        }
    }
    let has_changed = narrow_all(finished, audience)?;
    Ok(cause.filter(|_| has_changed).map(|cause| Restriction {
        output: place.to_owned(),
        cause: cause.clone(),
        is_for_group: audience.allowed_mode(finished) & 0o070 != 0,
    }))
}
