//! Dividing the inputs among the ranks of a team.

use std::ffi::OsString;
use std::path::PathBuf;

use perfloom_model::{Detail, Team};

use super::Inputs;
use crate::registry::FORMATS;
use crate::{hpctoolkit, legion, recording, traces};

/// The formats whose readers take [`crate::ReadOptions::team`] into account.
const DIVISIBLE: &[&str] = &[recording::FORMAT.name, hpctoolkit::MEASUREMENTS.name, legion::FORMAT.name];

/// So do these, but the first rank joins what they have read.
const GATHERED: &[&str] =
    &[traces::chrome::FORMAT.name, traces::perfetto::FORMAT.name, traces::rocpd::FORMAT.name];

/// What a team can make of some inputs.
#[derive(Debug, PartialEq, Eq)]
pub enum Division {
    /// Each rank reads its files, and gets a part of the profile.
    Parts,
    /// Each rank reads its files. The first gets the whole profile, and the others an empty one.
    Gathered,
    /// Only one process can read them, for this reason.
    None(String),
}

impl Inputs {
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
        let only = FORMATS.iter().zip(&self.files).find(|(_, files)| files.len() == self.found());
        match only.map(|(format, _)| format.name) {
            _ if !self.stores.is_empty() => Division::None("a store is not divided".to_owned()),
            _ if self.found() == 1 => Division::None("a single file is not divided".to_owned()),
            None => Division::None("inputs of several formats are not divided".to_owned()),
            Some(name) if GATHERED.contains(&name) => Division::Gathered,
            Some(name) if !DIVISIBLE.contains(&name) => {
                Division::None(format!("this format ({name}) is not divided"))
            }
            Some(name) if name == legion::FORMAT.name && detail == Detail::Full => Division::Gathered,
            Some(_) => Division::Parts,
        }
    }
}
