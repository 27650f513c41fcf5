//! The last guard between a profile's text and a terminal, whichever writer made the bytes.

use std::io::{self, Write};

use perfloom_analysis::acts_on_terminal;

/// Writes the characters that act on a terminal as JSON's escapes, so JSON keeps its meaning. Line feeds and
/// tabs pass, and so do bytes that are not UTF-8.
pub struct Escaping<W> {
    out: W,
    /// The start of a character whose rest has not come yet.
    unfinished: Vec<u8>,
}

impl<W: Write> Escaping<W> {
    pub fn new(out: W) -> Self {
        Self { out, unfinished: Vec::new() }
    }

    fn write_text(&mut self, text: &str) -> io::Result<()> {
        let mut written = 0;
        for (at, found) in text.match_indices(|c| c != '\n' && c != '\t' && acts_on_terminal(c)) {
            self.out.write_all(&text.as_bytes()[written..at])?;
            found.encode_utf16().try_for_each(|unit| write!(self.out, "\\u{unit:04x}"))?;
            written = at + found.len();
        }
        self.out.write_all(&text.as_bytes()[written..])
    }
}

/// It looks at every byte, with no early end, so that the compiler can look at many at once.
fn is_plain(bytes: &[u8]) -> bool {
    bytes.iter().fold(true, |is_plain, &byte| is_plain & ((b' '..=b'~').contains(&byte) | (byte == b'\n')))
}

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unfinished.is_empty() && is_plain(bytes) {
            return self.out.write(bytes);
        }
        let mut all = std::mem::take(&mut self.unfinished);
        all.extend_from_slice(bytes);
        let mut chunks = all.utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            self.write_text(chunk.valid())?;
            let is_cut = str::from_utf8(chunk.invalid()).is_err_and(|error| error.error_len().is_none());
            if is_cut && chunks.peek().is_none() {
                self.unfinished = chunk.invalid().to_vec();
            } else {
                self.out.write_all(chunk.invalid())?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.write_all(&std::mem::take(&mut self.unfinished))?;
        self.out.flush()
    }
}

#[test]
fn the_result_does_not_depend_on_how_the_bytes_are_divided() {
    let bytes = ["é\u{9b}a\t\u{202e}→\x1b\n".as_bytes(), b"\xff\xe2"].concat();
    let expected = ["é\\u009ba\t\\u202e→\\u001b\n".as_bytes(), b"\xff\xe2"].concat();
    for size in 1..=bytes.len() {
        let mut escaping = Escaping::new(Vec::new());
        bytes.chunks(size).for_each(|piece| escaping.write_all(piece).unwrap());
        escaping.flush().unwrap();
        assert_eq!(escaping.out, expected, "{size}");
    }
}
