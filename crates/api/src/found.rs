//! Finds the profiles among the paths that the user gave, and unpacks those that no reader could open as they are.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use perfloom_input::bundle::{self, Bundle};
use perfloom_input::stream::source_name;
use perfloom_input::{Companion, Foreign, ReadError};
use perfloom_model::limits::{self, Limit};
use perfloom_model::{Defect, Losses, Profile, TooManyRows, store};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::copies::originals_of_copies;
use crate::identify::{Content, compression_of, identify};
use crate::lookalikes::ProfileNames;
use crate::registry::{FORMATS, known_formats};
use crate::unpacked::Unpacked;

/// The path that stands for standard input, and what that is called in messages.
pub(crate) const STANDARD_INPUT: (&str, &str) = ("-", "stdin");

/// How many directories, and files in each, are looked at to tell the user where a profile is.
const HINT_SEARCH: usize = 20;

const EMPTY_FILE: Defect = Defect {
    kind: "empty_file",
    description: "the file holds no data, as when a job is killed early; it was skipped",
};

const UNREAD_FILE: Defect = Defect {
    kind: "unreadable_file",
    description: "the file looks like a profile, but cannot be read; it was left out",
};

/// What the user must hear about the inputs, besides what their readers say.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Remarks {
    losses: Vec<(String, Losses)>,
    notes: Vec<String>,
}

impl Remarks {
    fn lose(&mut self, path: &Path, defect: Defect, detail: String) {
        let mut losses = Losses::default();
        losses.add(defect, 1, || detail);
        self.losses.push((source_name(path), losses));
    }

    pub fn add_to(&self, profile: &mut Profile) -> Result<(), TooManyRows> {
        profile.frame.notes.extend_from_slice(&self.notes);
        if self.losses.is_empty() { Ok(()) } else { profile.report(&self.losses) }
    }
}

/// The paths that a command was given, sorted by what they hold.
#[derive(Debug, Default)]
pub(crate) struct Found {
    /// The files of each entry of [`FORMATS`].
    pub files: Vec<Vec<PathBuf>>,
    pub stores: Vec<PathBuf>,
    pub skipped: Vec<PathBuf>,
    /// The pipes and packed files, which are read from their places in `unpacked`.
    pub packed: Vec<PathBuf>,
    /// The files that only repeat another.
    pub copies: Vec<PathBuf>,
    pub unpacked: Vec<Unpacked>,
    pub remarks: Remarks,
    /// Why a file that was named gave nothing, which is an error only if no other gave anything.
    pub excuse: Option<ReadError>,
}

fn holds_profile(directory: &Path) -> bool {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten().take(HINT_SEARCH);
    let mut files = entries.map(|entry| entry.path()).filter(|path| path.is_file());
    store::is_store(directory) || files.any(|path| matches!(identify(&path), Ok(Content::Profile { .. })))
}

fn unrecognised(path: &Path) -> ReadError {
    ReadError::Unrecognised { path: path.to_owned(), known: known_formats() }
}

fn refusal_of_foreign(path: &Path, Foreign { what, advice }: Foreign) -> ReadError {
    ReadError::invalid(path, format!("this is {what}, which perfloom does not read"), advice)
}

fn refusal_of_damaged(path: &Path, cause: &str) -> ReadError {
    let problem = format!("it cannot be decompressed ({cause})");
    ReadError::invalid(path, problem, "copy it again, whole and in binary mode")
}

/// What one directory holds, apart from its profiles.
#[derive(Default)]
struct Rest {
    directories: Vec<PathBuf>,
    bundles: Vec<PathBuf>,
    /// Why the first file that may be a profile cannot be read.
    refusal: Option<ReadError>,
}

