//! The files that `record` makes from a recording, and puts beside it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use perfloom_recording_codec::naming::Owner;

/// The viewer's page.
pub const PAGE: &str = "report.html";

pub const PERFETTO: &str = "perfetto-trace.proto";
pub const ROCPD: &str = "rocpd.db";
pub const TABLES: [&str; 4] =
    ["profile-names.txt", "profile-names.json", "profile-contexts.txt", "profile-contexts.json"];

/// The name of one of those files, for a rank that has siblings.
pub fn of_rank(name: &str, rank: u32) -> String {
    name.replace('.', &format!("-{rank}."))
}

/// The names that the products of a recording's file may have. They have its prefix.
pub fn made_from(file: &Path, owner: &Owner) -> Vec<PathBuf> {
    let file_name = file.file_name().unwrap_or_default().to_string_lossy();
    let (prefix, _) = file_name.rsplit_once(&format!("{:016x}.r", owner.run)).unwrap_or_default();
    let names = [PERFETTO, ROCPD]
        .into_iter()
        .chain(TABLES)
        .flat_map(|name| [name.to_owned(), of_rank(name, owner.rank)]);
    names.map(|name| file.with_file_name(format!("{prefix}{name}"))).collect()
}

/// A user may well call a page of their own `report.html`.
pub fn is_our_page(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read =
        path.is_file() && File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start)).is_ok();
    is_read && String::from_utf8_lossy(&start).contains("<title>perfloom</title>\n<link rel=\"icon\"")
}
