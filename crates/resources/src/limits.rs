//! The limits that `ulimit` sets.

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

/// `None` if there is no limit.
pub fn soft_limit(resource: Resource) -> Option<u64> {
    let (soft, _hard) = getrlimit(resource).ok()?;
    (soft != RLIM_INFINITY).then_some(soft)
}

pub struct MemoryLimit {
    pub bytes: u64,
    /// The flag of `ulimit` that sets it.
    flag: &'static str,
}

impl MemoryLimit {
    /// The lower of the two limits that make allocations fail. Both count threads' stacks too.
    pub fn current() -> Option<Self> {
        let limits = [(Resource::RLIMIT_AS, "-v"), (Resource::RLIMIT_DATA, "-d")];
        let set = limits
            .into_iter()
            .filter_map(|(resource, flag)| Some(Self { bytes: soft_limit(resource)?, flag }));
        set.min_by_key(|limit| limit.bytes)
    }

    pub fn describe(&self) -> String {
        format!("`ulimit {}` allows {} KiB ({} MiB)", self.flag, self.bytes >> 10, self.bytes >> 20)
    }
}