impl Found {
    /// A file that was named must be a profile. Other files in a named directory are skipped.
    pub fn among(paths: &[PathBuf]) -> Result<Self, ReadError> {
        let mut found = Self { files: vec![Vec::new(); FORMATS.len()], ..Self::default() };
        // A path that was named twice, or also through its directory, counts once.
        let first_mentions = || {
            let mut seen = HashSet::new();
            move |path: &PathBuf| seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.clone()))
        };
        let mut is_new = first_mentions();
        paths.iter().filter(|path| is_new(path)).try_for_each(|path| found.add(path))?;
        if let Some(excuse) = found.excuse.take().filter(|_| found.count() == 0) {
            return Err(excuse);
        }
        let mut is_new = first_mentions();
        found.files.iter_mut().chain([&mut found.stores]).for_each(|paths| paths.retain(&mut is_new));
        found.drop_copies();
        found.decompress_for_readers()?;
        Ok(found)
    }

    pub fn count(&self) -> usize {
        self.files.iter().map(Vec::len).sum::<usize>() + self.stores.len()
    }

    fn add(&mut self, path: &Path) -> Result<(), ReadError> {
        let (dash, name) = STANDARD_INPUT;
        if path.as_os_str() == dash {
            if io::stdin().is_terminal() {
                return Err(ReadError::invalid(
                    path,
                    "standard input is a terminal",
                    "pipe a profile into it",
                ));
            }
            return self.add_pipe(Path::new(name), &mut io::stdin().lock());
        }
        let kind = fs::metadata(path).map_err(ReadError::unreadable(path))?.file_type();
        if kind.is_dir() {
            self.add_directory(path)
        } else if kind.is_file() {
            self.add_file(path)
        } else if kind.is_fifo() {
            self.add_pipe(path, &mut File::open(path).map_err(ReadError::unreadable(path))?)
        } else {
            Err(ReadError::invalid(path, "this is a device or a socket", "save it to a file first"))
        }
    }

    fn add_file(&mut self, path: &Path) -> Result<(), ReadError> {
        match identify(path)? {
            Content::Profile { format } | Content::Export { format } => {
                self.files[format].push(path.to_owned())
            }
            Content::Companion(Companion { advice, is_found_by_reader }) => {
                let error = ReadError::invalid(path, "this file is no profile by itself", advice);
                if !is_found_by_reader {
                    return Err(error);
                }
                self.excuse.get_or_insert(error);
            }
            Content::Empty => {
                self.remarks.lose(path, EMPTY_FILE, String::new());
                let advice = "check that the job ran with profiling on";
                self.excuse.get_or_insert(ReadError::invalid(path, "the file is empty", advice));
            }
            Content::Damaged(cause) => {
                self.excuse.get_or_insert(refusal_of_damaged(path, &cause));
                self.remarks.lose(path, UNREAD_FILE, cause);
            }
            Content::Bundle(bundle) => return self.add_bundle(path, bundle),
            Content::Foreign(foreign) => return Err(refusal_of_foreign(path, foreign)),
            Content::Other => return Err(unrecognised(path)),
        }
        Ok(())
    }

    /// The path at which to put the unpacked form of `input`.
    fn place_for(&mut self, input: &Path) -> Result<PathBuf, ReadError> {
        let unpacked = Unpacked::of(input)?;
        let path = unpacked.path.clone();
        self.unpacked.push(unpacked);
        self.packed.push(input.to_owned());
        Ok(path)
    }

    /// Readers open their files several times, so a pipe is saved first.
    fn add_pipe(&mut self, name: &Path, pipe: &mut dyn Read) -> Result<(), ReadError> {
        let path = self.place_for(name)?;
        let mut file = File::create_new(&path).map_err(ReadError::no_room(name))?;
        let mut pipe = limits::PIPE.guard(pipe);
        let failure = |cause: io::Error| match (Limit::behind(&cause), cause.kind()) {
            (Some(limit), _) => ReadError::invalid(name, limit, "save it to a file first"),
            (_, io::ErrorKind::IsADirectory) => ReadError::unreadable(name)(cause),
            _ => ReadError::no_room(name)(cause),
        };
        // What is no profile is refused by its start, as it may have no end.
        let start = 2 * limits::RECOGNITION.most as u64;
        if io::copy(&mut pipe.by_ref().take(start), &mut file).map_err(failure)? == start {
            if matches!(identify(&path)?, Content::Other) {
                return Err(unrecognised(name));
            }
            io::copy(&mut pipe, &mut file).map_err(failure)?;
        }
        self.add_file(&path)
    }

    /// The path of a file with the plain bytes of `path`, which is that path itself unless it is compressed.
    fn decompressed(&mut self, path: &Path) -> Result<PathBuf, ReadError> {
        if compression_of(path).is_none() {
            return Ok(path.to_owned());
        }
        let plain = self.place_for(path)?;
        self.remarks.losses.push((source_name(path), bundle::decompress(path, &plain)?));
        Ok(plain)
    }

    /// The run is in the outermost directories that hold profiles.
    fn add_bundle(&mut self, path: &Path, bundle: Bundle) -> Result<(), ReadError> {
        let source = if bundle == Bundle::Zip { self.decompressed(path)? } else { path.to_owned() };
        let root = self.place_for(path)?;
        fs::create_dir(&root).map_err(ReadError::no_room(path))?;
        let losses = bundle.unpack(&source, &root)?;
        let is_damaged = !losses.is_empty();
        self.remarks.losses.push((source_name(path), losses));

        let (mut pending, mut refusal) = (vec![root], None);
        let (mut homes, mut formats) = (Vec::new(), BTreeSet::new());
        while let Some(directory) = pending.pop() {
            let counts =
                |found: &Self| Vec::from_iter(found.files.iter().chain([&found.stores]).map(Vec::len));
            let (before, rest) = (counts(self), self.add_entries(&directory)?);
            let gains: Vec<bool> =
                counts(self).iter().zip(before).map(|(&now, before)| now > before).collect();
            if gains.contains(&true) {
                homes.push(source_name(&directory));
                formats.insert(gains);
            } else {
                pending.extend(rest.directories.into_iter().rev());
                refusal = refusal.or(rest.refusal);
            }
        }
        match homes.as_slice() {
            [] if is_damaged => Err(ReadError::invalid(
                path,
                "not all of it can be unpacked, and the rest holds no profile",
                "check that it is whole, and was packed without links or a password",
            )),
            [] => Err(refusal.unwrap_or_else(|| {
                ReadError::invalid(
                    path,
                    "no profile is packed in it",
                    "a tar or zip file inside it must be unpacked first",
                )
            })),
            [_] => Ok(()),
            // Measurements beside their database would count everything twice.
            [first, .., last] if formats.len() > 1 => Err(ReadError::invalid(
                path,
                format!(
                    "it holds profiles of different formats, in {} directories from {first} to {last}",
                    homes.len()
                ),
                "unpack it, and name one of them",
            )),
            [first, .., last] => {
                let count = homes.len();
                self.remarks
                    .notes
                    .push(format!("the {count} directories from {first} to {last} were read as one run"));
                Ok(())
            }
        }
    }

    fn add_directory(&mut self, directory: &Path) -> Result<(), ReadError> {
        let before = self.count();
        let Rest { directories, bundles, refusal } = self.add_entries(directory)?;
        if self.count() > before {
            return Ok(());
        }
        let path = directory.to_owned();
        Err(refusal.unwrap_or_else(|| {
            let below = directories.into_iter().take(HINT_SEARCH).find(|other| holds_profile(other));
            match below.or(bundles.into_iter().next()) {
                Some(below) => ReadError::OneLevelDown { path, below },
                None => ReadError::NothingInDirectory { path, known: known_formats() },
            }
        }))
    }

    /// Adds the profiles that are directly inside `directory`.
    fn add_entries(&mut self, directory: &Path) -> Result<Rest, ReadError> {
        if store::is_store(directory) {
            self.stores.push(directory.to_owned());
            return Ok(Rest::default());
        }
        let entries =
            fs::read_dir(directory).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.map_err(ReadError::unreadable(directory))?;
        paths.sort();
        // A link that leads nowhere counts as a file that cannot be read.
        let (paths, mut directories): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|path| path.is_file() || !path.exists());
        directories.retain(|path| path.is_dir());
        let contents: Vec<_> = paths.par_iter().map(|path| identify(path)).collect();
        // An export beside what it was made from would count everything twice.
        let has_originals = contents.iter().any(|content| matches!(content, Ok(Content::Profile { .. })));
        let (mut profiles, mut unread) = (Vec::new(), Vec::new());
        for (path, content) in paths.iter().zip(contents) {
            match content {
                Ok(Content::Export { .. }) if has_originals => self.skipped.push(path.clone()),
                Ok(Content::Profile { format } | Content::Export { format }) => {
                    self.files[format].push(path.clone());
                    profiles.push(path.as_path());
                }
                Ok(Content::Companion(companion)) if companion.is_found_by_reader => {}
                other => unread.push((path, other)),
            }
        }

        let (names, mut rest) = (ProfileNames::of(&profiles), Rest { directories, ..Rest::default() });
        for (path, content) in unread {
            self.skipped.push(path.clone());
            let resembles = names.resemble(path);
            let (problem, refusal) = match content {
                Ok(Content::Foreign(foreign)) => {
                    let problem = format!("it is {}; {}", foreign.what, foreign.advice);
                    (
                        (!names.have_conversion_of(path)).then_some(problem),
                        Some(refusal_of_foreign(path, foreign)),
                    )
                }
                Ok(Content::Damaged(cause)) => {
                    let refusal = refusal_of_damaged(path, &cause);
                    (resembles.then_some(cause), Some(refusal))
                }
                Err(error) => {
                    let cause = match &error {
                        ReadError::Unreadable { cause, .. } => cause.kind().to_string(),
                        other => other.to_string(),
                    };
                    (resembles.then_some(cause), Some(error).filter(|_| resembles || path.exists()))
                }
                Ok(Content::Bundle(_)) => {
                    rest.bundles.push(path.clone());
                    (
                        resembles
                            .then(|| "it is a tar or zip file, which is read only if it is named".to_owned()),
                        None,
                    )
                }
                Ok(Content::Empty) if resembles => (Some("it is empty".to_owned()), None),
                Ok(Content::Other) if resembles => {
                    (Some("its content is of no known format".to_owned()), Some(unrecognised(path)))
                }
                Ok(_) => (None, None),
            };
            rest.refusal = rest.refusal.or(refusal);
            problem.into_iter().for_each(|problem| self.remarks.lose(path, UNREAD_FILE, problem));
        }
        Ok(rest)
    }

    fn drop_copies(&mut self) {
        for (format, files) in FORMATS.iter().zip(&mut self.files) {
            let originals = originals_of_copies(*format, files);
            let Some((&copy, &original)) = originals.first_key_value() else { continue };
            let [copy, original] = [copy, original].map(|file| source_name(&files[file]));
            self.remarks.notes.push(match originals.len() - 1 {
                0 => format!("{copy} is a copy of {original}, so only that was read"),
                more => {
                    format!("{copy} is a copy of {original}, so only that was read; likewise for {more} more")
                }
            });
            for (position, file) in std::mem::take(files).into_iter().enumerate() {
                if originals.contains_key(&position) { self.copies.push(file) } else { files.push(file) }
            }
        }
    }

    fn decompress_for_readers(&mut self) -> Result<(), ReadError> {
        for format in (0..FORMATS.len()).filter(|&format| FORMATS[format].needs_plain_file()) {
            let files = std::mem::take(&mut self.files[format]);
            self.files[format] =
                files.iter().map(|path| self.decompressed(path)).collect::<Result<_, _>>()?;
        }
        Ok(())
    }
}
