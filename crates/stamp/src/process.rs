//! What all threads share: whether to record, the file, and the hooks for fork and exit.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{c_uint, c_void};
use std::io;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use perfloom_recording::handover::{self, Handover};
use perfloom_recording::host::{self, Identity, monotonic_ns};
use perfloom_recording::launcher::Launch;
use perfloom_recording::{Record, stable_hash, stop};

use crate::buffer::Buffer;
use crate::clock::Clock;
use crate::output::{Chunk, Output};
use crate::{memory, sprof, system, thread};

const UNDECIDED: u8 = 0;
const ON: u8 = 1;
const OFF: u8 = 2;

static MODE: AtomicU8 = AtomicU8::new(UNDECIDED);

struct Recording {
    settings: Handover,
    clock: Clock,
    /// Its destructor takes a thread's buffer back.
    thread_key: c_uint,
    /// Made by the first event, and again by the first event after a fork.
    file: Option<(Output, Identity)>,
    /// Buffers of threads that have ended. Reusing them keeps short threads from wasting chunks.
    #[allow(clippy::vec_box, reason = "threads hold them by address")]
    idle: Vec<Box<Buffer>>,
}

pub struct Shared {
    recording: Option<Recording>,
    names: BTreeSet<&'static [u8]>,
    pub sprof: sprof::List,
}

/// The library's only lock. It is held across a fork, so that the child finds it free.
static SHARED: Mutex<Shared> =
    Mutex::new(Shared { recording: None, names: BTreeSet::new(), sprof: sprof::List::new() });

thread_local! {
    static HELD_FOR_FORK: Cell<Option<ManuallyDrop<MutexGuard<'static, Shared>>>> = const { Cell::new(None) };
}

pub fn shared() -> MutexGuard<'static, Shared> {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        system::pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
        let recording = start();
        MODE.store(if recording.is_some() { ON } else { OFF }, Ordering::Relaxed);
        lock().recording = recording;
    });
    lock()
}

fn lock() -> MutexGuard<'static, Shared> {
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether it is already settled that nothing is recorded.
#[inline]
pub fn is_off() -> bool {
    MODE.load(Ordering::Relaxed) == OFF
}

#[inline]
pub fn is_on() -> bool {
    if MODE.load(Ordering::Relaxed) == UNDECIDED {
        system::keeping_errno(|| drop(shared()));
    }
    !is_off()
}

/// Whether a variable says no, in any of the spellings that settings take.
pub fn is_denied(variable: &str) -> bool {
    let denies = |value: String| {
        ["0", "off", "false", "no", "n", "f"].iter().any(|word| value.trim().eq_ignore_ascii_case(word))
    };
    std::env::var(variable).is_ok_and(denies)
}

fn standalone_settings() -> Option<Handover> {
    let directory = std::env::var_os("PERFLOOM_STAMP_DIR").filter(|directory| !directory.is_empty())?;
    let launch = Launch::from_environment();
    // Every copy of the library in this process must arrive at the same run.
    let own_run = || {
        let stat = std::fs::read("/proc/self/stat").unwrap_or_default();
        let stat = String::from_utf8_lossy(&stat);
        let started = stat.rsplit(") ").next().and_then(|fields| fields.split(' ').nth(19));
        stable_hash(format!("{} {} {started:?}", host::name(), std::process::id()).as_bytes())
    };
    Some(Handover {
        run: launch.as_ref().map_or_else(own_run, |launch| launch.run),
        rank: launch.map_or(0, |launch| launch.rank),
        window: 0..u64::MAX,
        avoid_counter: std::env::var("PERFLOOM_STAMP_CLOCK")
            .is_ok_and(|clock| clock.eq_ignore_ascii_case("monotonic")),
        stem: std::path::absolute(directory).ok()?.join(""),
    })
}

