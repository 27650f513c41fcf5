//! The functions of the C library that the probe takes the place of. They include the 64-bit and the fortified
//! names, and those that programs built for glibc before 2.33 call in place of `stat`.

use std::ffi::{CStr, c_int, c_long};
use std::sync::atomic::AtomicUsize;

use libc::{AT_SYMLINK_NOFOLLOW, SYS_close_range, SYS_copy_file_range, SYS_fstat, SYS_newfstatat};
use perfloom_recording_codec::file_table::Claim;
use perfloom_recording_codec::files::Operation;

use super::calls::{self, Path};
use super::real::{self, Call, not_implemented, status_of_path, system_call};
use super::{descriptors, stdio};

/// The function that ours of this name hides.
macro_rules! hidden {
    ($name:ident, $substitute:expr) => {{
        static KNOWN: AtomicUsize = AtomicUsize::new(0);
        const NAME: &CStr = match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
            Ok(name) => name,
            Err(_) => unreachable!(),
        };
        real::function(&KNOWN, NAME, $substitute)
    }};
}

/// Each line has names, what stands in for them where the C library is too old, and what to do with a call.
macro_rules! exports {
    ($($($name:ident)+ $(, $substitute:path)? => |$call:ident| $body:expr;)*) => {
        $(exports!(@line [$($name)+] exports!(@first $($substitute,)? not_implemented), $call, $body);)*
    };
    (@first $first:path $(, $other:path)?) => { $first };
    (@line [$($name:ident)+] $substitute:expr, $call:ident, $body:expr) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> isize {
            let function = hidden!($name, $substitute);
            // SAFETY: the job vouches for its arguments, and every body runs the call once.
            let $call = &unsafe { Call::new(function, [a, b, c, d, e, f]) };
            $body
        }
    )+};
}

fn claim_of_flags(flags: c_int) -> Claim {
    if flags & libc::O_ACCMODE == libc::O_RDONLY { Claim::Read } else { Claim::Written }
}

fn claim_of_mode(mode: usize) -> Claim {
    // SAFETY: the real function reads the same text.
    if unsafe { *(mode as *const u8) } == b'r' { Claim::Read } else { Claim::Written }
}

fn itself(result: isize) -> c_int {
    result as c_int
}

fn of_stream(stream: isize) -> c_int {
    // SAFETY: the job or the C library has given this as an open stream.
    unsafe { stdio::descriptor(stream as usize) }
}

fn of_directory(directory: isize) -> c_int {
    // SAFETY: the job or the C library has given this as an open directory.
    if directory == 0 { -1 } else { unsafe { libc::dirfd(directory as _) } }
}

fn open_with_flags(call: &Call, path: Path, flags: c_int) -> isize {
    // Such a file has no name, and the path is that of its directory.
    let is_unnamed = flags & libc::O_TMPFILE == libc::O_TMPFILE;
    calls::open(call, (!is_unnamed).then_some(path), claim_of_flags(flags), itself)
}

