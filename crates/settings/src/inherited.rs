//! Settings on their way to ranks, which may have another environment, directory and file system.

use std::path::PathBuf;

use crate::load::READ_FIRST;
use crate::names::{self, Name};
use crate::*;

/// Each list has the names and values from one source, so that a rank can apply it in that source's turn.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inherited {
    /// Ranks read these again for the variables that they export, which may be secrets and so are not listed.
    pub files: Vec<PathBuf>,
    pub from_files: Vec<(String, String)>,
    pub from_environment: Vec<(String, String)>,
    pub from_flags: Vec<(String, String)>,
}

fn assignment<T>(key: Key<T>, value: &str) -> (String, String) {
    (key.0.to_owned(), value.to_owned())
}

impl Inherited {
    pub fn of(settings: &Settings) -> Self {
        // A pipe cannot be read twice.
        let files = settings.files.iter().filter(|file| file.is_file()).cloned().collect();
        let mut inherited = Self { files, ..Self::default() };
        for setting in REGISTRY.iter().filter(|it| !it.is_environment_only() && it.name != CONFIG_FILE.0) {
            let list = match settings.origin(setting) {
                Origin::Default => continue,
                Origin::File(..) => &mut inherited.from_files,
                Origin::Environment if !READ_FIRST.contains(&setting.name) => &mut inherited.from_environment,
                Origin::Environment | Origin::Flag => &mut inherited.from_flags,
            };
            list.push((setting.name.to_owned(), settings.text(setting).to_owned()));
        }
        if !settings.files.is_empty() {
            // The names in this variable may be relative to a directory that the ranks are not in.
            inherited.from_flags.push(assignment(CONFIG_FILE, ""));
            if inherited.files.is_empty() {
                inherited.from_flags.push(assignment(SUPPRESS_CONFIG, "true"));
            }
        }
        inherited
    }

    /// The settings of a rank. What it finds in a source wins over what was inherited from the same source.
    pub fn load(&self, context: &KeyContext) -> Result<Settings, SettingsError> {
        let mut settings = match (Sources { files: &self.files, flags: &self.from_flags, context }).load() {
            Err(error) if error.is_unreadable => {
                let flags = [self.from_flags.as_slice(), &[assignment(SUPPRESS_CONFIG, "true")]].concat();
                Sources { files: &[], flags: &flags, context }.load()?
            }
            loaded => loaded?,
        };
        fill_in(&mut settings, &self.from_environment, |own| {
            matches!(own, Origin::Default | Origin::File(..))
        })?;
        fill_in(&mut settings, &self.from_files, |own| *own == Origin::Default)?;
        Ok(settings)
    }
}

/// Applies those of `values` whose setting has an origin that `gives_way`.
fn fill_in(
    settings: &mut Settings,
    values: &[(String, String)],
    gives_way: impl Fn(&Origin) -> bool,
) -> Result<(), SettingsError> {
    for (name, value) in values {
        if let Name::Known(setting) = names::resolve(name)
            && gives_way(settings.origin(setting))
        {
            settings.set(setting, name, value, &Origin::Environment)?;
        }
    }
    Ok(())
}
