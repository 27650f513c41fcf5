//! Applies the sources in order: defaults, files, the environment, flags.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::cfg::{self, Line};
use crate::names::{self, Name};
use crate::*;

/// Read from the home directory unless files are named. Ours come last, so they win.
const HOME_FILES: [&str; 4] = [".omnitrace", ".rocprofiler-systems", ".rocprof-sys", ".perfloom"];

/// Environment modules set these for any package, so they are no misspelt settings.
const MODULE_VARIABLES: [&str; 10] =
    ["BIN", "DIR", "HOME", "INC", "INCLUDE", "LIB", "PATH", "PREFIX", "ROOT", "VERSION"];

/// The settings that decide how the others are read.
pub(crate) const READ_FIRST: [&str; 4] =
    ["CONFIG_FILE", "STRICT_CONFIG", "SUPPRESS_CONFIG", "SUPPRESS_PARSING"];

pub struct Sources<'a> {
    /// Files named by flags. Like `CONFIG_FILE`, they stand in for those in the home directory.
    pub files: &'a [PathBuf],
    /// Names and values given by flags.
    pub flags: &'a [(String, String)],
    /// Has the environment, and expands the keys in names of files.
    pub context: &'a KeyContext,
}

struct Loader<'a> {
    context: &'a KeyContext,
    settings: Settings,
    /// The files that are being read, outermost first.
    open: Vec<PathBuf>,
    files_read: usize,
    ignored: BTreeSet<String>,
    unknown: Vec<SettingsError>,
}

impl Sources<'_> {
    pub fn load(&self) -> Result<Settings, SettingsError> {
        let mut loader = Loader {
            context: self.context,
            settings: Settings::default(),
            open: Vec::new(),
            files_read: 0,
            ignored: BTreeSet::new(),
            unknown: Vec::new(),
        };
        let is_read_first = |name: &str| matches!(names::resolve(name), Name::Known(setting) if READ_FIRST.contains(&setting.name));
        loader.apply_overrides(self.flags, is_read_first)?;

        let named = loader.settings.get(CONFIG_FILE);
        let origin = if self.context.variable("PERFLOOM_CONFIG_FILE").is_some() {
            Origin::Environment
        } else {
            Origin::Flag
        };
        loader.include(&named, Path::new(""), &origin)?;
        self.files.iter().try_for_each(|file| loader.read(file, &Origin::Flag))?;
        if let Some(home) =
            self.context.variable("HOME").filter(|_| named.is_empty() && self.files.is_empty())
        {
            let usual = HOME_FILES.iter().flat_map(|name| {
                ["cfg", "json"].map(|ending| Path::new(&home).join(format!("{name}.{ending}")))
            });
            usual.filter(|file| file.is_file()).try_for_each(|file| loader.read(&file, &Origin::Default))?;
        }
        loader.apply_overrides(self.flags, |_| true)?;
        loader.finish()
    }
}

