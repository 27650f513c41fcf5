//! The text header of a binary log, which declares every kind of record that follows.

use std::io::BufRead;

use foldhash::HashMap;

use super::layout::{Encoding, Layout};
use super::line::next_line;

pub const MAGIC: &[u8] = b"FileType: BinaryLegionProf";

/// A real header has about 70 lines, 9 kB in all.
const LINE_LIMIT: usize = 1 << 12;
const KIND_LIMIT: usize = 1 << 12;
const FIELD_SIZE_LIMIT: usize = 1 << 12;

/// Real tags are all below this, and are looked up without hashing.
const SMALL_TAGS: usize = 256;

pub struct Header {
    small: Vec<Option<Box<Layout>>>,
    large: HashMap<u32, Layout>,
    pub bytes: usize,
}

impl Header {
    /// Reads up to and including the empty line. The error says what is wrong.
    pub fn read(bytes: &mut impl BufRead) -> Result<Self, String> {
        let mut header =
            Self { small: (0..SMALL_TAGS).map(|_| None).collect(), large: HashMap::default(), bytes: 0 };
        let mut line = Vec::new();
        let mut free_text_line = None;
        for number in 1..=KIND_LIMIT {
            if !next_line(bytes, LINE_LIMIT, &mut line) || !line.ends_with(b"\n") {
                return Err(format!("line {number} has no end"));
            }
            header.bytes += line.len();
            if line.ends_with(b"\r\n") {
                return Err("its line ends were converted; copy the log again in binary mode".to_owned());
            }
            let text = String::from_utf8_lossy(&line[..line.len() - 1]);
            if number == 1 {
                // From 25.09 on the version is a whole number, and a line names the Legion build.
                free_text_line = (!text.contains('.')).then_some(2);
            } else if free_text_line == Some(number) {
                continue;
            } else if text.is_empty() {
                return Ok(header);
            } else {
                let (tag, layout) =
                    declaration(&text).ok_or_else(|| format!("line {number} declares no record"))?;
                match header.small.get_mut(tag as usize) {
                    Some(slot) => *slot = Some(Box::new(layout)),
                    None => drop(header.large.insert(tag, layout)),
                }
            }
        }
        Err(format!("it has more than {KIND_LIMIT} lines"))
    }

    #[inline]
    pub fn layout(&mut self, tag: u32) -> Option<&mut Layout> {
        match self.small.get_mut(tag as usize) {
            Some(layout) => layout.as_deref_mut(),
            None => self.large.get_mut(&tag),
        }
    }
}

/// Parses `Name {id:7, field:type:size, ...}`.
fn declaration(line: &str) -> Option<(u32, Layout)> {
    let (name, body) = line.trim_end().strip_suffix('}')?.split_once('{')?;
    let name = name.trim();
    let mut parts = body.split(',').map(str::trim).filter(|part| !part.is_empty());
    let tag = parts.next()?.strip_prefix("id:")?.parse().ok()?;
    let mut fields = Vec::new();
    for part in parts {
        let (field, rest) = part.split_once(':')?;
        let (type_name, size) = rest.rsplit_once(':')?;
        let size = || size.parse().ok().filter(|&size| size <= FIELD_SIZE_LIMIT);
        let encoding = match (name, field, type_name) {
            // PRealm declares this field and never writes it.
            ("SpawnInfo", "create", _) => continue,
            ("PhysicalInstanceUsage", "redop", _) => Encoding::IfReducing(size()?),
            (.., "string") => Encoding::Text,
            (.., "bool") if size() == Some(1) => Encoding::Bool,
            (.., "long long") if size() == Some(8) => Encoding::Signed,
            (.., "point") => Encoding::Coordinates(1),
            (.., "array") => Encoding::Coordinates(2),
            (.., "uuid") => Encoding::Uuid,
            _ => Encoding::Unsigned(size()?),
        };
        fields.push((field.to_owned(), encoding));
    }
    Some((tag, Layout::new(name, fields)))
}
