use libc::*;

use crate::programs::{JOB, Running, Scratch, signal};
use crate::support::*;

#[test]
fn a_signal_to_the_recorder_or_to_the_group_reaches_the_job_once() {
    for (number, to_group) in [
        (SIGINT, false),
        (SIGTERM, false),
        (SIGUSR1, false),
        (SIGUSR2, false),
        (SIGALRM, false),
        (SIGXCPU, false),
        (SIGXFSZ, false),
        (SIGPIPE, false),
        (SIGPWR, false),
        (SIGABRT, false),
        (SIGSEGV, false),
        (SIGRTMIN() + 3, false),
        (SIGRTMAX(), true),
        (SIGALRM, true),
        (SIGINT, true),
        (SIGUSR1, true),
    ] {
        let scratch = Scratch::new();
        let mut recorder = Running::start(&mut scratch.record(
            "-q",
            &JOB,
            &format!("catch={number} ready caught=400 exit=7"),
        ));
        recorder.ready();
        signal(if to_group { -recorder.1 } else { recorder.1 }, number);
        let outcome = recorder.finish();
        assert_eq!((outcome.stdout.as_str(), outcome.code), ("1\n", Some(7)), "{number} {to_group}");
        assert_eq!(summary(&scratch.recording).int("exit_code"), 7);
    }
}

#[test]
fn whatever_signal_kills_the_job_is_recorded_and_then_kills_us() {
    let harmless = [SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGKILL];
    for number in (1..32).filter(|number| !harmless.contains(number)).chain([SIGRTMIN(), SIGRTMAX()]) {
        let scratch = Scratch::new();
        let mut recorder = Running::start(&mut scratch.record("-q", &JOB, "ready rest=60000"));
        recorder.ready();
        signal(recorder.1, number);
        assert_eq!(recorder.finish().signal, Some(number));
        assert_eq!(summary(&scratch.recording).int("exit_signal"), i64::from(number));
    }
}

#[test]
fn control_c_on_a_terminal_reaches_the_job_once() {
    let Some(python) = python() else { return };
    let scratch = Scratch::new();
    let script = "import os, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], sys.argv[1:])
screen = os.fdopen(terminal, 'r+b', 0)
screen.readline()
screen.write(b'\\x03')
print(screen.readline().decode().strip(), os.waitpid(pid, 0)[1] >> 8)";
    let mut terminal = isolated(python);
    terminal.args(["-c", script, PERFLOOM, "record", "-q", "-o"]).arg(&scratch.recording).arg(&*JOB);
    assert_eq!(
        Outcome::of(terminal.args(["catch=2", "ready", "caught=400", "exit=3"])).ok().stdout,
        "^C1 3\n"
    );
}

#[test]
fn streams_and_exit_status_are_the_jobs_own() {
    let scratch = Scratch::new();
    let mut recorder = Running::start(
        scratch
            .record("", "sh".as_ref(), "-c")
            .arg("cat; echo out; grep SigBlk /proc/self/status; echo err >&2; exit 5"),
    );
    recorder.proceed();
    let outcome = recorder.finish();
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(5), "out\nSigBlk:\t0000000000000000\n"));
    // A warning about samples may come before the report.
    assert!(outcome.stderr.starts_with("err\n") && outcome.stderr.contains("\nRecording: "), "{outcome:?}");
    assert!(outcome.stderr.ends_with("perfloom report out\n"), "{outcome:?}");

    let outcome = Outcome::of(&mut scratch.record("--force", &JOB, "raise=15"));
    assert!(outcome.signal == Some(SIGTERM) && outcome.stderr.contains("signal 15 (SIGTERM)"), "{outcome:?}");
    Outcome::of(&mut scratch.record("--force", "no-such-program".as_ref(), ""))
        .fails_with(127, &["no-such-program"]);
    assert_eq!(summary(&scratch.recording).int("exit_signal"), 15);
}

#[test]
fn an_attached_job_is_never_signalled() {
    let scratch = Scratch::new();
    let mut job = Running::start(isolated(&*JOB).args(["ready", "listen", "exit=4"]));
    let recorder =
        Running::start(&mut command(&format!("record --pid {} -o", job.ready()), &[&scratch.recording]));
    scratch.wait_until_watched();
    signal(recorder.1, SIGINT);
    recorder.finish().ok();
    assert!(health_but_for_samples(&scratch.recording).is_empty());
    assert_eq!(job.finish().code, Some(4));
}

#[test]
fn under_nohup_an_attached_recording_outlasts_a_hangup() {
    let scratch = Scratch::new();
    let mut job = Running::start(isolated(&*JOB).args(["ready", "listen"]));
    let mut nohup = isolated("nohup");
    nohup.args([PERFLOOM, "record", "--pid", &job.ready().to_string(), "-o"]).arg(&scratch.recording);
    let recorder = Running::start(&mut nohup);
    scratch.wait_until_watched();
    signal(recorder.1, libc::SIGHUP);
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert!(scratch.report().contains("Still running"));
    job.finish().ok();
    recorder.finish().ok();
    assert!(health_but_for_samples(&scratch.recording).is_empty());
}

#[test]
fn a_signal_that_the_caller_ignores_stays_ignored() {
    let scratch = Scratch::new();
    let ignored = |wrapper: &str| {
        let script = format!("trap '' PIPE HUP; exec {wrapper} grep SigIgn /proc/self/status");
        Outcome::of(isolated("sh").args(["-c", &script]).current_dir(scratch.directory.path())).ok().stdout
    };
    // The C library keeps two signals above 31 for itself.
    let standard = |mask: String| {
        u64::from_str_radix(mask.trim().trim_start_matches("SigIgn:\t"), 16).unwrap() & 0x7fff_ffff
    };
    assert_eq!(standard(ignored(&format!("{PERFLOOM} record -q"))), standard(ignored("")));
}
