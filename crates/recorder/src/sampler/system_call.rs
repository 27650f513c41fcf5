//! What a blocked thread waits for, from the system call that it is in. Names cannot tell: `read` serves files and
//! pipes alike, and a stripped C library shows no name for most waits.

use std::ffi::CString;

use perfloom_unwind::{Place, read_process};

use super::names::StandIn;
use crate::procfs;

/// A thread that polls more descriptors is an event loop, and waits for nothing in particular.
const MOST_POLLED: u64 = 64;

/// AArch64 has only `ppoll`.
#[cfg(target_arch = "x86_64")]
const SYS_POLL: libc::c_long = libc::SYS_poll;
#[cfg(not(target_arch = "x86_64"))]
const SYS_POLL: libc::c_long = libc::SYS_ppoll;

const fn stand_in(address: u64, function: &str) -> StandIn<'_> {
    StandIn { place: Place { binary: u32::MAX - 16, address }, module: "[wait]", function }
}

static EMPTY_PIPE: StandIn = stand_in(0, "(empty pipe)");
static FULL_PIPE: StandIn = stand_in(1, "(full pipe)");
static SOCKET: StandIn = stand_in(2, "(socket)");
static TERMINAL: StandIn = stand_in(3, "(terminal)");

/// A pipe or a FIFO, by its device and inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pipe(u32, u32, u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PipeEnd {
    pub pipe: Pipe,
    pub is_writing: bool,
}

#[derive(Debug, Default, PartialEq)]
pub enum Awaited {
    /// There is at least one.
    Pipes(Vec<PipeEnd>),
    Socket,
    Terminal,
    /// Another thread or a child process, without a time limit.
    Signal,
    #[default]
    Other,
}

impl Awaited {
    /// The innermost frame that the wait's stack gets.
    pub fn frame(&self) -> Option<&'static StandIn<'static>> {
        match self {
            Self::Pipes(ends) => {
                Some(if ends.iter().any(|end| end.is_writing) { &FULL_PIPE } else { &EMPTY_PIPE })
            }
            Self::Socket => Some(&SOCKET),
            Self::Terminal => Some(&TERMINAL),
            Self::Signal | Self::Other => None,
        }
    }
}

/// What the descriptor whose link in `/proc` is `link` leads to. No file server is asked, as it may be the one that
/// the job hangs on.
fn status_of(link: &str) -> Option<libc::statx> {
    let (path, mut status) = (CString::new(link).ok()?, std::mem::MaybeUninit::<libc::statx>::zeroed());
    let (flags, wanted) = (libc::AT_STATX_DONT_SYNC, libc::STATX_TYPE | libc::STATX_INO);
    // SAFETY: the path ends in NUL, and the call writes one `statx`, for which zeros are valid too.
    unsafe {
        let result =
            libc::syscall(libc::SYS_statx, libc::AT_FDCWD, path.as_ptr(), flags, wanted, status.as_mut_ptr());
        (result == 0).then(|| status.assume_init())
    }
}

/// What a thread waits for that reads or writes the descriptor whose link is `link`.
pub fn behind(link: &str, is_writing: bool) -> Awaited {
    let Some(status) = status_of(link) else { return Awaited::Other };
    match (u32::from(status.stx_mode) & libc::S_IFMT, status.stx_rdev_major) {
        (libc::S_IFIFO, _) => {
            let pipe = Pipe(status.stx_dev_major, status.stx_dev_minor, status.stx_ino);
            Awaited::Pipes(vec![PipeEnd { pipe, is_writing }])
        }
        (libc::S_IFSOCK, _) => Awaited::Socket,
        // These are the device numbers of consoles and pseudo-terminals.
        (libc::S_IFCHR, 4 | 5 | 136..=143) => Awaited::Terminal,
        _ => Awaited::Other,
    }
}

#[derive(Clone, Copy)]
pub struct SystemCall {
    number: libc::c_long,
    arguments: [u64; 4],
}

