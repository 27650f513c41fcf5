//! What a function or a span is doing, as far as its name and its library tell.

use rayon::prelude::*;

use super::python_calls;
use super::python_files::is_standard_library;
use super::python_spans;
use super::templates::without_return_type;
use crate::codes::{Activity, CodeKind, Mechanism, Role, ScopeKind};
use crate::ids::{Id, LabelId, StrId};
use crate::profile::Profile;
use crate::sort::PARALLEL_ROWS;
use crate::tables::{Label, Scope};
use crate::vocabulary::function;

/// The functions that have one activity. A function need only match one of the lists.
struct Rule {
    activity: Activity,
    mechanism: Mechanism,
    /// How their names begin, once the marks of glibc's aliases are off.
    prefixes: &'static [&'static str],
    /// How their names end.
    suffixes: &'static [&'static str],
    /// How the file names of their libraries begin.
    libraries: &'static [&'static str],
    /// Whole names, which count only in a system library: a program may call a function of its own `read`.
    system_calls: &'static [&'static str],
}

const NO_FUNCTIONS: Rule = Rule {
    activity: Activity::UNKNOWN,
    mechanism: Mechanism::PLAIN,
    prefixes: &[],
    suffixes: &[],
    libraries: &[],
    system_calls: &[],
};

/// The first rule that matches a function gives its activity.
#[rustfmt::skip]
const RULES: &[Rule] = &[
    Rule {
        activity: Activity::MPI_TRANSFER,
        prefixes: &[
            "MPI_", "PMPI_", "pmpi_", "MPIR_", "MPID",
            // The kernels of NCCL, RCCL, MSCCL, oneCCL, NVSHMEM and vLLM.
            "ncclKernel", "ncclDevKernel", "ncclSym", "rcclKernel", "rcclGenericKernel", "mscclKernel", "oneccl_",
            "nvshmemi_", "vllm::cross_device_reduce",
            // The ranges that PyTorch puts around the collectives of its back ends, and gloo's own functions.
            "gloo:", "mpi:", "nccl:", "ucc:", "xccl:",
        ],
        libraries: &[
            "libmpi", "libopen-pal", "libopen-rte", "libpmi", "mca_", "libmca_", "libucp.", "libucs.", "libuct.",
            "libfabric", "libpsm", "libnccl", "librccl", "libgloo", "libccl.", "libucc.", "libnvshmem",
        ],
        ..NO_FUNCTIONS
    },
    Rule {
        activity: Activity::THREAD_WAIT,
        mechanism: Mechanism::LOCK,
        prefixes: &[
            "pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_mutex_clocklock", "pthread_spin_lock",
            "pthread_rwlock_rdlock", "pthread_rwlock_wrlock", "pthread_rwlock_timed", "lll_lock_wait",
            "lll_mutex_lock", "GOMP_critical_start", "GOMP_critical_name_start", "GOMP_atomic_start",
            "kmpc_critical", "omp_set_lock", "omp_set_nest_lock", "kmpc_set_lock", "kmpc_set_nest_lock",
            "GOMP_ordered_start", "kmpc_ordered", "ObjectMonitor::enter",
        ],
        suffixes: &["::lock_contended"],
        system_calls: &["flock", "lockf", "mtx_lock"],
        ..NO_FUNCTIONS
    },
    Rule {
        activity: Activity::THREAD_WAIT,
        mechanism: Mechanism::RUNTIME,
        prefixes: &[
            "GOMP_", "gomp_", "kmp_", "kmpc_",
            // GROMACS's thread-MPI, whose ranks are threads that spin for each other.
            "tMPI_",
        ],
        libraries: OPENMP_RUNTIMES,
        ..NO_FUNCTIONS
    },
    Rule {
        activity: Activity::COMPUTE,
        mechanism: Mechanism::FORMATTING,
        prefixes: super::files::FORMATTING_PREFIXES,
        system_calls: super::files::FORMATTING_CALLS,
        ..NO_FUNCTIONS
    },
    Rule {
        activity: Activity::THREAD_WAIT,
        mechanism: Mechanism::INTERPRETER_LOCK,
        prefixes: &["take_gil"],
        ..NO_FUNCTIONS
    },
    Rule {
        activity: Activity::THREAD_WAIT,
        mechanism: Mechanism::SPIN,
        prefixes: &[
            "blas_thread_server", "exec_blas_async_wait", "bli_thrcomm_barrier", "ggml_barrier",
            "tbb::detail::r1::task_dispatcher::receive_or_steal_task", "Kokkos::Impl::host_thread_yield",
            "Kokkos::Impl::spinwait", "Kokkos::Impl::HostBarrier::wait", "runtime.procyield", "runtime.osyield",
            "SpinPause",
        ],
        system_calls: &["sched_yield"],
        ..NO_FUNCTIONS
    },
    Rule { activity: Activity::THREAD_WAIT, mechanism: Mechanism::EMPTY_QUEUE, suffixes: &["(empty pipe)"], ..NO_FUNCTIONS },
    Rule { activity: Activity::THREAD_WAIT, mechanism: Mechanism::FULL_QUEUE, suffixes: &["(full pipe)"], ..NO_FUNCTIONS },
    Rule { activity: Activity::SLEEP, mechanism: Mechanism::REMOTE, suffixes: &["(socket)", "(terminal)"], ..NO_FUNCTIONS },
    Rule {
        activity: Activity::GPU_WAIT,
        libraries: &["libcuda.", "libcudart", "libamdhip", "libhsa-runtime", "libze_"],
        ..NO_FUNCTIONS
    },
    Rule {
        activity: Activity::IO,
        system_calls: &[
            "read", "write", "pread", "pwrite", "readv", "writev", "preadv", "pwritev", "fsync", "fdatasync", "sync",
            "syncfs", "msync", "sync_file_range", "open", "openat", "close", "stat", "fstat", "fstatat", "lstat",
            "getdents", "unlink", "rename", "sendfile", "splice", "copy_file_range", "recv", "recvfrom", "recvmsg",
            "send", "sendto", "sendmsg", "connect", "aio_suspend", "fread", "fwrite", "fflush", "fopen", "fclose",
            "lseek", "llseek", "fseek", "ftruncate", "truncate", "fallocate", "posix_fallocate", "statx", "access",
            "faccessat", "mkdir", "rmdir", "opendir", "readdir", "readlink", "unlinkat", "renameat", "creat",
        ],
        ..NO_FUNCTIONS
    },
    Rule {
        activity: Activity::THREAD_WAIT,
        prefixes: &["pthread_cond_wait", "pthread_join", "pthread_clockjoin", "pthread_barrier_wait"],
        system_calls: &["wait", "wait4", "waitpid", "waitid", "sem_wait"],
        ..NO_FUNCTIONS
    },
    Rule {
        activity: Activity::SLEEP,
        prefixes: &["pthread_cond_timedwait", "pthread_cond_clockwait"],
        suffixes: &["<no activity>"],
        system_calls: &[
            "sleep", "usleep", "nanosleep", "clock_nanosleep", "poll", "ppoll", "select", "pselect", "epoll_wait",
            "epoll_pwait", "pause", "sigsuspend", "sigwait", "sem_timedwait", "sem_clockwait", "accept",
        ],
        ..NO_FUNCTIONS
    },
    Rule {
        activity: Activity::MEMORY,
        system_calls: &[
            "malloc", "calloc", "realloc", "free", "memalign", "posix_memalign", "aligned_alloc", "mmap", "munmap",
            "mremap", "brk", "sbrk",
        ],
        ..NO_FUNCTIONS
    },
];

