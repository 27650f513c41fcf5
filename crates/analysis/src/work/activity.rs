//! What a function or a span is doing, as far as its name and its library tell.

use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    #[default]
    Work,
    /// Inside MPI or NCCL, whether blocked or spinning.
    Mpi,
    /// Starting or ending MPI, which no change to the program shortens.
    MpiSetup,
    /// Inside a runtime that hands out work, such as OpenMP's, and not in the work itself.
    Runtime,
    Lock,
    Io,
    /// Inside a GPU's driver, which mostly means waiting for the device.
    Gpu,
    /// Asleep, or waiting for another thread or process.
    Sleep,
}

/// Nanoseconds per activity.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times(pub [f64; 8]);

impl Times {
    pub fn only(activity: Activity, time: f64) -> Self {
        let mut times = Self::default();
        times[activity] = time;
        times
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }
}

impl Index<Activity> for Times {
    type Output = f64;

    fn index(&self, activity: Activity) -> &f64 {
        &self.0[activity as usize]
    }
}

impl IndexMut<Activity> for Times {
    fn index_mut(&mut self, activity: Activity) -> &mut f64 {
        &mut self.0[activity as usize]
    }
}

#[rustfmt::skip]
const SYSTEM_LIBRARIES: &[&str] = &[
    "libc.", "libc-", "libpthread", "librt", "libm.", "libm-", "libstdc++", "libc++", "libgcc", "libgfortran",
    "ld-", "[vdso", "linux-vdso", "[kernel", "<vmlinux", "vmlinux", "libhpcrun", "libmonitor", "libperfloom",
];
#[rustfmt::skip]
const MPI_LIBRARIES: &[&str] = &[
    "libmpi", "libopen-pal", "libopen-rte", "libpmi", "mca_", "libmca_", "libucp.", "libucs.", "libuct.",
    "libfabric", "libpsm", "libnccl", "librccl",
];
#[rustfmt::skip]
const MPI_PREFIXES: &[&str] = &[
    "MPI_", "PMPI_", "pmpi_", "MPIR_", "MPID", "ncclKernel", "ncclDevKernel", "rcclKernel",
];
#[rustfmt::skip]
const OPENMP_LIBRARIES: &[&str] = &[
    "libgomp", "libomp.", "libomp-", "libiomp", "libnvomp", "libxlsmp", "libcraymp",
];
const OPENMP_PREFIXES: &[&str] = &["GOMP_", "gomp_", "kmp_", "kmpc_"];
const GPU_LIBRARIES: &[&str] = &["libcuda.", "libcudart", "libamdhip", "libhsa-runtime", "libze_"];
#[rustfmt::skip]
const LOCK_PREFIXES: &[&str] = &[
    "pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_mutex_clocklock", "pthread_spin_lock",
    "pthread_rwlock_rdlock", "pthread_rwlock_wrlock", "pthread_rwlock_timed", "lll_lock_wait",
    "lll_mutex_lock", "take_gil", "GOMP_critical_start", "GOMP_critical_name_start", "GOMP_atomic_start",
    "kmpc_critical", "omp_set_lock", "omp_set_nest_lock",
];
#[rustfmt::skip]
const SLEEP_PREFIXES: &[&str] = &[
    "pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait", "pthread_join",
    "pthread_clockjoin", "pthread_barrier_wait",
];
const LOCK_CALLS: &[&str] = &["flock", "lockf", "mtx_lock"];
#[rustfmt::skip]
const IO_CALLS: &[&str] = &[
    "read", "write", "pread", "pwrite", "readv", "writev", "preadv", "pwritev", "fsync", "fdatasync", "sync",
    "syncfs", "msync", "sync_file_range", "open", "openat", "close", "stat", "fstat", "fstatat", "lstat",
    "getdents", "unlink", "rename", "sendfile", "splice", "copy_file_range", "recv", "recvfrom", "recvmsg",
    "send", "sendto", "sendmsg", "connect", "aio_suspend", "fread", "fwrite", "fflush",
];
#[rustfmt::skip]
const SLEEP_CALLS: &[&str] = &[
    "sleep", "usleep", "nanosleep", "clock_nanosleep", "poll", "ppoll", "select", "pselect", "epoll_wait",
    "epoll_pwait", "wait", "wait4", "waitpid", "waitid", "pause", "sigsuspend", "sigwait", "sem_wait",
    "sem_timedwait", "sem_clockwait", "accept",
];

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

/// Whether a library with this file name only serves the program's own code.
pub fn is_system(library: &str) -> bool {
    starts_with_any(library, SYSTEM_LIBRARIES)
}

/// A function's name without its library, its version and the marks of glibc's internal aliases.
fn plain(name: &str) -> &str {
    let name = name.split([' ', '@']).next().unwrap_or(name).trim_start_matches('_');
    let name = name.strip_prefix("GI_").unwrap_or(name).trim_start_matches('_');
    name.trim_start_matches("libc_").trim_end_matches("_nocancel").trim_end_matches("64")
}

/// `library` is a file name, and empty for a span. `None` if neither says more than "work".
pub fn of_name(name: &str, library: &str) -> Option<Activity> {
    let short = plain(name);
    // A program may call a function of its own `read`.
    let is_system_call =
        |calls: &[&str]| (is_system(library) || name.starts_with("__")) && calls.contains(&short);
    let is_idle_placeholder = name.starts_with("<omp ") && !name.contains("work") && !name.contains("task>");
    Some(if starts_with_any(short, MPI_PREFIXES) || starts_with_any(library, MPI_LIBRARIES) {
        match short.to_ascii_lowercase() {
            call if call.contains("mpi_init") || call.contains("mpi_finalize") => Activity::MpiSetup,
            call if call.contains("mpi_file_") => Activity::Io,
            _ => Activity::Mpi,
        }
    } else if starts_with_any(short, LOCK_PREFIXES)
        || is_system_call(LOCK_CALLS)
        || name.ends_with("::lock_contended")
    {
        Activity::Lock
    } else if starts_with_any(short, OPENMP_PREFIXES)
        || starts_with_any(library, OPENMP_LIBRARIES)
        || is_idle_placeholder
    {
        Activity::Runtime
    } else if starts_with_any(library, GPU_LIBRARIES) {
        Activity::Gpu
    } else if is_system_call(IO_CALLS) {
        Activity::Io
    } else if starts_with_any(short, SLEEP_PREFIXES) || is_system_call(SLEEP_CALLS) || name == "<no activity>"
    {
        Activity::Sleep
    } else {
        return None;
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_count_and_a_programs_own_names_do_not() {
        let cases = [
            ("__GI___libc_read", "libc.so.6", Some(Activity::Io)),
            ("pread64 [libc-2.17.so]", "libc-2.17.so", Some(Activity::Io)),
            ("read", "solver", None),
            ("mpi_worker", "solver", None),
            ("ompi_mpi_init", "libmpi.so.40", Some(Activity::MpiSetup)),
            ("PMPI_File_write_all", "solver", Some(Activity::Io)),
            ("___pthread_mutex_lock", "libc.so.6", Some(Activity::Lock)),
            ("GOMP_critical_start", "libgomp.so.1", Some(Activity::Lock)),
            ("", "libgomp.so.1.0.0", Some(Activity::Runtime)),
        ];
        cases
            .into_iter()
            .for_each(|(name, library, expected)| assert_eq!(of_name(name, library), expected, "{name}"));
    }
}