impl SystemCall {
    /// From the text of `/proc/TID/syscall`. `None` if the thread is in no call.
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.split_ascii_whitespace();
        let number = words.next()?.parse().ok().filter(|&number| number >= 0)?;
        let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
        Some(Self { number, arguments: [argument()?, argument()?, argument()?, argument()?] })
    }

    /// The thread `tid` must still be in the call.
    pub fn awaited(self, tid: u32) -> Awaited {
        let [first, second, third, fourth] = self.arguments;
        let descriptor = |number: u64, is_writing| {
            behind(&format!("{}/fd/{}", procfs::thread_directory(tid), number as i32), is_writing)
        };
        match self.number {
            libc::SYS_read | libc::SYS_readv => descriptor(first, false),
            libc::SYS_write | libc::SYS_writev | libc::SYS_sendfile | libc::SYS_vmsplice => {
                descriptor(first, true)
            }
            libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_sendto | libc::SYS_sendmsg => Awaited::Socket,
            // Between two pipes, the call does not show which of them it waits on.
            libc::SYS_splice => match (descriptor(first, false), descriptor(third, true)) {
                (Awaited::Other, output) => output,
                (input, _) => input,
            },
            number if (number == SYS_POLL || number == libc::SYS_ppoll) && second <= MOST_POLLED => {
                let mut bytes = vec![0; second as usize * size_of::<libc::pollfd>()];
                let length = read_process(tid, first, &mut bytes);
                let mut ends = Vec::new();
                for &[a, b, c, d, low, high, _, _] in bytes[..length].as_chunks().0 {
                    let is_writing = i16::from_ne_bytes([low, high]) & libc::POLLOUT != 0;
                    let Ok(number) = u64::try_from(i32::from_ne_bytes([a, b, c, d])) else { continue };
                    let Awaited::Pipes(end) = descriptor(number, is_writing) else { return Awaited::Other };
                    ends.extend(end);
                }
                if ends.is_empty() { Awaited::Other } else { Awaited::Pipes(ends) }
            }
            libc::SYS_futex if fourth == 0 => Awaited::Signal,
            libc::SYS_wait4 | libc::SYS_waitid => Awaited::Signal,
            _ => Awaited::Other,
        }
    }
}

#[test]
fn a_call_is_told_by_its_descriptor_and_its_time_limit() {
    use std::os::fd::AsRawFd;
    let awaited = |number: libc::c_long, first: u64, second: u64, fourth: u64| {
        let text = format!("{number} {first:#x} {second:#x} 0x0 {fourth:#x} 0x0 0x0 0x7ffd0000 0x7f000000\n");
        SystemCall::parse(&text).unwrap().awaited(std::process::id())
    };
    let name = |awaited: Awaited| awaited.frame().map(|frame| frame.function);
    let (reader, writer) = std::io::pipe().unwrap();
    let (socket, _peer) = std::os::unix::net::UnixStream::pair().unwrap();
    let file = tempfile::tempfile().unwrap();
    let [reader, writer, socket, file] =
        [reader.as_raw_fd(), writer.as_raw_fd(), socket.as_raw_fd(), file.as_raw_fd()];
    assert_eq!(name(awaited(libc::SYS_read, reader as u64, 0, 0)), Some("(empty pipe)"));
    assert_eq!(name(awaited(libc::SYS_write, writer as u64, 0, 0)), Some("(full pipe)"));
    assert_eq!(name(awaited(libc::SYS_read, socket as u64, 0, 0)), Some("(socket)"));
    assert_eq!(awaited(libc::SYS_read, file as u64, 0, 0), Awaited::Other);

    let polled = [reader, socket].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
    let address = polled.as_ptr().expose_provenance() as u64;
    assert_eq!(name(awaited(libc::SYS_ppoll, address, 1, 0)), Some("(empty pipe)"));
    assert_eq!(awaited(libc::SYS_ppoll, address, 2, 0), Awaited::Other);

    assert_eq!(awaited(libc::SYS_futex, 8, 0, 0), Awaited::Signal);
    assert_eq!(awaited(libc::SYS_futex, 8, 0, 16), Awaited::Other);
    assert!(["running\n", "-1 0x7ffd0000 0x7f000000\n"].iter().all(|text| SystemCall::parse(text).is_none()));
}
