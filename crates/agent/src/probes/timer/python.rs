//! The calling thread's Python frames. All but [`find_linked`] is safe in a signal handler, and may change `errno`.
//!
//! No function of the interpreter is called, so it does not matter what state that is in.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use perfloom_cpython::{Interpreter, Link, Reader, ThreadIdentity, snapshot};
use perfloom_recording_codec::timer_ring::PYTHON_BYTES;

use super::own_memory::OwnMemory;
use super::{connection, state};

/// A fingerprint is made of this many of the innermost links.
const FINGERPRINT_LINKS: usize = 32;

/// The interpreter that the program started with.
static LINKED: OnceLock<Interpreter> = OnceLock::new();

#[cfg(target_env = "gnu")]
pub fn find_linked() {
    use crate::loaded::{self, Version};
    loaded::for_each(|library| {
        let symbol = |name: &_| library.function(name, Version::Default).map(|address| address as u64);
        let interpreter = symbol(perfloom_cpython::RUNTIME_SYMBOL).and_then(|runtime| {
            let memory = &mut OwnMemory::new()?;
            Interpreter::at(runtime, perfloom_cpython::minor_version(symbol, memory)?, memory)
        });
        interpreter.into_iter().for_each(|interpreter| _ = LINKED.set(interpreter));
    });
}

/// Calls `work` with the state in which this thread is running Python, if it is. `None` if the process has no
/// interpreter that is known.
///
/// The loader cannot be asked in a handler, so it is the recorder that finds an interpreter which is loaded later.
#[inline]
pub fn with_reader<T>(work: impl FnOnce(&mut Reader<OwnMemory>, Option<u64>) -> T) -> Option<T> {
    let late;
    let interpreter = match LINKED.get() {
        Some(linked) => linked,
        None => {
            let (runtime, minor) =
                connection::ring()?.header().interpreter_of(state::OWNER.load(Ordering::Relaxed))?;
            late = Interpreter::at(runtime, minor, &mut OwnMemory::new()?)?;
            &late
        }
    };
    let (memory, thread) = (&mut OwnMemory::new()?, state::of_this_thread());
    let reader = &mut Reader::new(interpreter, memory);
    // SAFETY: the call takes no arguments.
    let identity = ThreadIdentity::Handle(unsafe { libc::pthread_self() } as u64);
    let state = reader.find_thread(identity, thread.map_or(0, |thread| thread.python_state.get()));
    thread.zip(state).into_iter().for_each(|(thread, state)| thread.python_state.set(state));
    Some(work(reader, state))
}

pub fn is_running() -> bool {
    with_reader(|_, state| state.is_some()) == Some(true)
}

/// Writes what comes before a stack in the ring, and returns its length.
///
/// # Safety
/// `place` must be a slot's bytes, which the ring has lent.
pub unsafe fn put_frames(place: *mut u8) -> usize {
    // SAFETY: every slot has that much room, and its bytes are initialised.
    let room = unsafe { std::slice::from_raw_parts_mut(place, PYTHON_BYTES) };
    let (header, frames) = room.split_at_mut(8);
    let length = with_reader(|reader, state| snapshot::write(reader, state, frames)).unwrap_or(0);
    header.copy_from_slice(&length.to_ne_bytes());
    8 + length.next_multiple_of(8)
}

/// A hash of the innermost frames' code and instructions, or 0 if there are none.
pub fn fingerprint() -> u64 {
    let of_frames = |reader: &mut Reader<OwnMemory>, state: Option<u64>| {
        let mut chain = reader.chain(state?).ok()?;
        let links = (0..FINGERPRINT_LINKS).map_while(|_| chain.next(reader).ok()?);
        let mix = |hash: u64, word: u64| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Some(links.fold(0, |hash, link| match link {
            Link::Frame(frame) => mix(mix(hash, frame.code), frame.instruction),
            Link::Entry { .. } => hash,
        }))
    };
    with_reader(of_frames).flatten().unwrap_or(0)
}
