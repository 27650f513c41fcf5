//! Lines of bounded length, as both headers and text logs have them.

use std::io::{BufRead, Read};

/// Reads one line of at most `limit` bytes into `line`. False at the end of the stream.
pub fn next_line(bytes: &mut impl BufRead, limit: usize, line: &mut Vec<u8>) -> bool {
    line.clear();
    bytes.take(limit as u64).read_until(b'\n', line).is_ok_and(|count| count > 0)
}
