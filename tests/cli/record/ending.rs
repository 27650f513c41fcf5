//! What `record` does after the job, inside its allocation.

use std::fs;
use std::time::Duration;

use crate::programs::{Running, STAMPING, Scratch, signal};
use crate::sampling::{CPU, Functions};
use crate::support::*;

/// The most memory that `record` or any process below it had, in MiB, and what it said.
fn peak_and_words(scratch: &Scratch, python: &std::path::Path, spans: u32) -> (u64, String) {
    let measure = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)";
    let mut command = isolated(python);
    command
        .args(["-c", measure, PERFLOOM, "record", "-o", "out"])
        .arg(&*STAMPING)
        .args(["many", &spans.to_string()]);
    let outcome = Outcome::of(command.current_dir(scratch.directory.path())).ok();
    (outcome.stdout.trim().parse().unwrap(), outcome.stderr)
}

#[test]
fn a_large_recording_gets_the_command_for_its_report_within_256_mib() {
    let Some(python) = python() else { return };
    // The first is small enough to be tried, and the second is not.
    for spans in [3_500_000, 20_000_000] {
        let scratch = Scratch::new();
        let (peak, said) = peak_and_words(&scratch, &python, spans);
        assert!(
            peak <= 256 && said.ends_with("to see the result, run: perfloom report out\n"),
            "{peak} MiB: {said}"
        );
        assert!(
            !said.contains("error") && scratch.files().iter().all(|file| file.extension().unwrap() == "rec")
        );
    }
}

#[test]
fn a_signal_during_the_summary_ends_that_and_not_the_exit_status() {
    let scratch = Scratch::new();
    let script = "\"$0\" many 2000000 >/dev/null; exit 7";
    let recorder = Running::start(scratch.record("", "sh".as_ref(), "-c").arg(script).arg(&*STAMPING));
    let children = format!("/proc/{0}/task/{0}/children", recorder.1);
    let is_report = |child: &str| {
        fs::read(format!("/proc/{child}/cmdline")).is_ok_and(|words| words.starts_with(b"perfloom\0report"))
    };
    wait_for(|| read(children.as_ref()).split_whitespace().any(is_report));
    std::thread::sleep(Duration::from_millis(20));
    signal(recorder.1, libc::SIGTERM);
    let outcome = recorder.finish();
    assert!(outcome.code == Some(7) && outcome.stderr.contains("to see the result"), "{outcome:?}");
    assert!(scratch.files().iter().all(|file| file.extension().unwrap() == "rec"), "{:?}", scratch.files());
}

#[test]
fn lines_of_a_binary_with_much_debug_information_are_left_to_the_reader() {
    let scratch = Scratch::new();
    let (program, padding) = (scratch.path("large"), scratch.path("padding.s"));
    fs::write(&padding, ".section .debug_macinfo\n.zero 110000000\n.section .note.GNU-stack\n").unwrap();
    let flags = ["-O2", "-g", "-pthread", "-Wl,--build-id,--compress-debug-sections=zlib", "-o"];
    Outcome::of(isolated("cc").args(flags).args([&program, &padding, &project("tests/programs/split.c")]))
        .ok();
    Outcome::of(&mut scratch.record("-q", &program, "split=0.3")).ok();
    let has_lines =
        || table("lines", &scratch.recording).iter().any(|line| line.text("file").ends_with("split.c"));
    assert!(has_lines() && !health(&scratch.recording).contains_key("lines_left_out"));

    fs::remove_file(&program).unwrap();
    assert!(!has_lines() && health(&scratch.recording)["lines_left_out"] == 1);
    assert!(Functions::of("", &scratch.recording).inclusive(CPU, "heavy") > 0.1);
}
