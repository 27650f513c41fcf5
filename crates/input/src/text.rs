//! Text as editors and Windows leave it: with a byte-order mark, any line ends, and blank lines.

use perfloom_model::{Defect, Losses};

pub const BYTE_ORDER_MARK: &str = "\u{feff}";

const BAD_LINE: Defect = Defect {
    kind: "bad_text_record",
    description: "a line does not have the form of its file; it was skipped",
};

const CUT_LINE: Defect = Defect {
    kind: "truncated_record",
    description: "the file ends inside a line; every whole line was kept",
};

/// The head of a file from its first visible character on.
pub fn start(head: &[u8]) -> &[u8] {
    head.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(head).trim_ascii_start()
}

/// The lines of a text that are not blank, trimmed, with their numbers from 1.
#[inline]
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.trim_start_matches(BYTE_ORDER_MARK).lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines.map(str::trim)).filter(|(_, line)| !line.is_empty())
}

/// Counts one of the [`lines`] of `text` that could not be read.
pub fn note_bad_line(losses: &mut Losses, text: &str, (number, line): (usize, &str)) {
    let after = &text[line.as_bytes().as_ptr_range().end.addr() - text.as_ptr().addr()..];
    let is_last_and_open = !text.ends_with(['\n', '\r']) && after.trim_start().is_empty();
    losses.add(if is_last_and_open { CUT_LINE } else { BAD_LINE }, 1, || format!("first on line {number}"));
}
