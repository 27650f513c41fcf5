//! The helper's side: it answers each list of the job's processes with the records of one look at the GPUs.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use perfloom_recording_codec::host::monotonic_ns;

use super::ownership::Fleet;
use super::vendor::Vendor;
use super::visibility::Environment;
use crate::limits::own_cpu_time;
use crate::procfs::numbered_entries;

/// The name under which the program acts as the helper. `pkill perfloom` must not match it.
pub const NAME: &str = "gpu-monitor";

/// A question is the job's pids, the first process first, in four bytes each. An answer is the time at which the next
/// question is due, in eight bytes, and then records.
pub(super) const MESSAGE_BYTES: usize = 1 << 16;

/// NVIDIA's drivers average over a sixth of a second or more, so a shorter period would tell little more.
const SHORTEST_PERIOD_NS: u64 = 100_000_000;
const LONGEST_PERIOD_NS: u64 = 2_000_000_000;

/// Looks take no more than one part in this many of a core.
const BUDGET: u64 = 200;

/// The helper's own `main`. It ends when the recorder closes its end of the socket, whatever the driver is doing.
pub fn serve(root: &Path) -> io::Result<()> {
    let _ = nix::sys::prctl::set_name(c"gpu-monitor");
    // If the driver keeps us from ending, nobody must be left waiting for the end of an inherited pipe.
    for descriptor in numbered_entries("/proc/self/fd").into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: nothing in this process owns an inherited descriptor.
        unsafe { libc::close(descriptor as i32) };
    }
    let socket = UnixDatagram::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (root, answers, (sender, questions)) = (root.to_owned(), socket.try_clone()?, channel());
    std::thread::Builder::new().spawn(move || answer(root, &questions, &answers))?;
    let mut message = vec![0; MESSAGE_BYTES];
    while let Ok(length @ 1..) = socket.recv(&mut message) {
        let pids = message[..length].as_chunks().0.iter().map(|&pid| u32::from_ne_bytes(pid));
        if sender.send(pids.collect()).is_err() {
            break;
        }
    }
    // SAFETY: this only ends the process. `exit` would run the library's destructors, which may wait for its locks.
    unsafe { libc::_exit(0) }
}

/// A process has no environment for a moment while it executes a program.
fn environment_of(pid: u32) -> Environment {
    let after = |milliseconds| {
        std::thread::sleep(Duration::from_millis(milliseconds));
        Environment::of(pid)
    };
    [0, 5, 20, 100, 500].into_iter().find_map(after).unwrap_or_default()
}

fn answer(root: PathBuf, questions: &Receiver<Vec<u32>>, socket: &UnixDatagram) -> Option<()> {
    let first = questions.recv().ok()?;
    let environment = environment_of(*first.first()?);
    // A host with NVIDIA's GPUs may also have AMD's graphics in its processor, which no scheduler hands out.
    let present = Vendor::ALL.into_iter().filter(|vendor| vendor.is_present(&root)).enumerate();
    let mut fleets: Vec<Fleet> =
        present.map(|(at, vendor)| Fleet::new(vendor, &root, &environment, at == 0)).collect();
    let mut last_cost = 0;
    for pids in [first].into_iter().chain(questions) {
        let (started, used, mut records) = (monotonic_ns(), own_cpu_time(), Vec::new());
        fleets.iter_mut().for_each(|fleet| fleet.look(&pids, &mut records));
        // One costly look, as when the library is loaded, does not slow the next ones down.
        let cost = own_cpu_time() - used;
        let period = BUDGET * cost.min(std::mem::replace(&mut last_cost, cost));
        let due = started + period.clamp(SHORTEST_PERIOD_NS, LONGEST_PERIOD_NS);
        socket.send(&[&due.to_ne_bytes(), &records[..]].concat()).ok()?;
    }
    Some(())
}
