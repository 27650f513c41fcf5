//! What the agent counted of the job's calls on files.

use std::collections::BTreeMap;

use perfloom_model::{FileKind, FileOperation, Nanos, TIME_LIMIT};
use perfloom_recording_codec::Record;
use perfloom_recording_codec::files::{CallClass, MOST_NAMES, OTHERS, Operation, Sums, kind};

use crate::fields::text;

/// Linux allows no longer path, and no longer part of one.
const PATH_BYTES: usize = 4096;
const PART_BYTES: usize = 255;

/// It stands for the directories whose names were lost with a damaged chunk, or that lie too deep.
const LOST_DIRECTORY: &str = "...";

/// A directory is crowded if it has this many rows, and as many calls went to names in it that found no room.
const CROWD: usize = 100;

/// In a crowded directory, a file keeps its row if it has this share of the calls or of the bytes.
const NOTABLE_SHARE: f64 = 0.01;

struct Name {
    parent: u64,
    kind: u8,
    text: String,
}

#[derive(Default)]
pub struct FileLog {
    names: BTreeMap<u64, Name>,
    /// The latest of each name.
    pub totals: BTreeMap<u64, Vec<(CallClass, Sums)>>,
    tick_ns: f64,
}

pub fn operation_of(class: CallClass) -> FileOperation {
    match class.operation() {
        Operation::Open => FileOperation::OPEN,
        Operation::Sync => FileOperation::SYNC,
        Operation::Metadata => FileOperation::METADATA,
        Operation::Read => FileOperation::READ,
        Operation::Write => FileOperation::WRITE,
    }
}

impl FileLog {
    /// `None` if the record cannot be right.
    pub fn add(&mut self, record: Record) -> Option<()> {
        match record {
            Record::FileName { id, parent, kind, text: bytes } => {
                (parent < id && id < MOST_NAMES as u64 && bytes.len() <= PART_BYTES).then_some(())?;
                self.names.insert(id, Name { parent, kind, text: text(bytes) });
            }
            Record::FileTotals { id, mut totals } => {
                let mut all = Vec::new();
                while !totals.is_empty() {
                    all.push(Sums::decode(&mut totals)?);
                }
                (id < MOST_NAMES as u64 && all.len() <= CallClass::COUNT).then_some(())?;
                self.totals.insert(id, all);
            }
            Record::FileClock { tick_ns } => {
                self.tick_ns = Some(tick_ns).filter(|it| (0.0..1e9).contains(it))?
            }
            _ => {}
        }
        Some(())
    }

    /// The agent keeps the first files of a crowded directory apart, whichever they are. This gives those that do
    /// not stand out, each with the row of the rest.
    pub fn folded(&self) -> BTreeMap<u64, u64> {
        let mut directories: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
        for &id in self.totals.keys().filter(|&&id| self.kind(id) == FileKind::FILE) {
            self.names
                .get(&id)
                .into_iter()
                .for_each(|name| directories.entry(name.parent).or_default().push(id));
        }
        let sum = |id: &u64, amount: fn(&Sums) -> u64| {
            self.totals[id].iter().map(|(_, it)| amount(it) as f64).sum::<f64>()
        };
        let (calls, bytes) = (|id: &u64| sum(id, |it| it.calls), |id: &u64| sum(id, |it| it.bytes));
        let mut folded = BTreeMap::new();
        for ids in directories.values().filter(|ids| ids.len() >= CROWD) {
            let is_rest = |id: &&u64| self.names[id].text == OTHERS && calls(id) >= CROWD as f64;
            let Some(&rest) = ids.iter().find(is_rest) else { continue };
            let (all_calls, all_bytes): (f64, f64) =
                (ids.iter().map(calls).sum(), ids.iter().map(bytes).sum());
            let is_plain =
                |id: &&u64| calls(id) <= NOTABLE_SHARE * all_calls && bytes(id) <= NOTABLE_SHARE * all_bytes;
            folded.extend(ids.iter().filter(is_plain).map(|&id| (id, rest)));
        }
        folded
    }

    pub fn nanos(&self, ticks: f64) -> Nanos {
        ((ticks * self.tick_ns) as Nanos).clamp(0, TIME_LIMIT)
    }

    pub fn path(&self, mut id: u64) -> String {
        let (mut parts, mut length) = (Vec::new(), 0);
        while id != 0 {
            let name = self.names.get(&id).filter(|_| length < PATH_BYTES);
            parts.push(name.map_or(LOST_DIRECTORY, |name| &name.text));
            length += name.map_or(0, |name| name.text.len() + 1);
            id = name.map_or(0, |name| name.parent);
        }
        parts.reverse();
        // The root's own text is empty.
        Some(parts.join("/")).filter(|path| !path.is_empty()).unwrap_or_else(|| "/".to_owned())
    }

    pub fn kind(&self, id: u64) -> FileKind {
        match self.names.get(&id).map_or(kind::UNKNOWN, |name| name.kind) {
            kind::UNKNOWN | kind::FILE => FileKind::FILE,
            kind::PIPE => FileKind::PIPE,
            kind::SOCKET => FileKind::SOCKET,
            kind::TERMINAL => FileKind::TERMINAL,
            _ => FileKind::SPECIAL,
        }
    }
}
