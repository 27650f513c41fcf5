//! Builds the C and C++ programs that the tests record, each once.

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Once};

use tempfile::TempDir;

use crate::support::{Outcome, PERFLOOM, Row, command, isolated, project, rows, run, wait_for};

pub static SDK: LazyLock<PathBuf> = LazyLock::new(|| {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sdk");
    run("sdk --force --prefix", &[&prefix]).ok();
    prefix
});

pub static JOB: LazyLock<PathBuf> = LazyLock::new(|| build("cc", "tests/programs/job.c", &[]));
pub static SHARING: LazyLock<PathBuf> = LazyLock::new(|| build("cc", "tests/programs/sharing.c", &[]));
pub static STAMPING: LazyLock<PathBuf> =
    LazyLock::new(|| build("cc", "tests/programs/stamping.c", &sdk_flags()));

pub fn sdk_flags() -> Vec<OsString> {
    let sdk = SDK.display();
    [
        format!("-I{sdk}/include"),
        format!("-L{sdk}/lib"),
        format!("-Wl,-rpath,{sdk}/lib"),
        "-lperfloom_stamp".into(),
    ]
    .map(Into::into)
    .into()
}

/// Warnings are errors, which is the lint for these languages.
pub fn build(compiler: &str, source: &str, flags: &[OsString]) -> PathBuf {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join(Path::new(source).file_name().unwrap().to_string_lossy().replace('.', "_"));
    // Another test may be using an earlier build, so that is replaced in one step.
    let staged = program.with_extension(nix::unistd::gettid().to_string());
    let mut compile = Command::new(compiler);
    Outcome::of(
        compile
            .args(["-O1", "-Wall", "-Wextra", "-Werror", "-pthread", "-o"])
            .arg(&staged)
            .arg(project(source))
            .args(flags),
    )
    .ok();
    fs::rename(staged, &program).unwrap();
    program
}

/// A scratch directory, and a recording inside it.
pub struct Scratch {
    pub directory: TempDir,
    pub recording: PathBuf,
}

impl Scratch {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self { recording: directory.path().join("out"), directory }
    }

    /// One that any user may work in, with the program as `perfloom` and a copy of `job` as `job`.
    pub fn for_anyone(job: &Path) -> Self {
        let scratch = Self::new();
        // Another process copies them, as a fork of this one would hold the file open for writing.
        Outcome::of(isolated("cp").arg(job).arg(scratch.path("job"))).ok();
        if fs::hard_link(PERFLOOM, scratch.path("perfloom")).is_err() {
            Outcome::of(isolated("cp").arg(PERFLOOM).arg(scratch.path("perfloom"))).ok();
        }
        fs::set_permissions(scratch.directory.path(), fs::Permissions::from_mode(0o777)).unwrap();
        scratch
    }

    /// The words of `line`, to be run here by a user other than root.
    pub fn without_rights(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = isolated(words.next().unwrap());
        command.args(words).current_dir(self.directory.path()).env("HOME", self.directory.path());
        if fs::metadata("/proc/self").unwrap().uid() == 0 {
            command.uid(65534).gid(65534);
        }
        command
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// `perfloom record FLAGS -o out -- PROGRAM ARGUMENTS`, run in the scratch directory.
    pub fn record(&self, flags: &str, program: &Path, arguments: &str) -> Command {
        let mut record = command(&format!("record {flags} -o out --"), &[&program]);
        record.args(arguments.split_whitespace()).current_dir(self.directory.path());
        record
    }

    /// Those of the recording, without the marker of a recorder that is at work.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files: Vec<PathBuf> =
            self.recording.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
        files.retain(|file| {
            !file.file_name().unwrap().to_string_lossy().starts_with(".recording-in-progress")
        });
        files.sort();
        files
    }

    pub fn report(&self) -> String {
        run("report --all", &[&self.recording]).ok().stdout
    }

    /// Waits until the table `name` of a recording that is being written, or has yet to begin, has a wanted row.
    #[track_caller]
    pub fn wait_for_row(&self, name: &str, is_wanted: impl Fn(&Row) -> bool) {
        wait_for(|| {
            // Reading takes time that the recorder and the job may need.
            std::thread::sleep(std::time::Duration::from_millis(100));
            let printed = run(&format!("table {name} --format csv"), &[&self.recording]).stdout;
            rows(&printed, b',').iter().any(&is_wanted)
        });
    }

    /// Waits until the sampler runs and the monitor has taken the reading that it counts from.
    #[track_caller]
    pub fn wait_until_watched(&self) {
        self.wait_for_row("counters", |row| row.text("name") == "rss");
    }
}

/// A child in a process group of its own, all of which is killed when this is dropped.
pub struct Running(Option<Child>, pub i32);

/// Under nohup, or in the background of a script, the tests ignore some signals, and their children would inherit
/// that. A handler that does nothing protects the tests as well, and children get the default action in its place.
fn stop_passing_on_ignored_signals() {
    extern "C" fn do_nothing(_number: libc::c_int) {}
    for number in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
        // SAFETY: zeros are a valid `sigaction`, the pointer is to a live local, and the handler does nothing.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(number, std::ptr::null(), &mut action);
            if action.sa_sigaction == libc::SIG_IGN {
                libc::signal(number, do_nothing as *const () as libc::sighandler_t);
            }
        }
    }
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        static SIGNALS: Once = Once::new();
        SIGNALS.call_once(stop_passing_on_ignored_signals);
        let child = command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let pid = child.id() as i32;
        Self(Some(child), pid)
    }

    /// Reads a byte at a time, so that the rest is left for `finish`.
    pub fn line(&mut self) -> String {
        let mut line = String::new();
        BufReader::with_capacity(1, self.0.as_mut().unwrap().stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        line.trim().to_owned()
    }

    /// Waits for a job's `ready` step, and returns its pid.
    pub fn ready(&mut self) -> i32 {
        self.line().parse().unwrap()
    }

    /// Lets a job's `listen` step go on.
    pub fn proceed(&mut self) {
        self.0.as_mut().unwrap().stdin = None;
    }

    pub fn finish(mut self) -> Outcome {
        Outcome::from(self.0.take().unwrap().wait_with_output().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            signal(-self.1, libc::SIGKILL);
            let _ = child.wait();
        }
    }
}

/// Only for processes and groups that the test itself started.
pub fn signal(pid: i32, number: i32) {
    // SAFETY: the call takes no pointers.
    unsafe { libc::kill(pid, number) };
}

/// Stops a process, and waits until all its threads stand still, which they do only once they get a core.
pub fn stop(pid: i32) {
    signal(pid, libc::SIGSTOP);
    let is_stopped = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("stat")).is_ok_and(|stat| stat.contains(") T "))
    };
    wait_for(|| fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().all(is_stopped));
}
