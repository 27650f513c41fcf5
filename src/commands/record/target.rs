//! What is known about the job before it is watched.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::SystemTime;

use perfloom_analysis::printable;
use perfloom_launcher::slurm_limits::Limits;
use perfloom_launcher::{Launch, scheduler};
use perfloom_recorder::timing_log::{self, TimingLog};
use perfloom_recorder::{Inquiry, Job, Recorder, procfs};
use perfloom_settings::{KeyContext, MANTID_LOG, Settings};

use crate::console;

pub fn words(command: &[OsString]) -> Vec<String> {
    command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

/// The NUL-separated texts of a file under `/proc/PID`.
fn texts(pid: u32, file: &str) -> Vec<String> {
    // The files of a main thread that has left are empty.
    let read =
        |id| fs::read(format!("{}/{file}", procfs::directory(id))).ok().filter(|bytes| !bytes.is_empty());
    let bytes = read(pid).or_else(|| procfs::threads(pid).into_iter().find_map(read)).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}

/// Looks variables up in the environment that the process `pid` started with.
pub fn variables_of(pid: u32) -> impl Fn(&str) -> Option<String> {
    let entries = texts(pid, "environ");
    move |name| {
        entries.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')).map(str::to_owned)
    }
}

pub fn words_of(pid: u32) -> Vec<String> {
    Some(texts(pid, "cmdline")).filter(|words| !words.is_empty()).unwrap_or_else(|| vec![pid.to_string()])
}

/// The file that would be run for `program`. `exported_path` is a `PATH` that the job is given in place of ours.
pub fn find_program(program: &OsStr, exported_path: Option<&OsStr>) -> io::Result<PathBuf> {
    let check = |path: PathBuf| match fs::metadata(&path)? {
        file if file.is_file() && file.permissions().mode() & 0o111 != 0 => Ok(path),
        _ => Err(io::ErrorKind::PermissionDenied.into()),
    };
    match exported_path.map(OsString::from).or_else(|| std::env::var_os("PATH")) {
        _ if program.as_encoded_bytes().contains(&b'/') => check(program.into()),
        Some(search) => std::env::split_paths(&search)
            .find_map(|directory| check(directory.join(program)).ok())
            .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "it is not on the PATH")),
        // The C library has a search path of its own.
        None => Ok(program.into()),
    }
}

/// `command`, with `./` before a program that is in the working directory and not on the `PATH`.
pub fn with_local_program(mut command: Vec<OsString>) -> Vec<OsString> {
    if let Some(program) = command.first_mut() {
        let local = Path::new(".").join(&*program).into_os_string();
        // With no `PATH` at all, nothing is searched here.
        let is_on_path =
            find_program(program, None).is_ok_and(|path| path.as_os_str().as_encoded_bytes().contains(&b'/'));
        if !is_on_path && find_program(&local, None).is_ok() {
            *program = local;
        }
    }
    command
}

/// Exits as a shell would.
pub fn cannot_run(program: &OsStr, cause: &io::Error) -> ExitCode {
    let program = program.to_string_lossy();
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

/// Of the environment, only the launcher's numbers and limits are kept: the rest may hold secrets.
pub fn describe(recorder: &mut Recorder, job: &Job, words: &[String], inquiry: Option<Inquiry>) {
    if !procfs::is_usable() {
        console::warn(
            "/proc does not show this PID namespace, so the job is not monitored; mount one that does, as \
             `unshare --mount-proc` would",
        );
    }
    let attached_environment = (!job.is_launched()).then(|| variables_of(job.pid()));
    let variable = |name: &str| match &attached_environment {
        Some(look_up) => look_up(name),
        None => std::env::var(name).ok(),
    };
    if !job.is_launched() && fs::read(format!("{}/io", procfs::directory(job.pid()))).is_err() {
        console::warn("the job belongs to another user, so its I/O cannot be read");
        recorder.fact("io_unreadable", 1);
    }
    recorder.describe_allocation(
        Limits::from(variable),
        job.ranks_on_host,
        inquiry.filter(|_| job.is_launched()),
    );
    let launch = if job.is_launched() { Launch::of_this_process() } else { Launch::from(variable) };
    if let Some(given) = scheduler::GivenCores::from(variable, launch.is_some()) {
        recorder.describe_cores(given, job.ranks_on_host);
    }
    let size = launch.as_ref().and_then(|launch| launch.size).filter(|_| job.is_launched());
    let facts = [
        ("command", Some(words.iter().map(|word| console::shell_word(word)).collect::<Vec<_>>().join(" "))),
        ("pid", Some(job.pid().to_string())),
        ("attached", (!job.is_launched()).then(|| "1".to_owned())),
        ("perfloom_version", Some(env!("CARGO_PKG_VERSION").to_owned())),
        ("slurm_job_id", variable(scheduler::SLURM_JOB)),
        ("launch_rank", launch.as_ref().map(|launch| launch.rank.to_string())),
        ("launch_size", size.map(|size| size.to_string())),
        ("launch_id", launch.map(|launch| launch.name.to_string()).filter(|name| !name.is_empty())),
    ];
    for (key, value) in facts {
        value.into_iter().for_each(|value| recorder.fact(key, value));
    }
}

/// The places where the job may write a Mantid timing log.
pub fn timing_logs(attached: Option<&Job>, settings: &Settings, context: &KeyContext) -> Vec<TimingLog> {
    let directory = attached
        .and_then(|job| fs::read_link(format!("{}/cwd", procfs::directory(job.pid()))).ok())
        .unwrap_or_default();
    let running_since = attached.and_then(|job| SystemTime::now().checked_sub(job.age()?));
    let names: Vec<PathBuf> = match context.expand(&settings.get(MANTID_LOG), settings) {
        named if named.is_empty() => {
            timing_log::configured().into_iter().chain(["algotimeregister.out".into()]).collect()
        }
        named => vec![named.into()],
    };
    names.into_iter().map(|name| TimingLog::watch(directory.join(name), running_since)).collect()
}