/// The calls of MPI that do something other than move data, by a word in their lower-case names.
const MPI_CALLS: [(&str, Activity, Mechanism); 9] = [
    ("mpi_init", Activity::MPI_WAIT, Mechanism::SETUP),
    ("mpi_finalize", Activity::MPI_WAIT, Mechanism::SETUP),
    ("mpi_file_", Activity::IO, Mechanism::PLAIN),
    ("wait", Activity::MPI_WAIT, Mechanism::PLAIN),
    ("test", Activity::MPI_WAIT, Mechanism::POLL),
    ("probe", Activity::MPI_WAIT, Mechanism::POLL),
    ("barrier", Activity::MPI_WAIT, Mechanism::PLAIN),
    ("fence", Activity::MPI_WAIT, Mechanism::PLAIN),
    ("progress", Activity::MPI_WAIT, Mechanism::PLAIN),
];

/// How the file names of OpenMP's runtimes begin.
pub(super) const OPENMP_RUNTIMES: &[&str] =
    &["libgomp", "libomp.", "libomp-", "libiomp", "libnvomp", "libxlsmp", "libcraymp"];

/// HPCToolkit's placeholders for the states of an OpenMP thread begin so. All are inside the runtime,
/// but for those that have one of the words.
const OPENMP_PLACEHOLDER: &str = "<omp ";
const OPENMP_WORK_WORDS: [&str; 2] = ["work", "task>"];

