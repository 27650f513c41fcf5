//! An output is made in a private directory beside its place, and then renamed into it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use perfloom_model::source_files::SourceWatch;

use crate::modes::{self, Restriction};
use crate::replacing::{DirectoryKind, Rule};
use crate::scratch::Scratch;
use crate::{OutputError, unfinished};

/// What the user asked to have written.
pub struct Request<'a> {
    pub path: &'a Path,
    /// `None` for an output that is one file.
    pub kind: Option<DirectoryKind>,
    pub force: bool,
    /// Every file and directory that the command reads.
    pub inputs: &'a [PathBuf],
}

/// Where an output will go.
pub struct Destination {
    /// Absolute, and with no links above it.
    path: PathBuf,
    rule: Rule,
    sources: SourceWatch,
    /// Files other than sources that the output has copies of.
    copied: BTreeSet<PathBuf>,
}

/// A link to a directory, or a path such as `.`, stands for the directory itself. Any other link is replaced.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match path.parent().zip(path.file_name()) {
        Some((parent, name)) if !path.is_dir() => Ok(parent.canonicalize()?.join(name)),
        _ => path.canonicalize(),
    }
}

impl Destination {
    /// Fails at once, before any long work, if the output could not be put in its place. Source files
    /// that are opened from now on count as held by the output.
    pub fn new(request: Request) -> Result<Self, OutputError> {
        if request.path == Path::new("-") {
            return Err(OutputError::Stdout);
        }
        let unwritable = |source| OutputError::Unwritable { path: request.path.to_owned(), source };
        let path = resolve(request.path).map_err(unwritable)?;
        let rule = Rule { shown: request.path.to_owned(), kind: request.kind, force: request.force };
        rule.spare(&path, request.inputs)?;
        rule.check(&path)?;
        // This one is only a trial, so a process that is killed while it reads leaves nothing.
        Scratch::beside(&path).map_err(unwritable)?;
        Ok(Self { path, rule, sources: SourceWatch::start(), copied: BTreeSet::new() })
    }

    /// Notes that the output will have copies of `files`, so that it gets no more readers than they have.
    pub fn will_copy(&mut self, files: &[PathBuf]) {
        self.copied.extend(files.iter().filter_map(|file| file.canonicalize().ok()));
    }

    /// `write` fills an empty directory, which then takes the destination's place.
    pub fn write_directory(
        self,
        write: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<Option<Restriction>, OutputError> {
        self.put(|new| fs::create_dir(new).and_then(|()| write(new)))
    }

    pub fn write_file(
        self,
        write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<Option<Restriction>, OutputError> {
        self.put(|new| {
            let mut out = BufWriter::new(File::create(new)?);
            write(&mut out).and_then(|()| out.flush())
        })
    }

    /// `make` creates the output at the path that it is given, and may keep other files beside it.
    pub fn put(self, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<Option<Restriction>, OutputError> {
        let failed = |source| OutputError::Failed { path: self.path.clone(), source };
        let scratch = Scratch::beside(&self.path).map_err(failed)?;
        let new = scratch.0.join("new");
        make(&new).map_err(failed)?;

        let mut held = self.sources.opened();
        held.extend(self.copied.iter().cloned());
        self.rule.spare(&self.path, &held)?;
        // The work may have taken hours, in which the user may have put something there.
        let replaced = self.rule.check(&self.path)?;
        let restriction = modes::restrict(&new, &self.path, &held, replaced.as_ref()).map_err(failed)?;

        // One rename puts a file over a file, but not a directory over anything that holds data.
        let old = (replaced.is_some() && self.rule.kind.is_some()).then(|| scratch.0.join("old"));
        self.swap_in(&new, old.as_deref()).map_err(failed)?;
        Ok(restriction)
    }

    /// What is in the output's place first goes to `old`, if that is given.
    fn swap_in(&self, new: &Path, old: Option<&Path>) -> io::Result<()> {
        let _uninterrupted = unfinished::lock();
        let Some(old) = old else { return fs::rename(new, &self.path) };
        fs::rename(&self.path, old)?;
        fs::rename(new, &self.path).inspect_err(|_| drop(fs::rename(old, &self.path)))
    }
}
