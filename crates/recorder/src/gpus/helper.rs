//! The recorder's side: it starts the helper, asks it at the monitor's samples, and takes what answers there are.

use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::SigSet;
use perfloom_recording_codec::Record;

use super::serve::{MESSAGE_BYTES, NAME};
use super::vendor::Vendor;

/// An answer that takes longer leaves a gap that the user should know of.
const PATIENCE_NS: u64 = 2_000_000_000;

pub struct GpuHelper {
    child: Child,
    /// `None` once the helper has gone.
    socket: Option<UnixDatagram>,
    /// The time of the question that is still to be answered.
    asked_at: Option<u64>,
    /// When the next question is due. It is 0 until the first has been answered.
    due: u64,
    has_told_of_delay: bool,
}

/// Unlike datagram sockets, these tell each end when the other is closed.
fn packet_sockets() -> io::Result<[OwnedFd; 2]> {
    let mut ends = [0; 2];
    // SAFETY: the array has room for two descriptors, which are new and have no other owner if the call succeeds.
    unsafe {
        match libc::socketpair(libc::AF_UNIX, libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC, 0, ends.as_mut_ptr())
        {
            0 => Ok(ends.map(|end| OwnedFd::from_raw_fd(end))),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl GpuHelper {
    /// `None` unless `root` has the device file of a GPU's driver, which is all that is looked for. Start it before the
    /// sampler is armed, or it would be sampled as a part of the job.
    pub fn start(root: &Path) -> Option<io::Result<Self>> {
        Vendor::ALL.iter().any(|vendor| vendor.is_present(root)).then(|| Self::spawn(root))
    }

    fn spawn(root: &Path) -> io::Result<Self> {
        let [ours, theirs] = packet_sockets()?;
        let socket = UnixDatagram::from(ours);
        socket.set_nonblocking(true)?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0(NAME).arg(root).stdin(theirs).stdout(Stdio::null()).stderr(Stdio::null());
        // SAFETY: setting the signal mask is safe between fork and exec. Signals to the job's group are not for it.
        unsafe { command.pre_exec(|| Ok(SigSet::all().thread_set_mask()?)) };
        Ok(Self {
            child: command.spawn()?,
            socket: Some(socket),
            asked_at: None,
            due: 0,
            has_told_of_delay: false,
        })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Adds the records of the answer, if it has come.
    pub(crate) fn collect(&mut self, now: u64, out: &mut Vec<u8>) {
        let (Some(socket), Some(asked_at)) = (&self.socket, self.asked_at) else { return };
        let mut message = vec![0; MESSAGE_BYTES];
        match socket.recv(&mut message).map(|length| message[..length].split_first_chunk()) {
            Ok(Some((&due, records))) => {
                (self.asked_at, self.due) = (None, u64::from_ne_bytes(due));
                out.extend_from_slice(records);
            }
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                if now - asked_at > PATIENCE_NS && !std::mem::replace(&mut self.has_told_of_delay, true) {
                    Record::GpuLoss { cause: b"the driver gave no answer for over 2 s" }.encode(out);
                }
            }
            _ => {
                self.socket = None;
                Record::GpuLoss { cause: b"the process that asks the driver has died" }.encode(out);
            }
        }
    }

    /// Asks for a look at the GPUs of these processes, if one is due.
    pub(crate) fn ask(&mut self, now: u64, pids: impl Iterator<Item = u32>) {
        let Some(socket) = self.socket.as_ref().filter(|_| self.asked_at.is_none() && now >= self.due) else {
            return;
        };
        let message: Vec<u8> = pids.flat_map(u32::to_ne_bytes).take(MESSAGE_BYTES).collect();
        if !message.is_empty() {
            // A SIGPIPE would be passed on to the job. A failure shows when the answer is looked for.
            // SAFETY: the descriptor is open, and the message is live and of that length.
            unsafe {
                libc::send(socket.as_raw_fd(), message.as_ptr().cast(), message.len(), libc::MSG_NOSIGNAL)
            };
            self.asked_at = Some(now);
        }
    }
}

impl Drop for GpuHelper {
    /// Only a helper that has not touched a driver is sure to end at once. It is waited for, since the job may need
    /// its place among the user's processes.
    fn drop(&mut self) {
        if self.socket.take().is_some() && self.asked_at.is_none() && self.due == 0 {
            let _ = self.child.wait();
        }
    }
}
