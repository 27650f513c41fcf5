//! Bounds that the kernel knows of a process and of its host.

use std::sync::OnceLock;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// The kernel's bound on how far the wall clock is off true time, if a time service keeps it.
pub(crate) fn wall_clock_error_ns() -> Option<i64> {
    // SAFETY: all zeros is a valid `timex`, and with no mode set the call only fills it in.
    let (state, clock) = unsafe {
        let mut clock: libc::timex = std::mem::zeroed();
        (libc::adjtimex(&mut clock), clock)
    };
    (state >= 0 && clock.status & libc::STA_UNSYNC == 0).then_some(clock.maxerror * 1000)
}

/// What `ulimit -v` set, if anything.
pub(crate) fn address_space_limit(pid: u32) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: with no new limit given, the call only writes the present one to `limit`.
    let status = unsafe { libc::prlimit(pid as libc::pid_t, libc::RLIMIT_AS, std::ptr::null(), &mut limit) };
    (status == 0 && limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur)
}

/// The tightest limit on memory among this process's control groups.
pub fn own_group_memory_limit() -> Option<u64> {
    crate::cgroup::Cgroups::of(std::process::id()).memory_limit()
}

/// Descriptors that are left free for files which are opened only for a moment.
pub(crate) const SPARE_DESCRIPTORS: u64 = 16;

/// How many descriptors we may have. The first call raises our soft limit, which [`crate::Signals`] puts
/// back for the job.
pub(crate) fn descriptor_limit() -> u64 {
    static LIMIT: OnceLock<u64> = OnceLock::new();
    *LIMIT.get_or_init(|| {
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((256, 256));
        setrlimit(Resource::RLIMIT_NOFILE, hard, hard).map_or(soft, |()| hard)
    })
}

/// How many more descriptors we may open.
pub fn free_descriptors() -> u64 {
    let limit = descriptor_limit();
    // The listing has a descriptor of its own. If there is none for it, none is free.
    let Ok(open) = std::fs::read_dir("/proc/self/fd") else { return 0 };
    let numbers = open.flatten().filter_map(|entry| entry.file_name().to_str()?.parse::<u64>().ok());
    (limit + 1).saturating_sub(numbers.filter(|&number| number < limit).count() as u64)
}

/// The host's memory in bytes.
pub(crate) fn host_memory() -> Option<u64> {
    nix::sys::sysinfo::sysinfo().ok().map(|host| host.ram_total())
}

/// The CPU time that the calling thread has used, in nanoseconds.
pub(crate) fn own_cpu_time() -> u64 {
    let time = nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID.now();
    time.map_or(0, |time| std::time::Duration::from(time).as_nanos() as u64)
}

/// How many CPUs the host has, whether or not we may use them.
pub(crate) fn host_cpus() -> usize {
    let configured = nix::unistd::sysconf(nix::unistd::SysconfVar::_NPROCESSORS_CONF);
    configured.ok().flatten().map_or(1, |cpus| cpus.max(1) as usize)
}
