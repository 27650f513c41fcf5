//! Bounds that the kernel knows of a process and of its host.

/// The kernel's bound on how far the wall clock is off true time, if a time service keeps it.
pub fn wall_clock_error_ns() -> Option<i64> {
    // SAFETY: all zeros is a valid `timex`, and with no mode set the call only fills it in.
    let (state, clock) = unsafe {
        let mut clock: libc::timex = std::mem::zeroed();
        (libc::adjtimex(&mut clock), clock)
    };
    (state >= 0 && clock.status & libc::STA_UNSYNC == 0).then_some(clock.maxerror * 1000)
}

/// What `ulimit -v` set, if anything.
pub fn address_space_limit(pid: u32) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: with no new limit given, the call only writes the present one to `limit`.
    let status = unsafe { libc::prlimit(pid as libc::pid_t, libc::RLIMIT_AS, std::ptr::null(), &mut limit) };
    (status == 0 && limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur)
}
