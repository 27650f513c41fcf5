//! A thread's stack: the copy that came with its sample, and beyond that the living process.

use std::io::IoSliceMut;

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

const PAGE: u64 = 4096;

/// Where we may not look into a process, all of its threads fail alike.
const MOST_THREADS_TRIED: usize = 8;

/// Returns how many bytes it got. The process is neither stopped nor changed.
pub fn read_process(pid: u32, address: u64, into: &mut [u8]) -> usize {
    let remote = [RemoteIoVec { base: address as usize, len: into.len() }];
    let mut read =
        |id: u32| process_vm_readv(Pid::from_raw(id as i32), &mut [IoSliceMut::new(into)], &remote);
    match read(pid) {
        Err(Errno::ESRCH) => living_thread(pid).and_then(|thread| read(thread).ok()).unwrap_or(0),
        outcome => outcome.unwrap_or(0),
    }
}

/// The id under which `/proc` shows the memory and the files of the process `pid`. That is the pid itself,
/// unless the main thread has left while others live on.
pub fn living_thread(pid: u32) -> Option<u32> {
    let has_memory = |id: &u32| std::fs::read_link(perfloom_procfs::directory(*id) + "/exe").is_ok();
    let other = || perfloom_procfs::threads(pid).into_iter().take(MOST_THREADS_TRIED).find(has_memory);
    Some(pid).filter(has_memory).or_else(other)
}

pub struct Stack<'a> {
    /// The process, if it still lives.
    pid: Option<u32>,
    start: u64,
    copy: &'a [u8],
    /// How long the copy was meant to be.
    wanted: usize,
    /// The page that was last read from the process.
    page: Vec<u8>,
    page_address: u64,
    /// Whether anything came from the process. If it has run on, that may be of another call.
    pub is_live: bool,
}

impl<'a> Stack<'a> {
    pub fn new(pid: Option<u32>, start: u64, copy: &'a [u8], wanted: usize) -> Self {
        Self { pid, start, copy, wanted, page: Vec::new(), page_address: u64::MAX, is_live: false }
    }

    pub fn word(&mut self, address: u64) -> Option<u64> {
        let word =
            |bytes: &[u8], at: u64| Some(u64::from_ne_bytes(*bytes.get(at as usize..)?.first_chunk()?));
        // A handler on a stack of its own has its callers anywhere, also below the copy.
        if let Some(copied) = word(self.copy, address.wrapping_sub(self.start)) {
            return Some(copied);
        }
        let (pid, page_address) = (self.pid?, address / PAGE * PAGE);
        if self.page_address != page_address {
            self.page.resize(PAGE as usize, 0);
            let length = read_process(pid, page_address, &mut self.page);
            self.page.truncate(length);
            self.page_address = page_address;
        }
        self.is_live = true;
        word(&self.page, address % PAGE)
    }

    /// The kernel's copy ends at the first page that the thread has never touched, as in a large
    /// array that is hardly used.
    pub fn has_gap(&self) -> bool {
        self.is_live && self.copy.len() < self.wanted
    }

    /// Reading the untouched pages maps the shared page of zeros there, which takes no memory and
    /// lets later copies through.
    pub fn bridge_gap(&self) {
        if let Some(pid) = self.pid.filter(|_| self.has_gap()) {
            read_process(
                pid,
                self.start + self.copy.len() as u64,
                &mut vec![0; self.wanted - self.copy.len()],
            );
        }
    }
}
