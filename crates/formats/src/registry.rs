//! Finds the profiles among the paths that the user gave, and hands each to its reader.

pub mod division;

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use perfloom_model::align::correct_clocks;
use perfloom_model::{Builder, Defect, Detail, Losses, Profile, RankSet, Team, merge, store};
use perfloom_symbols::SymbolOptions;
use rayon::prelude::*;

use crate::call_paths::{attribute_again, find_sources};
use crate::input::{self, Progress, source_name};
use crate::{CallPaths, ReadError, hpctoolkit, legion, mantid, recording, sprof, traces};

/// A format that perfloom reads.
pub(crate) struct Format {
    pub name: &'static str,
    /// Whether a file that starts with these plain bytes is of this format.
    pub recognises: fn(head: &[u8]) -> bool,
    /// Reads all the files of this format together, as one run.
    pub read: fn(files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError>,
}

const FORMATS: &[Format] = &[
    recording::FORMAT,
    hpctoolkit::MEASUREMENTS,
    hpctoolkit::DATABASE,
    hpctoolkit::EXPERIMENT,
    traces::rocpd::FORMAT,
    traces::perfetto::FORMAT,
    traces::chrome::FORMAT,
    legion::FORMAT,
    mantid::FORMAT,
    sprof::FORMAT,
    legion::viewer::FORMAT,
];

/// The positions of the two formats whose files hold addresses, and are known by their names too.
const RECORDING: usize = 0;
const MEASUREMENTS: usize = 1;

/// Most formats show at once. A text log may follow much other output, so it gets a second look.
const HEAD_BYTES: [u64; 2] = [1 << 12, 1 << 22];

const EMPTY_FILE: Defect = Defect {
    kind: "empty_file",
    description: "the file holds no data, as when a job is killed early; it was skipped",
};

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub detail: Detail,
    /// The caller will drop all other ranks, so a reader may skip them.
    pub only_ranks: Option<RankSet>,
    /// The caller shows only durations as logged, so clocks need no correction.
    pub as_logged: bool,
    /// A Mantid disk log that does not say its unit is in bytes, not bits.
    pub disk_log_in_bytes: bool,
    pub symbols: SymbolOptions,
    /// Give each instruction of a line a context of its own.
    pub keep_statements: bool,
    /// If any are named, the caller will drop the threads of other programs, so a reader may skip them.
    pub only_programs: Vec<String>,
    pub progress: Progress,
    /// The ranks that divide the files. [`Inputs`] sets it.
    pub team: Team,
}

impl ReadOptions {
    pub(crate) fn wants_program(&self, path: &str) -> bool {
        self.only_programs.is_empty()
            || self.only_programs.iter().any(|name| name == perfloom_symbols::base_name(path))
    }
}

enum Content {
    Format(usize),
    /// A trace of this format that we wrote from some other profile.
    Export(usize),
    /// It is read with a profile beside it. The text says how to give that.
    Companion(&'static str),
    Empty,
    Other,
}

fn identify(path: &Path) -> Result<Content, ReadError> {
    // A recording's file may be cut or damaged before anything in it says what it is.
    if recording::is_named_as_ours(path) {
        return Ok(Content::Format(RECORDING));
    }
    match path.extension().and_then(|ending| ending.to_str()) {
        Some(hpctoolkit::PROFILE_ENDING) => return Ok(Content::Format(MEASUREMENTS)),
        Some(ending) if hpctoolkit::COMPANION_ENDINGS.contains(&ending) => {
            return Ok(Content::Companion(hpctoolkit::COMPANION_ADVICE));
        }
        _ => {}
    }
    for bytes in HEAD_BYTES {
        let head = input::head(path, bytes).map_err(ReadError::unreadable(path))?;
        if head.is_empty() {
            return Ok(Content::Empty);
        }
        if let Some(format) = FORMATS.iter().position(|format| (format.recognises)(&head)) {
            return Ok(if traces::is_export(&head) {
                Content::Export(format)
            } else {
                Content::Format(format)
            });
        }
        if let Some(advice) = hpctoolkit::companion_advice(&head) {
            return Ok(Content::Companion(advice));
        }
        if (head.len() as u64) < bytes {
            break;
        }
    }
    Ok(Content::Other)
}

fn known_formats() -> String {
    let names: Vec<String> = FORMATS.iter().map(|format| format!("{}s", format.name)).collect();
    format!("{} and stores", names.join(", "))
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
                        inputs.files[format].push(path.clone())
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
        paths.retain(|path| path.is_file());
        paths.sort();
        let contents: Vec<_> = paths.par_iter().map(|path| identify(path)).collect();
        let before = self.found();
        let mut unreadable = None;
        // An export beside what it was made from would count everything twice.
        let has_originals = contents.iter().any(|content| matches!(content, Ok(Content::Format(_))));
        for (path, content) in paths.into_iter().zip(contents) {
            match content {
                Ok(Content::Format(format)) => self.files[format].push(path),
                Ok(Content::Export(format)) if !has_originals => self.files[format].push(path),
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
        Err(unreadable
            .unwrap_or(ReadError::NothingInDirectory { path: directory.to_owned(), known: known_formats() }))
    }

    /// Each input with the name of its format.
    pub fn listing(&self) -> impl Iterator<Item = (&Path, &'static str)> {
        let files = self.files.iter().zip(FORMATS).map(|(files, format)| (files, format.name));
        let groups = files.chain([(&self.stores, "store")]);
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
        for (format, files) in self.files.iter().enumerate().filter(|(_, files)| !files.is_empty()) {
            let mut profile = (FORMATS[format].read)(files, options)?;
            // An archive holds times as its viewer showed them, aligned or not.
            if !options.as_logged && FORMATS[format].name != legion::viewer::FORMAT.name {
                correct_clocks(&mut profile);
            }
            let has_addresses = matches!(format, RECORDING | MEASUREMENTS);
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
        self.can_stream().then(|| hpctoolkit::call_paths(&self.files[MEASUREMENTS], arguments, options))
    }

    pub fn can_stream(&self) -> bool {
        self.files[MEASUREMENTS].len() == self.found() && self.empty.is_empty()
    }
}
