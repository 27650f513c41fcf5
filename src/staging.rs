//! Outputs that appear whole or not at all: each is made beside its place, then renamed into it.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once};

use anyhow::{Context, Result, bail};
use perfloom_formats::Inputs;
use perfloom_record::is_ignored;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

/// The scratch directories to remove if we are interrupted. It is also held while one is made, and
/// while an output is swapped in, so that a signal cannot come between the two renames.
static SCRATCH: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Removes all unfinished outputs. No other can be put in place while the result is held.
pub fn abandon_outputs() -> impl Sized {
    let scratch = SCRATCH.lock();
    for directory in scratch.iter().flat_map(|scratch| scratch.iter()) {
        // Writers are still adding files, and a rename takes the directory from them.
        let doomed = directory.with_extension("gone");
        let _ = fs::rename(directory, &doomed);
        // Another rank may have renamed it, and be killed before it is done.
        let _ = fs::remove_dir_all(&doomed);
    }
    scratch
}

/// Runs `write`, which adds to an output that another process is making in `new`. A signal meanwhile
/// removes that output, as its owner may be the one that died.
pub fn while_writing_into<T>(new: &Path, write: impl FnOnce() -> T) -> T {
    clean_up_on_signals();
    SCRATCH.lock().iter_mut().for_each(|all| all.extend(new.parent().map(Path::to_owned)));
    let written = write();
    SCRATCH.lock().iter_mut().for_each(|all| all.retain(|scratch| Some(&**scratch) != new.parent()));
    written
}

fn clean_up_on_signals() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        // A handler would undo `nohup`.
        let caught = [SIGINT, SIGTERM, SIGHUP, SIGXFSZ].into_iter().filter(|&signal| !is_ignored(signal));
        let Ok(mut signals) = Signals::new(caught) else { return };
        std::thread::spawn(move || {
            // With SIGXFSZ caught, a write past `ulimit -f` fails as one to a full disk does.
            for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
                let _held = abandon_outputs();
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    });
}

/// Not even `--force` puts an output over a file that it is made from.
pub fn refuse_to_replace_input(inputs: &Inputs, output: &Path) -> Result<()> {
    let Ok(target) = output.canonicalize() else { return Ok(()) };
    if inputs
        .listing()
        .any(|(path, _)| path.is_file() && path.canonicalize().is_ok_and(|path| path == target))
    {
        bail!("{}: this is one of the inputs; choose another name", output.display());
    }
    Ok(())
}

/// Whether replacing `output` would delete one of the inputs.
pub fn holds_input(inputs: &Inputs, output: &Path) -> bool {
    let Ok(target) = output.canonicalize() else { return false };
    inputs.listing().any(|(path, _)| path.canonicalize().is_ok_and(|path| path.starts_with(&target)))
}

/// Where an output will go.
pub struct Destination {
    path: PathBuf,
    replaces: bool,
    scratch: TempDir,
}

impl Drop for Destination {
    /// A signal's cleaning makes the writer fail. That must not end the program before the cleaning is done.
    fn drop(&mut self) {
        drop(SCRATCH.lock());
    }
}

impl Destination {
    /// Fails at once, before any long work, if the output could not be put at `path`.
    /// `is_ours` tells whether a directory there is an earlier output, which `force` may replace.
    pub fn directory(path: &Path, force: bool, what: &str, is_ours: fn(&Path) -> bool) -> Result<Self> {
        let shown = path.display();
        if path == Path::new("-") {
            bail!("-: this output goes to a file and not to stdout; name one");
        }
        let is_empty = fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        let replaces = path.symlink_metadata().is_ok();
        if replaces && !is_empty && !force {
            bail!("{shown}: it already exists; choose another name, or add --force to replace it");
        }
        if path.is_dir() && !is_empty && !is_ours(path) {
            bail!(
                "{shown}: this directory is not {what}, so --force will not delete it; choose another name"
            );
        }
        // A link to a directory, or a path such as `.`, stands for the directory itself.
        let path = if path.is_dir() { path.canonicalize()? } else { std::path::absolute(path)? };
        clean_up_on_signals();
        let mut listed = SCRATCH.lock();
        let scratch =
            tempfile::Builder::new().prefix(".perfloom-").tempdir_in(path.parent().unwrap_or(&path));
        let scratch = scratch.map_err(|cause| io::Error::from(cause.kind())).with_context(|| {
            format!("{shown}: cannot write there; choose a directory that exists and that you may write to")
        })?;
        listed.iter_mut().for_each(|all| all.push(scratch.path().to_owned()));
        Ok(Self { path, replaces, scratch })
    }

    /// The same for an output that is one file.
    pub fn file(path: &Path, force: bool) -> Result<Self> {
        if path.exists() && !path.is_file() {
            bail!("{}: this is a directory or a device; name a file", path.display());
        }
        Self::directory(path, force, "a file", |_| false)
    }

    /// `write` fills an empty directory, which then takes the destination's place.
    pub fn write_directory(self, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        self.put(|new| fs::create_dir(new).and_then(|()| write(new)))
    }

    pub fn write_file(self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<()> {
        self.put(|new| {
            let mut out = BufWriter::new(File::create(new)?);
            write(&mut out).and_then(|()| out.flush())
        })
    }

    /// `make` creates the output at the path that it is given.
    pub fn put(self, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let (new, old) = (self.scratch.path().join("new"), self.scratch.path().join("old"));
        let swap_in = || {
            let _uninterrupted = SCRATCH.lock();
            if self.replaces {
                fs::rename(&self.path, &old)?;
            }
            fs::rename(&new, &self.path).inspect_err(|_| drop(fs::rename(&old, &self.path)))
        };
        let written = make(&new).and_then(|()| swap_in());
        written.with_context(|| format!("{}: cannot write it, so nothing was changed", self.path.display()))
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
        let (path, bytes) = (directory.join(name), bytes.as_ref());
        let parent = path.with_file_name("");
        fs::create_dir_all(&parent).with_context(|| {
            format!("{}: cannot make it; choose a directory that you may write to", parent.display())
        })?;
        if !fs::read(&path).is_ok_and(|present| present == bytes) {
            pending.push((Destination::file(&path, force)?, bytes));
        }
    }
    pending
        .into_iter()
        .try_for_each(|(destination, bytes)| destination.write_file(|out| out.write_all(bytes)))
}
