//! The anchor file, which says how an archive is laid out, and the names of the archive's other files.

use std::path::{Path, PathBuf};

use crate::wire::fields::Fields;
use crate::wire::record::Record;
use crate::wire::{BIG_ENDIAN, CHUNK_START, END_OF_FILE, LARGEST_CHUNK, SMALLEST_CHUNK};

/// All that is needed of an anchor is at its start.
pub const ANCHOR_BYTES: u64 = 1 << 12;

/// This follows the first two bytes, which tell the byte order.
const MAGIC: &[u8] = b"OTF2\0";

/// The layouts of the anchor and of all other files, which have been the same since OTF2 1.1.
const ANCHOR_LAYOUT: u8 = 3;
const RECORD_LAYOUT: u8 = 2;

/// The release of OTF2 whose records we write.
const WRITTEN_VERSION: [u8; 3] = [3, 0, 0];

/// Each location has files of its own, and they are not compressed.
const POSIX_SUBSTRATE: u8 = 1;
const NO_COMPRESSION: u8 = 1;

/// How the name of the creator begins in our own exports.
const OUR_NAME: &str = "perfloom";

pub struct Anchor {
    pub event_chunk_bytes: usize,
    pub definition_chunk_bytes: usize,
    pub locations: u64,
    pub definitions: u64,
    /// The tool that wrote the archive, such as `Score-P 7.1`.
    pub creator: String,
}

/// Why an archive cannot be read.
#[derive(Debug)]
pub struct Refusal {
    pub problem: &'static str,
    pub advice: &'static str,
}

const DAMAGED: Refusal = Refusal {
    problem: "this OTF2 anchor file is cut or damaged",
    advice: "copy it again from where the job wrote it",
};
const OTHER_BYTE_ORDER: Refusal = Refusal {
    problem: "this OTF2 trace is from a big-endian machine, and perfloom reads only little-endian ones",
    advice: "rewrite it with the OTF2 library on this machine",
};
const NEWER_LAYOUT: Refusal = Refusal {
    problem: "this OTF2 trace has a newer layout than that of OTF2 3",
    advice: "try a newer perfloom",
};
const PACKED: Refusal = Refusal {
    problem: "this OTF2 trace is in SIONlib containers or is compressed, and perfloom reads only plain files",
    advice: "trace again with SCOREP_TRACING_USE_SION=false",
};

pub fn is_anchor(head: &[u8]) -> bool {
    matches!(head, [kind, order, rest @ ..]
        if *kind == CHUNK_START[0] && [CHUNK_START[1], BIG_ENDIAN].contains(order) && rest.starts_with(MAGIC))
}

impl Anchor {
    pub fn our_creator() -> String {
        format!("{OUR_NAME} {}", env!("CARGO_PKG_VERSION"))
    }

    pub fn is_ours(&self) -> bool {
        self.creator.split(' ').next() == Some(OUR_NAME)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Refusal> {
        if !is_anchor(bytes) {
            return Err(DAMAGED);
        }
        if !bytes.starts_with(&CHUNK_START) {
            return Err(OTHER_BYTE_ORDER);
        }
        let mut fields = Fields(&bytes[CHUNK_START.len() + MAGIC.len()..]);
        let Some(&[_anchor_layout, record_layout, _major, _minor, _patch]) = fields.bytes(5) else {
            return Err(DAMAGED);
        };
        if record_layout > RECORD_LAYOUT {
            return Err(NEWER_LAYOUT);
        }
        let mut chunk_bytes = || {
            let size = usize::try_from(fields.fixed_u64()?).ok()?;
            (SMALLEST_CHUNK..=LARGEST_CHUNK).contains(&size).then_some(size)
        };
        let event_chunk_bytes = chunk_bytes().ok_or(DAMAGED)?;
        let definition_chunk_bytes = chunk_bytes().ok_or(DAMAGED)?;
        if fields.bytes(2).ok_or(DAMAGED)? != [POSIX_SUBSTRATE, NO_COMPRESSION] {
            return Err(PACKED);
        }
        // The other files can be read without the rest, so an anchor that is cut here will do.
        let locations = fields.fixed_u64().unwrap_or(0);
        let definitions = fields.fixed_u64().unwrap_or(0);
        let _machine = fields.text();
        let creator = fields.text().unwrap_or_default();
        Ok(Self { event_chunk_bytes, definition_chunk_bytes, locations, definitions, creator })
    }

    /// `trace_id` lets tools tell this archive from others.
    pub fn encode(&self, trace_id: u64) -> Vec<u8> {
        let (machine, description) = ("", "");
        let [properties, snapshots, thumbnails] = [0u32.to_le_bytes(); 3];
        let mut record = Record::default();
        record.bytes(&CHUNK_START).bytes(MAGIC).u8(ANCHOR_LAYOUT).u8(RECORD_LAYOUT).bytes(&WRITTEN_VERSION);
        record.bytes(&(self.event_chunk_bytes as u64).to_le_bytes());
        record.bytes(&(self.definition_chunk_bytes as u64).to_le_bytes());
        record.u8(POSIX_SUBSTRATE).u8(NO_COMPRESSION);
        record.bytes(&self.locations.to_le_bytes()).bytes(&self.definitions.to_le_bytes());
        record.text(machine).text(&self.creator).text(description);
        record.bytes(&properties).bytes(&trace_id.to_le_bytes()).bytes(&snapshots).bytes(&thumbnails);
        record.bytes(&END_OF_FILE).u8(0);
        record.fields
    }
}

/// The files of the archive `NAME`: `NAME.otf2`, `NAME.def`, and two for each location in `NAME/`.
pub struct ArchivePaths {
    pub definitions: PathBuf,
    pub locations: PathBuf,
}

impl ArchivePaths {
    pub fn named_after(anchor: &Path) -> Self {
        Self { definitions: anchor.with_extension("def"), locations: anchor.with_extension("") }
    }

    /// As [`Self::named_after`]. If the anchor has been renamed, it belongs to the one definition file
    /// beside it that has no anchor of its own.
    pub fn find(anchor: &Path) -> Self {
        let named = Self::named_after(anchor);
        if named.definitions.exists() {
            return named;
        }
        let directory = anchor.parent().filter(|parent| parent != &Path::new("")).unwrap_or(Path::new("."));
        let beside = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let is_orphan = |path: &PathBuf| {
            path.extension() == Some("def".as_ref()) && !path.with_extension("otf2").exists()
        };
        match beside.filter(is_orphan).collect::<Vec<_>>().as_slice() {
            [only] => Self::named_after(only),
            _ => named,
        }
    }

    pub fn events_of(&self, location: u64) -> PathBuf {
        self.locations.join(format!("{location}.evt"))
    }

    pub fn definitions_of(&self, location: u64) -> PathBuf {
        self.locations.join(format!("{location}.def"))
    }
}

/// The location that a file in an archive's directory belongs to, by the file's name.
pub fn location_of_file(name: &Path) -> Option<u64> {
    let (number, ending) = name.to_str()?.split_once('.')?;
    let location: u64 = number.parse().ok()?;
    (matches!(ending, "evt" | "def") && location.to_string() == number).then_some(location)
}
