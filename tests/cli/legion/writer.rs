//! Writes binary logs by hand, for the versions and records that no real log covers.

use std::path::PathBuf;

use tempfile::TempDir;

pub enum Cell<'a> {
    U8(u8),
    U32(u32),
    U64(u64),
    Text(&'a str),
    /// A rectangle, for a `max_dim` of 2.
    Rect([i64; 4]),
    /// Declared with this size, and not written.
    Unwritten(usize),
}

pub struct LogWriter {
    header: String,
    kinds: Vec<String>,
    body: Vec<u8>,
}

impl LogWriter {
    pub fn new(first_lines: &str) -> Self {
        Self {
            header: format!("FileType: BinaryLegionProf v: {first_lines}\n"),
            kinds: Vec::new(),
            body: Vec::new(),
        }
    }

    /// Writes a record. The first of its kind also declares the kind.
    pub fn record(&mut self, kind: &str, fields: &[(&str, Cell)]) -> &mut Self {
        let is_new = !self.kinds.iter().any(|known| known == kind);
        self.kinds.extend(is_new.then(|| kind.to_owned()));
        let tag = 100 * self.kinds.iter().position(|known| known == kind).unwrap() as u32;
        self.body.extend(tag.to_le_bytes());
        let mut declaration = format!("{kind} {{id:{tag}");
        for (name, cell) in fields {
            let (declared, bytes) = match cell {
                Cell::U8(flag) => ("bool:1".into(), vec![*flag]),
                Cell::U32(number) => ("unsigned:4".into(), number.to_le_bytes().into()),
                Cell::U64(number) => ("unsigned long long:8".into(), number.to_le_bytes().into()),
                Cell::Text(text) => ("string:-1".into(), [text.as_bytes(), &[0]].concat()),
                Cell::Rect(bounds) => {
                    ("array:8".into(), bounds.iter().flat_map(|bound| bound.to_le_bytes()).collect())
                }
                Cell::Unwritten(size) => (format!("unsigned:{size}"), Vec::new()),
            };
            declaration += &format!(", {name}:{declared}");
            self.body.extend(bytes);
        }
        self.header.extend(is_new.then(|| declaration + "}\n"));
        self
    }

    /// A record whose fields, written as `name=value`, all have 8 bytes. Values may be in hex.
    pub fn numbers(&mut self, kind: &str, fields: &str) -> &mut Self {
        let number = |text: &str| {
            text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16))
        };
        let fields = fields.split_whitespace().map(|field| field.split_once('=').unwrap());
        self.record(
            kind,
            &fields.map(|(name, value)| (name, Cell::U64(number(value).unwrap()))).collect::<Vec<_>>(),
        )
    }

    pub fn save(&self, directory: &TempDir) -> PathBuf {
        let path = directory.path().join("log");
        std::fs::write(&path, [self.header.as_bytes(), b"\n", &self.body].concat()).unwrap();
        path
    }
}
