//! The stack of a thread that crashes. Our handler stands in only for the default action, which it then lets
//! happen. A job's own handler that gives up goes back to the default, and so comes here too.

use std::ffi::c_int;
use std::time::Duration;

use libc::{siginfo_t, ucontext_t};
use perfloom_recording_codec::timer_ring::{PYTHON_BYTES, kind};

use super::context::copy_registers;
use super::{connection, python, real};
use crate::system::thread_id;

pub const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];

const PAGE: usize = 4096;

/// The process stays for this many milliseconds at most, so that the recorder can read beyond the copy.
const PATIENCE_MS: u32 = 200;

pub fn is_our_handler(handler: libc::sighandler_t) -> bool {
    handler == on_crash as *const () as usize
}

fn set_action(number: c_int, handler: libc::sighandler_t, flags: c_int) {
    // SAFETY: zeros are a valid action, the pointers are to a live local, and the callers' handlers fit their flags.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler, flags);
        libc::sigfillset(&mut action.sa_mask);
        real::sigaction(number, &action, std::ptr::null_mut());
    }
}

/// Installs our handler if `number` is a crash and has the default action.
pub fn stand_in_for_default(number: c_int) {
    // SAFETY: zeros are a valid action, and with no new one the call only fills in the old.
    let is_default = || unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        real::sigaction(number, std::ptr::null(), &mut present) == 0 && present.sa_sigaction == libc::SIG_DFL
    };
    if SIGNALS.contains(&number) && is_default() {
        set_action(number, on_crash as *const () as usize, libc::SA_SIGINFO | libc::SA_ONSTACK);
    }
}

/// Copies through the kernel, as the stack may be what is broken. After an overflow its first pages are not
/// there, and become zeros.
fn copy_stack(sp: usize, place: *mut u8, capacity: usize) -> usize {
    let (mut length, mut has_any) = (0, false);
    while length < capacity {
        let address = sp.wrapping_add(length);
        let bytes = (PAGE - address % PAGE).min(capacity - length);
        let to = libc::iovec { iov_base: place.wrapping_add(length).cast(), iov_len: bytes };
        let from = libc::iovec { iov_base: address as *mut _, iov_len: bytes };
        // SAFETY: both writes stay within the capacity, and the kernel checks what is read.
        unsafe {
            match libc::syscall(
                libc::SYS_process_vm_readv,
                thread_id(),
                &raw const to,
                1,
                &raw const from,
                1,
                0,
            ) {
                1.. => has_any = true,
                _ if has_any => break,
                _ => place.add(length).write_bytes(0, bytes),
            }
        }
        length += bytes;
    }
    if has_any { length } else { 0 }
}

extern "C" fn on_crash(number: c_int, info: &mut siginfo_t, context: &mut ucontext_t) {
    if let Some(ring) = connection::ring() {
        let mut crash = connection::message(kind::CRASH, number as u64);
        let sp = copy_registers(context, &mut crash);
        let slot = ring.send(crash, |place, capacity| {
            // SAFETY: the ring has lent the place.
            let frames = unsafe { python::put_frames(place) };
            frames + copy_stack(sp as usize, place.wrapping_add(frames), capacity - PYTHON_BYTES)
        });
        let is_unread = || slot.is_some_and(|slot| ring.is_awaited(slot));
        for _ in (0..PATIENCE_MS).take_while(|_| is_unread()) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    // The same signal comes again as this handler returns, so a core file shows what it would have.
    set_action(number, libc::SIG_DFL, 0);
    // SAFETY: the pointer is to the kernel's own description of the signal.
    unsafe {
        if libc::syscall(
            libc::SYS_rt_tgsigqueueinfo,
            std::process::id(),
            thread_id(),
            number,
            std::ptr::from_mut(info),
        ) != 0
        {
            libc::raise(number);
        }
    }
}
