//! Reading inputs once, into a store.

use std::io;
use std::path::{Path, PathBuf};

use perfloom_input::ReadError;
use perfloom_model::{Profile, Selection, store};
use perfloom_team::Team;

use crate::inputs::Inputs;
use crate::load::{Loader, Needs};

/// What one rank of a team adds to a store.
pub struct Import<'a> {
    team: &'a Team,
    part: Profile,
    originals: Vec<PathBuf>,
}

impl<'a> Import<'a> {
    pub fn read(loader: &Loader, inputs: &'a Inputs) -> Result<Self, ReadError> {
        let part = loader.profile(inputs, Needs::EVERYTHING)?;
        // Originals hold the whole run, so a store of a narrowed one would disagree with them.
        let is_whole = Selection { unaligned: false, ..loader.selection.clone() } == Selection::default();
        let originals = inputs.originals()?.filter(|_| is_whole).unwrap_or_default();
        Ok(Self { team: inputs.team(), part, originals })
    }

    /// This rank's part of the profile, which is the whole if the rank is alone.
    pub fn part(&self) -> &Profile {
        &self.part
    }

    /// The files that the store will keep copies of.
    pub fn originals(&self) -> &[PathBuf] {
        &self.originals
    }

    /// Every rank of the team must call this, with the same empty `directory`. It frees the profile.
    pub fn write(self, directory: &Path) -> io::Result<()> {
        store::write_together(self.team, &self.part, &self.originals, directory)
    }
}
