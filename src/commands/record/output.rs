//! Where the recording goes.

use std::path::{Path, PathBuf};

use perfloom_launcher::Launch;
use perfloom_recorder::directory::{Claim, Claimant, DirectoryError};
use perfloom_settings::*;

use super::assignment::Assignment;
use crate::console;

pub struct Choice {
    directory: PathBuf,
    file_prefix: String,
    /// The user did not name it, so a taken name gives way to a numbered one without a word.
    is_made_up: bool,
}

pub struct Output {
    claim: Claim,
    /// The absolute directory, a slash, and the start of each file's name.
    pub stem: PathBuf,
    /// Why this is not the directory that the user named, if it is not.
    pub detour: Option<DirectoryError>,
}

impl Output {
    pub fn directory(&self) -> &Path {
        &self.claim.directory
    }

    pub fn tell_detour(&self) {
        if let Some(detour) = &self.detour {
            console::warn(&format!(
                "{detour}, which stays; this run is recorded in {}",
                self.directory().display()
            ));
        }
    }

    /// For a job that did not start. The directory goes only if it is empty.
    pub fn abandon(self) {
        let directory = self.directory().to_owned();
        drop(self);
        let _ = std::fs::remove_dir(directory);
    }
}

impl Choice {
    /// Ranks must all choose the same without talking, so they go by the launch's id and never by
    /// the time or by what is free.
    pub fn new(
        flag: Option<&Path>,
        settings: &Settings,
        context: &KeyContext,
        launch: Option<&Launch>,
    ) -> Self {
        let expand = |text: &str| context.expand(text, settings);
        let prefix = expand(&settings.get(OUTPUT_PREFIX));
        let (below, name) = prefix.rsplit_once('/').unwrap_or(("", &prefix));
        let file_prefix = name.to_owned() + if name.ends_with(char::is_alphanumeric) { "-" } else { "" };
        if let Some(flag) = flag {
            let directory = flag.to_str().map_or_else(|| flag.to_owned(), |text| expand(text).into());
            return Self { directory, file_prefix, is_made_up: false };
        }

        let launch_name = launch.map(|launch| {
            let plain = launch.name.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '.');
            let name = format!("{}-{:04x}", plain.take(24).collect::<String>(), launch.run as u16);
            name.trim_start_matches('-').to_owned()
        });
        let (is_default, by_time) = (settings.is_default(OUTPUT_PATH), settings.get(TIME_OUTPUT));
        let path = Some(expand(&settings.get(OUTPUT_PATH)))
            .filter(|path| !path.is_empty())
            .unwrap_or_else(|| ".".to_owned());
        let mut directory = match launch_name {
            name if by_time => Path::new(&path).join(name.unwrap_or_else(|| expand("%launch_time%"))),
            Some(name) if is_default => format!("{path}-{name}").into(),
            _ => path.into(),
        };
        directory.extend(below.split('/').filter(|part| !part.is_empty()));
        Self { directory, file_prefix, is_made_up: is_default || by_time }
    }

    /// For a rank whose `record` was put there by one in front of the launcher.
    pub fn assigned(
        assignment: &Assignment,
        settings: &Settings,
        context: &KeyContext,
        launch: Option<&Launch>,
    ) -> Self {
        let own = Self::new(assignment.output.as_deref(), settings, context, launch);
        match assignment.directory.clone() {
            Some(directory) => Self { directory, is_made_up: false, ..own },
            None => Self { directory: assignment.base.join(&own.directory), ..own },
        }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// If the job `must_run`, even a name that the user gave makes way for a numbered one.
    pub fn claim(self, claimant: Claimant, force: bool, must_run: bool) -> Result<Output, DirectoryError> {
        let (claim, refusal) = match self.is_made_up || must_run {
            true => claimant.claim_first_free(&self.directory, force)?,
            false => (claimant.claim(&self.directory, force)?, None),
        };
        let unusable = |cause| DirectoryError::Unusable { path: claim.directory.clone(), cause };
        let stem = claim.directory.canonicalize().map_err(unusable)?.join(self.file_prefix);
        Ok(Output { claim, stem, detour: refusal.filter(|_| !self.is_made_up || force) })
    }
}