exports! {
    read __read_chk pread pread64 __pread_chk __pread64_chk readv preadv preadv64
        recv __recv_chk recvfrom __recvfrom_chk recvmsg => |call| calls::read(call, call.int(0));
    write pwrite pwrite64 writev pwritev pwritev64 send sendto sendmsg => |call| calls::write(call, call.int(0));
    preadv2 preadv64v2 => |call| calls::read(call, call.int(0));
    pwritev2 pwritev64v2 => |call| calls::write(call, call.int(0));
    aio_read aio_read64 => |call| calls::queue(call, Operation::Read);
    aio_write aio_write64 => |call| calls::queue(call, Operation::Write);
    sendfile sendfile64 => |call| calls::copy(call, call.int(1), call.int(0));
    splice => |call| calls::copy(call, call.int(0), call.int(2));
    copy_file_range, system_call::<SYS_copy_file_range> => |call| calls::copy(call, call.int(0), call.int(2));

    fsync fdatasync syncfs sync_file_range => |call| calls::other(call, call.int(0), Operation::Sync);

    open open64 __open_2 __open64_2 => |call| open_with_flags(call, Path::plain(call, 0), call.int(1));
    openat openat64 __openat_2 __openat64_2 => |call| open_with_flags(call, Path::at(call, 0), call.int(2));
    creat creat64 => |call| calls::open(call, Some(Path::plain(call, 0)), Claim::Written, itself);
    mkstemp mkstemp64 mkostemp mkostemp64 mkstemps mkstemps64 mkostemps mkostemps64
        => |call| calls::open(call, Some(Path::plain(call, 0)), Claim::Written, itself);
    fopen fopen64 freopen freopen64
        => |call| calls::open(call, Some(Path::plain(call, 0)), claim_of_mode(call.arguments[1]), of_stream);
    tmpfile tmpfile64 => |call| calls::open(call, None, Claim::Written, of_stream);
    opendir => |call| calls::open(call, Some(Path::plain(call, 0)), Claim::LookedUp, of_directory);

    close => |call| calls::close(call, call.int(0));
    closedir => |call| calls::close(call, of_directory(call.arguments[0] as isize));
    pclose => |call| {
        descriptors::forget(of_stream(call.arguments[0] as isize));
        call.run()
    };
    close_range, system_call::<SYS_close_range> => |call| {
        descriptors::forget_all(call.int(0) as u32..=call.int(1) as u32);
        call.run()
    };
    closefrom, real::close_from => |call| {
        descriptors::forget_all(call.int(0).max(0) as u32..=u32::MAX);
        call.run()
    };
    daemon => |call| {
        descriptors::forget_all(0..=2);
        call.run()
    };
    dup dup2 dup3 => |call| calls::duplicate(call);

    readdir readdir64 => |call| calls::list(call, of_directory(call.arguments[0] as isize));
    lseek lseek64 ftruncate ftruncate64 fallocate fallocate64 posix_fallocate posix_fallocate64 fchmod
        => |call| calls::other(call, call.int(0), Operation::Metadata);
    fstat fstat64, system_call::<SYS_fstat> => |call| calls::other(call, call.int(0), Operation::Metadata);
    __fxstat __fxstat64 => |call| calls::other(call, call.int(1), Operation::Metadata);

    access unlink remove rename mkdir rmdir truncate truncate64 chmod
        => |call| calls::on_path(call, Path::plain(call, 0));
    stat stat64, status_of_path::<0> => |call| calls::on_path(call, Path::plain(call, 0));
    lstat lstat64, status_of_path::<AT_SYMLINK_NOFOLLOW> => |call| calls::on_path(call, Path::plain(call, 0));
    __xstat __xstat64 __lxstat __lxstat64 => |call| calls::on_path(call, Path::plain(call, 1));
    faccessat unlinkat renameat mkdirat => |call| calls::on_path(call, Path::at(call, 0));
    renameat2, system_call::<{ libc::SYS_renameat2 }> => |call| calls::on_path(call, Path::at(call, 0));
    fstatat fstatat64, system_call::<SYS_newfstatat> => |call| calls::on_path(call, Path::at(call, 0));
    statx, system_call::<{ libc::SYS_statx }> => |call| calls::on_path(call, Path::at(call, 0));
    __fxstatat __fxstatat64 => |call| calls::on_path(call, Path::at(call, 1));
}

/// libuv, and so Node, closes every descriptor this way. The call is passed on as the last thing, so that this
/// leaves no frame on the stack.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    type SystemCall = unsafe extern "C" fn(c_long, usize, usize, usize, usize, usize, usize) -> c_long;
    match number {
        libc::SYS_close => descriptors::forget(a as c_int),
        libc::SYS_close_range => descriptors::forget_all(a as u32..=b as u32),
        libc::SYS_dup3 => descriptors::forget(b as c_int),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_dup2 => descriptors::forget(b as c_int),
        _ => {}
    }
    let function = hidden!(syscall, not_implemented);
    // SAFETY: the C library's function takes a number and six words, and the job vouches for those.
    unsafe { std::mem::transmute::<real::Function, SystemCall>(function)(number, a, b, c, d, e, f) }
}
