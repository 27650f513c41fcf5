//! Where the recording goes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use perfloom_record::directory::{self, DirectoryError};
use perfloom_recording::launcher::Launch;
use perfloom_settings::*;

use crate::console;

pub struct Choice {
    directory: PathBuf,
    file_prefix: String,
    /// The user did not name it, so a taken name gives way to a numbered one.
    may_be_numbered: bool,
    has_siblings: bool,
}

pub struct Output {
    pub directory: PathBuf,
    /// The absolute directory, a slash, and the start of each file's name.
    pub stem: PathBuf,
}

impl Output {
    /// Ranks must all choose the same without talking, so they go by the job's id and never by
    /// the time or by what is free.
    pub fn choose(
        flag: Option<&Path>,
        settings: &Settings,
        context: &KeyContext,
        launch: Option<&Launch>,
    ) -> Choice {
        let expand = |text: &str| context.expand(text, settings);
        let has_siblings = launch.is_some();
        let prefix = expand(&settings.get(OUTPUT_PREFIX));
        let (below, name) = prefix.rsplit_once('/').unwrap_or(("", &prefix));
        let file_prefix = name.to_owned() + if name.ends_with(char::is_alphanumeric) { "-" } else { "" };
        if let Some(flag) = flag {
            let directory = flag.to_str().map_or_else(|| flag.to_owned(), |text| expand(text).into());
            return Choice { directory, file_prefix, may_be_numbered: false, has_siblings };
        }

        let launch_name = launch.map(|launch| {
            let job = launch
                .job
                .iter()
                .flat_map(|job| job.chars())
                .filter(|c| c.is_ascii_alphanumeric() || *c == '.');
            format!("{}-{:04x}", job.take(24).collect::<String>(), launch.run as u16)
                .trim_start_matches('-')
                .to_owned()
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
        Choice { directory, file_prefix, may_be_numbered: is_default || by_time, has_siblings }
    }
}

impl Choice {
    /// `None` if the disk is full: the job then runs unrecorded.
    pub fn claim(self, run: u64, rank: u32, force: bool) -> Result<Option<Output>> {
        let claimed: Result<PathBuf, DirectoryError> = match self.may_be_numbered && !force {
            true if self.has_siblings => directory::fresh_for_rank(&self.directory, (run, rank)),
            true => directory::fresh(&self.directory),
            false => directory::claim(&self.directory, (run, rank), self.has_siblings, force)
                .map(|()| self.directory),
        };
        match claimed {
            Ok(directory) => {
                Ok(Some(Output { stem: directory.canonicalize()?.join(self.file_prefix), directory }))
            }
            Err(error) if error.is_full_disk() => {
                console::warn(&format!("{error}. Nothing is recorded"));
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }
}
