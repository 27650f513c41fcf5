//! AMD's rocpd databases: schema 3, as rocprofv3 and rocprof-sys write it, and the older `.rpd`.

mod read;
mod rpd;
mod schema;
mod write;

use std::path::{Path, PathBuf};

use perfloom_input::{Division, Format, ReadError, ReadOptions};
use perfloom_model::{Detail, Profile};

use crate::capture::Capture;
use crate::files::read_all;
use crate::manifest;
use crate::sqlite::{Database, MAGIC};
use schema::{APPLICATION_ID, APPLICATION_ID_OFFSET};
pub use write::write;

const FORMAT_NAME: &str = "rocpd database";

pub struct RocpdDatabase;

impl Format for RocpdDatabase {
    fn name(&self) -> &'static str {
        FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        head.starts_with(MAGIC) && memchr::memmem::find(head, b"rocpd_metadata").is_some()
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        read_all(files, options, read)
    }

    fn usual_endings(&self) -> &'static [&'static str] {
        &["_results.db", ".rpd"]
    }

    fn needs_plain_file(&self) -> bool {
        true
    }

    fn is_export(&self, head: &[u8]) -> bool {
        head.starts_with(MAGIC)
            && head.get(APPLICATION_ID_OFFSET..).is_some_and(|rest| rest.starts_with(APPLICATION_ID))
    }

    fn division(&self, _: Detail) -> Division {
        Division::Gathered
    }
}

const KNOWN_VERSIONS: &str = "perfloom reads version 3.0 with any patch number, and version 2 of .rpd; \
    give it the run as a Perfetto trace instead, which `rocpd convert` writes";

/// A patch only adds tables and columns, which are found by their names.
fn is_schema_3(version: &str) -> bool {
    let parts: Option<Vec<u32>> = version.split('.').map(|part| part.parse().ok()).collect();
    matches!(parts.as_deref(), Some([3] | [3, 0] | [3, 0, _]))
}

fn read(path: &Path, options: &ReadOptions) -> Result<Vec<Capture>, ReadError> {
    let mut database = Database::open(path)?.with_prefix("rocpd_", "metadata");
    let (mut versions, mut manifest) = (Vec::new(), None);
    database.rows("metadata", ["tag", "value"], |[tag, value]| match &*tag.text() {
        "schema_version" => versions.push(value.text().trim().to_owned()),
        manifest::KEY => manifest = Some(value.text().into_owned()),
        _ => {}
    });
    let is_rpd = database.has("api") && !database.has("region");
    let is_known = |version: &&String| if is_rpd { *version == "2" } else { is_schema_3(version) };
    if let Some(version) = versions.iter().find(|version| !is_known(version)) {
        let (layout, version) = (if is_rpd { ".rpd" } else { "rocpd" }, version.escape_debug());
        return Err(ReadError::invalid(
            path,
            format!("{layout} schema version {version} is not known"),
            KNOWN_VERSIONS,
        ));
    }
    if versions.is_empty() {
        return Err(ReadError::invalid(
            path,
            "it states no rocpd schema version",
            "check that the file is whole",
        ));
    }
    let new_capture = || Capture::new(FORMAT_NAME, path, options);
    let mut captures = match is_rpd {
        true => vec![rpd::read(&mut database, new_capture())],
        // A database that was merged from several has a version for each, and is no longer just ours.
        false => read::read(&mut database, &new_capture, manifest.filter(|_| versions.len() == 1)),
    };
    captures.extend(captures.is_empty().then(new_capture));
    database.report(&mut captures[0].losses);
    options.progress.add(database.bytes);
    Ok(captures)
}
