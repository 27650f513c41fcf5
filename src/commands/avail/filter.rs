//! Which rows `avail` keeps.

use regex::{Regex, RegexBuilder};

use super::flags::Avail;
use super::listing::{Listing, Row};
use crate::usage_error::UsageError;

/// Patterns of which one must match, if there are any, and patterns of which none may.
#[derive(Default)]
struct Patterns {
    wanted: Vec<Regex>,
    unwanted: Vec<Regex>,
}

impl Patterns {
    fn new(patterns: &[String], ignore_case: bool) -> Result<Self, UsageError> {
        let mut all = Self::default();
        for pattern in patterns {
            let (list, text) = pattern
                .strip_prefix('~')
                .map_or((&mut all.wanted, pattern.as_str()), |text| (&mut all.unwanted, text));
            let regex = RegexBuilder::new(text).case_insensitive(ignore_case).build();
            list.push(regex.map_err(|_| {
                UsageError(format!(
                    "'{text}' is not a regular expression; put \\ before ( [ * + ? to mean them"
                ))
            })?);
        }
        Ok(all)
    }

    fn pass<'a>(&self, texts: impl Iterator<Item = &'a str> + Clone) -> bool {
        let any_matches = |patterns: &[Regex]| {
            patterns.iter().any(|pattern| texts.clone().any(|text| pattern.is_match(text)))
        };
        (self.wanted.is_empty() || any_matches(&self.wanted)) && !any_matches(&self.unwanted)
    }
}

pub struct Filter {
    cells: Patterns,
    categories: Patterns,
    either: Patterns,
    /// Full names, such as `settings::io`.
    named_categories: Vec<String>,
    only_available: bool,
}

/// Every category of the listings, by its full name.
pub fn categories(listings: &[Listing]) -> std::collections::BTreeSet<String> {
    let of_listing = |listing: &'_ Listing| {
        let names = listing.rows.iter().flat_map(|row| &row.categories);
        names.map(|category| format!("{}::{category}", listing.family)).collect::<Vec<_>>()
    };
    listings.iter().flat_map(of_listing).collect()
}

impl Filter {
    pub fn new(flags: &Avail, listings: &[Listing]) -> Result<Self, UsageError> {
        let known = categories(listings);
        let mut named_categories = Vec::new();
        for name in flags.categories.iter().flatten() {
            let before = named_categories.len();
            named_categories.extend(
                known.iter().filter(|full| *full == name || full.ends_with(&format!("::{name}"))).cloned(),
            );
            if named_categories.len() == before {
                return Err(UsageError(format!("there is no category {name}; --list-categories lists them")));
            }
        }
        Ok(Self {
            cells: Patterns::new(&flags.filter, flags.ignore_case)?,
            categories: Patterns::new(&flags.category_filter, flags.ignore_case)?,
            either: Patterns::new(flags.pattern.as_slice(), flags.ignore_case)?,
            named_categories,
            only_available: flags.available,
        })
    }

    pub fn keeps(&self, family: &str, row: &Row) -> bool {
        let (cells, categories) = (row.cells.iter().map(String::as_str), row.categories.iter().copied());
        let is_named = |category| self.named_categories.contains(&format!("{family}::{category}"));
        (row.is_available || !self.only_available)
            && (self.named_categories.is_empty() || categories.clone().any(is_named))
            && self.cells.pass(cells.clone())
            && self.categories.pass(categories.clone())
            && self.either.pass(cells.chain(categories))
    }

    /// `text` with `marks` around what the first pattern that fits it matched.
    pub fn highlight(&self, text: &str, marks: [&str; 2]) -> String {
        let mut wanted =
            [&self.cells, &self.either, &self.categories].into_iter().flat_map(|patterns| &patterns.wanted);
        let marked = |found: &regex::Captures| format!("{}{}{}", marks[0], &found[0], marks[1]);
        wanted
            .find(|pattern| pattern.is_match(text))
            .map_or(text.into(), |pattern| pattern.replace_all(text, marked))
            .into_owned()
    }
}
