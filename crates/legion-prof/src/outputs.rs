//! The kinds of directory that `archive` and `legacy` write.

use std::path::Path;

use perfloom_format_legion::viewer;
use perfloom_output::{DirectoryKind, OwnFiles};

use crate::legacy;

/// The viewer's page in an archive, or among legacy files.
pub const INDEX_PAGE: &str = "index.html";

fn with_page(is_own: impl Fn(&Path) -> bool + 'static) -> OwnFiles {
    Box::new(move |path| path == Path::new(INDEX_PAGE) || is_own(path))
}

pub const ARCHIVE: DirectoryKind =
    DirectoryKind { name: "an archive", own_files: |directory| viewer::own_files(directory).map(with_page) };

pub const LEGACY: DirectoryKind = DirectoryKind {
    name: "a directory of legacy files",
    own_files: |directory| legacy::own_files(directory).map(with_page),
};
