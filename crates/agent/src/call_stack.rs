//! The calling thread's own call stack, for an event's details.
//!
//! Unlike the writer, this takes the dynamic loader's lock, and the first use loads the C library's
//! unwinder. So it suits a probe in an ordinary call, and not one in a signal handler.

use std::ffi::{CStr, c_int, c_void};

use arrayvec::ArrayVec;

use crate::details::{Caller, MOST_CALLERS};
use crate::system::keeping_errno;
use crate::thread::guarded;

const GNU_BUILD_ID_NOTE: u32 = 3;

struct Search<'a> {
    /// Each lies within its call instruction.
    addresses: &'a [usize],
    callers: &'a mut [Caller<'a>],
    /// The loader knows no path for the program itself.
    program: &'a [u8],
}

/// The build id in a segment of ELF notes.
pub(crate) fn build_id_in(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let mut word = || Some(u32::from_ne_bytes(notes.split_off(..4)?.try_into().ok()?) as usize);
        let (name_bytes, content_bytes, kind) = (word()?, word()?, word()?);
        let name = notes.split_off(..name_bytes.next_multiple_of(4))?;
        let content = notes.split_off(..content_bytes.next_multiple_of(4))?;
        if name == b"GNU\0" && kind == GNU_BUILD_ID_NOTE as usize {
            return content.get(..content_bytes);
        }
    }
}

unsafe extern "C" fn place_in_binary(
    binary: *mut libc::dl_phdr_info,
    _: usize,
    search: *mut c_void,
) -> c_int {
    // SAFETY: the loader describes a loaded binary, and passes on the `Search` that it was given. What is
    // kept of a binary lasts, since the binary has a frame on this thread's stack.
    let (search, bias, path, segments) = unsafe {
        let binary = &*binary;
        let segments = std::slice::from_raw_parts(binary.dlpi_phdr, binary.dlpi_phnum.into());
        (
            &mut *search.cast::<Search>(),
            binary.dlpi_addr,
            CStr::from_ptr(binary.dlpi_name).to_bytes(),
            segments,
        )
    };
    let of_kind = |kind| segments.iter().filter(move |segment| segment.p_type == kind);
    let build_id = || {
        of_kind(libc::PT_NOTE).find_map(|notes| {
            let start = bias.wrapping_add(notes.p_vaddr) as *const u8;
            // SAFETY: linkers put notes into a segment that is loaded.
            build_id_in(unsafe { std::slice::from_raw_parts(start, notes.p_memsz as usize) })
        })
    };
    for (caller, &address) in search.callers.iter_mut().zip(search.addresses) {
        let address = (address as u64).wrapping_sub(bias);
        if of_kind(libc::PT_LOAD).any(|segment| address.wrapping_sub(segment.p_vaddr) < segment.p_memsz) {
            let binary = if path.is_empty() { search.program } else { path };
            *caller = Caller { binary, build_id: build_id().unwrap_or_default(), address };
        }
    }
    0
}

/// Calls `use_stack` with the stack of its caller, innermost first. The first frames are this function's
/// own. The stack is empty if the agent is already at work on this thread.
pub fn with_current<T>(use_stack: impl FnOnce(&[Caller]) -> T) -> T {
    let mut returns = [std::ptr::null_mut(); MOST_CALLERS];
    // SAFETY: the call writes no more than the length that it is given.
    let find = || unsafe { libc::backtrace(returns.as_mut_ptr(), MOST_CALLERS as c_int) };
    let depth = guarded(|| keeping_errno(find)).unwrap_or(0).max(0) as usize;
    let addresses: ArrayVec<usize, MOST_CALLERS> =
        returns[..depth].iter().map(|address| address.addr().wrapping_sub(1)).collect();
    with_places(&addresses, use_stack)
}

/// Calls `use_place` with the binary that holds `address`, which must stay loaded meanwhile.
#[cfg(feature = "mpi")]
pub fn with_place_of<T>(address: usize, use_place: impl FnOnce(&Caller) -> T) -> T {
    with_places(&[address], |callers| use_place(&callers[0]))
}

fn with_places<T>(addresses: &[usize], use_places: impl FnOnce(&[Caller]) -> T) -> T {
    let mut program = [0u8; libc::PATH_MAX as usize];
    // SAFETY: the call writes no more than the length that it is given.
    let read =
        || unsafe { libc::readlink(c"/proc/self/exe".as_ptr(), program.as_mut_ptr().cast(), program.len()) };
    let program_bytes = keeping_errno(read).max(0) as usize;
    let mut callers = [Caller::default(); MOST_CALLERS];
    let callers = &mut callers[..addresses.len()];
    let mut search = Search { addresses, callers, program: &program[..program_bytes] };
    // SAFETY: the callback takes its last argument for the `Search` that it is.
    unsafe { libc::dl_iterate_phdr(Some(place_in_binary), (&raw mut search).cast()) };
    use_places(search.callers)
}
