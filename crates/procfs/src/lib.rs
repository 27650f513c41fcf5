//! Finding a process or a thread in `/proc`.
//!
//! `/proc` numbers processes as the PID namespace that mounted it does. After `unshare -pf`, and in some
//! containers, that is an outer one, and `/proc/7` is not the process that we know as 7. Here an *id* is a
//! pid or tid of our own namespace, as system calls take it, and a *listed id* is its number in `/proc`.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::{LazyLock, Mutex};

/// A directory that never exists, so that reading about a process that is gone fails in the usual way.
const NOWHERE: &str = "/proc/0";

/// How many PID namespaces ours lies below that of `/proc`. `None` if `/proc` does not list us at all.
static DEPTH: LazyLock<Option<usize>> = LazyLock::new(|| {
    fs::read_link("/proc/self").ok()?;
    // Kernels before 4.1 do not list the ids.
    Some(ids_at("/proc/self").len().saturating_sub(1))
});

/// The listed ids that the last scan found, by id.
static SCANNED: LazyLock<Mutex<HashMap<u32, u32>>> = LazyLock::new(Mutex::default);

/// Whether `/proc` shows the processes of our namespace, by whatever numbers.
pub fn is_usable() -> bool {
    DEPTH.is_some()
}

/// The directory of a process, or of a thread, such as `/proc/4711`. If there is none, the path does not exist.
pub fn directory(id: u32) -> String {
    listed_id(id).map_or_else(|| NOWHERE.to_owned(), |listed| format!("/proc/{listed}"))
}

/// The directory whose `stat` and `schedstat` are those of one thread alone.
pub fn thread_directory(tid: u32) -> String {
    listed_id(tid).map_or_else(|| NOWHERE.to_owned(), |listed| format!("/proc/{listed}/task/{listed}"))
}

/// The ids of a process's threads.
pub fn threads(pid: u32) -> Vec<u32> {
    numbered_entries(&format!("{}/task", directory(pid))).into_iter().filter_map(own_id).collect()
}

/// The number under which `/proc` lists a process or a thread.
pub fn listed_id(id: u32) -> Option<u32> {
    if (*DEPTH)? == 0 {
        return Some(id);
    }
    // `O_EXCL` asks for a thread, which Linux allows from 6.9 on.
    match pidfd_with(id, libc::O_EXCL).or_else(|_| pidfd_with(id, 0)) {
        Ok(pidfd) => {
            let text = fs::read_to_string(format!("/proc/self/fdinfo/{}", pidfd.as_raw_fd())).ok()?;
            keyed_number(&text, "Pid:").map(|listed| listed as u32)
        }
        Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => None,
        Err(_) => scanned_id(id),
    }
}

/// The id of a listed process or thread that is known to be in our namespace or below it.
pub fn own_id(listed: u32) -> Option<u32> {
    match (*DEPTH)? {
        0 => Some(listed),
        depth => ids_at(&format!("/proc/{listed}")).get(depth).copied(),
    }
}

/// The id that a thread knows itself by, which is another one inside a container.
pub fn innermost_id(tid: u32) -> u32 {
    ids_at(&thread_directory(tid)).last().copied().unwrap_or(tid)
}

/// The ids of a thread in each namespace, from that of `/proc` inwards.
fn ids_at(directory: &str) -> Vec<u32> {
    let status = fs::read(format!("{directory}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:")).unwrap_or_default();
    ids.split_ascii_whitespace().filter_map(|id| id.parse().ok()).collect()
}

/// Looks through all threads of our namespace, where the kernel gives no pidfd.
fn scanned_id(id: u32) -> Option<u32> {
    let mut scanned = SCANNED.lock().ok()?;
    if scanned.get(&id).is_none_or(|&listed| own_id(listed) != Some(id)) {
        let ours = fs::read_link("/proc/self/ns/pid").ok()?;
        let is_ours = |pid: &u32| fs::read_link(format!("/proc/{pid}/ns/pid")).is_ok_and(|its| its == ours);
        let processes = numbered_entries("/proc").into_iter().filter(is_ours);
        let threads = processes.flat_map(|pid| numbered_entries(&format!("/proc/{pid}/task")));
        *scanned = threads.filter_map(|listed| Some((own_id(listed)?, listed))).collect();
    }
    scanned.get(&id).copied()
}

fn pidfd_with(id: u32, flags: i32) -> io::Result<OwnedFd> {
    // SAFETY: the call takes no pointers.
    let pidfd = unsafe { libc::syscall(libc::SYS_pidfd_open, id, flags) };
    if pidfd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: a result that is not negative is a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(pidfd as i32) })
}

/// It is true of a thread that has ended and has not been waited for.
pub fn exists(tid: u32) -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { libc::sched_getscheduler(tid as libc::pid_t) >= 0 }
}

/// A descriptor that stays tied to a process. Kernels before 5.3 have none.
pub fn pidfd(pid: u32) -> Option<OwnedFd> {
    pidfd_with(pid, 0).ok()
}

/// The number after `key` on the line that starts with it.
pub fn keyed_number(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.split_ascii_whitespace().next()?.parse().ok())
}

/// The entries of a directory whose names are numbers.
pub fn numbered_entries(directory: &str) -> Vec<u32> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

#[test]
fn a_scan_finds_a_thread_where_the_kernel_lists_it() {
    let link = fs::read_link("/proc/thread-self").unwrap();
    let listed = link.file_name().unwrap().to_str().unwrap().parse().ok();
    // SAFETY: the call takes no pointers.
    let tid = unsafe { libc::gettid() } as u32;
    assert_eq!((scanned_id(tid), listed_id(tid)), (listed, listed));
}
