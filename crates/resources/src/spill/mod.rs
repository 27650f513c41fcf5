//! Keeps memory bounded, by backing large blocks with files once a budget is spent.
//!
//! Whatever grows with a profile is a flat vector. So this is done in the allocator, and no reader or
//! analysis has a second path for large inputs. `ulimit -d` does not count a shared mapping of a file, and a
//! control group takes its pages back instead of killing the process.

mod allocator;
mod blocks;
mod eviction;
mod place;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::sys::resource::Resource;

use crate::limits::soft_limit;
pub use allocator::Spilling;
pub use blocks::{Evictable, is_in_use};
use place::Place;

/// The budget where no limit is lower. Small inputs never come near it.
const USUAL_BUDGET: u64 = 2 << 30;

/// An input of this size is taken to be mostly events, which are read in order and gain little from memory.
const LARGE_INPUT_BYTES: u64 = 128 << 20;
const LARGE_INPUT_BUDGET: usize = 192 << 20;

/// A recording can grow to twenty times its size, so from this size on an input may spend the budget.
const EVICTED_INPUT_BYTES: u64 = 16 << 20;

/// How much of the large blocks is to be in memory. Three quarters are for the heap, and the rest is for
/// mapped pages.
static BUDGET: AtomicUsize = AtomicUsize::new(usize::MAX);

static SETTINGS: OnceLock<Settings> = OnceLock::new();

/// What a front end knows of the memory that it may use.
#[derive(Default)]
pub struct Allowance {
    /// The user's own budget, in bytes.
    pub wanted: Option<u64>,
    /// The limit of the process's control group.
    pub of_group: Option<u64>,
    /// It is called once at most, from inside the allocator, if data must stay in a limited memory.
    pub warn: Option<fn(&str)>,
}

struct Settings {
    /// `None` if every temporary directory is in memory, or closed to us.
    place: Option<Place>,
    is_users_budget: bool,
    /// It is only set under a limit, as otherwise memory serves as well as a file.
    warn: Option<fn(&str)>,
}

fn physical_memory() -> Option<u64> {
    // SAFETY: `sysconf` only reads a setting of the system.
    let (pages, page_bytes) =
        unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    u64::try_from(pages).ok()?.checked_mul(u64::try_from(page_bytes).ok()?)
}

/// Until this is called, [`Spilling`] is the system's allocator. Later calls change nothing.
///
/// A child of a fork shares the mapped blocks with its parent, so it must not write to any that it inherits.
pub fn start(allowance: Allowance) {
    SETTINGS.get_or_init(|| {
        let limit = soft_limit(Resource::RLIMIT_DATA).into_iter().chain(allowance.of_group).min();
        // The other half is for small blocks, stacks and code.
        let halves = limit.into_iter().chain(physical_memory()).map(|bytes| bytes / 2);
        let budget = halves.fold(allowance.wanted.unwrap_or(USUAL_BUDGET), u64::min);
        BUDGET.store(budget.try_into().unwrap_or(usize::MAX), Ordering::Relaxed);
        Settings {
            place: Place::choose(),
            is_users_budget: allowance.wanted.is_some(),
            warn: allowance.warn.filter(|_| limit.or(allowance.wanted).is_some()),
        }
    });
}

/// Tells how large the input is that is about to be read. It may start a thread that lasts as long as the
/// process, so it is not for a process that forks.
pub fn expect_input(bytes: u64) {
    let Some(settings) = SETTINGS.get() else { return };
    let is_large = bytes >= LARGE_INPUT_BYTES;
    // Mapped pages are costly on a network's file system, so one is used only when memory does run short.
    if is_large && !settings.is_users_budget && settings.place.as_ref().is_some_and(|place| place.is_local) {
        BUDGET.fetch_min(LARGE_INPUT_BUDGET, Ordering::Relaxed);
    }
    if bytes >= EVICTED_INPUT_BYTES || settings.is_users_budget {
        eviction::start(&BUDGET);
    }
}
