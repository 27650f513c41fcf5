//! Whether this process is one of several ranks, and how many cores are its own.

use perfloom_launcher::Launch;

pub fn of_several() -> Option<Launch> {
    Launch::of_this_process().filter(Launch::has_siblings)
}

/// Ranks that are not bound to cores would each start a thread for every core of the host.
pub fn threads_per_rank() -> Option<usize> {
    let ranks = of_several()?.ranks_on_host? as usize;
    // SAFETY: the call takes no pointers.
    let cores = usize::try_from(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }).ok()?;
    Some(cores.checked_div(ranks)?.clamp(1, std::thread::available_parallelism().ok()?.get()))
}
