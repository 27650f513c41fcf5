//! Where the list's file is, and how much of the list it already holds.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use perfloom_launcher::Launch;
use perfloom_recording_codec::sprof::{IndexFormat, Line};

use crate::system::file_size_limit;

pub fn text(lines: &[Line]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

struct Written {
    path: PathBuf,
    /// How many lines of the list it holds.
    lines: usize,
    /// Its size, if it holds those lines and nothing else.
    exact_bytes: Option<u64>,
}

pub struct State {
    written: Option<Written>,
    is_forked: bool,
}

impl State {
    pub const fn new() -> Self {
        Self { written: None, is_forked: false }
    }

    pub fn note_fork(&mut self) {
        *self = Self { written: None, is_forked: true };
    }

    pub fn note_replaced(&mut self) {
        self.written = None;
    }

    pub fn note_read(&mut self, path: &Path, lines: usize) {
        self.written = std::path::absolute(path).ok().map(|path| Written { path, lines, exact_bytes: None });
    }

    pub fn path(&self) -> PathBuf {
        let named = std::env::var("SProf__PATH")
            .ok()
            .filter(|path| !path.is_empty())
            .unwrap_or_else(|| "SProf.txt".to_owned());
        let index = std::env::var("SProf__PATH_INDEX").ok().and_then(|index| index.trim().parse().ok());
        let rank =
            Launch::of_this_process().filter(Launch::has_siblings).map(|launch| i64::from(launch.rank));
        let (mut path, rank) = match IndexFormat::parse(&named) {
            Some(format) => (PathBuf::from(format.format(index.or(rank).unwrap_or(0))), None),
            None => (PathBuf::from(named), rank),
        };
        let marks = [
            rank.map(|rank| format!("rank{rank}")),
            self.is_forked.then(|| format!("pid{}", std::process::id())),
        ];
        for mark in marks.into_iter().flatten() {
            path.set_extension(
                path.extension().map_or(mark.clone(), |ending| format!("{mark}.{}", ending.display())),
            );
        }
        path
    }

    pub fn write(&mut self, lines: &[Line], append: bool) -> io::Result<()> {
        let path = std::path::absolute(self.path())?;
        let file = fs::metadata(&path).ok();
        let size = file.as_ref().map(fs::Metadata::len);
        let earlier = self.written.take().filter(|written| written.path == path && size.is_some());
        let is_exact = earlier.as_ref().is_some_and(|written| written.exact_bytes == size);
        // Only a plain file can be replaced; a device such as /dev/stdout gets the new lines.
        let appends = append || is_exact || file.is_some_and(|file| !file.is_file());

        let kept_bytes = size.filter(|_| appends).unwrap_or(0);
        let held = earlier.as_ref().filter(|_| appends).map_or(0, |written| written.lines);
        let new = text(lines.get(held..).unwrap_or_default());
        let bytes = kept_bytes + new.len() as u64;
        let outcome = match appends {
            _ if bytes > file_size_limit() => Err(io::ErrorKind::FileTooLarge.into()),
            true => append_whole(&path, kept_bytes, &new),
            false => replace(&path, &new),
        };
        let exact_bytes = (is_exact || kept_bytes == 0).then_some(bytes);
        self.written =
            if outcome.is_ok() { Some(Written { path, lines: lines.len(), exact_bytes }) } else { earlier };
        outcome
    }
}

/// On a full disk, the torn line is taken off again.
fn append_whole(path: &Path, size: u64, text: &str) -> io::Result<()> {
    let mut file = File::options().append(true).create(true).open(path)?;
    file.write_all(text.as_bytes()).inspect_err(|_| drop(file.set_len(size)))
}

/// The file that a path leads to. `canonicalize` would do, but for the old `realpath` that the shared
/// libraries are bound to.
fn behind_links(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.with_file_name("").join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS).last().unwrap_or_default()
}

/// By a rename, so that a kill in between leaves the old file or the new one.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = behind_links(path);
    let mut scratch = path.clone().into_os_string();
    scratch.push(format!(".{}.tmp", std::process::id()));
    fs::write(&scratch, text)
        .and_then(|()| fs::rename(&scratch, path))
        .inspect_err(|_| drop(fs::remove_file(&scratch)))
}
