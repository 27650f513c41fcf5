//! Python's threads, imports and loaders. The twins are single threads, so only the planted rule must be absent.

use std::time::Duration;

use crate::programs::{Running, Scratch, signal};
use crate::support::{Outcome, project, python, table};
use crate::take_turn;

/// The message of the finding with this rule.
fn message(scratch: &Scratch, rule: &str) -> Option<String> {
    let findings = table("findings", &scratch.recording);
    findings.iter().find(|row| row.text("rule") == rule).map(|row| row.text("message").to_owned())
}

/// `finish` takes the job from its command to its end.
#[track_caller]
fn check(case: &str, rule: &str, words: &[&str], finish: fn(&mut std::process::Command)) {
    let Some((python, _turn)) = python().zip(take_turn()) else { return };
    let [planted, healthy] = ["planted", "healthy"].map(|variant| {
        let scratch = Scratch::new();
        finish(
            scratch.record("-q", &python, "").arg(project("tests/programs/threads.py")).args([case, variant]),
        );
        scratch
    });
    let is_found =
        message(&planted, rule).is_some_and(|message| words.iter().all(|word| message.contains(word)));
    assert!(is_found, "wanted {rule} with {words:?}, and got:\n{}", planted.report());
    assert_eq!(message(&healthy, rule), None);
}

fn to_its_end(record: &mut std::process::Command) {
    Outcome::of(record).ok();
}

#[test]
fn two_threads_of_pure_python() {
    check("gil", "gil", &["2 threads", "crunch"], to_its_end);
}

#[test]
fn a_module_that_works_as_it_is_imported() {
    check("imports", "slow-imports", &["big_tables"], to_its_end);
}

#[test]
fn a_loader_that_is_slower_than_its_consumer() {
    check("loader", "slow-stage", &["for input", "crunch"], to_its_end);
}

#[test]
fn producers_that_fill_all_cores_are_no_fault_whatever_came_before() {
    check("pool", "slow-stage", &["for input", "crunch"], to_its_end);
}

#[test]
fn two_locks_taken_in_either_order() {
    check("deadlock", "hang", &["lock in deadlock.<locals>.deposit", "withdraw at threads.py:"], |record| {
        let mut job = Running::start(record);
        job.line();
        // The rule asks for a second without progress.
        std::thread::sleep(Duration::from_secs(2));
        signal(job.1, libc::SIGTERM);
        job.finish();
    });
}
