//! From a path or a descriptor to its row in the table. Each function may change `errno`.

use std::ffi::{CStr, c_int};
use std::io::Write;
use std::mem::MaybeUninit;

use perfloom_recording_codec::file_table::{self, Claim, FileTable, NameId};
use perfloom_recording_codec::files::kind;

/// A signal handler's stack may be small. A longer working directory, or path of a descriptor, gets no name.
const PATH_BYTES: usize = 1024;

/// What the kernel adds to the path of a file that has been unlinked.
const DELETED: &[u8] = b" (deleted)";

/// How the paths begin that only stand for another descriptor.
const DESCRIPTOR_PATHS: [&[u8]; 3] = [b"/dev/std", b"/dev/fd/", b"/proc/self/fd/"];

/// Sanitizers replace `memcmp`, and would take the kernel's bytes for uninitialised.
fn is_same(one: &[u8], other: &[u8]) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(a, b)| std::hint::black_box(a) == b)
}

fn parts(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/')
}

/// One of `kind`. `None` if the descriptor is not open.
pub fn kind_of(descriptor: c_int) -> Option<u8> {
    let mut status = MaybeUninit::<libc::stat64>::uninit();
    // SAFETY: on 64-bit Linux the kernel's struct is the C library's, and it is read only if it was filled.
    let status = unsafe {
        (libc::syscall(libc::SYS_fstat, descriptor, status.as_mut_ptr()) == 0)
            .then(|| status.assume_init_ref())?
    };
    // These are the numbers of consoles, of `/dev/tty` and of pseudo-terminals.
    let is_terminal = matches!(libc::major(status.st_rdev), 4 | 5 | 136..=143);
    Some(match status.st_mode & libc::S_IFMT {
        libc::S_IFREG | libc::S_IFDIR | libc::S_IFLNK | libc::S_IFBLK => kind::FILE,
        libc::S_IFIFO => kind::PIPE,
        libc::S_IFSOCK => kind::SOCKET,
        libc::S_IFCHR if is_terminal => kind::TERMINAL,
        _ => kind::SPECIAL,
    })
}

/// Whether the descriptor that `path` gave knows its file better than that path does.
pub fn is_misleading(path: &CStr) -> bool {
    let path = path.to_bytes();
    let begins_with = |start: &&[u8]| path.get(..start.len()).is_some_and(|own| is_same(own, start));
    DESCRIPTOR_PATHS.iter().any(begins_with) || parts(path).any(|part| matches!(part, [b'.', b'.']))
}

/// The row for a path that is absolute, or else starts in the directory with the row `directory`.
pub fn of_path(table: &FileTable, directory: NameId, path: &CStr, claim: Claim) -> NameId {
    table.name(directory, parts(path.to_bytes()), claim)
}

/// The row for a path that starts in the working directory. The kernel is asked each time, as the directory may
/// change in ways that we do not see.
#[inline(never)]
pub fn of_relative_path(table: &FileTable, path: &CStr, claim: Claim) -> NameId {
    let mut buffer = [MaybeUninit::<u8>::uninit(); PATH_BYTES];
    // SAFETY: the call writes no more than the length that it is given, and returns how much with the last NUL.
    let directory = unsafe {
        let length = libc::syscall(libc::SYS_getcwd, buffer.as_mut_ptr(), PATH_BYTES);
        std::slice::from_raw_parts(buffer.as_ptr().cast::<u8>(), (length - 1).max(0) as usize)
    };
    match directory {
        [b'/', ..] => table.name(file_table::ROOT, parts(directory).chain(parts(path.to_bytes())), claim),
        _ => file_table::ALL_OTHERS,
    }
}

/// `None` if the descriptor is not open.
pub fn of_descriptor(table: &FileTable, descriptor: c_int, claim: Claim) -> Option<NameId> {
    Some(match kind_of(descriptor)? {
        kind::PIPE => file_table::PIPES,
        kind::SOCKET => file_table::SOCKETS,
        kind::TERMINAL => file_table::TERMINALS,
        kind => {
            let nameless = if kind == kind::FILE { file_table::ALL_OTHERS } else { file_table::UNNAMED };
            let name = of_link(table, descriptor, claim).unwrap_or(nameless);
            if table.kind(name) == kind::UNKNOWN {
                table.set_kind(name, kind);
            }
            name
        }
    })
}

#[inline(never)]
fn of_link(table: &FileTable, descriptor: c_int, claim: Claim) -> Option<NameId> {
    // The entry of a main thread that has left is empty, so the calling thread's is asked next.
    let mut buffer = [MaybeUninit::<u8>::uninit(); PATH_BYTES];
    let length = ["self", "thread-self"].into_iter().find_map(|whose| {
        let mut link = [0u8; 40];
        write!(&mut link[..], "/proc/{whose}/fd/{descriptor}").ok()?;
        // SAFETY: the link's path ends in NUL, and the call writes no more than the length that it is given.
        let length = unsafe {
            libc::syscall(
                libc::SYS_readlinkat,
                libc::AT_FDCWD,
                link.as_ptr(),
                buffer.as_mut_ptr(),
                PATH_BYTES,
            )
        };
        usize::try_from(length).ok()
    })?;
    // SAFETY: the call has written that many bytes.
    let path = unsafe { std::slice::from_raw_parts(buffer.as_ptr().cast::<u8>(), length) };
    let (kept, ending) = path.split_at(length.saturating_sub(DELETED.len()));
    match if is_same(ending, DELETED) { kept } else { path } {
        path @ [b'/', ..] => Some(table.name(file_table::ROOT, parts(path), claim)),
        _ => Some(file_table::UNNAMED),
    }
}
