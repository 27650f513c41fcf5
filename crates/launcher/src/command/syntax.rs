//! Stepping over a program's options as its own parser does.

use std::ffi::{OsStr, OsString};

use super::doubt::Reason;

/// The word between the programs of an MPMD command.
pub const SEPARATOR: &str = ":";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// As in `getopt_long`, letters may be joined after one dash, and names may be abbreviated after two.
    Getopt,
    /// A name has one dash or two. After two, version 5 takes abbreviations.
    OpenMpi,
    /// A name has one dash or two, and `--` does not end the options.
    Hydra,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    Value,
    /// The value must be joined to the option, so the next word is never one.
    OptionalValue,
    TwoValues,
    /// Either `NAME=VALUE` or `NAME VALUE`.
    Assignment,
    /// Versions differ. It is listed so that it is not taken for an abbreviation of another.
    Unknown,
    /// See [`Reason::ProgramsInFile`].
    FileOfPrograms,
    /// See [`Reason::SpecialStart`].
    SpecialStart,
}

pub struct Syntax {
    pub style: Style,
    /// The names, without dashes and separated by white space, of the options that take the same.
    pub options: &'static [(Takes, &'static str)],
}

/// An option as one word gives it.
struct Given<'a> {
    takes: Takes,
    joined_value: Option<&'a str>,
}

impl Syntax {
    fn all(&self) -> impl Iterator<Item = (&'static str, Takes)> {
        self.options
            .iter()
            .flat_map(|&(takes, names)| names.split_whitespace().map(move |name| (name, takes)))
    }

    fn exactly(&self, name: &str) -> Option<Takes> {
        self.all().find(|(known, _)| *known == name).map(|(_, takes)| takes)
    }

    fn abbreviated(&self, start: &str) -> Option<Takes> {
        let mut candidates = self.all().filter(|(known, _)| known.len() > 1 && known.starts_with(start));
        let (_, takes) = candidates.next()?;
        // Open MPI finds the options with two values by their full names.
        (takes != Takes::TwoValues && candidates.next().is_none()).then_some(takes)
    }

    /// The last option among joined letters, as in `-lvn4`.
    fn last_of_letters<'a>(&self, letters: &'a str) -> Option<Given<'a>> {
        for (at, letter) in letters.char_indices() {
            let (so_far, rest) = letters.split_at(at + letter.len_utf8());
            let takes = self.exactly(&so_far[at..])?;
            if takes != Takes::Nothing || rest.is_empty() {
                return Some(Given { takes, joined_value: Some(rest).filter(|rest| !rest.is_empty()) });
            }
        }
        None
    }

    fn given<'a>(&self, word: &'a str) -> Option<Given<'a>> {
        let after_two_dashes = word.strip_prefix("--");
        let text = after_two_dashes.or(word.strip_prefix('-'))?;
        let (name, joined_value) =
            text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        let takes = match (self.style, after_two_dashes) {
            (Style::Getopt, None) => return self.last_of_letters(text),
            (Style::Getopt, Some(_)) if name.len() == 1 => self.abbreviated(name),
            (Style::Getopt | Style::OpenMpi, Some(_)) => {
                self.exactly(name).or_else(|| self.abbreviated(name))
            }
            (Style::OpenMpi | Style::Hydra, _) => self.exactly(name),
        };
        Some(Given { takes: takes?, joined_value })
    }

    /// Whether `word`, if it is an option at all, is one of [`Takes::SpecialStart`].
    pub fn is_special_start(&self, word: &OsStr) -> bool {
        self.given(&word.to_string_lossy()).is_some_and(|given| given.takes == Takes::SpecialStart)
    }

    /// How many of the words that follow `option` are its values.
    fn count_values(&self, option: &str, following: &[OsString]) -> Result<usize, Reason> {
        // A joined value is left out of messages, as it may be a secret.
        let name = || option.split('=').next().unwrap_or(option).to_owned();
        let Given { takes, joined_value } =
            self.given(option).ok_or_else(|| Reason::UnknownOption(name()))?;
        let count = match (takes, joined_value) {
            (Takes::Nothing, None) | (Takes::OptionalValue, _) | (Takes::Value, Some(_)) => 0,
            (Takes::Value, None) => 1,
            (Takes::TwoValues, None) => 2,
            (Takes::Assignment, Some(value)) => usize::from(!value.contains('=')),
            (Takes::Assignment, None) => {
                let is_whole = following.first().is_some_and(|word| word.as_encoded_bytes().contains(&b'='));
                if is_whole { 1 } else { 2 }
            }
            (Takes::FileOfPrograms, _) => return Err(Reason::ProgramsInFile(name())),
            (Takes::SpecialStart, _) => return Err(Reason::SpecialStart(name())),
            (Takes::Unknown, _) | (Takes::Nothing | Takes::TwoValues, Some(_)) => {
                return Err(Reason::UnknownOption(name()));
            }
        };
        // Launchers differ in whether a separator can be a value.
        if following.iter().take(count).any(|word| word == SEPARATOR) {
            return Err(Reason::UnknownOption(format!("{} with the value {SEPARATOR}", name())));
        }
        Ok(count)
    }

    /// The position of the first word from `start` on that is no option and no value, or the number of words.
    pub fn skip_options(&self, words: &[OsString], start: usize) -> Result<usize, Reason> {
        let mut at = start;
        while let Some(word) = words.get(at).filter(|word| word.as_encoded_bytes().starts_with(b"-")) {
            at += 1;
            if word == "--" && self.style != Style::Hydra {
                break;
            }
            // Names are ASCII, so a lossy copy has the same name and the same `=`.
            at += self.count_values(&word.to_string_lossy(), &words[at..])?;
        }
        Ok(at.min(words.len()))
    }
}