/// A call into a runtime that has one of these in its name waits for a device.
#[rustfmt::skip]
const DEVICE_WAIT_WORDS: [&str; 8] = [
    "Synchronize", "synchronizeStream", "synchronizeDevice", "urQueueFinish", "urEventWait", "piQueueFinish",
    "piEventsWait", "Command Buffer Full",
];

/// PyTorch's category for the collectives of devices whose kernels have no telling names.
const COLLECTIVE_CATEGORY: &str = "collective_comm";

/// Whether a call of a device's runtime returns only when the device has done some work.
pub fn waits_for_device(call: &str) -> bool {
    DEVICE_WAIT_WORDS.iter().any(|word| call.contains(word))
}

/// Whether a span is a call of MPI itself, and so shows that its process is a rank.
pub fn is_mpi_call(name: &str) -> bool {
    starts_with_any(name, &["MPI_", "PMPI_"])
}

/// How the file names begin of the libraries that only serve the program's own code.
#[rustfmt::skip]
pub(super) const SYSTEM_LIBRARIES: &[&str] = &[
    "[MPI]", "[wait]", "libc.", "libc-", "libpthread", "librt", "libm.", "libm-", "libstdc++", "libc++", "libgcc", "libgfortran",
    "ld-", "[vdso", "linux-vdso", "[kernel", "<vmlinux", "vmlinux", "libhpcrun", "libmonitor", "libperfloom",
];

const MAIN_FUNCTION: &str = "main";

/// The last of the C library's functions that start a program or a thread.
const START_FUNCTIONS: [&str; 2] = ["__libc_start_call_main", "start_thread"];

/// The position at which the program's own code begins, in a call path from its outermost function in.
pub fn start_of_program<'a>(mut functions: impl Iterator<Item = &'a str> + Clone) -> usize {
    let main = functions.clone().position(|name| name == MAIN_FUNCTION);
    let last_of_library = functions.position(|name| START_FUNCTIONS.contains(&name));
    main.or(last_of_library.map(|position| position + 1)).unwrap_or(0)
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Meaning {
    activity: Activity,
    mechanism: Mechanism,
}

impl Meaning {
    fn plain(activity: Activity) -> Self {
        Self { activity, mechanism: Mechanism::PLAIN }
    }
}

/// Most prefixes differ in their first byte, which is far quicker to compare than the whole.
pub(super) fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    let first = text.as_bytes().first();
    prefixes.iter().any(|prefix| prefix.as_bytes().first() == first && text.starts_with(prefix))
}

/// A function's name without the type of its result, its library, its version and the marks of glibc's internal aliases.
fn without_aliases(name: &str) -> &str {
    let name = name.strip_prefix("void ").unwrap_or_else(|| without_return_type(name));
    let name = name.split([' ', '@']).next().unwrap_or(name).trim_start_matches('_');
    let name = name.strip_prefix("GI_").unwrap_or(name).trim_start_matches('_');
    name.trim_start_matches("libc_").trim_end_matches("_nocancel").trim_end_matches("64")
}