fn start() -> Option<Recording> {
    let handed_over = std::env::var_os(handover::VARIABLE).and_then(|text| Handover::decode(&text));
    let settings =
        handed_over.or_else(|| standalone_settings().filter(|_| !is_denied("PERFLOOM_ENABLED")))?;
    let mut thread_key = 0;
    if system::pthread_key_create(&mut thread_key, at_thread_exit) != 0 {
        return None;
    }
    system::atexit(at_exit);
    Some(Recording {
        clock: Clock::new(settings.avoid_counter),
        settings,
        thread_key,
        file: None,
        idle: Vec::new(),
    })
}

pub fn take_buffer() -> Option<Box<Buffer>> {
    let mut shared = shared();
    let recording = shared.recording.as_mut()?;
    // Any value but null makes the destructor run.
    system::pthread_setspecific(recording.thread_key, std::ptr::dangling());
    Some(
        recording
            .idle
            .pop()
            .unwrap_or_else(|| Buffer::new(recording.clock, recording.settings.window.clone())),
    )
}

impl Recording {
    fn take_chunk(&mut self, bytes: usize) -> io::Result<Chunk> {
        let (output, writer) = match &mut self.file {
            Some(file) => file,
            none => {
                let writer =
                    Identity::starting_now(self.settings.run, self.settings.rank, std::process::id());
                none.insert((Output::create(&self.settings.stem, &writer)?, writer))
            }
        };
        let mut opening = Vec::new();
        writer.record().encode(&mut opening);
        let mut chunk = output.take(opening.len() + bytes)?;
        chunk.append(&opening);
        Ok(chunk)
    }
}

/// The first failure ends the recording for the whole process, with one warning.
pub fn take_chunk(bytes: usize) -> Option<Chunk> {
    let mut shared = lock();
    let recording = shared.recording.as_mut().filter(|_| !is_off())?;
    let chunk = recording.take_chunk(bytes).inspect_err(|cause| {
        MODE.store(OFF, Ordering::Relaxed);
        system::warn(&format!(
            "{}: stamping has stopped, and the program goes on: {cause}",
            recording.settings.stem.display()
        ));
    });
    chunk.ok()
}

/// A copy of `text` that is never freed. Equal texts give the same copy.
pub fn intern(text: &[u8]) -> &'static [u8] {
    let names = &mut shared().names;
    names.get(text).copied().unwrap_or_else(|| {
        let kept: &[u8] = Vec::leak(text.to_vec());
        names.insert(kept);
        kept
    })
}

extern "C" fn at_thread_exit(_: *mut c_void) {
    if let Some((mut buffer, depth)) = thread::surrender() {
        buffer.release(depth);
        if let Some(recording) = &mut lock().recording {
            recording.idle.push(buffer);
        }
    }
}

/// Chunks of threads that still run stay unsealed, and are read all the same.
extern "C" fn at_exit() {
    let own = thread::surrender();
    let mut shared = lock();
    let Some(Recording { file: Some((output, _)), idle, .. }) = &mut shared.recording else { return };
    for mut buffer in idle.drain(..).chain(own.map(|(buffer, _)| buffer)) {
        buffer.put(Record::Stop {
            time: monotonic_ns(),
            reason: if is_off() { stop::NO_SPACE } else { stop::ENDED },
        });
        buffer.take_chunk().into_iter().for_each(|chunk| output.give_back(chunk));
    }
}

extern "C" fn before_fork() {
    HELD_FOR_FORK.set(Some(ManuallyDrop::new(lock())));
}

extern "C" fn after_fork_in_parent() {
    drop(HELD_FOR_FORK.take().map(ManuallyDrop::into_inner));
}

/// The child shares the parent's mappings, so it lets go of them and starts a file of its own.
extern "C" fn after_fork_in_child() {
    let Some(mut shared) = HELD_FOR_FORK.take().map(ManuallyDrop::into_inner) else { return };
    drop(thread::surrender());
    memory::forget();
    shared.sprof.note_fork();
    if let Some(recording) = &mut shared.recording {
        recording.file = None;
        recording.idle.clear();
    }
}
