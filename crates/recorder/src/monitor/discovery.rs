//! Finding the children of the job's processes, by the numbers that `/proc` lists them under.

use std::collections::HashMap;

use super::proc_file::ProcFile;
use super::process::Process;
use super::stat::Stat;
use super::thread::own_children;
use crate::procfs::{self, numbered_entries};

pub struct Discovery {
    load_file: ProcFile,
    last_pid: Option<u64>,
    /// The parent of every process on the host. Only kernels without `children` files need it.
    parents: Option<HashMap<u32, u32>>,
}

fn parent_of(listed: u32) -> Option<u32> {
    Some(Stat::at(&format!("/proc/{listed}"))?.parent)
}

impl Discovery {
    pub fn new() -> Self {
        Self::with_scan(procfs::is_usable() && own_children().is_none())
    }

    fn with_scan(scans: bool) -> Self {
        Self { load_file: ProcFile::at("/proc/loadavg"), last_pid: None, parents: scans.then(HashMap::new) }
    }

    /// Whether a process or thread may have been made since the last call.
    pub fn any_births(&mut self) -> bool {
        let last_pid = self.load_file.read(|text| text.split_ascii_whitespace().nth(4)?.parse().ok());
        std::mem::replace(&mut self.last_pid, last_pid).is_none_or(|before| Some(before) != last_pid)
    }

    /// Call it before asking for children.
    pub fn update(&mut self) {
        if let Some(known) = &mut self.parents {
            let parent = |pid| known.get(&pid).copied().or_else(|| parent_of(pid));
            *known =
                numbered_entries("/proc").into_iter().filter_map(|pid| Some((pid, parent(pid)?))).collect();
        }
    }

    fn scanned_children(&self, parent: u32) -> Option<Vec<u32>> {
        Some(self.parents.as_ref()?.iter().filter(|(_, of)| **of == parent).map(|(&pid, _)| pid).collect())
    }

    /// Children that were given before may be left out.
    pub fn children(&self, process: &mut Process, thorough: bool) -> Vec<u32> {
        self.scanned_children(process.listed).unwrap_or_else(|| process.threads.children(thorough))
    }

    pub fn own_children(&self) -> Vec<u32> {
        let scanned = || self.scanned_children(procfs::listed_id(std::process::id())?);
        own_children().filter(|_| self.parents.is_none()).or_else(scanned).unwrap_or_default()
    }
}

#[test]
fn a_scan_finds_a_child_too() {
    let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
    let mut discovery = Discovery::with_scan(true);
    discovery.update();
    let (found, listed) = (discovery.own_children(), procfs::listed_id(child.id()));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(found.contains(&listed.unwrap()));
}

/// The pids of `root` and of every process below it now, parents first.
pub fn process_tree(root: u32) -> Vec<u32> {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    for (listed, parent) in
        numbered_entries("/proc").into_iter().filter_map(|pid| Some((pid, parent_of(pid)?)))
    {
        children.entry(parent).or_default().push(listed);
    }
    let recorder = procfs::listed_id(std::process::id());
    let (mut tree, mut next) = (Vec::from_iter(procfs::listed_id(root)), 0);
    while let Some(&listed) = tree.get(next) {
        tree.extend(children.remove(&listed).into_iter().flatten().filter(|&child| Some(child) != recorder));
        next += 1;
    }
    tree.into_iter().filter_map(procfs::own_id).collect()
}