/// `library` is a file name, and empty for a span. `None` if no rule knows the function.
fn look_up(name: &str, library: &str) -> Option<Meaning> {
    if name.starts_with(OPENMP_PLACEHOLDER) && !OPENMP_WORK_WORDS.iter().any(|word| name.contains(word)) {
        return Some(Meaning { activity: Activity::THREAD_WAIT, mechanism: Mechanism::RUNTIME });
    }
    let function = without_aliases(name);
    let is_in_system = starts_with_any(library, SYSTEM_LIBRARIES) || name.starts_with("__");
    let rule = RULES.iter().find(|rule| {
        starts_with_any(function, rule.prefixes)
            || starts_with_any(library, rule.libraries)
            || rule.suffixes.iter().any(|suffix| name.ends_with(suffix))
            || (is_in_system && rule.system_calls.contains(&function))
    })?;
    if rule.activity.is_mpi() {
        let call = function.to_ascii_lowercase();
        if let Some(&(_, activity, mechanism)) = MPI_CALLS.iter().find(|(word, ..)| call.contains(word)) {
            return Some(Meaning { activity, mechanism });
        }
    }
    Some(Meaning { activity: rule.activity, mechanism: rule.mechanism })
}

/// `None` for spans that are not a worker's own code.
fn of_label(name: &str, role: Role) -> Option<Meaning> {
    let unless_named = match role {
        Role::BYSTANDER | Role::PROFILER | Role::ALLOCATION => return None,
        Role::TRANSFER => return Some(Meaning::plain(Activity::MEMORY)),
        Role::RUNTIME | Role::RUNTIME_CALL | Role::MAPPER_CALL => {
            let activity = if waits_for_device(name) { Activity::GPU_WAIT } else { Activity::COMPUTE };
            Meaning { activity, mechanism: Mechanism::RUNTIME }
        }
        _ => Meaning::plain(Activity::COMPUTE),
    };
    let of_python = || python_spans::is_blocking(name).then_some(Meaning::plain(Activity::SLEEP));
    Some(look_up(name, "").or_else(of_python).unwrap_or(unless_named))
}

/// `library` is a file name.
fn of_scope(name: &str, library: &str) -> Meaning {
    if name == function::UNPLACED {
        return Meaning { activity: Activity::COMPUTE, mechanism: Mechanism::UNPLACED };
    }
    look_up(name, library).unwrap_or(Meaning::plain(Activity::COMPUTE))
}

/// Returns the labels that it gave an activity.
pub(super) fn classify_labels(profile: &mut Profile) -> Vec<LabelId> {
    let meaning_of = |row: usize| {
        let Label { name, category, role, activity, .. } = profile.labels.get(LabelId::new(row));
        match activity {
            Activity::UNKNOWN if &profile.strings[category] == COLLECTIVE_CATEGORY => {
                Some(Meaning::plain(Activity::MPI_TRANSFER))
            }
            Activity::UNKNOWN => of_label(&profile.strings[name], role),
            _ => None,
        }
    };
    let rows = 0..profile.labels.len();
    let meanings: Vec<Option<Meaning>> = match rows.len() {
        ..PARALLEL_ROWS => rows.map(meaning_of).collect(),
        _ => rows.into_par_iter().map(meaning_of).collect(),
    };

    let labels = &mut profile.labels;
    let (mut activities, mut mechanisms) = (labels.activity.to_vec(), labels.mechanism.to_vec());
    let mut classified = Vec::new();
    for (label, meaning) in labels.ids().zip(meanings) {
        let Some(meaning) = meaning else { continue };
        activities[label.index()] = meaning.activity;
        mechanisms[label.index()] = meaning.mechanism;
        classified.push(label);
    }
    labels.activity = activities.into();
    labels.mechanism = mechanisms.into();
    classified
}

