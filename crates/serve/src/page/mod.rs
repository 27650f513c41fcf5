//! The HTML page. Served, it asks the server; as a file, it holds the answers.

mod answers;
mod calls;
mod details;
mod lines;
mod tables;
mod tiles;

use std::io::{self, Write};

use perfloom_analysis::units::bytes;

use crate::Viewer;
pub use answers::LongTables;
#[cfg(test)]
pub(crate) use details::ITEMS_PER_LINE;

/// The size that a page stays below, unless told otherwise.
pub const DEFAULT_BUDGET_BYTES: usize = 20 << 20;

pub(crate) const SCRIPT: &str = include_str!("../../assets/viewer.js");
const STYLE: &str = include_str!("../../assets/viewer.css");
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E\
                    %3Cpath fill='%234f6df5' d='M1 2h14v3H1z'/%3E%3Cpath fill='%2316a394' d='M1 6.5h9v3H1z'/%3E\
                    %3Cpath fill='%23f08c2e' d='M4 11h5v3H4z'/%3E%3C/svg%3E";

/// No text of a profile is in the markup: the script gets it as data, and shows it as text.
fn head(connect: &str) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'unsafe-inline'; \
         style-src 'unsafe-inline'; img-src data:; connect-src {connect}; base-uri 'none'; form-action 'none'\">\n\
         <meta name=\"referrer\" content=\"no-referrer\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>perfloom</title>\n<link rel=\"icon\" href=\"{ICON}\">\n<style>{STYLE}</style>\n\
         <body>\n<noscript>This page needs JavaScript. It loads nothing from anywhere else.</noscript>\n"
    )
}

pub(crate) fn served() -> String {
    format!("{}<script>{SCRIPT}</script>\n", head("'self'"))
}

/// Writes a page that works on its own, and returns what it had to leave out to keep to its budget.
pub fn write(viewer: &Viewer, budget_bytes: usize, out: &mut impl Write) -> io::Result<Vec<String>> {
    write_with(LongTables::AsRoomAllows, viewer, budget_bytes, out)
}

pub fn write_with(
    long_tables: LongTables,
    viewer: &Viewer,
    budget_bytes: usize,
    out: &mut impl Write,
) -> io::Result<Vec<String>> {
    let before = head("'none'") + "<script id=\"answers\" type=\"text/plain\">\n";
    let after = format!("</script>\n<script>{SCRIPT}</script>\n");
    let markup_bytes = before.len() + after.len();
    let (lines, mut omissions) =
        answers::collect(viewer, budget_bytes.saturating_sub(markup_bytes), long_tables);
    let page_bytes = markup_bytes + lines.len();
    if page_bytes > budget_bytes {
        omissions.push(format!("Even so it has {}, as no page is smaller.", bytes(page_bytes as f64)));
    }
    [before, lines, after].iter().try_for_each(|part| out.write_all(part.as_bytes()))?;
    Ok(omissions)
}
