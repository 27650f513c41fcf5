//! The flags that every command with settings shares.

use std::path::PathBuf;

use clap::Args;
use perfloom_analysis::printable;
use perfloom_settings::{KeyContext, Origin, REGISTRY, Settings, Sources};

use crate::console;
use crate::usage_error::UsageError;

fn assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

#[derive(Args)]
pub struct SettingFlags {
    /// Read settings from this file, in place of those in the home directory
    #[arg(long, value_name = "FILE", help_heading = "Settings")]
    config: Vec<PathBuf>,
    /// Give a setting a value; `perfloom avail` lists them
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment, help_heading = "Settings")]
    set: Vec<(String, String)>,
}

impl SettingFlags {
    /// `shorthands` are the settings that a command's own flags give, if they were used.
    pub fn load(
        &self,
        context: &KeyContext,
        shorthands: &[(&str, Option<String>)],
    ) -> anyhow::Result<Settings> {
        let mut flags = self.set.clone();
        flags
            .extend(shorthands.iter().filter_map(|(name, value)| Some(((*name).to_owned(), value.clone()?))));
        Sources { files: &self.config, flags: &flags, context }.load().map_err(|error| {
            let is_usage = error.origin == Origin::Flag && !error.is_unreadable;
            if is_usage { UsageError(error.problem).into() } else { error.into() }
        })
    }
}

pub fn tell_notes(settings: &Settings) {
    settings.notes.iter().for_each(|note| console::warn(&printable(note)));
}

/// Says of each setting that is set where its value came from.
pub fn tell_origins(settings: &Settings) {
    let set: Vec<_> =
        REGISTRY.iter().filter(|setting| *settings.origin(setting) != Origin::Default).collect();
    if set.is_empty() {
        console::note("every setting has its default");
    }
    for setting in set {
        console::note(&printable(&format!(
            "{} = {} ({})",
            setting.variable(),
            settings.text(setting),
            settings.origin(setting)
        )));
    }
}
