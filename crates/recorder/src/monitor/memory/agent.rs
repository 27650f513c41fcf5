//! The pages that perfloom's agent takes inside a process, which are not the job's.
//!
//! The list of a process's mappings shows which are the agent's, and `pagemap` which of their pages are resident.
//! Unlike `smaps`, that takes no longer for a process that holds much memory.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use perfloom_recording_codec::naming;

use crate::monitor::stat::PAGE_BYTES;

const LIBRARY: &str = "libperfloom";
const SHARED_TABLES: &str = "memfd:perfloom";

/// The agent asks only for the right to write its own anonymous memory, which marks that in the list.
const OWN_RIGHTS: &str = "-w-p";

/// The library's zeroed data is no larger. The kernel may have joined its mapping to one of the job's.
const MOST_ZEROED_DATA: u64 = 1 << 20;

/// Bits of an entry of `pagemap`.
const IS_PRESENT: u64 = 1 << 63;
const IS_FILE_OR_SHARED: u64 = 1 << 61;

/// Resident bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AgentMemory {
    pub anonymous: u64,
    /// The library's code, which all processes of the job share.
    pub code: u64,
    /// The tables that it shares with the recorder, and the chunks of the recording.
    pub tables: u64,
}

#[derive(Debug, PartialEq)]
struct Mapping {
    addresses: Range<u64>,
    is_library: bool,
}

fn own_mappings(lines: impl Iterator<Item = String>) -> Vec<Mapping> {
    let mut library_end = None;
    let mapping = |line: String| {
        let mut fields = line.splitn(6, ' ');
        let ((start, end), rights) = (fields.next()?.split_once('-')?, fields.next()?);
        let (start, end) = (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?);
        let path = fields.nth(3).unwrap_or_default().trim();
        let name = path.rsplit('/').next().unwrap_or_default();
        let is_library = name.starts_with(LIBRARY);
        let follows_library = std::mem::replace(&mut library_end, is_library.then_some(end)) == Some(start);
        let is_table =
            name.starts_with(SHARED_TABLES) || (rights == "rw-s" && naming::owner(name.as_ref()).is_some());
        let end = match path.is_empty() {
            true if rights == OWN_RIGHTS => end,
            true if follows_library => end.min(start + MOST_ZEROED_DATA),
            _ if is_library || is_table => end,
            _ => return None,
        };
        Some(Mapping { addresses: start..end, is_library })
    };
    let mut mappings: Vec<Mapping> = lines.filter_map(mapping).collect();
    // Without the library, such rights are a program's own choice.
    if !mappings.iter().any(|mapping| mapping.is_library) {
        mappings.clear();
    }
    mappings
}

impl AgentMemory {
    pub fn mapped(self) -> u64 {
        self.code + self.tables
    }

    /// `None` if the process is gone, or is not ours to look into.
    pub fn read(directory: &str) -> Option<Self> {
        let lines = BufReader::new(File::open(format!("{directory}/maps")).ok()?).split(b'\n');
        let mappings =
            own_mappings(lines.map_while(Result::ok).map(|line| String::from_utf8_lossy(&line).into()));
        let (pagemap, mut sums) = (File::open(format!("{directory}/pagemap")).ok()?, Self::default());
        let mut entries = [0; 32 << 10];
        for Mapping { addresses, is_library } in mappings {
            // Each page has an entry of eight bytes.
            let [start, end] = [addresses.start, addresses.end].map(|address| address / *PAGE_BYTES * 8);
            for offset in (start..end).step_by(entries.len()) {
                let length = entries.len().min((end - offset) as usize);
                pagemap.read_exact_at(&mut entries[..length], offset).ok()?;
                let pages = entries[..length].as_chunks().0.iter().map(|&entry| u64::from_ne_bytes(entry));
                for page in pages.filter(|page| page & IS_PRESENT != 0) {
                    *match (page & IS_FILE_OR_SHARED != 0, is_library) {
                        (false, _) => &mut sums.anonymous,
                        (true, true) => &mut sums.code,
                        (true, false) => &mut sums.tables,
                    } += *PAGE_BYTES;
                }
            }
        }
        Some(sums)
    }
}

#[test]
fn the_agents_mappings_are_told_from_the_jobs() {
    let lines = [
        "1000-3000 rw-p 00000000 00:00 0 ",
        "3000-5000 -w-p 00000000 00:00 0 ",
        "5000-6000 rw-s 00000000 00:01 7          /memfd:perfloom-timer (deleted)",
        "6000-7000 rw-s 00000000 00:01 8          /data/my results.rec",
        "7000-8000 r-xp 00000000 fe:00 9          /home/a b/.cache/perfloom/libperfloom_agent-12.so",
        "8000-900000 rw-p 00000000 00:00 0 ",
    ];
    let found = |lines: &[&str]| own_mappings(lines.iter().map(|&line| line.to_owned()));
    let addresses = Vec::from_iter(found(&lines).into_iter().map(|mapping| mapping.addresses));
    assert_eq!(addresses, [0x3000..0x5000, 0x5000..0x6000, 0x7000..0x8000, 0x8000..0x108000]);
    assert_eq!(found(&lines[..4]), []);
}
