//! Living within a limit on address space, and telling the user when that failed.

use std::io::{self, Read};
use std::sync::OnceLock;

use nix::sys::resource::Resource;

use crate::limits::{MemoryLimit, soft_limit};

/// glibc reserves 64 MiB for each arena, and makes up to eight for each core. One for each 512 MiB of the
/// limit keeps them to an eighth of it.
#[cfg(target_env = "gnu")]
const BYTES_PER_ARENA: u64 = 512 << 20;

/// As much as any other thread has.
const MAIN_STACK_BYTES: usize = 2 << 20;
const STACK_SLACK_BYTES: usize = 64 << 10;

static ON_FAILURE: OnceLock<fn() -> !> = OnceLock::new();

#[inline(never)]
fn grow_stack() {
    std::hint::black_box(&mut [0u8; MAIN_STACK_BYTES]);
}

/// Under a limit, keeps address space from being wasted. A program calls it on its main thread, before it
/// starts any other.
pub fn fit_within_limit() {
    let Some(limit) = MemoryLimit::current() else { return };
    #[cfg(target_env = "gnu")]
    {
        let arenas = (limit.bytes / BYTES_PER_ARENA).clamp(1, 1024);
        // SAFETY: the call takes no pointers.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, arenas as i32) };
    }
    // The main stack takes address space as it grows, and if none is left then, that is a segmentation fault.
    if soft_limit(Resource::RLIMIT_STACK).is_none_or(|bytes| bytes >= 4 * MAIN_STACK_BYTES as u64) {
        // This allocation fails in the stack's place, and the allocator can say why.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(MAIN_STACK_BYTES + STACK_SLACK_BYTES)));
        grow_stack();
    }
}

/// Whether a message tells of an allocation that failed outside Rust's allocator: in the kernel, in zstd or
/// in SQLite. Their errors reach us only as text.
pub fn is_out_of_memory(message: &str) -> bool {
    const SIGNS: [&str; 4] = [
        "(os error 12)",
        "Allocation error : not enough memory",
        "zstd returned null pointer",
        ": out of memory",
    ];
    SIGNS.iter().any(|sign| message.contains(sign))
}

/// Has [`check`] call `end` when memory has run out.
pub fn on_failure(end: fn() -> !) {
    let _ = ON_FAILURE.set(end);
}

/// For an error that its caller will get over, as readers do with damage. If the cause is a lack of memory,
/// going on would give a result that looks whole and is not.
pub fn check(error: &io::Error) {
    if let Some(end) = ON_FAILURE.get().filter(|_| is_out_of_memory(&error.to_string())) {
        end();
    }
}

/// A reader that allocates by itself, such as zstd's, with a [`check`] of each error.
pub struct Checked<R>(pub R);

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect_err(check)
    }
}

/// One line, with the limit and what to try.
pub fn out_of_memory_message() -> String {
    let remedy = match MemoryLimit::current() {
        Some(limit) => format!("{}; raise that limit", limit.describe()),
        None => "the system refused more, though no `ulimit` is set; use a host with more".to_owned(),
    };
    format!("out of memory: {remedy}, use fewer threads with -j, or give fewer of the input files at a time")
}
