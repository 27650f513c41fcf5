//! The memory that this process shares with the recorder.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use perfloom_recording_codec::host::{self, monotonic_ns};
use perfloom_recording_codec::timer_ring::{self, Message, Ring, Shape, Timing, kind};

use crate::system::{keeping_errno, map, thread_id};

/// A job may be near a limit on its address space, or lock all that it maps. So a process maps only this many
/// slots, until it finds them crowded.
const FIRST_SLOTS: usize = 128;

static RING: OnceLock<Ring> = OnceLock::new();
static WIDER_RING: OnceLock<Ring> = OnceLock::new();
static HAS_TRIED_WIDER: AtomicBool = AtomicBool::new(false);
static TIMING: OnceLock<Timing> = OnceLock::new();

/// `None` unless this process is sampled. Safe in a signal handler.
pub fn ring() -> Option<Ring> {
    let first = RING.get()?;
    // Only one caller ever sets the wider ring, so none waits for it.
    if first.is_crowded() && !HAS_TRIED_WIDER.swap(true, Ordering::Relaxed) {
        keeping_errno(|| wider(first)).into_iter().for_each(|wider| _ = WIDER_RING.set(wider));
    }
    Some(*WIDER_RING.get().unwrap_or(first))
}

fn wider(ring: &Ring) -> Option<Ring> {
    let header = ring.header();
    let shape = Shape::affordable(header.capacity as usize, header.slots as usize);
    // SAFETY: with an old size of 0, the call maps the same memory once more and leaves the first mapping as it
    // is. The new one has the shape's size, and is never unmapped.
    unsafe {
        let memory = libc::mremap(
            std::ptr::from_ref(header).cast_mut().cast(),
            0,
            shape.bytes(),
            libc::MREMAP_MAYMOVE,
        );
        (memory != libc::MAP_FAILED).then(|| Ring::new(memory.cast(), shape))
    }
}

/// `None` unless this process is sampled.
#[cfg(target_env = "gnu")]
pub fn file_table() -> Option<&'static perfloom_recording_codec::file_table::FileTable> {
    Some(&RING.get()?.header().files)
}

pub fn timing() -> Timing {
    TIMING.get().copied().unwrap_or(Timing::Never)
}

pub fn message(kind: u64, number: u64) -> Message {
    Message {
        kind,
        time: monotonic_ns(),
        pid: std::process::id(),
        tid: thread_id(),
        number,
        ..Message::default()
    }
}

/// Has the recorder put the function and line of `address` into the recording, which then needs no binary for it.
#[cfg(feature = "mpi")]
pub fn ask_for_name(address: usize) {
    ring().map(|ring| ring.send(Message { pc: address as u64, ..message(kind::NAME, 0) }, |_, _| 0));
}

/// In another namespace, our ids would mean other processes to the recorder. It holds a lock on `file`, and the
/// kernel names a lock's holder only to those in whose namespace it is.
fn shares_pid_namespace(file: &File) -> bool {
    let mut lock = libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: the pointer is to a live local of the type that the call takes.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &mut lock) == 0 && lock.l_pid > 0 }
}

/// Maps the recorder's memory, and tells it of this program.
pub fn connect() -> Option<()> {
    // The recorder may be gone or on another host, and the path another process's. So opening must neither
    // wait nor take a terminal, and the content is checked.
    let mut options = File::options();
    options.read(true).write(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK);
    let file = options.open(host::variable(timer_ring::VARIABLE)?).ok()?;
    let mut words = [[0; 8]; 4];
    file.read_exact_at(words.as_flattened_mut(), 0).ok()?;
    let [timer_ring::MAGIC, _period, capacity, slots] = words.map(u64::from_ne_bytes) else { return None };
    shares_pid_namespace(&file).then_some(())?;
    (capacity as usize >= timer_ring::PYTHON_BYTES).then_some(())?;

    let shape = Shape::affordable(capacity as usize, FIRST_SLOTS.min(slots as usize));
    let memory = map(shape.bytes(), libc::MAP_SHARED, file.as_raw_fd(), 0).ok()?;
    // SAFETY: that much was just mapped, and it is never unmapped.
    let ring = unsafe { Ring::new(memory.as_ptr(), shape) };
    // The kernel has dropped the perf events of a program that its user may not read.
    // SAFETY: the call takes no pointers.
    let is_readable = unsafe { libc::prctl(libc::PR_GET_DUMPABLE) } == 1;
    let timing = match Timing::of(ring.header().timing) {
        Timing::WhileYoung | Timing::WhileYoungOrInKernel if !is_readable => Timing::Always,
        asked => asked,
    };
    if timing == Timing::Always {
        ring.send(message(kind::PROGRAM, 0), copy_maps);
    }
    TIMING.set(timing).ok()?;
    RING.set(ring).ok()?;
    #[cfg(target_env = "gnu")]
    if let offset @ 1.. = ring.header().heap_table.load(Ordering::Relaxed) {
        crate::probes::heap::start(file.as_raw_fd(), offset as usize);
    }
    Some(())
}

/// The lines of `/proc/self/maps` that are of code. They may be gone by the time that the recorder would look.
pub fn copy_maps(place: *mut u8, capacity: usize) -> usize {
    // SAFETY: the ring has lent this place, with that capacity, and its bytes are initialised.
    let mut free = unsafe { std::slice::from_raw_parts_mut(place, capacity) };
    let Ok(maps) = File::open("/proc/self/maps") else { return 0 };
    for line in BufReader::new(maps).split(b'\n').map_while(Result::ok) {
        let is_code = line.split(|&byte| byte == b' ').nth(1).is_some_and(|rights| rights.contains(&b'x'));
        if is_code && let Some(room) = free.split_off_mut(..line.len() + 1) {
            room[..line.len()].copy_from_slice(&line);
            room[line.len()] = b'\n';
        }
    }
    capacity - free.len()
}
