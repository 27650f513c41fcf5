//! The inputs of a command, and how each is handed to its reader.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use perfloom_call_paths::{attribute_again, find_sources};
use perfloom_input::{CallPathReader, CallPaths, Division, Format, ReadError, ReadOptions};
use perfloom_model::align::correct_clocks;
use perfloom_model::{Detail, Profile, merge, store};
use perfloom_team::Team;

use crate::found::{Found, Remarks};
use crate::registry::{FORMATS, STORE};

/// The inputs of a command, sorted by what they hold. What was unpacked for them is removed with them.
#[derive(Debug)]
pub struct Inputs {
    found: Found,
    team: Team,
}

impl Inputs {
    /// A file that was named must be a profile. Other files in a named directory are skipped.
    pub fn find(paths: &[PathBuf]) -> Result<Self, ReadError> {
        Ok(Self { found: Found::among(paths)?, team: Team::default() })
    }

    /// The formats that were found, each with its files.
    fn by_format(&self) -> impl Iterator<Item = (&'static dyn Format, &[PathBuf])> {
        let groups = FORMATS.iter().copied().zip(self.found.files.iter().map(Vec::as_slice));
        groups.filter(|(_, files)| !files.is_empty())
    }

    /// The format that all the inputs are of, if there is one, with its files.
    fn only_format(&self) -> Option<(&'static dyn Format, &[PathBuf])> {
        self.by_format().find(|(_, files)| files.len() == self.found.count())
    }

    /// Each input with the name of its format.
    pub fn listing(&self) -> impl Iterator<Item = (&Path, &'static str)> {
        let files = self.by_format().map(|(format, files)| (files, format.name()));
        let groups = files.chain([(self.found.stores.as_slice(), STORE)]);
        groups.flat_map(|(paths, name)| paths.iter().map(move |path| (path.as_path(), name)))
    }

    /// Every input, also those that are read from an unpacked form or from another file with the same content.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let indirect = self.found.packed.iter().chain(&self.found.copies).map(PathBuf::as_path);
        self.listing().map(|(path, _)| path).chain(indirect)
    }

    /// Files in the named directories that are no profiles.
    pub fn skipped(&self) -> &[PathBuf] {
        &self.found.skipped
    }

    /// The value that [`perfloom_input::Progress::bytes`] will reach.
    pub fn total_bytes(&self) -> u64 {
        self.weighed_bytes(|_| 1)
    }

    /// About how much this rank will find in the inputs, with compressed files counted as unpacked.
    pub fn expected_bytes(&self) -> u64 {
        // Binary logs shrink by about this factor, and text by more.
        const USUAL_RATIO: u64 = 4;
        let is_compressed = |file: &Path| file.extension().is_some_and(|it| it == "gz" || it == "zst");
        self.weighed_bytes(|file| if is_compressed(file) { USUAL_RATIO } else { 1 }) + self.stored_bytes()
    }

    fn weighed_bytes(&self, weight: impl Fn(&Path) -> u64) -> u64 {
        let of_format = |(format, files): (&dyn Format, &[PathBuf])| -> u64 {
            let own = &files[self.team.share(files.len())];
            own.iter().map(|file| format.bytes_to_read(file) * weight(file)).sum()
        };
        self.by_format().map(of_format).sum()
    }

    /// The one input, if that is a store which the user named and not one that was unpacked.
    pub fn only_store(&self) -> Option<&Path> {
        let is_alone = self.found.count() == 1 && self.found.packed.is_empty();
        self.found.stores.first().filter(|_| is_alone).map(PathBuf::as_path)
    }

    /// The size of the stores' tables, which are mapped and not read.
    pub fn stored_bytes(&self) -> u64 {
        self.found.stores.iter().map(|directory| store::table_bytes(directory)).sum()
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
        for directory in &self.found.stores {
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
                let is_in_parts = format.division(options.detail) == Division::Parts;
                correct_clocks(&mut profile, &if is_in_parts { self.team.clone() } else { Team::default() });
            }
            if options.as_logged && !self.team.is_alone() {
                profile.forget_sending_spans();
            }
            if !format.names_addresses() {
                profile = attribute_again(profile, &options.symbols)?;
            }
            profiles.push(profile);
        }
        for directory in &self.found.stores {
            let open = if options.copies_stores { store::open_copy } else { store::open };
            profiles.push(attribute_again(open(directory, options.detail)?, &options.symbols)?);
        }
        let mut profile = merge(profiles)?;
        self.found.remarks.add_to(&mut profile)?;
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
        Some(read(files, arguments, options).and_then(|mut paths| {
            self.found.remarks.add_to(&mut paths.profile)?;
            Ok(paths)
        }))
    }

    pub fn can_stream(&self) -> bool {
        self.call_path_reader().is_some()
    }

    fn call_path_reader(&self) -> Option<(CallPathReader, &[PathBuf])> {
        let (format, files) = self.only_format()?;
        Some((format.call_path_reader()?, files))
    }

    /// Gives every rank the inputs that the first one found. From then on they must read together.
    pub fn shared(found: Option<Self>, team: &Team) -> Self {
        let Found { files, stores, skipped, packed, copies, unpacked, remarks, .. } =
            found.map(|inputs| inputs.found).unwrap_or_default();
        let lists = [stores, skipped, packed, copies].into_iter().chain(files);
        let lists = lists.map(|paths| paths.into_iter().map(OsString::from).collect()).collect();
        let (lists, remarks): (Vec<Vec<OsString>>, Remarks) =
            team.broadcast(team.is_first().then_some((lists, remarks)));
        let mut lists = lists.into_iter().map(|paths| paths.into_iter().map(PathBuf::from).collect());
        let [stores, skipped, packed, copies] = std::array::from_fn(|_| lists.next().unwrap_or_default());
        let found = Found {
            files: lists.collect(),
            stores,
            skipped,
            packed,
            copies,
            unpacked,
            remarks,
            excuse: None,
        };
        Self { found, team: team.clone() }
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
            _ if !self.found.stores.is_empty() => Division::None("a store is not divided".to_owned()),
            // It was unpacked on the first rank's host.
            _ if !self.found.packed.is_empty() => {
                Division::None("a pipe or a packed run is not divided".to_owned())
            }
            _ if self.found.count() == 1 => Division::None("a single file is not divided".to_owned()),
            None => Division::None("inputs of several formats are not divided".to_owned()),
            Some((format, _)) => format.division(detail),
        }
    }
}
