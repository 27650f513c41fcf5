//! Finds the profiles among the paths that the user gave, and hands each to its reader.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use perfloom_call_paths::{attribute_again, find_sources};
use perfloom_input::stream::source_name;
use perfloom_input::{CallPathReader, CallPaths, Companion, Division, Format, ReadError, ReadOptions};
use perfloom_model::align::correct_clocks;
use perfloom_model::{Builder, Defect, Detail, Losses, Profile, merge, store};
use perfloom_team::Team;
use rayon::prelude::*;

use crate::identify::{Content, identify};
use crate::registry::{FORMATS, STORE, known_formats};

/// How many directories, and files in each, are looked at to tell the user where a profile is.
const HINT_SEARCH: usize = 20;

const EMPTY_FILE: Defect = Defect {
    kind: "empty_file",
    description: "the file holds no data, as when a job is killed early; it was skipped",
};

fn holds_profile(directory: &Path) -> bool {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten().take(HINT_SEARCH);
    let mut files = entries.map(|entry| entry.path()).filter(|path| path.is_file());
    store::is_store(directory) || files.any(|path| matches!(identify(&path), Ok(Content::Profile { .. })))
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
                    Content::Profile { format } | Content::Export { format } => {
                        inputs.files[format].push(path.clone())
                    }
                    Content::Companion(Companion { advice, is_found_by_reader }) => {
                        let error = ReadError::invalid(path, "this file is no profile by itself", advice);
                        if !is_found_by_reader {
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

    /// The formats that were found, each with its files.
    fn by_format(&self) -> impl Iterator<Item = (&'static dyn Format, &[PathBuf])> {
        let groups = FORMATS.iter().copied().zip(self.files.iter().map(Vec::as_slice));
        groups.filter(|(_, files)| !files.is_empty())
    }

    /// The format that all the inputs are of, if there is one, with its files.
    fn only_format(&self) -> Option<(&'static dyn Format, &[PathBuf])> {
        self.by_format().find(|(_, files)| files.len() == self.found())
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
        let has_originals = contents.iter().any(|content| matches!(content, Ok(Content::Profile { .. })));
        for (path, content) in paths.into_iter().zip(contents) {
            match content {
                Ok(Content::Profile { format }) => self.files[format].push(path),
                Ok(Content::Export { format }) if !has_originals => self.files[format].push(path),
                Ok(Content::Companion(companion)) if companion.is_found_by_reader => {}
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
        let files = self.by_format().map(|(format, files)| (files, format.name()));
        let groups = files.chain([(self.stores.as_slice(), STORE)]);
        groups.flat_map(|(paths, name)| paths.iter().map(move |path| (path.as_path(), name)))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.listing().map(|(path, _)| path)
    }

    /// Files in the named directories that are no profiles.
    pub fn skipped(&self) -> &[PathBuf] {
        &self.skipped
    }

    /// The value that [`perfloom_input::Progress::bytes`] will reach.
    pub fn total_bytes(&self) -> u64 {
        let of_format = |(format, files): (&dyn Format, &[PathBuf])| -> u64 {
            files[self.team.share(files.len())].iter().map(|file| format.bytes_to_read(file)).sum()
        };
        self.by_format().map(of_format).sum()
    }

    /// The original files behind the inputs, if all are of a format that stores keep a copy of.
    pub fn originals(&self) -> Result<Option<Vec<PathBuf>>, ReadError> {
        let mut originals = Vec::new();
        for (format, files) in self.by_format() {
            if !format.is_kept_in_stores() {
                return Ok(None);
            }
            originals.extend_from_slice(files);
        }
        for directory in &self.stores {
            let kept = store::sources(directory)?;
            if kept.is_empty() {
                return Ok(None);
            }
            originals.extend(kept);
        }
        Ok(Some(originals))
    }

    pub fn read(&self, options: &ReadOptions) -> Result<Profile, ReadError> {
        let has_writer = Some(perfloom_recorder::directory::has_writer as _);
        let options = &ReadOptions { team: self.team.clone(), has_writer, ..options.clone() };
        let mut profiles = Vec::new();
        for (format, files) in self.by_format() {
            let mut profile = format.read(files, options)?;
            if !options.as_logged && !format.has_final_times() {
                correct_clocks(&mut profile);
            }
            if !format.names_addresses() {
                profile = attribute_again(profile, &options.symbols)?;
            }
            profiles.push(profile);
        }
        for directory in &self.stores {
            let open = if options.copies_stores { store::open_copy } else { store::open };
            profiles.push(attribute_again(open(directory, options.detail)?, &options.symbols)?);
        }
        if !self.empty.is_empty() {
            let mut builder = Builder::default();
            let mut losses = Losses::default();
            losses.note(EMPTY_FILE);
            self.empty.iter().for_each(|path| builder.report(&source_name(path), &losses));
            profiles.push(builder.finish()?);
        }
        let mut profile = merge(profiles)?;
        if options.detail == Detail::Full && self.team.is_first() {
            let directories =
                self.listing().filter_map(|(path, _)| Some(Path::new(".").join(path.parent()?)));
            let homes: Vec<PathBuf> = directories.collect::<BTreeSet<_>>().into_iter().collect();
            find_sources(&mut profile, &options.symbols.locator.with_homes(&homes))?;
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
        let (read, files) = self.call_path_reader()?;
        Some(read(files, arguments, options))
    }

    pub fn can_stream(&self) -> bool {
        self.call_path_reader().is_some()
    }

    fn call_path_reader(&self) -> Option<(CallPathReader, &[PathBuf])> {
        let (format, files) = self.only_format().filter(|_| self.empty.is_empty())?;
        Some((format.call_path_reader()?, files))
    }

    /// Gives every rank the inputs that the first one found. From then on they must read together.
    pub fn shared(found: Option<Self>, team: &Team) -> Self {
        let lists = found.map(|Self { files, stores, empty, skipped, .. }| {
            let lists = [stores, empty, skipped].into_iter().chain(files);
            lists.map(|paths| paths.into_iter().map(OsString::from).collect()).collect()
        });
        let lists: Vec<Vec<OsString>> = team.broadcast(lists);
        let mut lists = lists.into_iter().map(|paths| paths.into_iter().map(PathBuf::from).collect());
        let [stores, empty, skipped] = std::array::from_fn(|_| lists.next().unwrap_or_default());
        Self { files: lists.collect(), stores, empty, skipped, team: team.clone() }
    }

    /// The same inputs, to be read by this process only.
    pub fn undivided(self) -> Self {
        Self { team: Team::default(), ..self }
    }

    /// The ranks that read these inputs.
    pub fn team(&self) -> &Team {
        &self.team
    }

    pub fn division(&self, detail: Detail) -> Division {
        match self.only_format() {
            _ if !self.stores.is_empty() => Division::None("a store is not divided".to_owned()),
            _ if self.found() == 1 => Division::None("a single file is not divided".to_owned()),
            None => Division::None("inputs of several formats are not divided".to_owned()),
            Some((format, _)) => format.division(detail),
        }
    }
}
