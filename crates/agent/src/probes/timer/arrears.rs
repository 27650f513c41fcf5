//! Making the samples of short threads add up to their exact CPU time.
//!
//! Timers expire only at the kernel's ticks. On a busy machine a thread tends to get its CPU at a tick, and one
//! that is shorter than a tick is then seldom hit. So a short thread that ends leaves what its samples lack, or
//! have too much, to the next sampled thread of its kind: one with the same start routine in the same program.

use std::ffi::CStr;
use std::sync::atomic::{AtomicI64, Ordering};

use perfloom_recording_codec::stable_hash;
use perfloom_recording_codec::timer_ring::Header;

/// A thread is short if it lives for fewer periods than this. Nor does one sample take on more.
const SHORT_PERIODS: u64 = 20;

/// Loading moves code by whole pages, so the rest of an address is the same in every process.
const PAGE: usize = 4096;

#[derive(Clone, Copy)]
pub struct ThreadKind(u8);

impl ThreadKind {
    /// A main thread has the routine 0.
    pub fn of(routine: usize) -> Self {
        // SAFETY: the kernel's entry, if there is one, is a C string that lasts as long as the process.
        let program = unsafe {
            match libc::getauxval(libc::AT_EXECFN) {
                0 => c"",
                address => CStr::from_ptr(address as *const _),
            }
        };
        let of_routine = stable_hash(&(routine % PAGE).to_le_bytes());
        Self(((stable_hash(program.to_bytes()) ^ of_routine) >> 24) as u8)
    }

    fn balance(self, header: &Header) -> &AtomicI64 {
        &header.arrears[usize::from(self.0)]
    }

    /// For a thread that ends after `life` nanoseconds, of which its samples stand for `sampled`.
    pub fn leave(self, header: &Header, life: u64, sampled: u64) {
        if life.max(sampled) < SHORT_PERIODS.saturating_mul(header.period_ns) {
            self.balance(header).fetch_add(life as i64 - sampled as i64, Ordering::Relaxed);
        }
    }

    /// What a thread's first sample stands for, if by itself it stands for `own`.
    pub fn settle(self, header: &Header, own: u64) -> u64 {
        let (balance, most) = (self.balance(header), SHORT_PERIODS.saturating_mul(header.period_ns));
        let owed = balance.swap(0, Ordering::Relaxed);
        let amount = own.saturating_add_signed(owed).min(own.saturating_add(most)).max(1);
        balance.fetch_add(owed.wrapping_sub(amount.wrapping_sub(own) as i64), Ordering::Relaxed);
        amount
    }
}

#[test]
fn samples_add_up_to_the_time_of_all_threads_however_few_are_hit() {
    // SAFETY: a header is made of numbers, and the mapping is its own. It is too large for a thread's stack.
    let header: &mut Header =
        unsafe { crate::system::map_zeros(size_of::<Header>()).unwrap().cast().as_mut() };
    header.period_ns = 5000;
    let (kind, mut total) = (ThreadKind::of(0), 0);
    for thread in 1..=100 {
        let own = if thread % 10 == 0 { 5000 } else { 0 };
        total += if own > 0 { kind.settle(header, own) } else { 0 };
        kind.leave(header, 2000, own);
    }
    // The last thread's sample stands for 3,000 more than its life, which no later one has made up for.
    assert_eq!(total, 100 * 2000 + 3000);
}
