//! Whatever `record` lacks, the job runs and its exit status is passed on.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::resource::{Resource, setrlimit};

use crate::programs::{JOB, Running, Scratch, signal};
use crate::support::*;

/// A user that has no other process, so that its limit counts only ours.
const UNUSED_USER: u32 = 54_322;

const MIB: u64 = 1 << 20;

/// Records a job that prints a line and exits with 7, under a limit.
fn limited(scratch: &Scratch, resource: Resource, limit: u64) -> Command {
    fs::set_permissions(scratch.directory.path(), fs::Permissions::from_mode(0o777)).unwrap();
    Outcome::of(isolated("cp").arg(&*JOB).arg(scratch.path("job"))).ok();
    // The directories above the program may be closed to another user, so it is run by a descriptor.
    let mut record = isolated("/proc/self/fd/0");
    record
        .stdin(File::open(PERFLOOM).unwrap())
        .args(["record", "-o", "out", "./job", "ready", "burn=100", "exit=7"]);
    record.env("HOME", scratch.directory.path()).current_dir(scratch.directory.path());
    // SAFETY: both calls are safe between fork and exec. The first keeps back what the tests have inherited.
    unsafe {
        record.pre_exec(move || {
            libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
            Ok(setrlimit(resource, limit, limit)?)
        })
    };
    record
}

/// Returns what `record` said.
#[track_caller]
fn assert_job_ran(scratch: &Scratch, record: &mut Command) -> String {
    let outcome = Outcome::of(record);
    assert!(outcome.code == Some(7) && outcome.stdout.lines().count() == 1, "{outcome:?}");
    assert!(!outcome.stderr.contains("panicked") && !outcome.stderr.contains("error:"), "{}", outcome.stderr);
    assert!(!scratch.files().iter().any(|file| file.to_string_lossy().contains("/.perfloom-")));
    outcome.stderr
}

#[test]
fn with_few_descriptors_it_samples_by_timers_then_only_monitors_and_then_only_runs_the_job() {
    for (limit, sampler) in
        [(40, Some("timer")), (30, Some("none")), (14, Some("none")), (9, None), (5, None)]
    {
        let scratch = Scratch::new();
        let said = assert_job_ran(&scratch, &mut limited(&scratch, Resource::RLIMIT_NOFILE, limit));
        assert_eq!(said.contains("ulimit -n"), sampler != Some("timer"), "{limit}: {said}");
        assert_eq!(scratch.recording.exists(), sampler.is_some(), "{limit}");
        if let Some(sampler) = sampler {
            let figures = summary(&scratch.recording);
            assert!(
                figures.text("sampler") == sampler && figures.float("cpu_seconds") >= 0.099,
                "{limit}: {figures:?}"
            );
        }
    }
}

#[test]
fn the_job_keeps_its_own_descriptors_and_their_limit() {
    let scratch = Scratch::new();
    let seen = |wrapper: &str| {
        let script = format!("ulimit -Sn 200; exec {wrapper} sh -c 'ulimit -Sn; ls /proc/self/fd'");
        Outcome::of(isolated("sh").args(["-c", &script]).current_dir(scratch.directory.path())).ok().stdout
    };
    assert_eq!(seen(&format!("{PERFLOOM} record -q")), seen(""));
}

#[test]
fn the_job_gets_the_last_process_or_thread_that_the_user_may_have() {
    if !nix::unistd::geteuid().is_root() {
        return announce_skip("only root can become a user who has no other process");
    }
    for (limit, missing) in [(1, "runs unrecorded"), (2, "twice"), (3, "not sampled")] {
        let scratch = Scratch::new();
        let mut record = limited(&scratch, Resource::RLIMIT_NPROC, limit);
        let said = assert_job_ran(&scratch, record.uid(UNUSED_USER).gid(UNUSED_USER));
        assert!(said.contains(missing) && said.contains("ulimit -u"), "{limit}: {said}");
        assert!(limit == 1 || summary(&scratch.recording).int("exit_code") == 7);
    }
}

