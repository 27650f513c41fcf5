//! What the pages of `diff` and `scaling` share. They have no script, and load nothing.

use std::io::{self, Write};

use crate::printable;

const STYLE: &str = include_str!("html.css");

/// `text` as the content of an element, or of an attribute in double quotes.
pub fn escaped(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;").replace('<', "&lt;");
    text.replace('>', "&gt;").replace('"', "&quot;")
}

/// Starts a page. `style` is added to the common style sheet.
pub fn write_head(title: &str, style: &str, out: &mut impl Write) -> io::Result<()> {
    write!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{}</title>\n<style>{STYLE}{style}</style>\n",
        escaped(title)
    )
}
