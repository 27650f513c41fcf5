//! The call path of an intercepted call. It goes to the recorder as a timer's sample does, and is unwound there.

use std::sync::atomic::Ordering;

use perfloom_recording_codec::timer_ring::{Message, kind};

use super::{connection, context, sample, state, threads};
use crate::system::keeping_errno;

fn own_stack() -> std::ops::Range<u64> {
    state::of_this_thread().map_or(0..0, |thread| thread.stack.clone())
}

/// How many bytes of the calling thread's stack are sure to be there, from `sp` up.
pub fn readable_bytes(sp: usize) -> usize {
    sample::readable_bytes(&own_stack(), sp as u64)
}

/// Whether [`send`] would be refused only until the recorder has caught up.
pub fn is_crowded() -> bool {
    connection::ring().is_some_and(|ring| ring.is_crowded())
}

/// Gives up this process's pages of the ring, so that stacks which have been sent do not count as its memory.
pub fn release_pages() {
    connection::ring().into_iter().for_each(|ring| ring.release_pages());
}

/// Sends the calling thread's stack, which the recording then has under `probe` and `key`, with `weight`.
/// It neither allocates nor waits, so it is safe inside `malloc` and in a signal handler.
///
/// Returns whether the stack is on its way. Half of the ring is left to the timers, whose samples cannot be
/// taken again later.
#[inline(never)]
pub fn send(probe: u8, key: u64, weight: u64) -> bool {
    let Some(ring) = connection::ring().filter(|ring| !ring.is_crowded()) else { return false };
    let message = Message { probe, key, ..connection::message(kind::CALL_PATH, weight) };
    if message.time >= ring.header().until.load(Ordering::Relaxed) || !threads::is_sampled_process() {
        return false;
    }
    let (message, sp) = context::with_own_registers(message);
    let is_sent = keeping_errno(|| sample::send_from(ring, &own_stack(), sp, message));
    // The registers describe this frame, so it must stay until the copy is made, and not give way to a tail call.
    std::hint::black_box(is_sent)
}