#[test]
fn any_address_space_in_which_the_program_starts_is_enough_to_run_the_job() {
    let starts_in = |limit: &u64| {
        let script = format!("ulimit -v {}; exec {PERFLOOM} record --help", limit >> 10);
        Outcome::of(isolated("sh").args(["-c", &script])).code == Some(0)
    };
    // What a start needs varies by some pages with the arguments and with where the kernel puts the stack.
    let least = (8..512).map(|mebibytes| mebibytes * MIB).find(starts_in).unwrap() + MIB / 4;
    for sampler in ["auto", "timer"] {
        for more in [0, 1, 2, 3, 4, 6, 8, 12, 24, 256] {
            let scratch = Scratch::new();
            let mut record = limited(&scratch, Resource::RLIMIT_AS, least + more * MIB);
            let said = assert_job_ran(&scratch, record.env("PERFLOOM_SAMPLER", sampler));
            assert!(more < 256 || summary(&scratch.recording).int("samples") > 5, "{said}");
        }
    }
}

#[test]
fn a_recorder_that_runs_out_of_memory_in_mid_job_still_passes_on_signals_and_the_exit_status() {
    let scratch = Scratch::new();
    let threads = "import signal, sys, threading, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
print(flush=True)
sys.stdin.read()
threading.stack_size(1 << 16)
for _ in range(3000):
    threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
print(flush=True)
time.sleep(600)";
    let Some(python) = python() else { return };
    let mut recorder = Running::start(scratch.record("-q", &python, "-c").arg(threads));
    recorder.line();
    scratch.wait_until_watched();
    // The recorder's heap may not grow from here on, and a new image of it has room.
    let status = read(format!("/proc/{}/status", recorder.1).as_ref());
    let data_kib = status.split("VmData:").nth(1).unwrap().split_whitespace().next().unwrap();
    let limit = format!("--data={}", data_kib.parse::<u64>().unwrap() << 10);
    Outcome::of(isolated("prlimit").args(["--pid", &recorder.1.to_string(), &limit])).ok();
    recorder.proceed();
    recorder.line();
    wait_for(|| read(format!("/proc/{}/cmdline", recorder.1).as_ref()).starts_with("job-waiter"));
    signal(recorder.1, libc::SIGTERM);
    let outcome = recorder.finish();
    assert!(outcome.code == Some(7) && outcome.stderr.contains("out of memory"), "{outcome:?}");
}

#[test]
fn where_no_library_may_run_the_next_directory_is_tried_and_then_the_job_goes_without() {
    let in_own_mounts = || {
        let mut command = isolated("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c"]);
        command
    };
    if !is_allowed(in_own_mounts().arg("true"), "a namespace for mounts") {
        return;
    }
    for (temporary, sampler) in [("$PWD/usable", "timer"), ("$PWD/closed", "none")] {
        let scratch = Scratch::new();
        let script = format!(
            "mkdir closed usable && mount -t tmpfs -o noexec none closed && HOME=$PWD/closed TMPDIR={temporary} \
             PERFLOOM_SAMPLER=timer exec {PERFLOOM} record -o out \"$0\" ready burn=50 exit=7"
        );
        let said = assert_job_ran(
            &scratch,
            in_own_mounts().arg(script).arg(&*JOB).current_dir(scratch.directory.path()),
        );
        assert!(!said.contains("ld.so") && said.contains("noexec") == (sampler == "none"), "{said}");
        assert_eq!(summary(&scratch.recording).text("sampler"), sampler);
    }
}

#[test]
fn under_a_scheduler_our_own_mistakes_are_only_warnings() {
    let in_job = |line: &str| {
        let scratch = Scratch::new();
        fs::create_dir(&scratch.recording).unwrap();
        fs::write(scratch.path("out/thesis.tex"), "mine").unwrap();
        let mut record = command(&format!("record {line}"), &[&*JOB, &"ready", &"exit=7"]);
        record.current_dir(scratch.directory.path());
        assert!(matches!(Outcome::of(&mut record).code, Some(1 | 2)), "{line}");
        let said = assert_job_ran(&scratch, record.env("SLURM_JOB_ID", "7"));
        assert_eq!(scratch.files().len(), 1);
        (said, scratch)
    };
    assert!(in_job("-o /proc/nowhere/out").0.contains("runs unrecorded"));
    assert!(in_job("--config absent.cfg").0.contains("runs unrecorded"));
    for (line, directory) in [("--force -o out", "out.1"), ("-e cycels -o new", "new")] {
        let (said, scratch) = in_job(line);
        assert!(
            said.contains("warning") && summary(&scratch.path(directory)).int("exit_code") == 7,
            "{said}"
        );
    }
}
