//! The stack that crashed is kept, and the job ends as it would have.

use std::os::unix::process::ExitStatusExt;

use super::*;

#[test]
fn a_crash_leaves_its_stack_and_the_job_dies_of_the_same_signal() {
    let cases = [
        ("crash=null", libc::SIGSEGV, "write_through"),
        ("crash=thread", libc::SIGSEGV, "write_through"),
        ("handle crash=null", libc::SIGSEGV, "write_through"),
        ("crash=overflow", libc::SIGSEGV, "descend"),
        ("crash=abort", libc::SIGABRT, "crash"),
    ];
    for sampler in samplers() {
        for (steps, signal, function) in cases {
            let scratch = Scratch::new();
            let alone = isolated(&*ELUSIVE)
                .args(steps.split(' '))
                .current_dir(scratch.directory.path())
                .output()
                .unwrap();
            assert_eq!(alone.status.signal(), Some(signal));
            let watched =
                scratch.record("-q", &ELUSIVE, steps).env("PERFLOOM_SAMPLER", sampler).output().unwrap();
            assert_eq!(watched.stdout, alone.stdout);
            assert_eq!(summary(&scratch.recording).int("exit_signal"), i64::from(signal));

            let facts = table("facts", &scratch.recording);
            let signals: Vec<_> = facts.iter().filter(|row| row.text("key") == "crash_signal").collect();
            assert_eq!(signals.len(), 1, "{sampler}, {steps}");
            assert!(scratch.report().contains(function), "{sampler}, {steps}: {}", scratch.report());
        }
    }
}
