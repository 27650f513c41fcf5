//! From the bytes of a log to its records.

mod binary;
mod header;
mod layout;
mod line;
mod schema;
mod text;
mod text_grammar;

use std::io::{BufReader, Cursor, Read};

use perfloom_input::stream::Stream;
use perfloom_model::Losses;

pub use layout::{Encoding, FieldValue, Record};
pub use schema::{Field, RecordKind};

pub fn recognises(head: &[u8]) -> bool {
    head.starts_with(header::MAGIC) || text::recognises(head)
}

/// Calls `take` on each record until it returns false, with the rank that a text line names
/// (0 in a binary log). Returns what was wrong with the file.
pub fn read(mut stream: Stream, take: impl FnMut(u32, Record) -> bool) -> Losses {
    let mut losses = Losses::default();
    let mut start = Vec::new();
    // A stream reports its faults at the end, so reading it cannot fail.
    let _ = stream.by_ref().take(header::MAGIC.len() as u64).read_to_end(&mut start);
    let is_binary = start == header::MAGIC;
    let mut bytes = BufReader::new(Cursor::new(start).chain(&mut stream));
    if is_binary {
        binary::read(&mut bytes, &mut losses, take);
    } else {
        text::read(&mut bytes, &mut losses, take);
    }
    stream.report(&mut losses);
    losses
}
