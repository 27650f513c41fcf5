//! What is known about the job before it is watched.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::SystemTime;

use perfloom_analysis::printable;
use perfloom_record::timing_log::{self, TimingLog};
use perfloom_record::{Job, Recorder};
use perfloom_recording::launcher::Launch;
use perfloom_settings::{KeyContext, MANTID_LOG, Settings};

use crate::console;

pub fn words(command: &[OsString]) -> Vec<String> {
    command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

/// The NUL-separated texts of a file under `/proc/PID`.
fn texts(pid: u32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}

pub fn words_of(pid: u32) -> Vec<String> {
    Some(texts(pid, "cmdline")).filter(|words| !words.is_empty()).unwrap_or_else(|| vec![pid.to_string()])
}

/// Finds a mistyped program before `--force` has deleted the earlier recording.
pub fn check_runnable(command: &Command) -> io::Result<()> {
    let check = |path: &Path| match fs::metadata(path)? {
        file if file.is_file() && file.permissions().mode() & 0o111 != 0 => Ok(()),
        _ => Err(io::ErrorKind::PermissionDenied.into()),
    };
    let program = Path::new(command.get_program());
    match std::env::var_os("PATH") {
        _ if program.as_os_str().as_encoded_bytes().contains(&b'/') => check(program),
        Some(search)
            if !std::env::split_paths(&search).any(|directory| check(&directory.join(program)).is_ok()) =>
        {
            Err(io::Error::new(io::ErrorKind::NotFound, "it is not on the PATH"))
        }
        _ => Ok(()),
    }
}

/// Exits as a shell would.
pub fn cannot_run(program: &str, cause: &io::Error) -> ExitCode {
    let (code, advice) = match cause.kind() {
        io::ErrorKind::NotFound if program.contains('/') => {
            (127, "check its path, and a script's first line")
        }
        io::ErrorKind::NotFound => (127, "check its name; a program in this directory needs ./ in front"),
        _ => (126, "check that it is a program, and that you may execute it"),
    };
    console::say("error", &printable(&format!("{program}: cannot run it: {cause}; {advice}")));
    ExitCode::from(code)
}

/// Of the environment, only the launcher's numbers are kept: the rest may hold secrets.
pub fn describe(recorder: &mut Recorder, job: &Job, words: &[String]) {
    let attached_environment = (!job.is_launched()).then(|| texts(job.pid(), "environ"));
    let variable = |name: &str| match &attached_environment {
        Some(entries) => {
            entries.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')).map(str::to_owned)
        }
        None => std::env::var(name).ok(),
    };
    if !job.is_launched() && fs::read(format!("/proc/{}/io", job.pid())).is_err() {
        console::warn("the job belongs to another user, so its I/O cannot be read");
        recorder.fact("io_unreadable", 1);
    }
    let launch = Launch::from(variable);
    let size = launch.as_ref().and_then(|launch| launch.size).filter(|_| job.is_launched());
    let facts = [
        ("command", Some(words.iter().map(|word| console::shell_word(word)).collect::<Vec<_>>().join(" "))),
        ("pid", Some(job.pid().to_string())),
        ("attached", (!job.is_launched()).then(|| "1".to_owned())),
        ("perfloom_version", Some(env!("CARGO_PKG_VERSION").to_owned())),
        ("slurm_job_id", variable("SLURM_JOB_ID")),
        ("launch_rank", launch.as_ref().map(|launch| launch.rank.to_string())),
        ("launch_size", size.map(|size| size.to_string())),
        ("launch_id", launch.and_then(|launch| launch.job)),
    ];
    for (key, value) in facts {
        value.into_iter().for_each(|value| recorder.fact(key, value));
    }
}

/// The places where the job may write a Mantid timing log.
pub fn timing_logs(attached: Option<&Job>, settings: &Settings, context: &KeyContext) -> Vec<TimingLog> {
    let directory =
        attached.and_then(|job| fs::read_link(format!("/proc/{}/cwd", job.pid())).ok()).unwrap_or_default();
    let running_since = attached.and_then(|job| SystemTime::now().checked_sub(job.age()?));
    let names: Vec<PathBuf> = match context.expand(&settings.get(MANTID_LOG), settings) {
        named if named.is_empty() => {
            timing_log::configured().into_iter().chain(["algotimeregister.out".into()]).collect()
        }
        named => vec![named.into()],
    };
    names.into_iter().map(|name| TimingLog::watch(directory.join(name), running_since)).collect()
}