/// Entries are no code, and keep an unknown activity.
pub(super) fn classify_scopes(profile: &mut Profile) {
    struct Classified {
        name: StrId,
        library: StrId,
        meaning: Meaning,
        is_system: bool,
    }
    let scopes = &profile.scopes;
    let mut activities = scopes.activity.to_vec();
    let mut mechanisms = scopes.mechanism.to_vec();
    let mut are_system = scopes.is_system.to_vec();
    // Scopes are sorted by name and module, so the last answer usually holds for the next one too.
    let mut last: Option<Classified> = None;
    for (row, Scope { kind, name, module, code, activity, .. }) in scopes.rows().enumerate() {
        if kind == ScopeKind::ENTRY || activity != Activity::UNKNOWN {
            continue;
        }
        // The module of JIT or interpreted code is no library, whatever it is called.
        let library = if code == CodeKind::NATIVE { module } else { StrId::EMPTY };
        last.take_if(|last| (last.name, last.library) != (name, library));
        let classified = last.get_or_insert_with(|| {
            let file_name = profile.base_name(library);
            let meaning = of_scope(&profile.strings[name], file_name);
            Classified { name, library, meaning, is_system: starts_with_any(file_name, SYSTEM_LIBRARIES) }
        });
        activities[row] = classified.meaning.activity;
        mechanisms[row] = classified.meaning.mechanism;
        let is_standard_python =
            code == CodeKind::INTERPRETED && is_standard_library(&profile.strings[module]);
        are_system[row] |= u8::from(classified.is_system || is_standard_python);
        if code == CodeKind::INTERPRETED
            && let Some(meaning) = python_calls::look_up(&profile.strings[name], &profile.strings[module])
        {
            (activities[row], mechanisms[row]) = meaning;
        }
    }
    profile.scopes.is_system = are_system.into();
    profile.scopes.activity = activities.into();
    profile.scopes.mechanism = mechanisms.into();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(meaning: Option<Meaning>) -> String {
        meaning.map_or(String::new(), |it| format!("{} {}", it.activity.name(), it.mechanism.name()))
    }

    #[test]
    fn aliases_count_and_a_programs_own_names_do_not() {
        let cases = [
            ("__GI___libc_read", "libc.so.6", "io plain"),
            ("pread64 [libc-2.17.so]", "libc-2.17.so", "io plain"),
            ("read", "solver", ""),
            ("mpi_worker", "solver", ""),
            ("ompi_mpi_init", "libmpi.so.40", "mpi-wait setup"),
            ("PMPI_Waitall", "solver", "mpi-wait plain"),
            ("MPI_Isend", "solver", "mpi-transfer plain"),
            ("PMPI_File_write_all", "solver", "io plain"),
            ("___pthread_mutex_lock", "libc.so.6", "thread-wait lock"),
            ("GOMP_critical_start", "libgomp.so.1", "thread-wait lock"),
            ("", "libgomp.so.1.0.0", "thread-wait runtime"),
            ("<omp idle>", "", "thread-wait runtime"),
            ("<omp work>", "", ""),
            ("cuStreamSynchronize", "libcuda.so.1", "gpu-wait plain"),
            ("__libc_malloc", "libc.so.6", "memory plain"),
            ("clock_nanosleep@GLIBC_2.17", "libc.so.6", "sleep plain"),
            ("std::ostream& std::ostream::_M_insert<double>(double)", "libstdc++.so.6", "compute formatting"),
            ("std::to_chars_result pack<double>(double)", "solver", ""),
        ];
        for (name, library, expected) in cases {
            assert_eq!(words(look_up(name, library)), expected, "{name}");
        }
    }

    #[test]
    fn the_stand_in_for_time_without_samples_has_a_mechanism_of_its_own() {
        assert_eq!(words(Some(of_scope(function::UNPLACED, "[unplaced]"))), "compute unplaced");
        assert_eq!(words(Some(of_scope("solve", "solver"))), "compute plain");
    }

    #[test]
    fn the_role_of_a_span_decides_where_its_name_does_not() {
        let cases = [
            ("solve", Role::WORK, "compute plain"),
            ("ncclDevKernel_AllReduce_Sum_f32", Role::KERNEL, "mpi-transfer plain"),
            (
                "void rcclGenericKernel<2, false>(ncclDevKernelArgsStorage<4096ul>)",
                Role::KERNEL,
                "mpi-transfer plain",
            ),
            ("gloo:all_reduce", Role::ANNOTATION, "mpi-transfer plain"),
            ("urQueueFinish", Role::RUNTIME_CALL, "gpu-wait runtime"),
            ("time.sleep", Role::WORK, "sleep plain"),
            ("cudaLaunchKernel", Role::RUNTIME_CALL, "compute runtime"),
            ("cudaDeviceSynchronize", Role::RUNTIME_CALL, "gpu-wait runtime"),
            ("Memcpy HtoD", Role::TRANSFER, "memory plain"),
            ("MPI_Barrier", Role::BYSTANDER, ""),
        ];
        for (name, role, expected) in cases {
            assert_eq!(words(of_label(name, role)), expected, "{name}");
        }
    }
}
