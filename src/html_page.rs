//! The viewer's page as commands title it and write it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use perfloom_serve::{Look, Viewer, page};

use crate::console;
use crate::staging::Destination;

/// A page is titled after its one input, or after the directory of the first of several.
pub fn look_for(paths: &[PathBuf]) -> Look {
    let first = paths.first().and_then(|path| path.canonicalize().ok()).unwrap_or_default();
    let named = first.parent().filter(|_| paths.len() > 1 && first.is_file()).unwrap_or(&first);
    Look { title: named.file_name().unwrap_or_default().to_string_lossy().into_owned(), ..Look::default() }
}

pub fn tell_omissions(omissions: &[String], page: impl AsRef<Path>) {
    if !omissions.is_empty() {
        let page = perfloom_analysis::printable(&page.as_ref().to_string_lossy()).into_owned();
        console::note(&format!(
            "{page} keeps to its size budget. {} `perfloom view` shows all.",
            omissions.join(" ")
        ));
    }
}

pub fn write_page(viewer: &Viewer, budget: usize, destination: Destination, path: &Path) -> Result<()> {
    destination
        .write_file(|out| page::write(viewer, budget, out).map(|omissions| tell_omissions(&omissions, path)))
}
