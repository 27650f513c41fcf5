//! Every setting. Each must change what some command does.

use std::marker::PhantomData;

pub const PREFIX: &str = "PERFLOOM_";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueKind {
    Flag,
    Integer {
        least: i64,
        most: i64,
    },
    Number {
        least: f64,
        most: f64,
    },
    Text,
    /// Text in which output keys expand.
    Path,
    /// A `strftime` format.
    TimeFormat,
    Choice(&'static [&'static str]),
}

#[derive(Debug)]
pub struct Setting {
    /// Without [`PREFIX`].
    pub name: &'static str,
    pub kind: ValueKind,
    pub default: &'static str,
    pub categories: &'static [&'static str],
    pub description: &'static str,
}

/// Names a setting whose value reads as a `T`.
pub struct Key<T>(pub(crate) &'static str, PhantomData<T>);

macro_rules! registry {
    ($($name:ident: $type:ty = $default:literal, $kind:expr, [$($category:ident),*], $description:expr;)*) => {
        $(pub const $name: Key<$type> = Key(stringify!($name), PhantomData);)*

        /// In the order in which they are listed.
        pub const REGISTRY: &[Setting] = &[$(Setting {
            name: stringify!($name),
            kind: $kind,
            default: $default,
            categories: &[$(stringify!($category)),*],
            description: $description,
        },)*];
    };
}

const SECONDS: ValueKind = ValueKind::Number { least: 0.0, most: 1e9 };

registry! {
    CONFIG_FILE: String = "", ValueKind::Path, [config],
        "Config files to read in order, separated by ':' or ';', in place of those in the home directory";
    ENABLED: bool = "true", ValueKind::Flag, [core],
        "If false, record only runs the command, and the stamp library stays off";
    TRACE: bool = "false", ValueKind::Flag, [backend, perfetto],
        "When the job has ended, also write perfetto-trace.proto into the recording";
    PROFILE: bool = "false", ValueKind::Flag, [backend, profile],
        "When the job has ended, also write the tables names and contexts into the recording, as text and JSON";
    USE_ROCPD: bool = "false", ValueKind::Flag, [backend, rocpd],
        "When the job has ended, also write rocpd.db into the recording";
    TRACE_DELAY: f64 = "0", SECONDS, [trace],
        "Seconds to let the job run before recording it";
    TRACE_DURATION: f64 = "0", SECONDS, [trace],
        "Seconds to record for; 0 is until the job ends";
    USE_SAMPLING: bool = "true", ValueKind::Flag, [backend, sampling],
        "Sample the call stacks of all threads";
    USE_PROCESS_SAMPLING: bool = "true", ValueKind::Flag, [backend, process_sampling],
        "Sample the process tree over time; if false, only its totals are taken";
    USE_FILES: bool = "true", ValueKind::Flag, [backend, io],
        "Count a launched job's calls on each file; the recording then has the files' paths";
    USE_GPUS: bool = "true", ValueKind::Flag, [backend, process_sampling],
        "With the process tree, sample the use, memory and power of the job's GPUs";
    GPU_ROOT: String = "/", ValueKind::Text, [process_sampling, advanced],
        "The directory whose dev and sys show the GPUs, for a container that has the host's elsewhere";
    USE_KOKKOSP: bool = "true", ValueKind::Flag, [backend, kokkos],
        "Record a launched job's Kokkos kernels, regions and deep copies";
    USE_HEAP: bool = "true", ValueKind::Flag, [backend, sampling],
        "Sample which call paths of a launched job allocate and hold memory";
    USE_MPI: bool = "true", ValueKind::Flag, [backend, mpi],
        "Record the MPI calls of a launched rank";
    MPI_EVENT_KIB: i64 = "8192", ValueKind::Integer { least: 16, most: 1 << 20 }, [mpi],
        "How many KiB a rank's single MPI calls may take; past that, only stretches are kept. Totals are always exact";
    USE_NVTX: bool = "true", ValueKind::Flag, [backend, nvtx],
        "Record a launched job's NVTX ranges and marks";
    OUTPUT_PATH: String = "perfloom-%tag%-output", ValueKind::Path, [filename, io],
        "The directory of the recording. The default gets a number or the job's id, so that runs stay apart";
    OUTPUT_PREFIX: String = "", ValueKind::Path, [filename, io],
        "The start of each file name in the recording; up to its last '/', a directory below OUTPUT_PATH";
    MANTID_LOG: String = "", ValueKind::Path, [io, mantid],
        "The Mantid timing log to take in if the job writes it; if empty, algotimeregister.out or the file that \
         the user's Mantid properties name";
    PROCESS_SAMPLING_DURATION: f64 = "-1", ValueKind::Number { least: -1.0, most: 1e9 }, [process_sampling],
        "Seconds after which only the final totals are taken; 0 or -1 is never";
    PROCESS_SAMPLING_FREQ: f64 = "0", ValueKind::Number { least: 0.0, most: 1000.0 }, [process_sampling],
        "Samples of the process tree per second; 0 is 20, falling to 4 after ten minutes and to 1 after two hours";
    SAMPLER: String = "auto", ValueKind::Choice(&["auto", "perf", "timer"]), [sampling],
        "What takes the call stacks; auto is perf events, or timers where those are forbidden";
    PRELOAD: bool = "true", ValueKind::Flag, [sampling],
        "Load the agent into a launched job; if false, nothing of perfloom's runs inside it (record --no-agent)";
    SAMPLING_BLOCKED: bool = "true", ValueKind::Flag, [sampling],
        "Also sample where threads are blocked";
    SAMPLING_DELAY: f64 = "0", SECONDS, [sampling],
        "Seconds of the recording that pass before stacks are sampled";
    SAMPLING_DURATION: f64 = "0", SECONDS, [sampling],
        "Seconds to sample stacks for; 0 is until the recording ends";
    SAMPLING_EVENTS: String = "", ValueKind::Text, [sampling],
        "Perf events to sample besides CPU time, separated by ','; each is NAME, NAME@PERIOD or NAME@fFREQUENCY";
    SAMPLING_FREQ: f64 = "0", ValueKind::Number { least: 0.0, most: 10000.0 }, [sampling],
        "Call stacks per second of each thread's CPU time; 0 is 199, falling to 20 after ten minutes and to 2 after two hours";
    SAMPLING_INTERPRETER_FRAMES: bool = "false", ValueKind::Flag, [sampling],
        "Keep the frames of the Python interpreter's own code between those of Python functions";
    SAMPLING_STACK_BYTES: i64 = "32768", ValueKind::Integer { least: 1024, most: 64000 }, [sampling, advanced],
        "How much of a thread's stack is copied for each sample";
    STAMP_CLOCK: String = "auto", ValueKind::Choice(&["auto", "monotonic"]), [stamps, advanced],
        "The stamp library's clock; auto is the cycle counter where the kernel trusts it";
    STAMP_DIR: String = "", ValueKind::Text, [stamps, environment],
        "A directory in which the stamp library records by itself when it is not under record";
    TIME_OUTPUT: bool = "false", ValueKind::Flag, [filename, io],
        "Record into a directory below OUTPUT_PATH that is named by the launch time, or for ranks by the job's id";
    TIME_FORMAT: String = "%F_%H.%M", ValueKind::TimeFormat, [filename, io, advanced],
        "How the launch time is written, in strftime's codes";
    MONOCHROME: bool = "false", ValueKind::Flag, [debugging, advanced],
        "Let avail mark matches with brackets instead of colour";
    VERBOSE: i64 = "0", ValueKind::Integer { least: -1, most: 9 }, [debugging],
        "How much record says: -1 only warnings, 0 also the summary, 1 or more also the settings in force";
    STRICT_CONFIG: bool = "true", ValueKind::Flag, [config, advanced],
        "If false, an unknown name of ours is a warning instead of an error";
    SUPPRESS_CONFIG: bool = "false", ValueKind::Flag, [config],
        "Read no more config files";
    SUPPRESS_PARSING: bool = "false", ValueKind::Flag, [config],
        "Ignore the settings in the environment";
}

impl Setting {
    pub fn variable(&self) -> String {
        format!("{PREFIX}{}", self.name)
    }

    /// Advanced settings are listed only when asked for or set.
    pub fn is_advanced(&self) -> bool {
        self.categories.contains(&"advanced")
    }

    /// The stamp library reads no config files, so a file cannot set what only it reads.
    pub fn is_environment_only(&self) -> bool {
        self.categories.contains(&"environment")
    }

    pub fn choices(&self) -> &'static [&'static str] {
        if let ValueKind::Choice(choices) = self.kind { choices } else { &[] }
    }

    pub fn type_name(&self) -> &'static str {
        match self.kind {
            ValueKind::Flag => "bool",
            ValueKind::Integer { .. } => "integer",
            ValueKind::Number { .. } => "double",
            _ => "string",
        }
    }
}
