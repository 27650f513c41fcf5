//! The viewer's page as commands title it and write it.

use std::path::Path;

use anyhow::Result;
use perfloom_serve::{Viewer, page};

use crate::console;
use crate::staging::Destination;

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
