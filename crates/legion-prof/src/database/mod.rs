//! The three tables of Legion Prof's DuckDB database. Their columns and types never depend on the profile.

mod columns;
mod items;
mod tables;

use std::io;
use std::path::Path;

use perfloom_model::Profile;
use perfloom_sql::Source;

use tables::{Database, ENTRY_KEY};

/// The three tables, as DuckDB takes them. `locators` say where the profile was read from, and `place`
/// is the directory on whose file system their temporary files go.
pub fn sources(profile: &Profile, locators: &[String], place: &Path) -> io::Result<Vec<Source>> {
    let database = Database::new(profile);
    let portions = database.portions();
    let items = Source::in_parts("items", &portions, |portions| database.items(portions), place)?;
    let data_source = Source::new("data_source", [database.data_source(locators)], place)?;
    let entries = Source::new("entries", [database.entries()], place)?.with_primary_key(ENTRY_KEY);
    Ok(vec![data_source, entries, items])
}
