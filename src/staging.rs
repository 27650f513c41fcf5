//! The commands' outputs: each is a [`perfloom_output::Destination`] that signals clean up after.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use perfloom_analysis::printable;
use perfloom_api::Export;
use perfloom_input::scratch_path;
use perfloom_output::{DirectoryKind, Request, Restriction, unfinished};

use crate::console;
use crate::early_exit::clean_up_on_signals;

/// Runs `write`, which adds to an output that another process is making in `new`. A signal meanwhile
/// removes that output, as its owner may be the one that died.
pub fn while_writing_into<T>(new: &Path, write: impl FnOnce() -> T) -> T {
    clean_up_on_signals();
    let scratch = new.parent().unwrap_or(new);
    unfinished::lock().add(scratch);
    let written = write();
    unfinished::lock().forget(scratch);
    written
}

fn tell(restriction: Option<Restriction>) {
    if let Some(mut restriction) = restriction {
        restriction.cause = scratch_path::shown(&restriction.cause).to_owned();
        console::note(&printable(&restriction.to_string()));
    }
}

/// Where an output will go.
pub struct Destination(perfloom_output::Destination);

impl Destination {
    /// Fails at once, before any long work, if the output could not be put in its place.
    pub fn new(request: Request) -> Result<Self> {
        clean_up_on_signals();
        Ok(Self(perfloom_output::Destination::new(request)?))
    }

    /// `inputs` are the files and directories that the command reads. Not even `force` replaces those.
    pub fn file(path: &Path, force: bool, inputs: &[PathBuf]) -> Result<Self> {
        Self::new(Request { path, kind: None, force, inputs })
    }

    pub fn directory(path: &Path, kind: DirectoryKind, force: bool, inputs: &[PathBuf]) -> Result<Self> {
        Self::new(Request { path, kind: Some(kind), force, inputs })
    }

    pub fn will_copy(&mut self, files: &[PathBuf]) {
        self.0.will_copy(files);
    }

    /// `write` fills an empty directory, which then takes the destination's place.
    pub fn write_directory(self, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        Ok(self.0.write_directory(write).map(tell)?)
    }

    pub fn write_file(self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<()> {
        Ok(self.0.write_file(write).map(tell)?)
    }

    pub fn write_export(self, export: &Export) -> Result<()> {
        Ok(export.write(self.0).map(tell)?)
    }

    /// `make` creates the output at the path that it is given.
    pub fn put(self, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        Ok(self.0.put(make).map(tell)?)
    }
}

/// Puts files, by their names, into a directory that may hold others. Those that are already there stay.
pub fn write_files(
    directory: &Path,
    files: &[(impl AsRef<Path>, impl AsRef<[u8]>)],
    force: bool,
) -> Result<()> {
    // Every place is checked before any file is written. A rename leaves running programs their old library.
    let mut pending = Vec::new();
    for (name, bytes) in files {
        let path = directory.join(name);
        let bytes = bytes.as_ref();
        let parent = path.with_file_name("");
        fs::create_dir_all(&parent).with_context(|| {
            format!("{}: cannot make it; choose a directory that you may write to", parent.display())
        })?;
        if !fs::read(&path).is_ok_and(|present| present == bytes) {
            pending.push((Destination::file(&path, force, &[])?, bytes));
        }
    }
    for (destination, bytes) in pending {
        destination.write_file(|out| out.write_all(bytes))?;
    }
    Ok(())
}
