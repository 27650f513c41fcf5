//! The value of every setting, and where it came from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use crate::error::Origin;
use crate::names::nearest;
use crate::{Key, REGISTRY, Setting, SettingsError, ValueKind};

pub fn parse_flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "on" | "true" | "yes" | "y" | "t" => Some(true),
        "off" | "false" | "no" | "n" | "f" => Some(false),
        digits => digits.parse::<u64>().ok().map(|number| number != 0),
    }
}

/// The one spelling of a value, or what would have been accepted.
fn normalise(kind: ValueKind, text: &str) -> Result<String, String> {
    let word = text.trim();
    match kind {
        ValueKind::Text | ValueKind::Path => Ok(text.to_owned()),
        ValueKind::Flag => parse_flag(word).map(|flag| flag.to_string()).ok_or("true or false".to_owned()),
        ValueKind::Integer { least, most } => {
            (word.parse::<i64>().ok().filter(|number| (least..=most).contains(number)))
                .map(|number| number.to_string())
                .ok_or(format!("a whole number from {least} to {most}"))
        }
        ValueKind::Number { least, most } => {
            (word.parse::<f64>().ok().filter(|number| (least..=most).contains(number)))
                .map(|number| number.to_string())
                .ok_or(format!("a number from {least} to {most}, with a point before any decimals"))
        }
        ValueKind::TimeFormat => jiff::fmt::strtime::format(text, &jiff::Zoned::default())
            .map(|_| text.to_owned())
            .map_err(|_| "a strftime format, such as %F_%H.%M".to_owned()),
        ValueKind::Choice(choices) => match choices.iter().find(|choice| choice.eq_ignore_ascii_case(word)) {
            Some(choice) => Ok((*choice).to_owned()),
            None => Err(format!(
                "one of {}; the nearest is {}",
                choices.join(", "),
                nearest(word, choices.iter().copied())
            )),
        },
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    values: BTreeMap<&'static str, (String, Origin)>,
    /// Variables that config files export to the job.
    pub exports: BTreeMap<String, String>,
    /// The config files that were read, without those that another includes.
    pub(crate) files: Vec<PathBuf>,
    /// What the user should be told, a line each.
    pub notes: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let values =
            REGISTRY.iter().map(|setting| (setting.name, (setting.default.to_owned(), Origin::Default)));
        Self { values: values.collect(), exports: BTreeMap::new(), files: Vec::new(), notes: Vec::new() }
    }
}

impl Settings {
    pub fn get<T: FromStr + Default>(&self, key: Key<T>) -> T {
        self.values[key.0].0.parse().unwrap_or_default()
    }

    pub fn is_default<T>(&self, key: Key<T>) -> bool {
        self.values[key.0].1 == Origin::Default
    }

    pub fn text(&self, setting: &Setting) -> &str {
        &self.values[setting.name].0
    }

    pub fn origin(&self, setting: &Setting) -> &Origin {
        &self.values[setting.name].1
    }

    /// `written` is the setting's name as the user wrote it.
    pub(crate) fn set(
        &mut self,
        setting: &Setting,
        written: &str,
        text: &str,
        origin: &Origin,
    ) -> Result<(), SettingsError> {
        let value = normalise(setting.kind, text)
            .map_err(|wanted| origin.error(format!("{written} cannot be '{text}'; it must be {wanted}")))?;
        self.values.insert(setting.name, (value, origin.clone()));
        Ok(())
    }
}

#[test]
fn every_default_is_valid_and_in_its_one_spelling() {
    for setting in REGISTRY {
        assert_eq!(normalise(setting.kind, setting.default).as_deref(), Ok(setting.default));
    }
}
