//! Telling call paths apart without unwinding them.
//!
//! Every return address is a word on the stack that points into a binary. So two stacks that have the same such words
//! at the same places have the same frames. A word that only looks like one, such as a leftover from an earlier call,
//! makes two fingerprints of one path, and the reader joins those again. An interpreter's frames are added to that.

use std::ops::Range;

use super::code::{self, Code};
use super::schedule::{ALWAYS_TAKEN, mix};
use crate::probes::timer::{call_path, python};

/// How much of the stack is looked at. The place of the stack pointer speaks for the rest.
const DEPTH_BYTES: usize = 8 << 10;
const HURRIED_DEPTH_BYTES: usize = 512;

/// So much of the stack has its innermost few frames.
const INNERMOST_BYTES: usize = 192;

const BATCH_WORDS: usize = 128;

#[derive(Clone, Copy)]
pub struct Fingerprint {
    pub whole: u64,
    /// What paths have in common that end alike: an interpreter's frames, or else the innermost few.
    pub ending: u64,
}

/// A hash of the words of code at `places`, and of how far each is from the first.
fn hash_of(places: Range<usize>, code: &Code) -> u64 {
    // SAFETY: each place is aligned, and lies in stack that is in use.
    let word_at = |place: usize| unsafe { (place as *const usize).read_volatile() };
    let mut hash = 0u64;
    // A processor cannot guess which words are code, so both loops do without branches.
    for start in places.clone().step_by(8 * BATCH_WORDS) {
        let (mut candidates, mut count) = ([0u8; BATCH_WORDS], 0);
        for position in 0..BATCH_WORDS.min((places.end - start) / 8) {
            candidates[count % BATCH_WORDS] = position as u8;
            count += usize::from(code.spans(word_at(start + 8 * position)));
        }
        for place in candidates[..count].iter().map(|&position| start + 8 * usize::from(position)) {
            let word = word_at(place);
            let mixed = mix((word ^ (place - places.start) << 48) as u64);
            hash = hash.wrapping_add(mixed * u64::from(code.contains(word)));
        }
    }
    hash
}

/// Of the frames from `sp` up, in which a block of `size` bytes is allocated.
pub fn fingerprint(sp: usize, size: usize, is_hurried: bool, now: u64) -> Fingerprint {
    code::catch_up(now, size >= ALWAYS_TAKEN && !is_hurried);
    let depth = if is_hurried { HURRIED_DEPTH_BYTES } else { DEPTH_BYTES };
    let (code, end) = (code::known(), sp + call_path::readable_bytes(sp).min(depth));
    let middle = end.min(sp + INNERMOST_BYTES);
    let (innermost, outer) = (hash_of(sp..middle, &code), hash_of(middle..end, &code));
    let interpreted = python::fingerprint();
    Fingerprint {
        whole: mix(mix(mix(sp as u64 ^ innermost) ^ outer) ^ interpreted),
        ending: mix(if interpreted == 0 { innermost } else { interpreted }),
    }
}