impl Loader<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        self.context.variable(name).or_else(|| self.settings.exports.get(name).cloned())
    }

    /// Applies those of the environment's and the flags' settings that are `wanted`.
    fn apply_overrides(
        &mut self,
        flags: &[(String, String)],
        wanted: impl Fn(&str) -> bool,
    ) -> Result<(), SettingsError> {
        let mut environment: Vec<(String, String)> = self.settings.exports.clone().into_iter().collect();
        environment.extend(self.context.environment.clone());
        environment.retain(|(name, _)| {
            name.strip_prefix(PREFIX).is_some_and(|short| !MODULE_VARIABLES.contains(&short)) && wanted(name)
        });
        let suppression = |(name, _): &&(String, String)| matches!(names::resolve(name), Name::Known(setting) if setting.name == "SUPPRESS_PARSING");
        for (name, value) in environment.iter().filter(suppression) {
            self.apply(name, value, &Origin::Environment)?;
        }
        for (name, value) in flags.iter().filter(suppression) {
            self.apply(name, value, &Origin::Flag)?;
        }
        if !self.settings.get(SUPPRESS_PARSING) {
            environment.iter().try_for_each(|(name, value)| self.apply(name, value, &Origin::Environment))?;
        }
        flags
            .iter()
            .filter(|(name, _)| wanted(name))
            .try_for_each(|(name, value)| self.apply(name, value, &Origin::Flag))
    }

    fn apply(&mut self, name: &str, value: &str, origin: &Origin) -> Result<(), SettingsError> {
        match names::resolve(name) {
            Name::Known(setting) if setting.is_environment_only() && *origin != Origin::Environment => {
                Err(origin.error(format!(
                    "{name} is read by the stamp library alone, so set it in the environment"
                )))
            }
            Name::Known(setting) => self.settings.set(setting, name, value, origin),
            _ => {
                self.unknown.push(origin.error(names::unknown(name)));
                Ok(())
            }
        }
    }

    /// Reads a list of files, whose relative names count from `base`.
    fn include(&mut self, list: &str, base: &Path, origin: &Origin) -> Result<(), SettingsError> {
        for name in list.split([':', ';']).map(str::trim).filter(|name| !name.is_empty()) {
            let name = self.context.expand(name, &self.settings);
            let from_home = name.strip_prefix("~/").zip(self.context.variable("HOME"));
            let beside = Some(base.join(&name)).filter(|beside| beside.exists());
            let path = from_home.map(|(rest, home)| Path::new(&home).join(rest)).or(beside);
            self.read(&path.unwrap_or_else(|| name.clone().into()), origin)?;
        }
        Ok(())
    }

    /// `origin` is where the file was named.
    fn read(&mut self, path: &Path, origin: &Origin) -> Result<(), SettingsError> {
        let identity = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        if self.settings.get(SUPPRESS_CONFIG) || self.open.contains(&identity) {
            return Ok(());
        }
        self.files_read += 1;
        let mut bytes = Vec::new();
        let read =
            File::open(path).and_then(|file| file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|cause| SettingsError {
            is_unreadable: true,
            ..origin.error(format!("cannot read the config file {}: {cause}", path.display()))
        })?;
        let at = |line| Origin::File(path.to_owned(), line);
        if bytes.len() as u64 > limits::FILE_BYTES || self.files_read > limits::FILES {
            return Err(at(0).error(format!(
                "the limit is {} config files of {} MiB each",
                limits::FILES,
                limits::FILE_BYTES >> 20
            )));
        }
        let text =
            String::from_utf8(bytes).map_err(|_| at(0).error("this is not UTF-8 text; save it as UTF-8"))?;
        let text = text.trim_start_matches('\u{feff}');

        if self.open.is_empty() {
            self.settings.files.push(identity.clone());
        }
        self.open.push(identity);
        let mut file = FileState { path, unclaimed: Vec::new(), is_foreign: false };
        match text.trim_start().chars().next() {
            Some(first @ ('{' | '<')) => {
                let entries = if first == '{' { tree::json(text) } else { tree::xml(text) };
                for entry in entries.map_err(|(line, problem)| at(line).error(problem))? {
                    self.entry(&mut file, &entry.key, |_| Ok(entry.value), &at(entry.line))?;
                }
            }
            _ => self.read_text(&mut file, text)?,
        }
        self.open.pop();
        for (written, name, origin) in file.unclaimed {
            match file.is_foreign {
                true => drop(self.ignored.insert(name)),
                false => self.unknown.push(origin.error(names::unknown(&written))),
            }
        }
        Ok(())
    }

    fn read_text(&mut self, file: &mut FileState, text: &str) -> Result<(), SettingsError> {
        let (mut variables, mut definitions) = (HashMap::new(), 0);
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            let origin = Origin::File(file.path.to_owned(), number);
            let evaluate =
                |loader: &Self, value| cfg::evaluate(value, &variables, |name| loader.variable(name));
            match cfg::split(line) {
                Some(Line::Entry { key, value }) => {
                    self.entry(file, key, |loader| evaluate(loader, value), &origin)?
                }
                Some(Line::Variable { name, value, exported }) => {
                    definitions += 1;
                    if definitions > limits::VARIABLES {
                        return Err(
                            origin.error(format!("the limit is {} variables in a file", limits::VARIABLES))
                        );
                    }
                    let mut value = evaluate(self, value).map_err(|problem| origin.error(problem))?;
                    match self.variable(name).filter(|_| exported) {
                        Some(already) => value = already,
                        None => {
                            self.settings.exports.extend(exported.then(|| (name.to_owned(), value.clone())))
                        }
                    }
                    variables.insert(name.to_owned(), value);
                }
                None => {}
            }
        }
        Ok(())
    }

    /// The value is worked out only if it is used, so that other tools' entries cannot fail.
    fn entry(
        &mut self,
        file: &mut FileState,
        key: &str,
        value: impl FnOnce(&Self) -> Result<String, String>,
        origin: &Origin,
    ) -> Result<(), SettingsError> {
        match names::resolve(key) {
            Name::Known(setting) => {
                let value = value(self).map_err(|problem| origin.error(problem))?;
                if setting.name == "CONFIG_FILE" {
                    return self.include(&value, file.path.parent().unwrap_or(file.path), origin);
                }
                return self.apply(key, &value, origin);
            }
            Name::Foreign(name) => {
                file.is_foreign = true;
                self.ignored.insert(name);
            }
            Name::Misspelt => self.unknown.push(origin.error(names::unknown(key))),
            Name::Unclaimed(name) => file.unclaimed.push((key.to_owned(), name, origin.clone())),
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Settings, SettingsError> {
        if self.settings.get(STRICT_CONFIG) && !self.unknown.is_empty() {
            let SettingsError { origin, problem, .. } = self.unknown.remove(0);
            return Err(
                origin.error(format!("{problem}; with {PREFIX}STRICT_CONFIG=off this is only a warning"))
            );
        }
        self.settings.notes.extend(self.unknown.iter().map(ToString::to_string));
        if !self.ignored.is_empty() {
            let names = Vec::from_iter(self.ignored).join(", ");
            self.settings.notes.push(format!("ignored, as perfloom has no such settings: {names}"));
        }
        Ok(self.settings)
    }
}

struct FileState<'a> {
    path: &'a Path,
    /// Names without a prefix that we do not know: as written, as listed, and where.
    unclaimed: Vec<(String, String, Origin)>,
    /// Whether it has settings of another tool, to which those names then belong.
    is_foreign: bool,
}
