//! Getting the files of an archive, wherever it lies.

use std::io::{self, Read};

use perfloom_model::limits::ARCHIVE_FILE;

use super::schema;

/// Opens a file of an archive, or a response of a server, by its relative path.
pub type Fetch<'a> = &'a (dyn Fn(&str) -> io::Result<Box<dyn Read + 'a>> + Sync);

pub fn fetch_value<T: serde::de::DeserializeOwned>(fetch: Fetch, path: &str) -> io::Result<T> {
    let mut packed = Vec::new();
    ARCHIVE_FILE.guard(fetch(path)?).read_to_end(&mut packed)?;
    schema::decode(&packed)
}
