//! A thread's timer on its own CPU time. It is made by system call, since old C libraries keep their wrappers
//! in yet another file.

use std::ffi::{c_int, c_void};
use std::ptr::null;

use perfloom_recording_codec::host::monotonic_ns;
use perfloom_recording_codec::stable_hash;

use crate::system::thread_id;

/// The timers' signals carry its address.
pub static OUR_SIGNAL: u8 = 0;

/// The kernel's ids for the calling thread's CPU time as it counts that at its ticks: all of it, and the part
/// in user space. A timer expires only at a tick. On the exact clock, the expiries that a thread's end comes
/// before would be lost, which is most of a short thread's. On these, a tick that hits it counts in full.
const TICKED_TIME: libc::clockid_t = -4;
const TICKED_USER_TIME: libc::clockid_t = -3;

fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The calling thread's exact CPU time.
pub fn cpu_time() -> u64 {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// A thread's CPU time so far.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub exact: u64,
    /// As the kernel counts it: a whole tick for each tick that finds the thread running.
    pub ticked: u64,
    /// The part of `ticked` that was in the kernel. It may read a little low, and never high.
    pub system: u64,
}

/// Of the calling thread.
pub fn times() -> Times {
    let ticked = read(TICKED_TIME);
    Times { ticked, system: ticked.saturating_sub(read(TICKED_USER_TIME)), exact: cpu_time() }
}

/// A number from 1 to `interval`, or 0 if that is 0.
pub fn random_point_of(interval: u64) -> u64 {
    let random = stable_hash(&monotonic_ns().to_le_bytes()) >> 16;
    random.checked_rem(interval).map_or(0, |phase| phase + 1)
}

fn timespec(nanoseconds: u64) -> libc::timespec {
    libc::timespec { tv_sec: (nanoseconds / 1_000_000_000) as _, tv_nsec: (nanoseconds % 1_000_000_000) as _ }
}

#[derive(Clone, Copy)]
pub struct Timer(c_int);

impl Timer {
    pub fn for_this_thread() -> Option<Self> {
        // SAFETY: zeros are a valid `sigevent`.
        let mut event: libc::sigevent = unsafe { std::mem::zeroed() };
        event.sigev_value.sival_ptr = (&raw const OUR_SIGNAL).cast_mut().cast();
        (event.sigev_signo, event.sigev_notify) = (libc::SIGURG, libc::SIGEV_THREAD_ID);
        event.sigev_notify_thread_id = thread_id() as c_int;
        let mut id: c_int = 0;
        // SAFETY: the pointers are to live locals of the types that the kernel expects.
        let result =
            unsafe { libc::syscall(libc::SYS_timer_create, TICKED_TIME, &raw const event, &raw mut id) };
        (result == 0).then_some(Self(id))
    }

    /// 0 stops it. The first expiry comes at a random point of the interval, so that any stretch of a thread's
    /// life, however short, expects as many as it has intervals.
    pub fn set_interval(self, nanoseconds: u64) {
        let first = random_point_of(nanoseconds);
        let times = libc::itimerspec { it_interval: timespec(nanoseconds), it_value: timespec(first) };
        // SAFETY: the pointer is to a live local of the type that the kernel expects.
        unsafe { libc::syscall(libc::SYS_timer_settime, self.0, 0, &raw const times, null::<c_void>()) };
    }

    /// How many expiries the present signal stands for.
    pub fn expiries(self) -> u64 {
        // SAFETY: the call takes no pointers.
        1 + unsafe { libc::syscall(libc::SYS_timer_getoverrun, self.0) }.max(0) as u64
    }

    pub fn delete(self) {
        // SAFETY: the call takes no pointers.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}
