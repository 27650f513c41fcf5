//! Which of the job's processes have the other end of the pipes that threads wait on.

use std::os::unix::fs::PermissionsExt;

use foldhash::{HashMap, HashSet};
use perfloom_recording_codec::Record;

use super::log::Log;
use super::system_call::{Awaited, PipeEnd, behind};
use crate::limits::own_cpu_time;
use crate::procfs;

/// A search reads every descriptor of the job, so searches take no more than one part in this many of a core.
const BUDGET: u64 = 500;

/// After this long a pipe may have other holders, and is looked for again.
const MEMORY_NS: u64 = 2_000_000_000;

/// It bounds the memory, and the size of the recording, for a pipe that a whole pool of workers shares.
const MOST_PEERS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PipeWait {
    pid: u32,
    tid: u32,
    end: PipeEnd,
}

#[derive(Default)]
pub struct PipePeers {
    pending: HashSet<PipeWait>,
    /// The waits that have been searched for since `forgotten_at`.
    searched: HashSet<PipeWait>,
    forgotten_at: u64,
    next_search: u64,
}

/// The ends of pipes that the process `pid` has open.
fn ends_of(pid: u32) -> HashSet<PipeEnd> {
    let (directory, mut ends) = (procfs::directory(pid) + "/fd", HashSet::default());
    for link in procfs::numbered_entries(&directory).into_iter().map(|number| format!("{directory}/{number}"))
    {
        let Awaited::Pipes(found) = behind(&link, false) else { continue };
        // The link's own mode says how the descriptor was opened.
        let mode = std::fs::symlink_metadata(&link).map_or(0, |link| link.permissions().mode());
        let directions = [(libc::S_IRUSR, false), (libc::S_IWUSR, true)].into_iter();
        let open = directions.filter(|(bit, _)| mode & bit != 0);
        ends.extend(open.map(|(_, is_writing)| PipeEnd { is_writing, ..found[0] }));
    }
    ends
}

impl PipePeers {
    pub fn note(&mut self, pid: u32, tid: u32, awaited: &Awaited) {
        if let Awaited::Pipes(ends) = awaited {
            let waits = ends.iter().map(|&end| PipeWait { pid, tid, end });
            self.pending.extend(waits.filter(|wait| !self.searched.contains(wait)));
        }
    }

    /// Writes the peers of the waits that are new, if a search is due. `pids` are the job's processes.
    pub fn search(&mut self, now: u64, pids: impl Iterator<Item = u32>, log: &mut Log) {
        if now >= self.forgotten_at + MEMORY_NS {
            self.searched.clear();
            self.forgotten_at = now;
        }
        if self.pending.is_empty() || now < self.next_search {
            return;
        }
        let before = own_cpu_time();
        let mut holders: HashMap<PipeEnd, Vec<u32>> = HashMap::default();
        for pid in pids {
            ends_of(pid).into_iter().for_each(|end| holders.entry(end).or_default().push(pid));
        }
        for wait in self.pending.drain() {
            let other_end = PipeEnd { is_writing: !wait.end.is_writing, ..wait.end };
            for &peer in holders.get(&other_end).into_iter().flatten().take(MOST_PEERS) {
                let [pid, tid, peer] = [wait.pid, wait.tid, peer].map(u64::from);
                log.put(Record::PipePeer { pid, tid, peer, is_writing: wait.end.is_writing.into() });
            }
            self.searched.insert(wait);
        }
        self.next_search = now + BUDGET * own_cpu_time().saturating_sub(before);
    }
}
