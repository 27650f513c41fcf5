//! Telling call paths apart without unwinding them.
//!
//! Every return address is a word on the stack that points into a binary. So two stacks that have the same such words
//! at the same places have the same frames. A word that only looks like one, such as a leftover from an earlier call,
//! makes two fingerprints of one path, and the reader joins those again. An interpreter's frames are added to that.

use super::code;
use super::schedule::{ALWAYS_TAKEN, mix};
use crate::probes::timer::{call_path, python};

/// How much of the stack is looked at. The place of the stack pointer speaks for the rest.
const DEPTH_BYTES: usize = 16 << 10;
const HURRIED_DEPTH_BYTES: usize = 512;

/// Of the frames from `sp` up, in which a block of `size` bytes is allocated.
pub fn fingerprint(sp: usize, size: usize, is_hurried: bool, now: u64) -> u64 {
    code::catch_up(now, size >= ALWAYS_TAKEN && !is_hurried);
    let depth = if is_hurried { HURRIED_DEPTH_BYTES } else { DEPTH_BYTES };
    let (code, mut hash) = (code::known(), sp as u64);
    for place in (sp..sp + call_path::readable_bytes(sp).min(depth)).step_by(8) {
        // SAFETY: the place is aligned, and lies in stack that is in use.
        let word = unsafe { (place as *const usize).read_volatile() };
        if code.contains(word) {
            hash = (hash.rotate_left(23) ^ word as u64 ^ (place as u64) << 48)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
    }
    mix(mix(hash) ^ python::fingerprint())
}
