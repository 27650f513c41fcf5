//! Finds the profiles among the paths that the user gave, and hands each to its reader.

mod division;

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use perfloom_model::align::correct_clocks;
use perfloom_model::{Builder, Defect, Detail, Losses, Profile, Team, merge, store};
use rayon::prelude::*;

use crate::call_paths::{attribute_again, find_sources};
use crate::registry::{Content, FORMATS, STORE, identify, known_formats};
use crate::stream::source_name;
use crate::{CallPaths, ReadError, ReadOptions, hpctoolkit, legion, recording};
pub use division::Division;

/// The formats whose files hold addresses, which their readers name themselves.
const WITH_ADDRESSES: [&str; 2] = [recording::FORMAT.name, hpctoolkit::MEASUREMENTS.name];

/// So many directories, and files in each, are looked at to tell the user where a profile is.
const HINT_SEARCH: usize = 20;

const EMPTY_FILE: Defect = Defect {
    kind: "empty_file",
    description: "the file holds no data, as when a job is killed early; it was skipped",
};

fn holds_profile(directory: &Path) -> bool {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten().take(HINT_SEARCH);
    let mut files = entries.map(|entry| entry.path()).filter(|path| path.is_file());
    store::is_store(directory) || files.any(|path| matches!(identify(&path), Ok(Content::Format(_))))
}

/// The inputs of a command, sorted by what they hold.
#[derive(Debug)]
pub struct Inputs {
    /// The files of each entry of [`FORMATS`].
    files: Vec<Vec<PathBuf>>,
    stores: Vec<PathBuf>,
    empty: Vec<PathBuf>,
    skipped: Vec<PathBuf>,
    team: Team,
}

