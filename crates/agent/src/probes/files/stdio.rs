//! The system calls that glibc makes for its streams.
//!
//! They do not go through the names that `exports` takes, but through a table of functions for each sort of
//! stream. Changing five entries there sees each real read and write, whichever of a hundred functions or inlined
//! macros led to it, and adds nothing to a call that only fills a buffer.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicUsize, Ordering};

use perfloom_recording_codec::files::Operation;

use super::calls;
use super::real::{Call, Function};
use crate::loaded::{Library, Version};
use crate::system::page_bytes;

/// The tables of streams on files, for bytes and for wide characters.
const TABLES: [&CStr; 2] = [c"_IO_file_jumps", c"_IO_wfile_jumps"];

/// Where the first of [`NAMES`] is in a table. The others follow it.
const FIRST_ENTRY: usize = 14;

const NAMES: [&CStr; 5] =
    [c"_IO_file_read", c"_IO_file_write", c"_IO_file_seek", c"_IO_file_close", c"_IO_file_stat"];

/// Where `FILE` has its descriptor. That struct is a part of glibc's binary interface.
const DESCRIPTOR_OFFSET: usize = 112;

static ORIGINALS: [AtomicUsize; NAMES.len()] = [const { AtomicUsize::new(0) }; _];

/// It is negative if `stream` is null or has none.
///
/// # Safety
/// `stream` must be null or point to a `FILE`.
pub unsafe fn descriptor(stream: usize) -> c_int {
    // SAFETY: the caller says so.
    if stream == 0 { -1 } else { unsafe { *((stream + DESCRIPTOR_OFFSET) as *const c_int) } }
}

/// Stands in for the function at `POSITION` in [`NAMES`].
unsafe extern "C" fn entry<const POSITION: usize>(stream: usize, b: usize, c: usize) -> isize {
    // SAFETY: the original was stored before this went into a table, and it gets the C library's own arguments.
    let (call, descriptor) = unsafe {
        let original = std::mem::transmute::<usize, Function>(ORIGINALS[POSITION].load(Ordering::Acquire));
        (&Call::new(original, [stream, b, c, 0, 0, 0]), descriptor(stream))
    };
    match POSITION {
        0 => calls::read(call, descriptor),
        1 => calls::write(call, descriptor),
        3 => calls::close(call, descriptor),
        _ => calls::other(call, descriptor, Operation::Metadata),
    }
}

/// Changes nothing unless both tables hold just what we expect, and can be written.
pub fn hook(c_library: Library) -> Option<()> {
    let address = |name| c_library.function(name, Version::Default);
    let first_entry = |table| Some(address(table)? + FIRST_ENTRY * size_of::<usize>());
    let starts = [first_entry(TABLES[0])?, first_entry(TABLES[1])?];
    // SAFETY: each table has more entries than these, and lasts as long as the process.
    let tables = starts.map(|start| unsafe { &*(start as *const [AtomicUsize; NAMES.len()]) });
    for (position, name) in NAMES.into_iter().enumerate() {
        let original = address(name)?;
        tables.iter().all(|table| table[position].load(Ordering::Relaxed) == original).then_some(())?;
        ORIGINALS[position].store(original, Ordering::Release);
    }

    // The loader has made whole pages of this range read-only. In some versions the tables lie outside it.
    let (page, sealed) = (page_bytes(), c_library.read_only_after_loading());
    let start = starts[0].min(starts[1]).max(sealed.start) / page * page;
    let end = (starts[0].max(starts[1]) + size_of_val(tables[0]))
        .next_multiple_of(page)
        .min(sealed.end / page * page);
    // SAFETY: the pages are the C library's own data, and get back the rights that the loader gave them.
    let protect = |rights| start >= end || unsafe { libc::mprotect(start as _, end - start, rights) } == 0;
    protect(libc::PROT_READ | libc::PROT_WRITE).then_some(())?;
    let ours: [unsafe extern "C" fn(usize, usize, usize) -> isize; NAMES.len()] =
        [entry::<0>, entry::<1>, entry::<2>, entry::<3>, entry::<4>];
    for table in tables {
        table.iter().zip(ours).for_each(|(place, ours)| place.store(ours as usize, Ordering::Release));
    }
    protect(libc::PROT_READ).then_some(())
}
