//! The call path of an intercepted call. It goes to the recorder as a timer's sample does, and is unwound there.

use std::sync::atomic::Ordering;

use perfloom_recording_codec::timer_ring::{Message, kind};

use super::{connection, context, sample, state, threads};
use crate::system::keeping_errno;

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
    let own_stack = state::of_this_thread().map_or(0..0, |thread| thread.stack.clone());
    let (message, sp) = context::with_own_registers(message);
    let is_sent = keeping_errno(|| sample::send_from(ring, &own_stack, sp, message));
    // The registers describe this frame, so it must stay until the copy is made, and not give way to a tail call.
    std::hint::black_box(is_sent)
}