impl Inputs {
    /// A file that was named must be a profile. Other files in a named directory are skipped.
    pub fn find(paths: &[PathBuf]) -> Result<Self, ReadError> {
        let mut inputs = Self {
            files: vec![Vec::new(); FORMATS.len()],
            stores: Vec::new(),
            empty: Vec::new(),
            skipped: Vec::new(),
            team: Team::default(),
        };
        let mut companion = None;
        for path in paths {
            let kind = fs::metadata(path).map_err(ReadError::unreadable(path))?.file_type();
            if kind.is_dir() {
                inputs.add_directory(path)?;
            } else if kind.is_file() {
                match identify(path)? {
                    Content::Format(format) | Content::Export(format) => {
                        inputs.files[format.position()].push(path.clone())
                    }
                    Content::Companion(advice) => {
                        let error = ReadError::invalid(path, "this file is no profile by itself", advice);
                        // A trace may come with its profile by a wildcard. A structure file would be ignored.
                        if advice != hpctoolkit::COMPANION_ADVICE {
                            return Err(error);
                        }
                        companion = companion.or(Some(error));
                    }
                    Content::Empty => inputs.empty.push(path.clone()),
                    Content::Other => {
                        return Err(ReadError::Unrecognised { path: path.clone(), known: known_formats() });
                    }
                }
            } else {
                return Err(ReadError::invalid(
                    path,
                    "this is a pipe or a device",
                    "save it to a file first",
                ));
            }
        }
        companion.filter(|_| inputs.found() == 0).map_or(Ok(()), Err)?;
        if let Some(path) = inputs.empty.first().filter(|_| inputs.found() == 0) {
            return Err(ReadError::invalid(
                path,
                "the file is empty",
                "check that the job ran with profiling on",
            ));
        }
        // A path that was named twice, or also through its directory, counts once.
        let mut seen = HashSet::new();
        for paths in inputs.files.iter_mut().chain([&mut inputs.stores]) {
            paths.retain(|path| seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.clone())));
        }
        Ok(inputs)
    }

    fn found(&self) -> usize {
        self.files.iter().map(Vec::len).sum::<usize>() + self.stores.len()
    }

    fn add_directory(&mut self, directory: &Path) -> Result<(), ReadError> {
        if store::is_store(directory) {
            self.stores.push(directory.to_owned());
            return Ok(());
        }
        let entries =
            fs::read_dir(directory).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.map_err(ReadError::unreadable(directory))?;
        paths.sort();
        let (paths, others): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_file());
        let contents: Vec<_> = paths.par_iter().map(|path| identify(path)).collect();
        let before = self.found();
        let mut unreadable = None;
        // An export beside what it was made from would count everything twice.
        let has_originals = contents.iter().any(|content| matches!(content, Ok(Content::Format(_))));
        for (path, content) in paths.into_iter().zip(contents) {
            match content {
                Ok(Content::Format(format)) => self.files[format.position()].push(path),
                Ok(Content::Export(format)) if !has_originals => self.files[format.position()].push(path),
                Ok(Content::Companion(hpctoolkit::COMPANION_ADVICE)) => {}
                other => {
                    unreadable = unreadable.or(other.err());
                    self.skipped.push(path);
                }
            }
        }
        if self.found() > before {
            return Ok(());
        }
        let path = directory.to_owned();
        Err(unreadable.unwrap_or_else(|| {
            match others.into_iter().take(HINT_SEARCH).find(|other| holds_profile(other)) {
                Some(below) => ReadError::OneLevelDown { path, below },
                None => ReadError::NothingInDirectory { path, known: known_formats() },
            }
        }))
    }

    /// Each input with the name of its format.
    pub fn listing(&self) -> impl Iterator<Item = (&Path, &'static str)> {
        let files = self.files.iter().zip(FORMATS).map(|(files, format)| (files, format.name));
        let groups = files.chain([(&self.stores, STORE)]);
        groups.flat_map(|(paths, name)| paths.iter().map(move |path| (path.as_path(), name)))
    }

    /// Files in the named directories that are no profiles.
    pub fn skipped(&self) -> &[PathBuf] {
        &self.skipped
    }

    /// The value that [`Progress::bytes`] will reach.
    pub fn total_bytes(&self) -> u64 {
        let own = self.files.iter().flat_map(|files| &files[self.team.share(files.len())]);
        own.filter_map(|path| fs::metadata(path).ok()).map(|file| file.len()).sum()
    }

    /// The Legion logs behind the inputs, or `None` if there is anything else among them.
    pub fn legion_logs(&self) -> Result<Option<Vec<PathBuf>>, ReadError> {
        let mut logs = Vec::new();
        for (path, format) in self.listing() {
            if format == legion::FORMAT.name {
                logs.push(path.to_owned());
                continue;
            }
            let kept = if self.stores.iter().any(|store| store == path) {
                store::sources(path)?
            } else {
                Vec::new()
            };
            if kept.is_empty() {
                return Ok(None);
            }
            logs.extend(kept);
        }
        Ok(Some(logs))
    }

    pub fn read(&self, options: &ReadOptions) -> Result<Profile, ReadError> {
        let options = &ReadOptions { team: self.team.clone(), ..options.clone() };
        let mut profiles = Vec::new();
        for (format, files) in FORMATS.iter().zip(&self.files).filter(|(_, files)| !files.is_empty()) {
            let mut profile = (format.read)(files, options)?;
            // An archive holds times as its viewer showed them, aligned or not.
            if !options.as_logged && format.name != legion::viewer::FORMAT.name {
                correct_clocks(&mut profile);
            }
            let has_addresses = WITH_ADDRESSES.contains(&format.name);
            profiles.push(if has_addresses { profile } else { attribute_again(profile, &options.symbols) });
        }
        for directory in &self.stores {
            profiles.push(attribute_again(store::open(directory, options.detail)?, &options.symbols));
        }
        if !self.empty.is_empty() {
            let mut builder = Builder::default();
            let mut losses = Losses::default();
            losses.note(EMPTY_FILE);
            self.empty.iter().for_each(|path| builder.report(&source_name(path), &losses));
            profiles.push(builder.finish());
        }
        let mut profile = merge(profiles);
        if options.detail == Detail::Full && self.team.is_first() {
            let directories =
                self.listing().filter_map(|(path, _)| Some(Path::new(".").join(path.parent()?)));
            let homes: Vec<PathBuf> = directories.collect::<BTreeSet<_>>().into_iter().collect();
            find_sources(&mut profile, &options.symbols.locator.with_homes(&homes));
        }
        Ok(profile)
    }

    /// The call paths with their values left on disk, if the inputs are of a kind that allows it.
    /// Each of `arguments` makes a group of threads.
    pub fn streamed(
        &self,
        arguments: &[PathBuf],
        options: &ReadOptions,
    ) -> Option<Result<CallPaths, ReadError>> {
        let options = &ReadOptions { team: self.team.clone(), ..options.clone() };
        self.can_stream().then(|| hpctoolkit::call_paths(self.measurements(), arguments, options))
    }

    pub fn can_stream(&self) -> bool {
        self.measurements().len() == self.found() && self.empty.is_empty()
    }

    fn measurements(&self) -> &[PathBuf] {
        &self.files[hpctoolkit::MEASUREMENTS.position()]
    }
}
